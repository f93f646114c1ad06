//! The stages that one function goes through.

use super::agenda::heaviest_first;
use super::analyses::{Analyses, Loop};
use super::budget::{Account, budgeted, weight};
use super::contraction::Forecast;
use super::copy::PrivateCopy;
use super::detect::{DONE, Found, Region, always_calls, detect, detect_inside};
use super::emit::{Replacement, emit};
use super::entry::contained;
use super::exchange;
use super::extract::{Ties, extract};
use super::flow::Flow;
use super::ir::Function;
use super::lifetimes::keeps_frame;
use super::platform::Platform;
use super::remark::{Verdict, remarks_wanted};
use super::variants::count_variants;
use crate::ast::{Program, lower};
use crate::check::{CheckedPlan, check};
use crate::isl::Ctx;
use crate::optimize::{self, Choice, Target};
use crate::scop::{Reason, Rejection, Scop};
use scoptile_formats::options::{Contract, Options};
use scoptile_formats::record::{NestRecord, Outcome};

/// Apart from the function's, so that asking for a report changes no decision.
const PICTURE_BUDGET: u64 = 1_000_000;

const CONTINUES: &str = "it goes on from the counter of a nest that has a fast version";
const SINGLE_LOOP: &str = "a single loop has no other order";

/// A modelled region.
pub(super) struct Model {
    pub ties: Ties,
    pub scop: Scop,
}

/// What the optimiser made of a SCoP.
pub(super) struct Decision {
    /// `Err` says why the nest is better left alone.
    pub fast: Result<(CheckedPlan, Program), String>,
    pub analysis: Option<String>,
}

/// Finds the copy's regions. Those with fewer than `least_depth` loops inside each other are not modelled.
/// A model that is not usable is refused early, so that the loops inside it still get their turn.
pub(super) fn model(
    copy: &PrivateCopy,
    name: &str,
    account: &Account,
    least_depth: usize,
    may_replace: &dyn Fn(&Region) -> Result<(), Rejection>,
    is_usable: fn(&Scop) -> Result<(), Rejection>,
) -> Vec<Found<Option<Model>>> {
    model_inside(None, copy, name, account, least_depth, may_replace, is_usable)
}

/// Like [`model`], for the parts of the region `whole` if there is one.
fn model_inside(
    whole: Option<&Region>,
    copy: &PrivateCopy,
    name: &str,
    account: &Account,
    least_depth: usize,
    may_replace: &dyn Fn(&Region) -> Result<(), Rejection>,
    is_usable: fn(&Scop) -> Result<(), Rejection>,
) -> Vec<Found<Option<Model>>> {
    let flow = Flow::new(copy.function, copy.analyses, copy.origins.clone());
    let model_region = |region: &Region| {
        if region.depth() < least_depth {
            return region.has_only_loops(&flow).map(|()| None);
        }
        if least_depth > 1 && is_tiny(copy, region) {
            return Ok(None);
        }
        may_replace(region)?;
        let ctx = Ctx::new(0);
        let (scop, ties) = account.spend(&ctx, 1.0, false, || {
            let (scop, ties) = extract(&flow, region, name, &ctx)?;
            is_usable(&scop).map(|()| (scop, ties))
        })?;
        Ok(Some(Model { ties, scop }))
    };
    match whole {
        Some(whole) => detect_inside(&flow, whole, model_region),
        None => detect(&flow, model_region),
    }
}

/// Whether constant trip counts keep every statement below the size from which any plan pays.
fn is_tiny(copy: &PrivateCopy, region: &Region) -> bool {
    let evolution = copy.analyses.evolution(copy.function);
    region.loops.iter().all(|inner| {
        let around = inner.ancestry().take(region.depth_of(*inner));
        let work: f64 = around.map(|each| f64::from(evolution.constant_trip_count(each))).product();
        // An unknown count is 0.
        (1.0..optimize::LEAST_WORK as f64).contains(&work)
    })
}

/// JSCoP files keep the statements of `print<scops>`, and so all its loops.
pub(super) fn prepare_for_speed(copy: &PrivateCopy, options: &Options) {
    if options.export.is_none() && options.import.is_none() {
        super::prepare::prepare(copy);
    }
}

pub(super) fn target(function: Function, analyses: Analyses, options: &Options) -> Target {
    let (bits, registers) = analyses.vector_registers(function);
    // On Intel's AVX-512, LLVM keeps to half a register unless told otherwise. That suits loops of unknown
    // length, while a fast version only runs on large instances.
    let is_halved = (bits, registers) == (256, 32)
        && function.setting("prefer-vector-width").is_none()
        && function.module().triple().starts_with("x86_64");
    let has_floats = || function.instructions().any(|value| value.ty().holds_floats());
    let bits = match is_halved {
        true => 512,
        false if analyses.vectors_round_differently(function) && has_floats() => 0,
        false => bits,
    };
    let cpu = function
        .setting("tune-cpu")
        .filter(|cpu| cpu != "generic")
        .or(function.setting("target-cpu"));
    let lends_memory = Platform::of(function, analyses).lends_memory;
    Target { lends_memory, ..Target::new(&cpu.unwrap_or_default(), bits, registers, options) }
}

