//! `scoptile try`: does the plugin help a project, and which hot loops does it miss?
//!
//! Each build replaces the one before. The plain one comes last, so that it is what the project is left with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anstream::println;
use anyhow::{Context, Result, ensure};
use scoptile_formats::counts::Counts;
use scoptile_formats::profile::Profile;

use super::nests::Nests;
use super::output::{Comparison, Outputs};
use super::profiling::{Evidence, profile};
use super::sampler::{Sample, Sampler};
use super::summary::{Summary, rows};
use super::{Build, Commands, Project};
use crate::process::Finished;
use crate::style::warn;

/// A short job is run until it has taken this long, for the sake of the samples. A long one is run only twice.
const LEAST_SECONDS: f64 = 2.0;
const LONG_SECONDS: f64 = 20.0;
const MOST_RUNS: usize = 12;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    commands: Commands,
    /// Also record times, sizes and rates in this file, for the option `profile=FILE`
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Also write the results here
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// The runs of one build.
#[derive(Default)]
struct Series {
    /// Of the fastest run, like `cpu_seconds`.
    seconds: f64,
    cpu_seconds: f64,
    outputs: Outputs,
    samples: Vec<Sample>,
}

impl Series {
    /// A process that is static, or ends by `_exit`, takes time and leaves no samples.
    fn is_sampled(&self) -> bool {
        self.samples.iter().map(|sample| sample.seconds).sum::<f64>() > 0.7 * self.cpu_seconds
    }
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    try_out(
        &Project::new(&arguments.commands)?,
        arguments.profile.as_deref(),
        arguments.json.as_deref(),
    )
}

/// Returns whether the output is the same.
pub(super) fn try_out(
    project: &Project,
    profile_file: Option<&Path>,
    json: Option<&Path>,
) -> Result<bool> {
    for file in profile_file.iter().chain(&json) {
        let folder = std::path::absolute(file)?.parent().is_some_and(Path::is_dir);
        ensure!(
            folder && !file.is_dir(),
            "cannot write '{}': it is no file in a folder that exists",
            file.display()
        );
    }
    let earlier = profile_file.filter(|file| has_contents(file)).map(Profile::read).transpose()?;
    let sampler = Sampler::build(project.plugin.llvm, project.scratch.path())?;

    let with_plugin = || -> Result<_> {
        let build =
            project.build_with("building with the plugin", &project.option("counts", "counts"))?;
        let mut counts = Counts::default();
        let series = series(&sampler, |sampler| {
            let finished;
            (finished, counts) =
                project.run("running with the plugin", |command| sampler.attach(command))?;
            Ok(finished)
        })?;
        let recording = profile_file.map(|_| record(project)).transpose()?;
        Ok((build, counts, series, recording))
    };
    let with_plugin = with_plugin();
    // If the project fails without the plugin too, that is the error to show.
    let plain_build_seconds = project.build_plain()?;
    let run_plain =
        |sampler: &Sampler| project.run_plain(|command: &mut Command| sampler.attach(command));
    let (build, counts, fast, recording) =
        with_plugin.or_else(|error| run_plain(&sampler).and(Err(error)))?;
    let plain = series(&sampler, run_plain)?;

    let nests = Nests::new(&build.modules);
    let times = [&plain, &fast].map(|series| nests.times(&series.samples));
    let comparison = plain.outputs.compare(&fast.outputs);
    let summary = Summary {
        speedup: plain.seconds / fast.seconds,
        same_output: (comparison != Comparison::Unknown).then_some(comparison == Comparison::Same),
        output_varies: plain.outputs.varies(),
        plain_seconds: plain.seconds,
        plugin_seconds: fast.seconds,
        plain_build_seconds,
        plugin_build_seconds: build.seconds,
        nests: rows(&nests, times.each_ref(), &counts),
    };
    if let Some(file) = json {
        fs::write(file, serde_json::to_string_pretty(&summary)? + "\n")
            .with_context(|| format!("cannot write '{}'", file.display()))?;
    }
    // The files come first, since a reader such as `head` may end this process while it prints.
    if let Some((file, (counting, loops))) = profile_file.zip(recording) {
        let evidence = Evidence {
            plain: &plain.samples,
            with_plugin: &fast.samples,
            runs: &counts,
            loops: &loops,
            cpu_seconds: fast.cpu_seconds,
            is_complete: plain.is_sampled(),
        };
        let nests = Nests::new(build.modules.iter().chain(&counting.modules));
        profile(&nests, &evidence, earlier.as_ref()).write(file)?;
    }
    summary.print(&times[0]);
    warn_of_blind_spots(&build, &plain);
    if let Some(file) = profile_file {
        println!(
            "\nWrote the profile. Give a build the option profile={}",
            std::path::absolute(file)?.display()
        );
    }
    require_same(comparison).map(|()| true)
}

pub(super) fn has_contents(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|data| data.len() > 0)
}

pub(super) fn require_same(comparison: Comparison) -> Result<()> {
    let Comparison::Differs { line, expected, found } = comparison else { return Ok(()) };
    anyhow::bail!(
        "the output differs from the plain build's in line {line}\n  plain:  {expected}\n  plugin: {found}\n\
         If that line is no time or address, and the build has neither -ffast-math nor contract=free, this is a bug \
         in scoptile. The option skip=REGEX leaves a function alone."
    )
}

fn record(project: &Project) -> Result<(Build, Counts)> {
    let build =
        project.build_with("building to count the loops", &project.option("record", "counts"))?;
    Ok((build, project.run("counting the loops", |_| {})?.1))
}

fn series(sampler: &Sampler, mut run: impl FnMut(&Sampler) -> Result<Finished>) -> Result<Series> {
    let mut series = Series { seconds: f64::MAX, cpu_seconds: f64::MAX, ..Series::default() };
    let (mut runs, mut total) = (0, 0.0);
    while runs < 2 || runs < 3 && total < LONG_SECONDS || runs < MOST_RUNS && total < LEAST_SECONDS
    {
        let finished = run(sampler)?;
        series.seconds = series.seconds.min(finished.wall_seconds);
        series.cpu_seconds = series.cpu_seconds.min(finished.cpu_seconds);
        series.outputs.push(finished.stdout);
        (runs, total) = (runs + 1, total + finished.wall_seconds);
    }
    Ok(Series { samples: sampler.collect(runs)?, ..series })
}

fn warn_of_blind_spots(build: &Build, plain: &Series) {
    if plain.outputs.is_silent() {
        warn(
            "the run command prints nothing, so no result was compared: let it print its results, or a checksum of its files",
        );
    }
    if !plain.is_sampled() || plain.samples.iter().all(|sample| sample.frames.is_empty()) {
        warn(
            "much of the time could not be placed in the source: the run is too short, or the program is static, is stripped, or ends by _exit",
        );
    }
    for module in &build.modules {
        let Some(why) = &module.inactive else { continue };
        let source = module.resolve(&module.module);
        if plain.samples.iter().flat_map(|sample| &sample.frames).any(|(file, _)| *file == source) {
            warn(format!("{} takes time, and is not optimised: {why}", module.module));
        }
    }
}
