//! The last stage: writes the fast versions into the copy, and gives the function the copy's body.

use super::decide::FastVersion;
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::Region;
use crate::llvm::emit::{Replacement, emit};
use crate::llvm::extract::IrMap;
use crate::scop::{Rejection, Scop};
use itertools::Itertools;

/// A region that is to get fast versions.
pub struct Chosen<'a> {
    pub region: &'a Region,
    pub ir_map: &'a IrMap,
    pub fast: Vec<FastVersion>,
}

/// With `trace`, the program counts how often each version runs. On an error the function is unchanged.
pub fn install(mut copy: PrivateCopy, chosen: &[Chosen<'_>], trace: bool) -> Result<(), Rejection> {
    let function = copy.original;
    let label = |scop: &Scop| match &scop.location {
        Some(at) => format!("{} at {}:{}", function.source_name(), at.file, at.line),
        None => format!("{} at %{}", function.source_name(), scop.region.0),
    };
    let replacements = chosen.iter().flat_map(|Chosen { region, ir_map, fast }| {
        fast.iter().map(|FastVersion { plan, program }| Replacement {
            region,
            scop: plan.scop(),
            ir_map,
            program,
            trace: trace.then(|| label(plan.scop())),
        })
    });
    let emitted = emit(&mut copy, &replacements.collect_vec())?;
    copy.replace_original();
    emitted.register();
    Ok(())
}