/// Returns a test that refuses a region if a fast version would change the program around it: its
/// last bits, or the size of its frame.
pub(super) fn host_check(
    copy: &PrivateCopy,
    options: &Options,
) -> impl Fn(&Region) -> Result<(), Rejection> + use<> {
    let forecast = (options.contract == Contract::Same).then(|| Forecast::new(copy));
    move |region| {
        forecast.iter().try_for_each(|forecast| forecast.check(region))?;
        Ok(keeps_frame(region)?)
    }
}

/// From a SCoP to the program that replaces it.
pub(super) fn decide(
    scop: &Scop,
    target: &Target,
    options: &Options,
    account: &Account,
    is_last: bool,
) -> Result<Decision, Rejection> {
    let decision = account.spend(&scop.ctx, weight(scop), is_last, || {
        let Choice { plan, analysis } = optimize::choose(scop, target, options)?;
        let note =
            |stage| log::debug!("{}: {} operations after {stage}", scop.region.0, scop.ctx.spent());
        note("the search");
        let finish = |plan| {
            account.may_afford(&plan)?;
            let checked = check(plan)?;
            note("the check");
            lower(&checked).map(|program| (checked, program)).inspect(|_| note("lowering"))
        };
        let fast = match plan {
            Ok(plan) => Ok(finish(plan)?),
            Err(reason) => Err(reason),
        };
        Ok(Decision { fast, analysis })
    })?;
    decision.fast.iter().try_for_each(|(plan, program)| account.afford(plan.scop(), program))?;
    Ok(decision)
}

/// How many loops must lie inside each other for a nest to be looked at.
pub(super) fn least_depth(options: &Options) -> usize {
    if options.force || exchange::is_wanted(options) { 1 } else { 2 }
}

/// Returns whether the function changed.
pub(super) fn optimise(
    function: Function,
    analyses: Analyses,
    options: &Options,
    records: &mut Vec<NestRecord>,
) -> bool {
    let serial = Options { parallel: false, ..options.clone() };
    let may_thread = || Platform::of(function, analyses).can_share_float_mode();
    let options = if options.parallel && !may_thread() { &serial } else { options };
    let explains = options.report.is_some() || remarks_wanted(function);
    let least_depth = least_depth(options);
    let loops = analyses.loops(function);
    let is_deep = |each: &&Loop| {
        let outer = each.ancestry().nth(least_depth - 1);
        explains || outer.is_some_and(|outer| !always_calls(function, analyses, outer))
    };
    let wanted = loops.iter().filter(is_deep).any(|each| !each.has_tag(DONE));
    let first = loops.first().map(|each| each.debug_location());
    let Some(first) = first.filter(|_| wanted) else { return false };
    let mut verdicts = vec![];
    let changed = contained(|| transform(function, analyses, options, least_depth, &mut verdicts))
        .unwrap_or_else(|why| {
            verdicts.retain(|verdict| !matches!(verdict.outcome, Outcome::Transformed { .. }));
            verdicts.push(Verdict::rejected(first, &why));
            false
        });
    records.extend(
        verdicts
            .into_iter()
            .map(|verdict| verdict.announce(function))
            .filter(|_| options.report.is_some()),
    );
    changed
}

