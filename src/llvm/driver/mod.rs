//! The stages that one function goes through. [`run_stages`] is the list.
//!
//! `scripted` and `printers` put the same stages together for scripts and for the printing passes.

mod agenda;
mod assignments;
mod decide;
mod dispatch;
mod graphs;
mod helpers;
mod install;
mod jscop_files;
mod model;
mod owners;
pub mod printers;
mod profiled;
mod sample;
pub mod scripted;
mod select;
mod tuned;
mod variants;
mod verdicts;

pub use decide::FastVersion;
pub use install::{Chosen, install};
pub use model::{Model, Modeller, Regions};
pub use verdicts::refuse_function;

use crate::llvm::bindings::{Analyses, Function, Loop};
use crate::llvm::budget::{Account, contained};
use crate::llvm::canonical::{PrivateCopy, loop_over_rows, may_walk_grid, prepare_for_speed};
use crate::llvm::classify::effects::is_held_back_by_errno;
use crate::llvm::detect::{Detected, Region, always_calls};
use crate::llvm::extract::Guesses;
use crate::llvm::host::{
    marks::{COLUMNS, DONE, HAS_HELPER},
    platform::Platform,
    target_of,
};
use crate::llvm::preserve::Preservation;
use crate::llvm::remarks::Verdict;
use crate::scop::{Rejection, Scop};
use decide::Decision;
use profiled::Profiled;
use scoptile_formats::options::Options;
use scoptile_formats::profile::Profile;
use scoptile_formats::record::{NestRecord, Outcome};
use tuned::Tuner;

const COLD: &str = "the profile shows that it takes next to no time";

/// Returns whether the function changed. On an error it has not. `may_speculate` allows the rewrites that only pay
/// with a fast version: helpers are taken in, a pipeline's images are allocated ahead, and a flat loop gets a copy
/// with two counters.
fn run_stages(
    function: Function,
    analyses: Analyses,
    options: &Options,
    profile: Option<&Profile>,
    verdicts: &mut Vec<Verdict>,
    may_speculate: bool,
) -> Result<bool, Rejection> {
    // 1. Canonicalise a private copy. JSCoP files keep all of the source's loops and statements.
    let uses_jscop = jscop_files::is_wanted(options);
    let mut copy = PrivateCopy::new(function, analyses);
    let mut expects_pipeline = false;
    if !uses_jscop {
        if may_speculate {
            expects_pipeline = owners::take_owners_in(&mut copy) | copy.allocate_early();
            helpers::take_helpers_in(&mut copy);
            copy.split_flat_loops();
        }
        prepare_for_speed(&mut copy);
    }
    log::trace!("{}", copy.function.text());
    let profiled = Profiled::new(&copy, profile);
    let cold = profiled.set_cold_nests_aside();
    verdicts.extend(cold.iter().map(|&nest| {
        let verdict =
            Verdict::new(nest.debug_location(), Outcome::Left { reason: COLD.to_owned() });
        verdicts::with_shape(verdict, (nest, None), analyses, options)
    }));
    let account = Account::for_loops(&analyses.loops(copy.function), options);
    let target = target_of(function, analyses, options);
    let preservation = Preservation::new(&copy, options);

    // 2. Detect regions, and extract a SCoP from each.
    let modeller = Modeller {
        copy: &copy,
        least_depth: least_depth(options),
        guesses: if uses_jscop { Guesses::all } else { Guesses::for_speed },
        accepts_region: &|region| if uses_jscop { Ok(()) } else { preservation.allows(region) },
        accepts_scop: Scop::check_bounded_overlaps,
        observed: &|region| profiled.observed(region),
        widens_for: (!uses_jscop && options.sample.is_none()).then_some((&target, options)),
    };
    let regions = account.lend(|share| modeller.regions(share));
    jscop_files::warn_of_strays(function, &regions, options);
    account.allow_variants(variants::count_variants(&regions), options);

    // 3. Optimise, check and lower each SCoP, the heaviest first.
    let has_clock = Platform::of(function, analyses).has_clock();
    let decide = |region: &Region, Model { scop, .. }: &Model, later| {
        if options.record.is_some() {
            return Ok(Decision::leave("its loops are only being counted"));
        }
        if let Some(file) = &options.sample {
            return sample::decide(function.module(), file, scop, &target, options);
        }
        // The fallback of a flat loop runs outside the region, where no trial could time it.
        let is_split = region.loops.iter().any(|inner| inner.has_tag(COLUMNS));
        let may_try =
            options.trial.0 && has_clock && !is_split && preservation.fixes_all_bits(region);
        let target =
            if dispatch::can_clone(region) { target.clone() } else { target.without_clones() };
        jscop_files::decide(function.module(), scop, options).unwrap_or_else(|| {
            let own = || decide::decide(scop, &target, options, &account, later, may_try);
            let Some(entry) = profiled.entry(region) else { return own() };
            Tuner { scop, entry, target: &target, options, may_try }
                .decide(own, |why| profiled.remark_on_schedule(region, why))
        })
    };
    let split = |whole: &Region| account.lend(|share| modeller.parts_of(whole, share));
    let evolution = analyses.evolution(copy.function);
    let decided = agenda::heaviest_first(regions, evolution, &account, decide, split);
    log::debug!("{}: {} operations are left in the account", function.name(), account.left());

    // 4. Emit the fast versions.
    let chosen = select::select(&decided, &preservation, analyses, options, verdicts);
    if let Some(file) = &options.record {
        let modelled = decided.iter().filter_map(|(found, decision)| match found {
            Detected::Modelled(region, _) if decision.is_some() => Some(region),
            _ => None,
        });
        return install::install_counters(copy, &modelled.collect::<Vec<_>>(), file);
    }
    let loops = analyses.loops(copy.function);
    // The nests inside a helper have had their turn there, but those beside it may gain without it.
    let is_covered = |inner: &Loop| chosen.iter().any(|chosen| chosen.region.loops.contains(inner));
    let has_idle_helper = loops
        .iter()
        .any(|inner| inner.has_tag(HAS_HELPER) && !inner.has_tag(DONE) && !is_covered(inner));
    // The copy of a flat loop must not stay unless a fast version replaces it as a whole.
    let is_replaced = |rows: Loop| chosen.iter().any(|chosen| chosen.region.nests() == [rows]);
    let is_unused = |inner: &Loop| {
        inner.has_tag(COLUMNS)
            && !inner.has_tag(DONE)
            && !loop_over_rows(analyses, *inner).is_some_and(is_replaced)
    };
    let mut plans = chosen.iter().flat_map(|chosen| &chosen.fast).map(|fast| &fast.plan);
    let is_in_vain =
        loops.iter().any(is_unused) || expects_pipeline && plans.all(|plan| plan.folds.is_empty());
    if may_speculate && (has_idle_helper || !chosen.is_empty() && is_in_vain) {
        drop(copy);
        verdicts.clear();
        return run_stages(function, analyses, options, profile, verdicts, false);
    }
    profiled.remark_on_changes();
    if chosen.is_empty() {
        return Ok(profile.is_some() && profiled::mark_if_cold(function, analyses, cold.len()));
    }
    install(copy, &chosen, options)?;
    Ok(true)
}

