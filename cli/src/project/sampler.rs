//! Finds out in which lines of the source a run spends its time.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use addr2line::Loader;
use anyhow::{Context, Result};

use crate::source::{Language, run};
use crate::toolchain::Llvm;

const SECONDS_PER_TICK: f64 = 1e-3;

pub struct Sampler {
    library: PathBuf,
    samples: PathBuf,
}

/// The time at one address.
pub struct Sample {
    /// Of CPU time, in one run.
    pub seconds: f64,
    /// The program or the library.
    pub object: PathBuf,
    /// A file and a line for each function that is inlined there, from the innermost out.
    pub frames: Vec<(PathBuf, u32)>,
}

impl Sampler {
    pub fn build(llvm: Llvm, scratch: &Path) -> Result<Self> {
        let (source, library) = (scratch.join("sampler.c"), scratch.join("sampler.so"));
        fs::write(&source, include_str!("sampler.c"))?;
        let mut compiler = Command::new(Language::C.compiler(llvm)?);
        compiler.args(["-O1", "-shared", "-fPIC", "-o"]).arg(&library).arg(source);
        run(compiler.args(["-pthread", "-ldl", "-lrt"])).context("cannot build the sampler")?;
        Ok(Sampler { library, samples: scratch.join("samples") })
    }

    pub fn attach(&self, command: &mut Command) {
        let mut preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
        preloaded.push(" ");
        preloaded.push(&self.library);
        command.env("LD_PRELOAD", preloaded).env("SCOPTILE_SAMPLES", &self.samples);
    }

    /// Takes the samples of the last so many `runs`. This must come before the next build replaces the program.
    pub fn collect(&self, runs: usize) -> Result<Vec<Sample>> {
        let bytes = fs::read(&self.samples).unwrap_or_default();
        fs::write(&self.samples, "")?;
        let text = String::from_utf8_lossy(&bytes);
        let mut by_object = BTreeMap::<&str, BTreeMap<u64, f64>>::new();
        for (ticks, offset, object) in text.lines().filter_map(parse) {
            *by_object.entry(object).or_default().entry(offset).or_default() += ticks;
        }
        let (mut samples, mut paths) = (Vec::new(), HashMap::new());
        for (object, ticks) in by_object {
            let debug = Loader::new(object).ok();
            for (offset, ticks) in ticks {
                let places = debug.as_ref().map(|debug| places(debug, offset)).unwrap_or_default();
                let mut full = |file: String| {
                    let resolve = |file: &String| fs::canonicalize(file).unwrap_or(file.into());
                    paths.entry(file).or_insert_with_key(resolve).clone()
                };
                samples.push(Sample {
                    seconds: ticks * SECONDS_PER_TICK / runs as f64,
                    object: object.into(),
                    frames: places.into_iter().map(|(file, line)| (full(file), line)).collect(),
                });
            }
        }
        Ok(samples)
    }
}

fn parse(line: &str) -> Option<(f64, u64, &str)> {
    let (ticks, rest) = line.split_once(' ')?;
    let (offset, object) = rest.split_once(' ')?;
    Some((ticks.parse().ok()?, offset.parse().ok()?, object))
}

/// LLVM gives no line to code that it has merged or moved. The nearest code before it that has one stands in.
fn places(debug: &Loader, offset: u64) -> Vec<(String, u32)> {
    const REACH: u64 = 256;
    let has_line = |address: &u64| {
        debug.find_location(*address).ok().flatten().is_some_and(|place| place.line.is_some())
    };
    let address = (offset.saturating_sub(REACH)..=offset).rev().find(has_line).unwrap_or(offset);
    let Ok(mut frames) = debug.find_frames(address) else { return Vec::new() };
    let locations = std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| frame.location);
    locations.filter_map(|place| Some((place.file?.to_owned(), place.line?))).collect()
}
