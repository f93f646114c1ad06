//! Turns the driver's decisions into verdicts for the user.

use super::decide::{Decision, FastVersion};
use crate::llvm::bindings::{Analyses, Function, Metadata};
use crate::llvm::budget::budgeted;
use crate::llvm::detect::Region;
use crate::llvm::remarks::Verdict;
use crate::scop::{Reason, Rejection};
use crate::target::Extension;
use itertools::Itertools;
use scoptile_formats::options::Options;
use scoptile_formats::record::{NestRecord, Outcome};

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
        let verdicts = nests.map(|nest| Verdict::rejected(nest.debug_location(), &why));
        announce(verdicts.collect(), function, options, records);
    }
}

/// One verdict for each nest of the region. The details go with the first only.
pub fn on_region(
    region: &Region,
    decision: &Result<Decision, Rejection>,
    options: &Options,
) -> Vec<Verdict> {
    let places: Vec<_> = region.nests().into_iter().map(|nest| nest.debug_location()).collect();
    let on_nest = |(index, at): (usize, &Metadata)| {
        let is_first = index == 0;
        let verdict = match decision {
            Err(why) => Verdict::rejected(*at, why),
            Ok(Decision { fast: Err(reason), .. }) => {
                Verdict::new(*at, Outcome::Left { reason: reason.clone() })
            }
            Ok(Decision { fast: Ok(fast), .. }) => {
                transformed(*at, fast, is_first && options.report.is_some())
            }
        };
        let analysis = decision.as_ref().ok().and_then(|decision| decision.analysis.clone());
        let others = places.iter().filter(|other| *other != at);
        let together_with = others.filter_map(|other| other.location()).collect();
        Verdict { together_with, analysis: analysis.filter(|_| is_first), ..verdict }
    };
    places.iter().enumerate().map(on_nest).collect()
}

/// The details are those of the most useful version for the oldest CPU.
fn transformed(at: Metadata, versions: &[FastVersion], is_detailed: bool) -> Verdict {
    let level = |version: &&FastVersion| version.plan.extension.map(Extension::level);
    let versions = versions.iter().sorted_by_key(level).collect_vec();
    let FastVersion { plan, program } = versions[0];
    let scop = plan.scop();
    let picture = || budgeted(&scop.ctx, PICTURE_BUDGET, || Ok(plan.picture()?)).ok()?;
    let others = versions.iter().tuple_windows().map(|(earlier, other)| {
        let clone = other.plan.extension.filter(|_| level(earlier) != level(other));
        let purpose = clone.map_or("other sizes".to_owned(), |extension| extension.to_string());
        format!("for {purpose}: {}", other.plan.steps.join(", "))
    });
    let own =
        plan.steps.iter().cloned().chain(
            plan.extension.map(|extension| format!("used {extension} where the CPU has it")),
        );
    Verdict {
        checks: program.checks.iter().map(ToString::to_string).collect(),
        generated: is_detailed.then(|| scop.in_source_names(&program.loops_text(scop))),
        picture: is_detailed.then(picture).flatten(),
        ..Verdict::new(at, Outcome::Transformed { steps: own.chain(others).collect() })
    }
}
