//! `scoptile report`: the records of a build as one HTML page.

mod entries;
mod excerpt;
mod page;
mod picture;

use std::fs;
use std::path::{Path, PathBuf};

use anstream::println;
use anyhow::{Context, Result, ensure};
use scoptile_formats::profile::Profile;
use scoptile_formats::record::{ModuleRecord, read_folder};

use crate::condense::{condense, hide_libraries};
use crate::style::warn;
use crate::tally::Tally;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that the option `report=DIR` filled
    #[arg(value_name = "DIR")]
    records: PathBuf,
    /// The page to write [default: DIR/index.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A profile from `scoptile try`, which puts the hot nests first
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let modules = read_records(&arguments.records)?;
    let profile = arguments.profile.as_deref().map(Profile::read).transpose()?;
    let beside_records = arguments.records.join("index.html");
    let output = arguments.output.as_ref().unwrap_or(&beside_records);
    fs::write(output, page::page(&modules, profile.as_ref()).into_string())
        .with_context(|| format!("cannot write '{}'", output.display()))?;
    let tally: Tally = modules.iter().flat_map(|module| &module.nests).collect();
    println!("{}: {tally}", output.display());
    Ok(true)
}

/// At least one record. Damaged ones are named and skipped.
pub fn read_records(folder: &Path) -> Result<Vec<ModuleRecord>> {
    let mut records = read_folder(folder)?;
    for (path, reason) in &records.damaged {
        warn(format!("skipped '{}': {reason}", path.display()));
    }
    ensure!(
        !records.modules.is_empty(),
        "'{}' holds no record: the plugin writes one for each file that it compiles with the \
         option report=DIR, and a cached or up-to-date file is not compiled",
        folder.display()
    );
    for module in &mut records.modules {
        condense(module);
        hide_libraries(module);
    }
    Ok(records.modules)
}
