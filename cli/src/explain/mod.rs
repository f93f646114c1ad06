//! `scoptile explain`: a verdict on every loop nest.

mod job;
mod render;

use std::path::PathBuf;

use anstream::println;
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use scoptile_formats::record::ModuleRecord;

use crate::condense::{condense, hide_libraries};
use crate::database;
use crate::harness::Harness;
use crate::source::{Source, option_list};
use crate::style::{complain, warn};
use crate::tally::{Tally, counted};
use crate::toolchain::PluginChoice;
pub use job::Job;
pub use render::{abridged, shown_path};

#[derive(clap::Args)]
pub struct Arguments {
    /// Source files, folders of them, or a compile_commands.json
    #[arg(value_name = "PATH", required_unless_present = "build")]
    paths: Vec<PathBuf>,
    /// Take each file's flags from the compile_commands.json here; with no PATH, explain all
    #[arg(short = 'p', long, value_name = "DIR")]
    build: Option<PathBuf>,
    /// The plugin's option list
    #[arg(long, value_name = "LIST", env = "SCOPTILE_OPTIONS", default_value = "", value_parser = option_list)]
    options: String,
    /// Print the records as JSON
    #[arg(long)]
    json: bool,
    /// Also show nests inside system headers and standard libraries
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    plugin: PluginChoice,
    /// Flags for the compiler; the level is -O2 unless they or the build give one
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let plugin = arguments.plugin.find()?;
    let is_database = |path: &&PathBuf| path.extension().is_some_and(|end| end == "json");
    let (databases, paths): (Vec<_>, Vec<_>) = arguments.paths.iter().partition(is_database);
    let databases: Vec<_> = databases.into_iter().chain(&arguments.build).collect();
    let sources = Source::gather(&paths.into_iter().cloned().collect::<Vec<_>>())?;
    let harness = Harness::build(&sources, plugin.llvm)?;
    let jobs = if databases.is_empty() {
        let job = |source| Job::for_source(source, &arguments.flags, &harness);
        sources.iter().map(job).collect()
    } else {
        jobs_of_build(&databases, &sources, &arguments.flags)?
    };

    let progress = match jobs.len() {
        1 => ProgressBar::hidden(),
        count => ProgressBar::new(count as u64),
    };
    progress.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?);
    let compile = |job: &Job| {
        progress.set_message(job.file.display().to_string());
        let records = job.records(&plugin, &arguments.options);
        progress.inc(1);
        records
    };
    let results: Vec<_> = jobs.par_iter().map(compile).collect();
    progress.finish_and_clear();

    let (mut modules, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(records) => modules.extend(records),
            Err(error) => errors.push(error),
        }
    }
    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&modules)?);
    } else if errors.len() < jobs.len() {
        print(modules, arguments.all);
    }
    errors.iter().for_each(complain);
    Ok(errors.is_empty())
}

fn jobs_of_build(databases: &[&PathBuf], sources: &[Source], flags: &[String]) -> Result<Vec<Job>> {
    let mut entries = Vec::new();
    for path in databases {
        entries.append(&mut database::read(path)?);
    }
    // libtool compiles each file twice.
    entries.sort_by_cached_key(database::Entry::path);
    entries.dedup_by_key(|entry| entry.path());
    let mut chosen = Vec::new();
    for source in sources {
        let path = source.path.canonicalize()?;
        let entry = entries.iter().find(|entry| entry.path() == path);
        chosen.push(entry.with_context(|| format!("the build has no '{}'", path.display()))?);
    }
    if sources.is_empty() {
        chosen.extend(&entries);
    }
    let (mut jobs, mut idle) = (Vec::new(), Vec::new());
    for entry in chosen {
        let raised = entry.idle_level().map(|_| "-O2".to_owned());
        if let Some(job) = Job::for_entry(entry, &[raised.as_slice(), flags].concat()) {
            idle.extend(entry.idle_level());
            jobs.push(job);
        }
    }
    ensure!(!jobs.is_empty(), "the build has no C, C++ or Fortran file");
    if let Some(level) = idle.first() {
        warn(format!(
            "the build compiles {} at {level}, where the plugin stays off; this is what -O2 gives",
            counted(idle.len(), "file")
        ));
    }
    Ok(jobs)
}

/// Prints each nest in source order, then the totals.
pub fn print(mut modules: Vec<ModuleRecord>, with_system: bool) {
    modules.iter_mut().for_each(condense);
    let hidden: usize = modules.iter_mut().filter(|_| !with_system).map(hide_libraries).sum();
    for module in &modules {
        if let Some(reason) = &module.inactive {
            warn(format!("{}: {reason}", module.module));
        }
        for nest in &module.nests {
            println!("{}\n", render::render(module, nest));
        }
    }
    println!("{}", modules.iter().flat_map(|module| &module.nests).collect::<Tally>());
    if hidden > 0 {
        println!("{hidden} more in system libraries; `scoptile explain --all` shows them");
    }
}
