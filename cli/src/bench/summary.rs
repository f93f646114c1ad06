//! The table, the totals and the verdict.

use anstream::println;

use super::Session;
use super::measure::{Measurement, Row};
use super::variant::Variant;
use crate::style::{BAD, GOOD, HEADING, PLAIN};

const LABEL_WIDTH: usize = 28;
const NOTABLE_SPEEDUP: f64 = 1.5;
const COMPLAINT_LINES: usize = 25;

fn width(variant: &Variant) -> usize {
    (variant.name().len() + 2).max(15)
}

pub fn print_heading(session: &Session) {
    let mut line = format!("{:LABEL_WIDTH$}{:>9}", "program", "plain s");
    for variant in &session.variants {
        line += &format!("{:>1$}", variant.name(), width(variant));
    }
    println!("{HEADING}{line}{HEADING:#}");
}

/// Prints the row in one piece, since several may finish at once.
pub fn print_row(row: &Row, session: &Session) {
    let seconds = row.plain.seconds.unwrap_or_default();
    let mut line = format!("{:LABEL_WIDTH$}{seconds:9.3}", row.label());
    let mut notes = String::new();
    if session.arguments.costs {
        notes += &costs(&row.plain);
    }
    for (column, variant) in session.variants.iter().enumerate() {
        let Some(measured) = &row.variants[column] else {
            line += &format!("{:>1$}", "-", width(variant));
            continue;
        };
        let speedup = row.speedup(column);
        let (style, text) = match (&measured.fault, session.arguments.check) {
            (Some(fault), _) => (BAD, fault.clone()),
            (None, true) if !measured.same_output => (PLAIN, "other bits".to_owned()),
            (None, true) if measured.fast_runs() > 0 => (GOOD, "same, fast".to_owned()),
            (None, true) => (PLAIN, "same".to_owned()),
            (None, false) if !measured.same_output => (PLAIN, format!("~{speedup:.2}x")),
            (None, false) if speedup < NOTABLE_SPEEDUP => (PLAIN, format!("{speedup:.2}x")),
            (None, false) => (GOOD, format!("{speedup:.2}x")),
        };
        line += &format!("{style}{text:>0$}{style:#}", width(variant));
        if session.arguments.costs {
            notes += &costs(measured);
        }
        let complaint = measured.complaint.lines().filter(|_| !variant.is_polly());
        let trace = measured.trace.iter().filter(|_| session.shows_details());
        for note in trace.map(String::as_str).chain(complaint.take(COMPLAINT_LINES)) {
            notes += &format!("\n    {note}");
        }
    }
    println!("{line}{notes}");
}

fn costs(measured: &Measurement) -> String {
    format!(
        "\n    {:24}build {:6.2} s   code {:7.1} KiB   peak memory {:7.1} MiB",
        measured.variant,
        measured.build_seconds,
        measured.code_bytes as f64 / 1024.0,
        measured.peak_bytes as f64 / (1024.0 * 1024.0),
    )
}

fn geomean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// The rows in which one variant was built.
struct Column<'a> {
    index: usize,
    cells: Vec<(&'a Row, &'a Measurement)>,
}

impl<'a> Column<'a> {
    fn new(rows: &'a [Row], index: usize) -> Self {
        let cell = |row: &'a Row| Some((row, row.variants[index].as_ref()?));
        let cells = rows.iter().filter_map(cell).collect();
        Self { index, cells }
    }

    fn count(&self, holds: impl Fn(&Measurement) -> bool) -> usize {
        self.cells.iter().filter(|(_, cell)| holds(cell)).count()
    }

    fn speedups(&self) -> impl Iterator<Item = f64> {
        self.cells.iter().map(|(row, _)| row.speedup(self.index))
    }

    fn worst(&self) -> f64 {
        self.speedups().fold(f64::INFINITY, f64::min)
    }

    /// The mean ratio of a figure to the plain build's, over the builds that have it.
    fn ratio(&self, figure: fn(&Measurement) -> f64) -> f64 {
        let cells = self.cells.iter();
        let ratios = cells.map(|(row, cell)| figure(cell) / figure(&row.plain));
        geomean(ratios.filter(|ratio| ratio.is_normal()))
    }

    fn print(&self, name: &str, timed: bool) {
        let (all, faults) = (self.cells.len(), self.count(|cell| cell.fault.is_some()));
        let same = self.count(|cell| cell.same_output);
        println!("{HEADING}{name}{HEADING:#}: the same output in {same} of {all}, {faults} faults");
        if timed {
            let (mean, worst) = (geomean(self.speedups()), self.worst());
            let notable = self.speedups().filter(|&s| s >= NOTABLE_SPEEDUP).count();
            println!(
                "    speed: geomean {mean:.2}x, worst {worst:.2}x, \
                 {notable} of {all} at {NOTABLE_SPEEDUP}x or more"
            );
        }
        let cells = self.cells.iter();
        let added = cells.map(|(row, cell)| cell.build_seconds - row.plain.build_seconds);
        if faults < all {
            println!(
                "    costs: build time {:.2}x (at most {:.2} s more), code {:.2}x, memory {:.2}x",
                self.ratio(|cell| cell.build_seconds),
                added.fold(0.0, f64::max),
                self.ratio(|cell| cell.code_bytes as f64),
                self.ratio(|cell| cell.peak_bytes as f64),
            );
        }
    }
}

/// Prints the totals, and returns whether the plugin was right and met every figure asked for.
pub fn conclude(rows: &[Row], session: &Session) -> bool {
    let arguments = session.arguments;
    let variants = || session.variants.iter().enumerate();
    let best_polly = |row: &Row| {
        let polly = variants().filter(|(_, variant)| variant.is_polly());
        polly.map(|(index, _)| row.speedup(index)).reduce(f64::max)
    };
    let (mut passed, mut failed, mut met) = (0, 0, true);
    let mut require = |flag: &str, wanted: f64, reached: f64| {
        if reached < wanted {
            println!("    {BAD}--{flag} {wanted} is missed: {reached:.2}{BAD:#}");
            met = false;
        }
    };
    println!();
    for (index, variant) in variants() {
        let column = Column::new(rows, index);
        if column.cells.is_empty() {
            continue;
        }
        column.print(&variant.name(), !arguments.check);
        if !variant.is_plugin() {
            continue;
        }
        passed += column.count(|cell| cell.fault.is_none());
        failed += column.count(|cell| cell.fault.is_some());
        let fast = column.count(|cell| cell.fast_runs() > 0);
        if column.count(|cell| !cell.trace.is_empty()) > 0 {
            println!("    trace: {fast} of {} ran a fast version", rows.len());
        }
        if variant.parsed_options().trace {
            require("fast-in", arguments.fast_in.into(), fast as f64);
        }
        if arguments.check {
            continue;
        }
        let mean = geomean(column.speedups());
        if rows.iter().any(|row| best_polly(row).is_some()) {
            let lead = mean / geomean(rows.iter().filter_map(best_polly));
            println!("    {lead:.2}x the better Polly variant of each program");
            require("over-polly", arguments.over_polly, lead);
        }
        require("at-least", arguments.at_least, mean);
        require("worst", arguments.worst, column.worst());
    }
    if passed + failed > 0 {
        println!("{passed} passed, {failed} failed");
    }
    met && failed == 0
}
