//! Counts of verdicts, for closing lines.

use std::fmt;

use scoptile_formats::record::{NestRecord, Outcome};

#[derive(Default)]
pub struct Tally {
    transformed: usize,
    left: usize,
    rejected: usize,
}

impl<'a> FromIterator<&'a NestRecord> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a NestRecord>>(nests: I) -> Self {
        let mut tally = Self::default();
        for nest in nests {
            match nest.outcome {
                Outcome::Transformed { .. } => tally.transformed += 1,
                Outcome::Left { .. } => tally.left += 1,
                Outcome::Rejected { .. } => tally.rejected += 1,
            }
        }
        tally
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (transformed, left, rejected) = (self.transformed, self.left, self.rejected);
        let all = counted(transformed + left + rejected, "loop nest");
        write!(f, "{all}: {transformed} optimised, {left} left alone, {rejected} not optimised")
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The word for an outcome, wherever a user reads one.
pub fn verdict(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Transformed { .. } => "optimised",
        Outcome::Left { .. } => "left alone",
        Outcome::Rejected { .. } => "not optimised",
    }
}

/// What was done to a nest. Some steps concern all nests of its group, so that is named first.
pub fn steps(nest: &NestRecord) -> Vec<String> {
    let Outcome::Transformed { steps } = &nest.outcome else { return Vec::new() };
    let lines: Vec<_> = nest.together_with.iter().map(|at| at.line.to_string()).collect();
    let group = match &lines[..] {
        [] => None,
        [line] => Some(format!("taken as one with the nest at line {line}")),
        _ => Some(format!("taken as one with the nests at lines {}", lines.join(", "))),
    };
    group.into_iter().chain(steps.iter().cloned()).collect()
}
