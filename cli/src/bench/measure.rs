//! Builds one program in every variant, runs the builds, and compares what they print.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};
use object::{Object, ObjectSection, SectionKind};
use scoptile_formats::record::digest;
use serde::Serialize;
use tempfile::TempDir;

use super::Session;
use super::variant::{Kind, Variant};
use crate::process::execute;
use crate::source::Source;

/// One program at one size.
#[derive(Serialize)]
pub struct Row {
    pub program: String,
    pub size: Option<u32>,
    pub plain: Measurement,
    /// In the order of [`Session::variants`]; `None` where a variant does not apply.
    pub variants: Vec<Option<Measurement>>,
}

#[derive(Clone, Default, Serialize)]
pub struct Measurement {
    pub variant: String,
    pub fault: Option<String>,
    /// Of the fastest run.
    pub seconds: Option<f64>,
    pub same_output: bool,
    pub build_seconds: f64,
    pub code_bytes: u64,
    pub peak_bytes: u64,
    /// What the `trace` option wrote, without the prefix of each line.
    pub trace: Vec<String>,
    /// What the compiler or the program said when it failed.
    #[serde(skip)]
    pub complaint: String,
    #[serde(skip)]
    binary: PathBuf,
    #[serde(skip)]
    binary_digest: String,
    #[serde(skip)]
    output: Option<Vec<u8>>,
}

impl Row {
    pub fn label(&self) -> String {
        match self.size {
            Some(size) => format!("{} {size}", self.program),
            None => self.program.clone(),
        }
    }

    /// A build that is missing or at fault counts as 1: its user falls back to the plain one.
    pub fn speedup(&self, column: usize) -> f64 {
        let measured = self.variants[column].as_ref();
        let sound = measured.filter(|measured| measured.fault.is_none());
        match (self.plain.seconds, sound.and_then(|sound| sound.seconds)) {
            (Some(plain), Some(seconds)) => plain / seconds,
            _ => 1.0,
        }
    }
}

impl Measurement {
    /// How often the traced nests took their new loops.
    pub fn fast_runs(&self) -> u64 {
        let count = |line: &String| {
            let (count, _) = line.rsplit_once(": fast ")?.1.split_once(',')?;
            count.parse::<u64>().ok()
        };
        self.trace.iter().filter_map(count).sum()
    }
}

/// Gives `finished` a row for each size as soon as it is measured.
pub fn measure(source: &Source, session: &Session, finished: impl Fn(&Row)) -> Result<Vec<Row>> {
    let folder = TempDir::new()?;
    let build_as =
        |variant, name: String| build(source, variant, folder.path().join(name), session);
    let plain = Variant { kind: Kind::Plain, options: String::new() };
    let plain = build_as(&plain, "plain".to_owned())?;
    require_sound(&plain, source)?;
    let builds = session.variants.iter().enumerate().map(|(index, variant)| {
        let applies = variant.applies_to(source);
        let built = applies.then(|| build_as(variant, index.to_string()));
        built.transpose()
    });
    let builds = builds.collect::<Result<Vec<_>>>()?;

    let sizes = match session.arguments.sweep.as_slice() {
        [] => vec![None],
        sizes => sizes.iter().copied().map(Some).collect(),
    };
    let mut rows = Vec::new();
    for size in sizes {
        let mut row =
            Row { program: source.name(), size, plain: plain.clone(), variants: builds.clone() };
        // The variants take turns, so that a drifting machine slows them all alike.
        for _ in 0..session.runs() {
            run(&mut row.plain, size, session)?;
            require_sound(&row.plain, source)?;
            for measured in row.variants.iter_mut().flatten() {
                run(measured, size, session)?;
            }
        }
        // One run cannot show that a program's output varies, and the plugin would get the blame.
        let mut outputs = row.variants.iter().flatten().filter_map(|m| m.output.as_ref());
        if session.runs() == 1 && outputs.any(|output| Some(output) != row.plain.output.as_ref()) {
            let mut again = row.plain.clone();
            run(&mut again, size, session)?;
            require_sound(&again, source)?;
        }
        compare(&mut row, session);
        finished(&row);
        rows.push(row);
    }
    Ok(rows)
}

