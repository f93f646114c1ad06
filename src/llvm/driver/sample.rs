//! The option `sample`, by which `benches/model/fit.py` counts and builds schedules of its choice.

use super::decide::{Decision, FastVersion};
use crate::llvm::bindings::Module;
use crate::llvm::budget::{budget, budgeted};
use crate::optimize::{Ranking, Request};
use crate::scop::{Rejection, Scop};
use crate::target::Target;
use scoptile_formats::options::Options;
use std::error::Error;
use std::path::Path;

/// Prints one line of JSON on standard error.
pub fn decide(
    module: Module,
    file: &Path,
    scop: &Scop,
    target: &Target,
    options: &Options,
) -> Result<Decision, Rejection> {
    budgeted(&scop.ctx, budget(options), || {
        let fast = answer(file, &Ranking::new(scop, target, options)?).unwrap_or_else(|cause| {
            module.error(&format!("cannot sample with {}: {cause}", file.display()));
            None
        });
        Ok(fast.map_or(Decision::leave("it is only sampled"), Decision::from))
    })
}

fn answer(file: &Path, ranking: &Ranking<'_>) -> Result<Option<FastVersion>, Box<dyn Error>> {
    let request: Request = serde_json::from_slice(&std::fs::read(file)?)?;
    let schedules = request.schedules.clone().unwrap_or_else(|| ranking.schedules());
    let mut answer = request.answer(ranking, &schedules)?;
    let wanted = request.build.and_then(|index| schedules.get(index));
    let fast = wanted.and_then(|schedule| FastVersion::new(ranking.apply(schedule).ok()?).ok());
    answer["built"] = fast.is_some().into();
    eprintln!("{answer}");
    Ok(fast)
}
