//! Cuts a loop nest out of its source file.

const MOST_LINES: usize = 60;

/// The nest that starts on line `first`, as numbered lines without their common indentation.
/// Records hold no end, so the nest is taken to run while the lines are indented deeper.
pub fn nest_lines(text: &str, first: u32) -> Vec<(u32, &str)> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let mut lines = lines.skip_while(|(number, _)| *number != first);
    let Some(head) = lines.next() else {
        return Vec::new();
    };
    let indent = |line: &str| line.len() - line.trim_ascii_start().len();
    let depth = indent(head.1);
    let mut nest = vec![head];
    for (number, line) in lines.take(MOST_LINES) {
        let code = line.trim_ascii().to_lowercase();
        let inside = code.is_empty() || code.starts_with(['#', '{']) || indent(line) > depth;
        let closes = indent(line) == depth && (code.starts_with('}') || code.starts_with("end"));
        if inside || closes {
            nest.push((number, line));
        }
        if !inside {
            break;
        }
    }
    while nest.pop_if(|(_, line)| line.trim().is_empty()).is_some() {}
    for (_, line) in &mut nest {
        *line = &line[indent(line).min(depth)..];
    }
    nest
}

#[cfg(test)]
mod tests {
    use super::nest_lines;

    #[test]
    fn a_nest_ends_with_its_indentation() {
        let text = "f() {\r\n  for (;;) {\r\n    a;\r\n  }\r\n  for (;;)\r\n    b;\r\n\r\n}\r\n";
        let braced = [(2, "for (;;) {"), (3, "  a;"), (4, "}")];
        assert_eq!(nest_lines(text, 2), braced);
        assert_eq!(nest_lines(text, 5), [(5, "for (;;)"), (6, "  b;")]);
        assert_eq!(nest_lines(text, 0), []);
        assert_eq!(nest_lines(text, 99), []);
    }
}
