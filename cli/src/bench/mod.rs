//! `scoptile bench`: the runner behind the differential tests, the benchmark and the demo.

mod measure;
mod summary;
mod variant;

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use rayon::prelude::*;

use crate::explain;
use crate::harness::Harness;
use crate::source::{Language, Source, option_list};
use crate::toolchain::{Llvm, Plugin, PluginChoice, SUPPORTED};
use variant::{Kind, Variant};

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs of one file each, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Compare results only: one run, at the small size, on every core
    #[arg(long, conflicts_with_all = ["runs", "at_least", "worst", "over_polly"])]
    check: bool,
    /// The plugin's option list; repeat it to compare several
    #[arg(long, value_name = "LIST", env = "SCOPTILE_OPTIONS", value_parser = option_list)]
    options: Vec<String>,
    /// What to compare with the plain build
    #[arg(long, value_delimiter = ',', default_value = "plugin")]
    variants: Vec<Kind>,
    /// Keep only programs in these languages
    #[arg(long, value_delimiter = ',', value_name = "LANGUAGES")]
    only: Vec<Language>,
    /// The optimisation level
    #[arg(long, default_value = "3", value_parser = ["0", "1", "2", "3", "s", "z"])]
    level: String,
    /// The processor to compile for, such as x86-64-v3
    #[arg(long, default_value = "native")]
    cpu: String,
    /// More flags for C and C++, split as a shell would
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    flags: String,
    /// Run each program at these sizes, which it reads from SWEEP_SIZE
    #[arg(long, value_delimiter = ',', value_name = "SIZES", value_parser = value_parser!(u32).range(1..))]
    sweep: Vec<u32>,
    /// Runs of each build; the fastest counts
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// The limit for one build or one run
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    /// First show what the plugin does to each nest
    #[arg(long)]
    explain: bool,
    /// Show the build time, code size and peak memory of each build
    #[arg(long)]
    costs: bool,
    /// Also write every figure to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Fail if the plugin's mean speed-up is lower
    #[arg(long, value_name = "RATIO", default_value_t = 0.0)]
    at_least: f64,
    /// Fail if the plugin's speed-up of any program is lower
    #[arg(long, value_name = "RATIO", default_value_t = 0.0)]
    worst: f64,
    /// Fail if the plugin's mean lead over the better Polly variant of each program is lower
    #[arg(long, value_name = "RATIO", default_value_t = 0.0)]
    over_polly: f64,
    /// Fail if fewer programs run a fast version, under each option list that has `trace`
    #[arg(long, value_name = "N", default_value_t = 0)]
    fast_in: u32,
    #[command(flatten)]
    plugin: PluginChoice,
    /// Arguments for the programs
    #[arg(last = true, value_name = "ARGUMENTS")]
    program_arguments: Vec<String>,
}

/// What all programs of one invocation share.
struct Session<'a> {
    arguments: &'a Arguments,
    /// The columns after the plain build.
    variants: Vec<Variant>,
    flags: Vec<String>,
    plugin: Option<Plugin>,
    llvm: Llvm,
    harness: Harness,
}

impl Session<'_> {
    fn runs(&self) -> u32 {
        if self.arguments.check { 1 } else { self.arguments.runs }
    }

    /// A check of whole folders only counts the traces.
    fn shows_details(&self) -> bool {
        !self.arguments.check || !self.arguments.paths.iter().any(|path| path.is_dir())
    }
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut sources = Source::gather(&arguments.paths)?;
    sources.retain(|source| arguments.only.is_empty() || arguments.only.contains(&source.language));
    ensure!(!sources.is_empty(), "no program is in a language of --only");
    let variants = variants(arguments)?;
    let needs_plugin = arguments.explain || variants.iter().any(Variant::is_plugin);
    let plugin = needs_plugin.then(|| arguments.plugin.find()).transpose()?;
    let llvm = plugin.as_ref().map_or(Llvm(SUPPORTED[0]), |p| p.llvm);
    let session = Session {
        arguments,
        variants,
        flags: shlex::split(&arguments.flags).context("--flags has an unclosed quote")?,
        harness: Harness::build(&sources, llvm)?,
        plugin,
        llvm,
    };
    // Made first, so that a bad path does not waste a long measurement.
    let json = arguments.json.as_ref().map(|path| {
        File::create(path).with_context(|| format!("cannot write '{}'", path.display()))
    });
    let json = json.transpose()?;
    if arguments.explain {
        show_nests(&sources, &session)?;
    }

    summary::print_heading(&session);
    let measure = |source| measure::measure(source, &session, |r| summary::print_row(r, &session));
    let rows: Result<Vec<_>> = if arguments.check {
        sources.par_iter().with_max_len(1).map(measure).collect()
    } else {
        sources.iter().map(measure).collect()
    };
    let rows: Vec<_> = rows?.into_iter().flatten().collect();
    if let Some(file) = json {
        serde_json::to_writer_pretty(file, &rows)?;
    }
    Ok(summary::conclude(&rows, &session))
}

fn variants(arguments: &Arguments) -> Result<Vec<Variant>> {
    let mut variants = Vec::new();
    for &kind in &arguments.variants {
        let lists = match kind {
            Kind::Plugin if !arguments.options.is_empty() => arguments.options.clone(),
            _ => vec![String::new()],
        };
        variants.extend(lists.into_iter().map(|options| Variant { kind, options }));
    }
    let any = |holds: fn(&Variant) -> bool| variants.iter().any(holds);
    let figures = [arguments.at_least, arguments.worst, arguments.over_polly];
    ensure!(
        figures == [0.0; 3] || any(Variant::is_plugin),
        "a required speed-up needs `plugin` among --variants"
    );
    ensure!(
        arguments.over_polly == 0.0 || any(Variant::is_polly),
        "--over-polly needs `polly` or `polly-early` among --variants"
    );
    ensure!(
        arguments.fast_in == 0 || any(|variant| variant.parsed_options().trace),
        "--fast-in needs `trace` in --options"
    );
    Ok(variants)
}

/// Compiles once more, with debug information, so that the timed builds stay as a user makes them.
fn show_nests(sources: &[Source], session: &Session) -> Result<()> {
    let Arguments { level, cpu, .. } = session.arguments;
    let plugin = session.plugin.as_ref().context("no plugin")?;
    let options = session.arguments.options.first().map_or("", String::as_str);
    for source in sources {
        let flags = variant::compile_flags(source.language, level, cpu, &session.flags);
        let job = explain::Job::for_source(source, &flags, &session.harness);
        explain::print(job.records(plugin, options)?, false);
    }
    Ok(())
}
