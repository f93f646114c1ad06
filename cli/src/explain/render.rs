//! Shows each nest on its source lines, in the manner of rustc's diagnostics.

use std::env;
use std::fs;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use scoptile_formats::record::{Location, ModuleRecord, NestRecord, Outcome};

use crate::tally::{steps, verdict};

/// A place in a source file, with the word that starts there.
struct Place {
    path: String,
    text: String,
    span: std::ops::Range<usize>,
}

impl Place {
    fn find(module: &ModuleRecord, location: &Location) -> Option<Self> {
        let path = module.resolve(&location.file);
        let bytes = fs::read(&path).ok()?;
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let earlier = lines.by_ref().take(location.line.checked_sub(1)? as usize);
        let line_start: usize = earlier.map(<[u8]>::len).sum();
        let line = lines.next()?.trim_ascii_end();
        let indent = line.len() - line.trim_ascii_start().len();
        // Compilers count columns in bytes of the file as it is encoded.
        let column = (location.column as usize).saturating_sub(1);
        let (before, after) = bytes.split_at(line_start + column.clamp(indent, line.len()));
        let before = String::from_utf8_lossy(before);
        let (before, after) =
            (before.trim_start_matches('\u{feff}'), String::from_utf8_lossy(after));
        let word = after.find(|c: char| !c.is_alphanumeric() && c != '_');
        Some(Self {
            path: shown_path(&path),
            span: before.len()..before.len() + word.unwrap_or(after.len()),
            text: format!("{before}{after}"),
        })
    }
}

pub fn shown_path(path: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    path.display().to_string()
}

/// A long name without its template arguments and parameters, which can fill several lines.
pub fn abridged(function: &str) -> String {
    if function.len() <= 60 {
        return function.to_owned();
    }
    let (mut depth, mut short) = (0_usize, String::new());
    for letter in function.replace("(anonymous namespace)::", "").chars() {
        depth = depth.saturating_sub(usize::from(matches!(letter, '>' | ')')));
        short.extend((depth == 0).then_some(letter));
        if matches!(letter, '<' | '(') {
            short.extend((depth == 0).then_some('…'));
            depth += 1;
        }
    }
    short
}

pub fn render(module: &ModuleRecord, nest: &NestRecord) -> String {
    let (level, label) = match &nest.outcome {
        Outcome::Transformed { .. } => (Level::HELP, None),
        Outcome::Left { reason } => (Level::INFO, Some(reason)),
        Outcome::Rejected { reason, .. } => (Level::WARNING, Some(reason)),
    };
    let title = format!("loop nest in `{}`", abridged(&nest.function));
    let mut title = level.with_name(verdict(&nest.outcome)).primary_title(title);
    let mut obstacle = None;
    if let Outcome::Rejected { kind, at, .. } = &nest.outcome {
        title = title.id(kind);
        obstacle = at.as_ref().filter(|_| *at != nest.location);
    }
    let start = nest.location.as_ref().and_then(|at| Place::find(module, at));
    let obstacle = obstacle.and_then(|at| Place::find(module, at));
    let mut group = Group::with_title(title);
    let label = label.map(String::as_str);
    let start_label = obstacle.as_ref().map_or(label, |_| Some("in this nest"));
    let marks = [(&start, start_label), (&obstacle, label)];
    let mut snippets: Vec<(&str, Snippet<_>)> = Vec::new();
    for (place, label) in marks {
        let Some(place) = place else { continue };
        // A snippet is headed by its first mark, which must be the nest's.
        let follows = start.as_ref().is_some_and(|start| start.span.start <= place.span.start);
        let same_file = snippets.pop_if(|(path, _)| *path == place.path && follows);
        let fresh = || Snippet::source(&place.text).path(&place.path);
        let snippet = same_file.map_or_else(fresh, |(_, snippet)| snippet);
        let mark = AnnotationKind::Primary.span(place.span.clone());
        snippets.push((&place.path, snippet.annotation(mark.label(label))));
    }
    if snippets.is_empty() {
        let origin = match &nest.location {
            Some(at) => Origin::path(&at.file).line(at.line as usize),
            None => Origin::path(&module.module),
        };
        group = group.element(origin);
        group = group.elements(label.map(|reason| note("why", reason)));
    }
    group = group.elements(snippets.into_iter().map(|(_, snippet)| snippet));
    match &nest.outcome {
        Outcome::Transformed { .. } => {
            group = group.elements(steps(nest).iter().map(|step| note("done", step)));
        }
        Outcome::Rejected { advice, .. } => {
            group = group.elements(advice.iter().map(|advice| note("help", advice)));
        }
        Outcome::Left { .. } => {}
    }
    let checks = nest.checks.iter();
    group = group.elements(checks.map(|check| note("checked at run time", check)));
    Renderer::styled().render(&[group])
}

/// A message is the one element that the renderer does not clear of control characters.
fn note<'a>(name: &'a str, text: &str) -> annotate_snippets::Message<'a> {
    let text = text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    Level::NOTE.with_name(name).message(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(source: &[u8], line: u32, column: u32) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, source).unwrap();
        let name = file.path().to_str().unwrap();
        let at = |line, column| {
            let file = name.to_owned();
            Some(Location { file, line, column })
        };
        let nest = NestRecord {
            function: "f".into(),
            symbol: "f".into(),
            location: at(2, 3),
            outcome: Outcome::Rejected {
                kind: "call".into(),
                reason: "calls puts".into(),
                advice: Some("move it".into()),
                at: at(line, column),
            },
            together_with: Vec::new(),
            checks: Vec::new(),
            generated: None,
            picture: None,
            shape: None,
            candidates: Vec::new(),
        };
        let text = render(&ModuleRecord::new(name, Vec::new()), &nest);
        let text = anstream::adapter::strip_str(&text).to_string();
        text.replace(name, "f.c")
    }

    #[test]
    fn marks_the_nest_and_the_obstacle_however_the_file_is_saved() {
        let expected = "\
not optimised[call]: loop nest in `f`
 --> f.c:2:3
  |
2 |   for (;;)
  |   ^^^ in this nest
3 |     puts(s);
  |     ^^^^ calls puts
  |
  = help: move it";
        for source in [
            b"// e\n  for (;;)\n    puts(s);\n".as_slice(),
            b"\xef\xbb\xbf// e\r\n  for (;;)\r\n    puts(s);\r\n",
            b"// \xe9\xe9\n  for (;;)\n    puts(s);",
        ] {
            assert_eq!(shown(source, 3, 5), expected);
        }
    }

    #[test]
    fn only_a_long_name_loses_its_arguments() {
        assert_eq!(abridged("Grid<float>::blur(int)"), "Grid<float>::blur(int)");
        let long = "Grid<float>::blur(std::vector<float, std::allocator<float>> const&) const";
        assert_eq!(abridged(long), "Grid<…>::blur(…) const");
    }

    #[test]
    fn a_place_that_is_not_in_the_file_still_gives_the_reason() {
        for (line, column) in [(0, 0), (1, 2), (2, 999), (99, 1)] {
            let text = shown("é\n  for (;;)\n".as_bytes(), line, column);
            assert!(text.contains("calls puts"), "{text}");
        }
        assert!(shown(b"", 1, 1).contains("why: calls puts"));
    }
}
