//! Chooses the fast versions of a SCoP, and the sizes at which each runs.
//!
//! | Step | Modules | Result |
//! | --- | --- | --- |
//! | Describe | `specialise`, `whole_images`, `fixed_trips`, `view`, `nest`, `sizes`, `volume` | Statements as small matrices, and trip counts as variables |
//! | Search | `search`, `recipe`, `band`, `fusion`, `gap`, `test_ahead`, `threads` | [`Schedule`]s |
//! | Price | `model`, `source` | Cycles for a schedule, or for the source, under a workload |
//! | Select | `ranking`, `select` | Up to three schedules, with tests on the sizes |
//! | Tune | `tuning` | More schedules, for `scoptile tune` to time |
//! | Apply | `apply`, `build` | A [`Plan`] for each |
//!
//! A summary of a long body has only one plan, which `widen` prices.
//!
//! A mistake here costs speed, or a refusal by the checker, and never a result.

mod apply;
mod band;
mod build;
mod context;
mod explain;
mod fixed_trips;
mod fusion;
mod gap;
mod model;
mod nest;
mod problem;
mod ranking;
mod recipe;
mod sample;
mod schedule;
mod search;
mod select;
mod sizes;
mod source;
mod specialise;
mod test_ahead;
#[cfg(test)]
mod tests;
mod threads;
mod tuning;
mod view;
mod volume;
mod whole_images;
mod widen;

pub use crate::target::Target;
pub use apply::Misfit;
pub use ranking::Ranking;
pub use recipe::{Block, Recipe};
pub use sample::Request;
pub use schedule::Schedule;
pub use specialise::Specialised;
pub use widen::Widening;

use crate::isl::{AstExpr, AstOp};
use crate::scop::{Reason, Rejection, Scop};
use crate::transform::{Plan, Trial};
use itertools::Itertools;
use scoptile_formats::options::Options;
use select::Selected;

/// A nest with fewer instances than this, whatever the parameters, is not worth a model.
pub const LEAST_WORK: i64 = 4096;

pub const TOO_SMALL: &str = "it is too small to gain";

/// After so many plans have been refused, the nest is given up.
const MAX_REFUSALS: usize = 3;

pub struct Choice {
    /// The most useful version. `Err` says why the source's order is as good as any.
    pub plan: Result<Plan, String>,
    /// The schedules and their predicted gains.
    pub analysis: Option<String>,
}

/// Like [`Choice`], with all versions. The tests in their plans exclude each other.
pub struct Versions<T> {
    pub versions: Result<Vec<T>, String>,
    pub analysis: Option<String>,
    /// `None` if there are no versions, or if they are not worth planning again for another CPU.
    pub outlook: Option<Outlook>,
}

/// What the model expects of a SCoP's versions.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// The cycles of the best schedule at the typical workload.
    pub cycles: f64,
    /// The same, if its vectors were half as wide.
    pub narrower_cycles: f64,
    /// Over the source, as a geometric mean over all workloads. It is infinite under `force`.
    pub speed_up: f64,
}

impl<T> Versions<T> {
    pub fn none(why: &str) -> Self {
        Versions { versions: Err(why.to_owned()), analysis: None, outlook: None }
    }
}

/// The SCoP for the usual case of its parameters, if that allows better plans than the general case.
pub fn specialised(scop: &Scop) -> crate::isl::Result<Option<Specialised>> {
    let ways =
        [specialise::for_unit_step, whole_images::for_whole_images, fixed_trips::for_fixed_trips];
    let mut found: Option<Specialised> = None;
    for way in ways.into_iter().filter(|_| scop.summary.is_none()) {
        let further = way(found.as_ref().map_or(scop, |special| &special.scop))?;
        found = found.into_iter().chain(further).reduce(|first, next| Specialised {
            scop: next.scop,
            test: AstExpr::all([first.test, next.test]),
            step: format!("{}; {}", first.step, next.step),
        });
    }
    Ok(found)
}

pub fn choose(scop: &Scop, target: &Target, options: &Options) -> Result<Choice, Rejection> {
    let Versions { versions, analysis, .. } =
        choose_versions(&Ranking::new(scop, target, options)?, options, false, usize::MAX, Ok)?;
    Ok(Choice { plan: versions.map(|mut plans| plans.swap_remove(0)), analysis })
}

