//! The lines that a program built with `counts=FILE` appends to that file as it exits.
//!
//! Each has four fields between tabs: its kind, the [code](crate::record::Shape::region) of a region, its function,
//! and the counts.
//!
//! | Kind | Counts |
//! | --- | --- |
//! | `runs` | The ticks of the clock if the nest is timed, and then the text of the option `trace` |
//! | `loops` | A row for each of the [`CLASSES`] of calls. It holds the number of calls, their iterations, how often the main condition held and was tested, and for each loop the sum of its longest run in each call |

use crate::profile::Calls;
use std::collections::BTreeMap;

/// Calls of one class differ in their iterations by at most a factor of 4.
pub const CLASSES: usize = 20;
/// The words of a row that come before those of the loops.
pub const LEADING_WORDS: usize = 4;

/// Holds the number of the candidate that is to run, as one digit. 0 stands for the optimiser's own choice.
pub const CANDIDATE_VARIABLE: &str = "SCOPTILE_CANDIDATE";
pub const MAX_CANDIDATES: usize = 8;

/// A function's name, and the code of a region in it.
pub type Key = (String, String);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runs {
    pub ticks: u64,
    pub fast: u64,
    pub original: u64,
    /// How often each check failed, with its message.
    pub failures: Vec<(u64, String)>,
}

/// The sums over all lines of a file.
#[derive(Debug, Default)]
pub struct Counts {
    pub runs: BTreeMap<Key, Runs>,
    loops: BTreeMap<Key, Vec<u64>>,
}

pub fn runs_label(function: &str, region: &str) -> String {
    format!("runs\t{region}\t{function}\t")
}

pub fn loops_label(function: &str, region: &str) -> String {
    format!("loops\t{region}\t{function}\t")
}

impl Runs {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split("; failed ");
        let (ticks, counts) = parts.next()?.split_once("fast ")?;
        let (fast, original) = counts.split_once(", original ")?;
        let failure = |part: &str| {
            let (count, message) = part.split_once(": ")?;
            Some((count.parse().ok()?, message.to_owned()))
        };
        Some(Runs {
            ticks: ticks.trim().parse().unwrap_or(0),
            fast: fast.parse().ok()?,
            original: original.parse().ok()?,
            failures: parts.filter_map(failure).collect(),
        })
    }

    pub fn add(&mut self, other: &Runs) {
        self.ticks += other.ticks;
        self.fast += other.fast;
        self.original += other.original;
        self.failures.extend_from_slice(&other.failures);
    }
}

impl Counts {
    /// A line that was cut short, as by another process's, is left out.
    pub fn parse(text: &str) -> Self {
        let mut counts = Counts::default();
        for line in text.lines() {
            counts.add_line(line);
        }
        counts
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.loops.is_empty()
    }

    fn add_line(&mut self, line: &str) -> Option<()> {
        let [kind, region, function, text] = line.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        let key = (function.to_owned(), region.to_owned());
        if kind == "runs" {
            let runs = Runs::parse(text)?;
            self.runs.entry(key).or_default().add(&runs);
            return Some(());
        }
        let words = text.split_whitespace().map(|word| word.parse().ok());
        let words: Vec<u64> = words.collect::<Option<_>>()?;
        (words.len() > CLASSES * LEADING_WORDS && words.len().is_multiple_of(CLASSES))
            .then_some(())?;
        let sums = self.loops.entry(key).or_insert_with(|| vec![0; words.len()]);
        sums.iter_mut().zip(words).for_each(|(sum, word)| *sum = sum.saturating_add(word));
        Some(())
    }

    fn rows(&self, key: &Key) -> impl Iterator<Item = &[u64]> + Clone {
        let table = self.loops.get(key).into_iter();
        table.flat_map(|table| table.chunks(table.len() / CLASSES)).filter(|row| row[0] > 0)
    }

    /// The classes of calls that the region has had, the heaviest first.
    pub fn calls(&self, key: &Key) -> Vec<Calls> {
        let class = |row: &[u64]| Calls {
            count: row[0],
            iterations: row[1],
            trips: row[LEADING_WORDS..].iter().map(|sum| (sum + row[0] / 2) / row[0]).collect(),
        };
        let mut calls: Vec<Calls> = self.rows(key).map(class).collect();
        calls.sort_by_key(|class| std::cmp::Reverse(class.iterations));
        calls
    }

    /// How often the region's main condition held, to three places.
    pub fn rate(&self, key: &Key) -> Option<f64> {
        let [held, tested] = [2, 3].map(|at| self.rows(key).map(|row| row[at] as f64).sum::<f64>());
        (tested > 0.0).then(|| ((held / tested).min(1.0) * 1000.0).round() / 1000.0)
    }
}
