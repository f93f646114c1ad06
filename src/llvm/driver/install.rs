//! The last stage: writes the fast versions into the copy, and gives the function the copy's body.

use super::decide::FastVersion;
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::Region;
use crate::llvm::emit::{Recorded, Replacement, Tracing, emit, record_loops};
use crate::llvm::extract::IrMap;
use crate::llvm::host::platform::Platform;
use crate::scop::{Rejection, Scop};
use itertools::Itertools;
use scoptile_formats::counts::{loops_label, runs_label};
use scoptile_formats::options::Options;
use std::path::Path;

/// A region that is to get fast versions.
pub struct Chosen<'a> {
    pub region: &'a Region,
    pub ir_map: &'a IrMap,
    pub fast: Vec<FastVersion>,
}

/// On an error the function is unchanged.
pub fn install(
    mut copy: PrivateCopy,
    chosen: &[Chosen<'_>],
    options: &Options,
) -> Result<(), Rejection> {
    let (function, analyses) = (copy.original, copy.analyses);
    let tracing = |region: &Region, scop: &Scop| {
        let name = function.source_name();
        let label = match (&options.counts, &scop.location) {
            (Some(_), _) => runs_label(&name, &region.code(analyses)),
            (None, Some(at)) => format!("scoptile: {name} at {}:{}: ", at.file, at.line),
            (None, None) => format!("scoptile: {name} at %{}: ", scop.region.0),
        };
        let is_timed = !options.candidates.is_empty()
            && options.counts.is_some()
            && Platform::of(function, analyses).has_clock();
        Tracing { label, file: options.counts.clone(), is_timed }
    };
    let is_traced = options.trace || options.counts.is_some();
    let replacements = chosen.iter().flat_map(|Chosen { region, ir_map, fast }| {
        fast.iter().map(|FastVersion { plan, program }| Replacement {
            region,
            scop: plan.scop(),
            ir_map,
            program,
            trace: is_traced.then(|| tracing(region, plan.scop())),
        })
    });
    let replacements = replacements.collect_vec();
    let emitted = emit(&mut copy, &replacements)?;
    copy.replace_original();
    emitted.register();
    Ok(())
}

/// Has the loops of the `regions` count their iterations into `file`, in place of any fast version. Returns
/// whether the function changed.
pub fn install_counters(
    mut copy: PrivateCopy,
    regions: &[&Region],
    file: &Path,
) -> Result<bool, Rejection> {
    if regions.is_empty() {
        return Ok(false);
    }
    let name = copy.original.source_name();
    let recorded = regions
        .iter()
        .map(|region| Recorded { region, label: loops_label(&name, &region.code(copy.analyses)) });
    let recorded = recorded.collect_vec();
    let emitted = record_loops(&mut copy, &recorded, file)?;
    copy.replace_original();
    emitted.register();
    Ok(true)
}
