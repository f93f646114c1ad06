//! Turns the driver's decisions into verdicts for the user.

use super::decide::{Decision, FastVersion};
use crate::llvm::bindings::{Analyses, Block, Function, Loop, Metadata};
use crate::llvm::budget::budgeted;
use crate::llvm::detect::{Region, code_of};
use crate::llvm::remarks::Verdict;
use crate::scop::{LoopId, Reason, Rejection};
use crate::target::Extension;
use crate::transform::Plan;
use itertools::Itertools;
use scoptile_formats::options::Options;
use scoptile_formats::record::{NestRecord, Outcome, Shape};

/// Apart from the function's budget, so that asking for a report changes no decision.
const PICTURE_BUDGET: u64 = 1_000_000;

/// Whether anybody is going to read verdicts on the function.
pub fn are_wanted(function: Function, options: &Options) -> bool {
    options.report.is_some() || function.wants_remarks()
}

/// Gives each verdict as a remark, and keeps its record if a report is wanted.
pub fn announce(
    verdicts: Vec<Verdict>,
    function: Function,
    options: &Options,
    records: &mut Vec<NestRecord>,
) {
    for verdict in verdicts {
        let record = verdict.announce(function);
        records.extend(options.report.is_some().then_some(record));
    }
}

/// Tells why none of the function's nests is looked at.
pub fn refuse_function(
    function: Function,
    analyses: Analyses,
    reason: Reason,
    options: &Options,
    records: &mut Vec<NestRecord>,
) {
    if are_wanted(function, options) {
        let why = reason.into();
        let nests = analyses.loops(function).into_iter().filter(|nest| nest.parent().is_none());
        let verdicts = nests.map(|nest| {
            with_shape(
                Verdict::rejected(nest.debug_location(), &why),
                (nest, None),
                analyses,
                options,
            )
        });
        announce(verdicts.collect(), function, options, records);
    }
}

/// One verdict for each nest of the region. The details go with only one of them.
pub fn on_region(
    region: &Region,
    decision: &Result<Decision, Rejection>,
    options: &Options,
) -> Vec<Verdict> {
    let nests = region.nests();
    let places = nests.iter().map(|nest| nest.debug_location()).collect_vec();
    let on_nest = |(index, at): (usize, &Metadata)| {
        let is_first = index == 0;
        let verdict = match decision {
            Err(why) => Verdict::rejected(*at, why),
            Ok(Decision { fast: Err(reason), .. }) => {
                Verdict::new(*at, Outcome::Left { reason: reason.clone() })
            }
            Ok(Decision { fast: Ok(fast), .. }) => {
                let nest = region.loops.iter().position(|inner| *inner == nests[index]);
                transformed(*at, LoopId(nest.unwrap_or(0)), fast, options.report.is_some())
            }
        };
        let analysis = decision.as_ref().ok().and_then(|decision| decision.analysis.clone());
        let others = places.iter().filter(|other| *other != at);
        let together_with = others.filter_map(|other| other.location()).collect();
        let candidates =
            decision.iter().filter(|_| is_first).flat_map(|made| made.candidates.clone());
        let candidates = candidates.collect();
        Verdict { together_with, analysis: analysis.filter(|_| is_first), candidates, ..verdict }
    };
    places.iter().enumerate().map(on_nest).collect()
}

/// The verdict on one `nest` of a region. The details are those of the most useful version for the oldest CPU.
fn transformed(at: Metadata, nest: LoopId, versions: &[FastVersion], is_detailed: bool) -> Verdict {
    let level = |version: &&FastVersion| version.plan.extension.map(Extension::level);
    let versions = versions.iter().sorted_by_key(level).collect_vec();
    let changing =
        versions.iter().copied().filter(|version| !steps_for(nest, &version.plan).is_empty());
    let Some(FastVersion { plan, program }) = changing.clone().next() else {
        let reason = "it keeps its order, within the fast version of its neighbours".to_owned();
        return Verdict::new(at, Outcome::Left { reason });
    };
    let others = changing.tuple_windows().map(|(earlier, other)| {
        let clone = other.plan.extension.filter(|_| level(&earlier) != level(&other));
        let purpose = clone.map_or("other sizes".to_owned(), |extension| extension.to_string());
        format!("for {purpose}: {}", steps_for(nest, &other.plan).join(", "))
    });
    let extension =
        plan.extension.map(|extension| format!("used {extension} where the CPU has it"));
    let steps = steps_for(nest, plan).into_iter().chain(extension).chain(others).collect();
    let scop = plan.scop();
    let mut outermost = scop.loop_ids().filter(|id| scop[*id].parent.is_none());
    let is_detailed =
        is_detailed && outermost.find(|id| !steps_for(*id, plan).is_empty()) == Some(nest);
    let picture = || budgeted(&scop.ctx, PICTURE_BUDGET, || Ok(plan.picture()?)).ok()?;
    Verdict {
        checks: program.checks.iter().map(|check| check.ensures.to_owned()).collect(),
        generated: is_detailed.then(|| scop.in_source_names(&program.loops_text(scop))),
        picture: is_detailed.then(picture).flatten(),
        ..Verdict::new(at, Outcome::Transformed { steps })
    }
}

/// Nothing if the plan changes only the neighbours of the `nest`.
fn steps_for(nest: LoopId, plan: &Plan) -> Vec<String> {
    let listed = &plan.steps_by_nest;
    let is_changed = listed.is_empty() || listed.iter().any(|(_, changed)| *changed == nest);
    let concerns = |step: &&String| {
        let mut nests = listed.iter().filter(|(done, _)| done == *step).peekable();
        is_changed && (nests.peek().is_none() || nests.any(|(_, changed)| *changed == nest))
    };
    plan.steps.iter().filter(concerns).cloned().collect()
}

/// Adds what a record says of the nest's code, if one is wanted. `region` is the one that it is modelled in.
pub fn with_shape(
    verdict: Verdict,
    (nest, region): (Loop, Option<&Region>),
    analyses: Analyses,
    options: &Options,
) -> Verdict {
    let depth =
        |block: Block| analyses.loop_of(block)?.ancestry().position(|around| around == nest);
    let shape = options.report.is_some().then(|| Shape {
        last_line: nest.last_line(),
        depth: 1 + nest.blocks().into_iter().filter_map(depth).max().unwrap_or(0),
        code: code_of(nest, analyses),
        region: region.map(|region| region.code(analyses)),
    });
    Verdict { shape, ..verdict }
}