fn transform(
    function: Function,
    analyses: Analyses,
    options: &Options,
    least_depth: usize,
    verdicts: &mut Vec<Verdict>,
) -> Result<bool, Rejection> {
    let mut copy = PrivateCopy::new(function, analyses);
    prepare_for_speed(&copy, options);
    log::trace!("{}", copy.function.text());
    let account = Account::for_loops(&analyses.loops(copy.function), options);
    let (name, target) = (function.name(), target(function, analyses, options));
    let may_replace = host_check(&copy, options);
    // Every SCoP has a JSCoP file, whether it may be replaced or not.
    let early =
        |region: &Region| if exchange::is_wanted(options) { Ok(()) } else { may_replace(region) };
    let find = |whole: Option<&Region>| {
        let is_usable = Scop::has_bounded_overlaps;
        account.lend(|part| model_inside(whole, &copy, &name, part, least_depth, &early, is_usable))
    };
    let decide_on = |model: &Model, is_last| {
        exchange::decide(function.module(), &model.scop, options)
            .unwrap_or_else(|| decide(&model.scop, &target, options, &account, is_last))
    };
    let evolution = analyses.evolution(copy.function);
    let found = find(None);
    account.allow_variants(count_variants(&found), options);
    let decided = heaviest_first(found, evolution, &account, decide_on, |whole| find(Some(whole)));
    log::debug!("{name}: {} operations are left in the account", account.left());
    let (found, decisions): (Vec<_>, Vec<_>) = decided.into_iter().unzip();
    let mut chosen = vec![];
    for (each, decision) in found.iter().zip(decisions) {
        let (region, model) = match each {
            Found::Rejected(nest, why) => {
                verdicts.push(Verdict::rejected(nest.debug_location(), why));
                continue;
            }
            Found::Modelled(region, model) => (region, model),
        };
        // A fast version hands on the values that the source uses, and a counter is none of them.
        let mut replaced = chosen.iter().flat_map(|(earlier, ..): &(&Region, _, _)| &earlier.loops);
        if replaced.any(|each| model.iter().any(|model| model.ties.counted.contains(each))) {
            let left = Decision { fast: Err(CONTINUES.to_owned()), analysis: None };
            verdicts.extend(verdicts_on(region, &Ok(left), options));
            continue;
        }
        let decision = decision.unwrap_or_else(|| {
            let why = if region.depth() < 2 { SINGLE_LOOP } else { optimize::TOO_SMALL };
            Ok(Decision { fast: Err(why.to_owned()), analysis: None })
        });
        let decision = decision.and_then(|decision| match decision.fast {
            Ok(_) if exchange::is_wanted(options) => may_replace(region).map(|()| decision),
            _ => Ok(decision),
        });
        verdicts.extend(verdicts_on(region, &decision, options));
        if let (Ok(Decision { fast: Ok(fast), .. }), Some(model)) = (decision, model) {
            chosen.push((region, &model.ties, fast));
        }
    }
    if chosen.is_empty() {
        return Ok(false);
    }

    let nests: Vec<Replacement<'_>> = (chosen.iter())
        .map(|(region, ties, (plan, program))| Replacement {
            region,
            scop: plan.scop(),
            ties,
            program,
            trace: options.trace.then(|| label(function, plan.scop())),
        })
        .collect();
    let emitted = emit(&mut copy, &nests)?;
    copy.keep();
    emitted.register();
    Ok(true)
}

/// How `trace` names a nest.
pub(super) fn label(function: Function, scop: &Scop) -> String {
    match &scop.location {
        Some(at) => format!("{} at {}:{}", function.source_name(), at.file, at.line),
        None => format!("{} at %{}", function.source_name(), scop.region.0),
    }
}

/// One for each nest of the region. The details go with the first only.
pub(super) fn verdicts_on(
    region: &Region,
    decision: &Result<Decision, Rejection>,
    options: &Options,
) -> Vec<Verdict> {
    let places: Vec<_> = region.nests().into_iter().map(|nest| nest.debug_location()).collect();
    let of_nest = |(index, at): (usize, &super::ir::Metadata)| {
        let others = places.iter().filter(|other| *other != at);
        let together_with = others.filter_map(|other| other.location()).collect();
        Verdict { together_with, ..verdict(*at, decision, index == 0, options) }
    };
    places.iter().enumerate().map(of_nest).collect()
}

/// Tells why none of the function's nests is looked at.
pub(super) fn refuse(
    function: Function,
    analyses: Analyses,
    reason: Reason,
    options: &Options,
    records: &mut Vec<NestRecord>,
) {
    if options.report.is_some() || remarks_wanted(function) {
        let why = reason.into();
        let nests = analyses.loops(function).into_iter().filter(|each| each.parent().is_none());
        records.extend(
            nests.map(|nest| Verdict::rejected(nest.debug_location(), &why).announce(function)),
        );
    }
}

fn verdict(
    at: super::ir::Metadata,
    decision: &Result<Decision, Rejection>,
    is_first: bool,
    options: &Options,
) -> Verdict {
    let decision = match decision {
        Ok(decision) => decision,
        Err(why) => return Verdict::rejected(at, why),
    };
    let verdict = match &decision.fast {
        Err(reason) => Verdict::new(at, Outcome::Left { reason: reason.clone() }),
        Ok((plan, program)) => {
            let detailed = is_first && options.report.is_some();
            Verdict {
                checks: program.checks.iter().map(ToString::to_string).collect(),
                generated: detailed
                    .then(|| plan.scop().in_source_names(&program.loops_text(plan.scop()))),
                picture: detailed
                    .then(|| {
                        budgeted(&plan.scop().ctx, PICTURE_BUDGET, || Ok(plan.picture()?)).ok()?
                    })
                    .flatten(),
                ..Verdict::new(at, Outcome::Transformed { steps: plan.steps.clone() })
            }
        }
    };
    Verdict { analysis: decision.analysis.clone().filter(|_| is_first), ..verdict }
}
