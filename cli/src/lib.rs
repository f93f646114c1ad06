//! The `scoptile` command. It drives compilers and reads their records, and links no LLVM.

mod bench;
mod condense;
mod database;
mod doctor;
mod explain;
mod flags;
mod harness;
mod process;
mod project;
mod report;
mod setup;
mod source;
mod style;
mod tally;
pub mod toolchain;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Sets up, explains and measures scoptile, a polyhedral loop optimiser for LLVM
#[derive(Parser)]
#[command(name = "scoptile", version)]
enum Command {
    /// Build the plugin for the LLVM on this machine, and install it
    Setup(setup::Arguments),
    /// Print the flags that add the plugin to a build
    Flags(flags::Arguments),
    /// Try the plugin in each compiler, or tell whether it ran in a build
    Doctor(doctor::Arguments),
    /// Show what the plugin does to each loop nest, or what stands in its way
    Explain(explain::Arguments),
    /// Build and run a project with and without the plugin, and list its hot loop nests
    Try(project::try_out::Arguments),
    /// Time other schedules for a project's hot nests, and keep the winners in its profile
    Tune(project::tune::Arguments),
    /// Turn the records of `report=DIR` into one HTML page
    Report(report::Arguments),
    /// Build programs with and without the plugin, and compare their output and time
    Bench(bench::Arguments),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main(unpack_sources: setup::Unpack) -> ExitCode {
    sigpipe::reset();
    let succeeded = match Command::parse() {
        Command::Setup(arguments) => setup::run(&arguments, unpack_sources),
        Command::Flags(arguments) => flags::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Try(arguments) => project::try_out::run(&arguments),
        Command::Tune(arguments) => project::tune::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Completions { shell } => {
            let mut output = std::io::stdout();
            clap_complete::generate(shell, &mut Command::command(), "scoptile", &mut output);
            Ok(true)
        }
    };
    match succeeded.inspect_err(style::complain) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) | Err(_) => ExitCode::FAILURE,
    }
}