/// Hands the plan of each version to `realise`. If that refuses the first, the versions are picked again without
/// its schedule.
///
/// `may_try` tells whether the program may time the versions. That needs a clock, and versions that give the same
/// bits as the original loops.
pub fn choose_versions<T>(
    ranking: &Ranking<'_>,
    options: &Options,
    may_try: bool,
    most_versions: usize,
    mut realise: impl FnMut(Plan) -> Result<T, Rejection>,
) -> Result<Versions<T>, Rejection> {
    let (schedules, analysis) = (ranking.schedules(), Some(analysis(ranking)));
    let table = (!options.force).then(|| ranking.table(may_try));
    let mut eligible = (0..schedules.len())
        .filter(|rank| options.force || ranking.changes_something(*rank))
        .collect_vec();
    let ((cycles, narrower_cycles), mut refusals) = (ranking.best_cycles(), vec![]);
    'selection: while refusals.iter().flatten().count() < MAX_REFUSALS {
        let always = |candidate: &usize| Selected {
            candidate: *candidate,
            worthwhile: AstExpr::TRUE,
            patience: 0.into(),
        };
        let selection = table.as_ref().map_or_else(
            || eligible.iter().take(most_versions.min(1)).map(always).collect(),
            |table| table.select(&eligible, most_versions),
        );
        if selection.is_empty() {
            break;
        }
        let speed_up = table.as_ref().map_or(f64::INFINITY, |table| table.gain(&selection).exp());
        let mut versions = vec![];
        for Selected { candidate, worthwhile, patience } in selection {
            let realised = ranking.apply(&schedules[candidate]).map(|mut plan| {
                if let Some(table) = &table {
                    plan.worthwhile = conjuncts(worthwhile);
                    plan.threads_pay = ranking.threads_pay(candidate);
                    plan.trial = table
                        .may_try
                        .then(|| Trial { trips: ranking.trips(&ranking.work()), patience });
                }
                if plan.steps.is_empty() {
                    plan.steps.push("regenerated in the only legal order".to_owned());
                }
                realise(plan)
            });
            let refusal = match realised {
                Ok(Ok(version)) => {
                    versions.push(version);
                    continue;
                }
                Err(Misfit::Isl(error)) => return Err(error.into()),
                // A fault of the optimiser's own must come to light, and not hide behind a second choice.
                Ok(Err(why)) if matches!(why.reason, Reason::Bug(_) | Reason::Isl) => {
                    return Err(why);
                }
                Ok(Err(why)) => Some(why),
                Err(Misfit::Shape) => None,
            };
            log::debug!("schedule {candidate} is refused: {refusal:?}");
            // Only a refusal of the first version starts the selection again. A later one is dropped, and the
            // original loops run at its sizes.
            if versions.is_empty() {
                eligible.retain(|rank| *rank != candidate);
                refusals.push(refusal);
                continue 'selection;
            }
        }
        let outlook = Some(Outlook { cycles, narrower_cycles, speed_up });
        return Ok(Versions { versions: Ok(versions), analysis, outlook });
    }
    match refusals.into_iter().flatten().next() {
        Some(why) => Err(why),
        None if ranking.is_short_of_budget => Err(Reason::Budget.into()),
        None => Ok(Versions { analysis, ..Versions::none(&why_left(ranking, &eligible)) }),
    }
}

/// The parts of a conjunction, so that the guard can stop at the first that fails.
fn conjuncts(test: AstExpr) -> Vec<AstExpr> {
    match test {
        AstExpr::Op(AstOp::And, parts) => parts.into_iter().flat_map(conjuncts).collect(),
        AstExpr::Int(1) => vec![],
        test => vec![test],
    }
}

fn analysis(ranking: &Ranking<'_>) -> String {
    let ranked = ranking.speed_ups().into_iter().zip(ranking.schedules());
    let lines = ranked.map(|(speed_up, schedule)| format!("{speed_up:.2} for: {schedule}"));
    let sizes = Some(ranking.typical_text()).filter(|sizes| !sizes.is_empty());
    format!(
        "predicted speed-ups{}: {}",
        sizes.map(|sizes| format!(" ({sizes})")).unwrap_or_default(),
        lines.format("; ")
    )
}

fn why_left(ranking: &Ranking<'_>, eligible: &[usize]) -> String {
    if ranking.sizes.sizes.is_empty() && ranking.source_cycles() < LEAST_WORK as f64 / 4.0 {
        return TOO_SMALL.to_owned();
    }
    let speed_ups = ranking.speed_ups();
    match eligible.iter().map(|rank| speed_ups[*rank]).max_by(f64::total_cmp) {
        Some(best) => format!(
            "it {}, and the best other order would be {best:.2} times as fast",
            ranking.bound()
        ),
        None => format!("it {}, and no other legal order is any faster", ranking.bound()),
    }
}
