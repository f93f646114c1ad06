//! `scoptile try` and `scoptile tune`: a user's project, built and run by the user's own commands.

mod hooks;
mod nests;
mod output;
mod profiling;
mod sampler;
mod summary;
pub mod try_out;
pub mod tune;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use scoptile_formats::counts::Counts;
use scoptile_formats::options::{self, escape_path};
use scoptile_formats::record::{ModuleRecord, read_folder};
use tempfile::TempDir;

use crate::flags::with_absolute_paths;
use crate::process::{Finished, execute};
use crate::toolchain::{Plugin, PluginChoice};
use hooks::Hooks;

/// How many lines of a failed command's output are shown.
const SHOWN_LINES: usize = 30;

#[derive(clap::Args)]
pub struct Commands {
    /// A shell command that builds everything anew, such as 'make -B'
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// A shell command that runs a typical job, and prints its results
    #[arg(long, value_name = "COMMAND")]
    run: String,
    #[command(flatten)]
    plugin: PluginChoice,
}

struct Project<'a> {
    commands: &'a Commands,
    plugin: Plugin,
    /// The user's own options, which each build with the plugin gets.
    options: String,
    scratch: TempDir,
}

/// A finished build.
struct Build {
    seconds: f64,
    modules: Vec<ModuleRecord>,
}

impl<'a> Project<'a> {
    fn new(commands: &'a Commands) -> Result<Self> {
        let given = env::var(options::VARIABLE).unwrap_or_default();
        Ok(Project {
            commands,
            plugin: commands.plugin.find()?,
            options: with_absolute_paths(&given).context(options::VARIABLE)?,
            scratch: TempDir::new()?,
        })
    }

    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The option `name` with a scratch file for its value.
    fn option(&self, name: &str, file: &str) -> String {
        format!("{name}={}", escape_path(&self.file(file).to_string_lossy()))
    }

    fn build_plain(&self) -> Result<f64> {
        let mut command = shell(&self.commands.build);
        Hooks::new(None, self.scratch.path())?.apply(&mut command);
        // This leaves the plugin nothing to do, in case the project's own flags load it.
        command.env(options::VARIABLE, "only=^$");
        Ok(step("building without the plugin", "build", &command)?.wall_seconds)
    }

    /// Fails unless the plugin has had optimised code to work on.
    fn build_with(&self, purpose: &str, options: &str) -> Result<Build> {
        let records = TempDir::new_in(self.scratch.path())?;
        let report = escape_path(&records.path().to_string_lossy());
        let mut command = shell(&self.commands.build);
        Hooks::new(Some(&self.plugin), self.scratch.path())?.apply(&mut command);
        command.env(options::VARIABLE, format!("{};{options};report={report}", self.options));
        let seconds = step(purpose, "build", &command)?.wall_seconds;
        let modules = read_folder(records.path())?.modules;
        let llvm = self.plugin.llvm.0;
        ensure!(
            !modules.is_empty(),
            "the build did not use a compiler that can load the plugin, or it compiled nothing.\n\
             It must rebuild everything, as `make -B` does, and use clang or flang {llvm}, or cargo with a rustc \
             that has LLVM {llvm}. Most projects take the compiler as in `CC=clang-{llvm} CXX=clang++-{llvm} \
             FC=flang-{llvm}`."
        );
        if modules.iter().all(|module| module.inactive.is_some()) {
            let why = modules[0].inactive.as_deref().unwrap_or_default();
            bail!(
                "the build is not optimised, so the plugin stayed off: {why}.\n\
                 Build with -O2 or -O3, -DCMAKE_BUILD_TYPE=Release, --buildtype=release or --release."
            );
        }
        Ok(Build { seconds, modules })
    }

    /// Runs the program once, and takes what it has counted.
    fn run(&self, purpose: &str, prepare: impl FnOnce(&mut Command)) -> Result<(Finished, Counts)> {
        let mut command = shell(&self.commands.run);
        prepare(&mut command);
        fs::write(self.file("counts"), "")?;
        let finished = step(purpose, "run", &command)?;
        Ok((finished, Counts::parse(&String::from_utf8_lossy(&fs::read(self.file("counts"))?))))
    }

    /// Like [`Project::run`], after the plain build.
    fn run_plain(&self, prepare: impl FnOnce(&mut Command)) -> Result<Finished> {
        let (finished, counts) = self.run("running the plain build", prepare)?;
        ensure!(
            counts.is_empty(),
            "the build command did not rebuild everything: the program still has the plugin's code.\n\
             Clean the project, and give a command such as `make -B` or `cargo clean && cargo build --release`."
        );
        Ok(finished)
    }
}

fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// Runs one of the user's commands. A terminal shows a spinner meanwhile, and anything else a line.
fn step(purpose: &str, kind: &str, command: &Command) -> Result<Finished> {
    let spinner = ProgressBar::new_spinner().with_message(purpose.to_owned());
    spinner.enable_steady_tick(Duration::from_millis(250));
    if spinner.is_hidden() {
        eprintln!("{purpose}");
    }
    let finished = execute(command, None)?;
    spinner.finish_and_clear();
    let Some(fault) = &finished.fault else { return Ok(finished) };
    let said = format!("{}{}", String::from_utf8_lossy(&finished.stdout), finished.stderr);
    let lines: Vec<_> = said.lines().collect();
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
    bail!("the {kind} command failed ({fault}) while {purpose}\n{last}")
}
