//! What `scoptile try` has found, as text and as JSON.

use std::path::Path;

use anstream::println;
use scoptile_formats::counts::Counts;
use scoptile_formats::record::Outcome;
use serde::Serialize;

use super::nests::{Nests, Times};
use crate::explain::{abridged, shown_path};
use crate::style::{BAD, DOUBTFUL, GOOD, HEADING, PLAIN};
use crate::tally::{counted, steps, verdict};

/// The text lists at most so many nests, and none with less than this share of the run.
const MOST_SHOWN: usize = 12;
const LEAST_SHARE: f64 = 0.005;
/// Below this, a nest has too few samples for a ratio.
const LEAST_SECONDS: f64 = 0.005;

#[derive(Serialize)]
pub struct Summary {
    pub speedup: f64,
    /// `None` if nothing could be compared, since all lines vary by themselves.
    pub same_output: Option<bool>,
    pub output_varies: bool,
    pub plain_seconds: f64,
    pub plugin_seconds: f64,
    pub plain_build_seconds: f64,
    pub plugin_build_seconds: f64,
    /// The hottest first.
    pub nests: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    file: String,
    line: u32,
    function: String,
    share: f64,
    verdict: &'static str,
    gain: Option<f64>,
    /// In one run, like `original`.
    fast: u64,
    original: u64,
    /// What was done, or why nothing was.
    reason: String,
    advice: Option<String>,
    failed_checks: Vec<String>,
}

pub fn rows(nests: &Nests, [plain, with_plugin]: [&Times; 2], counts: &Counts) -> Vec<Row> {
    let rows = nests.0.iter().enumerate().filter_map(|(index, nest)| {
        let (record, runs) = (nest.record(), nest.runs(counts));
        let (reason, advice) = match &record.outcome {
            Outcome::Transformed { .. } => {
                // The versions for other sizes and other CPUs are in the report.
                let first = steps(record).into_iter().take_while(|step| !step.starts_with("for "));
                (first.collect::<Vec<_>>().join("; "), None)
            }
            Outcome::Left { reason } => (reason.clone(), None),
            Outcome::Rejected { reason, advice, at, .. } => {
                let line = at.as_ref().map(|at| format!(" (line {})", at.line)).unwrap_or_default();
                (format!("{reason}{line}"), advice.clone())
            }
        };
        let (before, after) = (plain.own[index], with_plugin.own[index]);
        let has_gain = runs.fast > 0 && before >= LEAST_SECONDS && after > 0.0;
        (before > 0.0 || runs.fast + runs.original > 0).then(|| Row {
            file: shown_path(&nest.file),
            line: nest.line,
            function: record.function.clone(),
            share: plain.share(before),
            verdict: verdict(&record.outcome),
            gain: has_gain.then(|| before / after),
            fast: runs.fast,
            original: runs.original,
            reason,
            advice,
            failed_checks: runs
                .failures
                .iter()
                .map(|(count, why)| format!("failed {count}: {why}"))
                .collect(),
        })
    });
    let mut rows: Vec<Row> = rows.collect();
    rows.sort_by(|first, second| second.share.total_cmp(&first.share));
    rows
}

impl Summary {
    pub fn print(&self, plain: &Times) {
        let style = match self.speedup {
            1.05.. => GOOD,
            0.95.. => PLAIN,
            _ => BAD,
        };
        println!(
            "{HEADING}Run{HEADING:#}    {:.3} s plain, {:.3} s with the plugin: {style}{:.2} times as fast{style:#}",
            self.plain_seconds, self.plugin_seconds, self.speedup
        );
        println!(
            "{HEADING}Build{HEADING:#}  {:.1} s plain, {:.1} s with the plugin",
            self.plain_build_seconds, self.plugin_build_seconds
        );
        let (style, output) = match (self.same_output, self.output_varies) {
            (Some(true), false) => (GOOD, "the same"),
            (Some(true), true) => {
                (DOUBTFUL, "varies by itself from run to run; the lines that do not are the same")
            }
            (Some(false), _) => (BAD, "differs"),
            (None, _) => {
                (DOUBTFUL, "varies by itself from run to run, so it could not be compared")
            }
        };
        println!("{HEADING}Output{HEADING:#} {style}{output}{style:#}");
        let is_worth_showing = |row: &&Row| row.share >= LEAST_SHARE || plain.total == 0.0;
        let shown: Vec<_> = self.nests.iter().filter(is_worth_showing).take(MOST_SHOWN).collect();
        shown.iter().for_each(|row| row.print());
        println!();
        if let rest @ [_, ..] = &self.nests[shown.len()..] {
            let share: f64 = rest.iter().map(|row| row.share).sum();
            println!("{:5.1}%  {}", 100.0 * share, counted(rest.len(), "other nest"));
        }
        let mut elsewhere: Vec<_> =
            plain.elsewhere.iter().map(|(object, time)| (plain.share(*time), object)).collect();
        elsewhere.sort_by(|first, second| second.0.total_cmp(&first.0));
        for (share, object) in elsewhere.into_iter().filter(|(share, _)| *share >= 0.02) {
            let name = Path::new(object.file_name().unwrap_or_default()).display();
            println!("{:5.1}%  {name}, outside any nest that the plugin saw", 100.0 * share);
        }
    }
}

impl Row {
    fn print(&self) {
        let Row { file, line, function, verdict, fast, original, reason, .. } = self;
        let gain = self.gain.map(|gain| format!(", {gain:.1} times as fast")).unwrap_or_default();
        println!(
            "\n{HEADING}{:5.1}%  {file}:{line}{HEADING:#}  {}: {verdict}{gain}",
            100.0 * self.share,
            abridged(function)
        );
        println!("        {reason}");
        if fast + original > 0 {
            println!("        the fast version ran in {fast} of {} calls", fast + original);
        }
        self.failed_checks.iter().for_each(|failure| println!("        {failure}"));
        self.advice.iter().for_each(|advice| println!("        what to change: {advice}"));
    }
}