/// Runs the stages on a function that has a nest for them, and reports on its nests. Returns whether
/// the function changed.
pub fn optimise(
    function: Function,
    analyses: Analyses,
    options: &Options,
    profile: Option<&Profile>,
    records: &mut Vec<NestRecord>,
) -> bool {
    let serial = Options { parallel: false, ..options.clone() };
    let may_thread = || Platform::of(function, analyses).can_share_float_mode();
    let options = if options.parallel && !may_thread() { &serial } else { options };
    let loops = analyses.loops(function);
    if !has_candidate(function, analyses, &loops, options) {
        return false;
    }
    let (start, mut verdicts) = (loops[0].debug_location(), vec![]);
    let outcome =
        contained(|| run_stages(function, analyses, options, profile, &mut verdicts, true));
    if let Err(why) = &outcome {
        verdicts.retain(|verdict| !matches!(verdict.outcome, Outcome::Transformed { .. }));
        verdicts.push(Verdict::rejected(start, why));
    }
    verdicts::announce(verdicts, function, options, records);
    outcome.unwrap_or(false)
}

/// How many loops must lie inside each other for a nest to be looked at.
fn least_depth(options: &Options) -> usize {
    if options.force || jscop_files::is_wanted(options) { 1 } else { 2 }
}

/// The innermost loop around `inner`, or itself, that is worth a model.
pub fn least_nest(inner: Loop, analyses: Analyses, options: &Options) -> Option<Loop> {
    let is_held_back = is_held_back_by_errno(analyses, inner) || may_walk_grid(analyses, inner);
    inner.ancestry().nth(if is_held_back { 0 } else { least_depth(options) - 1 })
}

/// A quick test that spares most functions the copy. Where verdicts are wanted, any loop counts.
fn has_candidate(
    function: Function,
    analyses: Analyses,
    loops: &[Loop],
    options: &Options,
) -> bool {
    let explains = verdicts::are_wanted(function, options) || options.import.is_some();
    let may_gain = |inner: &Loop| {
        least_nest(*inner, analyses, options)
            .is_some_and(|outer| !always_calls(function, analyses, outer))
            || helpers::helpers_of_nest(function, *inner, analyses).is_some()
    };
    loops.iter().any(|inner| (explains || may_gain(inner)) && !inner.has_tag(DONE))
}
