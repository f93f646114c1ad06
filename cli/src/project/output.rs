//! Compares what two builds print, apart from the lines that differ between runs of one build.

/// The standard output of several runs.
#[derive(Default)]
pub struct Outputs(Vec<Vec<u8>>);

#[derive(Debug, PartialEq)]
pub enum Comparison {
    Same,
    /// The first line that differs, counted from 1, and what each build has there.
    Differs {
        line: usize,
        expected: String,
        found: String,
    },
    /// No line is the same in all runs of the first build.
    Unknown,
}

fn lines(output: &[u8]) -> Vec<&[u8]> {
    output.split_inclusive(|byte| *byte == b'\n').collect()
}

impl Outputs {
    pub fn push(&mut self, output: Vec<u8>) {
        self.0.push(output);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn varies(&self) -> bool {
        self.0.iter().any(|output| *output != self.0[0])
    }

    pub fn is_silent(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub fn compare(&self, others: &Outputs) -> Comparison {
        let runs: Vec<_> = self.0.iter().map(|output| lines(output)).collect();
        let is_steady = |at: &usize| runs.iter().all(|run| run.get(*at) == runs[0].get(*at));
        // Where the number of lines varies, later ones cannot be matched up.
        let is_aligned = runs.iter().all(|run| run.len() == runs[0].len());
        let steady: Vec<usize> = match is_aligned {
            true => (0..=runs[0].len()).filter(is_steady).collect(),
            false => (0..runs[0].len()).take_while(is_steady).collect(),
        };
        for other in others.0.iter().map(|output| lines(output)) {
            if let Some(&at) = steady.iter().find(|at| other.get(**at) != runs[0].get(**at)) {
                let shown = |run: &[&[u8]]| match run.get(at) {
                    Some(line) => format!(
                        "{:.200}",
                        String::from_utf8_lossy(line).trim_end().escape_debug().to_string()
                    ),
                    None => "(nothing more)".to_owned(),
                };
                return Comparison::Differs {
                    line: at + 1,
                    expected: shown(&runs[0]),
                    found: shown(&other),
                };
            }
        }
        let has_compared = !self.varies() || steady.iter().any(|at| *at < runs[0].len());
        if has_compared { Comparison::Same } else { Comparison::Unknown }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(plain: &[&str], other: &str) -> Comparison {
        let outputs =
            |texts: &[&str]| Outputs(texts.iter().map(|text| text.as_bytes().to_vec()).collect());
        outputs(plain).compare(&outputs(&[other]))
    }

    #[test]
    fn only_lines_that_the_plain_build_repeats_are_compared() {
        let timed = ["took 3\nsum 7\n", "took 4\nsum 7\n"];
        assert_eq!(compare(&timed, "took 1\nsum 7\n"), Comparison::Same);
        let (expected, found) = ("sum 7".to_owned(), "sum 8".to_owned());
        assert_eq!(
            compare(&timed, "took 1\nsum 8\n"),
            Comparison::Differs { line: 2, expected, found }
        );
        assert!(matches!(
            compare(&timed, "took 1\nsum 7\nmore\n"),
            Comparison::Differs { line: 3, .. }
        ));
        assert_eq!(compare(&["3\n", "4\n"], "5\n"), Comparison::Unknown);
        assert_eq!(compare(&["a\n1\nb\n", "a\n1\n2\nb\n"], "a\n1\n2\n3\nb\n"), Comparison::Same);
    }
}