fn require_sound(plain: &Measurement, source: &Source) -> Result<()> {
    if let Some(fault) = &plain.fault {
        let (path, complaint) = (source.path.display(), plain.complaint.trim_end());
        bail!("'{path}' fails without the plugin ({fault}):\n{complaint}");
    }
    Ok(())
}

fn build(
    source: &Source,
    variant: &Variant,
    binary: PathBuf,
    session: &Session,
) -> Result<Measurement> {
    let command = variant.command(source, &binary, session)?;
    let compiler = execute(&command, Some(session.arguments.timeout))?;
    let mut measured = Measurement {
        variant: variant.name(),
        build_seconds: compiler.cpu_seconds,
        binary,
        ..Measurement::default()
    };
    if let Some(fault) = compiler.fault {
        measured.fault = Some(format!("build {fault}"));
        measured.complaint = compiler.stderr;
        if fault == "timeout" {
            measured.build_seconds = compiler.wall_seconds;
        }
        return Ok(measured);
    }
    let bytes = fs::read(&measured.binary)?;
    let file = object::File::parse(&*bytes)?;
    let code = file.sections().filter(|s| s.kind() == SectionKind::Text);
    measured.code_bytes = code.map(|section| section.size()).sum();
    measured.binary_digest = digest(&bytes);
    Ok(measured)
}

fn run(measured: &mut Measurement, size: Option<u32>, session: &Session) -> Result<()> {
    if measured.fault.is_some() {
        return Ok(());
    }
    let arguments = session.arguments;
    let mut command = Command::new(&measured.binary);
    command
        .args(&arguments.program_arguments)
        .env("SIZE", if arguments.check { "small" } else { "large" })
        .env("OPENBLAS_NUM_THREADS", "1")
        .envs(size.map(|size| ("SWEEP_SIZE", size.to_string())));
    let program = execute(&command, Some(arguments.timeout))?;
    if program.fault.is_some() {
        measured.fault = program.fault;
        measured.complaint = program.stderr;
        return Ok(());
    }
    if *measured.output.get_or_insert(program.stdout.clone()) != program.stdout {
        measured.fault = Some("unstable".to_owned());
        measured.complaint = "Its standard output differs from run to run, so builds cannot be \
                              compared. Print times and addresses on standard error."
            .to_owned();
    }
    let after = |prefix| {
        let lines = program.stderr.lines();
        lines.filter_map(move |line| line.strip_prefix::<&str>(prefix))
    };
    let own_clock = after("seconds ").find_map(|time| time.trim().parse::<f64>().ok());
    // The harness prints microseconds, so a time of 0 stands for less than one.
    let seconds = own_clock.unwrap_or(program.wall_seconds).max(1e-6);
    measured.seconds = Some(measured.seconds.map_or(seconds, |best| best.min(seconds)));
    measured.peak_bytes = measured.peak_bytes.max(program.peak_bytes);
    measured.trace = after("scoptile: ").map(str::to_owned).collect();
    Ok(())
}

fn compare(row: &mut Row, session: &Session) {
    row.plain.same_output = true;
    for (variant, measured) in session.variants.iter().zip(&mut row.variants) {
        let Some(measured) = measured.as_mut().filter(|m| m.fault.is_none()) else {
            continue;
        };
        measured.same_output = measured.output == row.plain.output;
        if !measured.same_output && variant.promises_same_bits() {
            measured.fault = Some("WRONG".to_owned());
        }
        // Between two copies of one program, any difference in time is noise.
        if measured.binary_digest == row.plain.binary_digest {
            measured.seconds = row.plain.seconds;
        }
    }
}
