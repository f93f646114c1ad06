//! Chooses an order for a SCoP.
//!
//! `recipe`, `band` and `fusion` propose candidates, `cost` and `memory` price them, and `search`
//! keeps the cheapest. `source` prices the order that it must beat.

mod band;
mod build;
mod cost;
mod explain;
mod fusion;
mod halves;
mod memory;
mod problem;
mod recipe;
mod search;
mod source;
mod threshold;
mod unswitch;
mod view;

pub use crate::target::Target;
pub use threshold::LEAST_WORK;

use crate::isl::AstExpr;
use crate::scop::{Reason, Rejection, Scop, StatementId};
use crate::transform::{Plan, privatisable};
use itertools::Itertools;
use problem::Problem;
use scoptile_formats::options::Options;
use search::{Search, cheapest};
use threshold::{Sizes, running_context};

/// The model is rough, so a candidate must promise this share of the source's cost or less.
const CLEAR_GAIN: f64 = 0.67;
/// One that only saves misses runs only on large data, where the model is at its best.
const CLEAR_GAIN_IN_MISSES: f64 = 0.8;

/// With more operations than this, a fast version takes as long to build as a whole file, and the
/// model knows too little of its spills. So it must promise more.
const LARGE_CODE: i64 = 300;
const CLEAR_GAIN_OF_LARGE_CODE: f64 = 0.5;
/// Likewise with more statements than this, whose short loops and buffers the model underrates.
const MANY_STATEMENTS: usize = 6;

pub const TOO_SMALL: &str = "it is too small to gain";

pub struct Choice {
    /// `Err` says why the source's order is as good as any.
    pub plan: Result<Plan, String>,
    /// The candidates and their costs.
    pub analysis: Option<String>,
}

pub fn choose(scop: &Scop, target: &Target, options: &Options) -> Result<Choice, Rejection> {
    let context = running_context(scop)?;
    let mut plan = Plan::with(scop, &context, privatisable)?;
    let views = view::views(plan.scop())?;
    let (problem, search) =
        (Problem::new(&plan, &views, options.parallel), Search::new(target, options, &scop.ctx));
    let source = search.source_order(&Problem { may_thread: false, ..problem.clone() })?;
    let mut candidates = search.candidates(&problem)?;
    let overheads = scop.loops.iter().map(|each| each.overhead);
    let savings = [
        overheads.clone().any(|each| each.reloads > 0).then_some("loaded bounds and pointers once"),
        overheads.clone().any(|each| each.sets_errno).then_some("set errno after the loops"),
    ];
    for unchanged in candidates.iter_mut().filter(|each| each.steps.is_empty()) {
        unchanged.steps.extend(savings.into_iter().flatten().map(str::to_owned));
    }
    log::debug!(
        "source {:?}, candidates {:?}",
        source.cost,
        candidates.iter().map(|each| each.cost).format(", ")
    );
    let described = |steps: &[String]| {
        if steps.is_empty() { "distributed".to_owned() } else { steps.iter().unique().join(", ") }
    };
    let lines = candidates.iter().map(|each| {
        format!(
            "{:.3} for: {}",
            each.cost.total() / source.cost.total().max(1.0),
            described(&each.steps)
        )
    });
    let analysis = Some(format!("costs relative to the source's order: {}", lines.format("; ")));

    let gains = |each: &search::Candidate| {
        let (is_large, cost) = (each.operations(plan.scop()) > LARGE_CODE, each.cost);
        let is_intricate = is_large || plan.scop().statements.len() > MANY_STATEMENTS;
        let share = if is_intricate { CLEAR_GAIN_OF_LARGE_CODE } else { CLEAR_GAIN };
        let saves_misses = !is_large
            && cost.only_saves_misses(source.cost)
            && cost::Cost { compute: cost.compute.max(source.cost.compute), ..cost }.total()
                < CLEAR_GAIN_IN_MISSES * source.cost.total();
        // With no more misses than the source, less work wins outright at sizes that fit a cache.
        let works_less = cost.compute < 0.9 * share * source.cost.compute
            && cost.memory <= 1.01 * source.cost.memory;
        !each.steps.is_empty()
            && (saves_misses || works_less || cost.total() < share * source.cost.total())
    };
    // Among candidates that gain anyway, those on threads gain more.
    let candidates = candidates.into_iter().map(|each| {
        match each.uses_threads() && !each.steps.is_empty() && gains(&each) {
            true => search::Candidate {
                cost: cost::Cost {
                    compute: each.cost.compute / 1.5,
                    memory: each.cost.memory / 1.2,
                },
                ..each
            },
            false => each,
        }
    });
    let Some(chosen) =
        cheapest(candidates).filter(|each| options.force || gains(each) || each.uses_threads())
    else {
        if search.is_short_of_budget() {
            return Err(Reason::Budget.into());
        }
        return Ok(Choice {
            plan: Err("no legal order is clearly faster than the source's".to_owned()),
            analysis,
        });
    };
    let sizes = Sizes { scop: plan.scop(), views: &views };
    let threads_pay = if options.force || !chosen.uses_threads() {
        AstExpr::TRUE
    } else {
        sizes.threads_pay()?
    };
    let worthwhile = match (options.force, gains(&chosen)) {
        (true, _) => vec![],
        (false, true) => sizes.worthwhile(&chosen, &source, target)?,
        (false, false) => vec![threads_pay.clone()],
    };
    if worthwhile.contains(&AstExpr::Int(0)) {
        return Ok(Choice { plan: Err(TOO_SMALL.to_owned()), analysis });
    }
    // Skewed rows load what their neighbours have just stored, and a vector load of that would stall.
    let heaviest = sizes.heaviest();
    let mut hot = chosen.recipes.iter().filter(|(id, _)| heaviest.contains(id));
    let vector_bits = if hot.all(|(_, recipe)| recipe.skew != 0) { 0 } else { target.vector_bits };
    let fastest = |(id, recipe): &(StatementId, recipe::Recipe)| {
        Some((*id, views[id.0].direction(recipe.fastest()?)))
    };
    plan.fastest = chosen
        .recipes
        .iter()
        .filter_map(fastest)
        .sorted_by_key(|(id, _)| (views[id.0].instances() as u128, *id))
        .collect();
    plan.steps = chosen
        .steps
        .iter()
        .unique()
        .cloned()
        .chain(chosen.uses_threads().then(|| "shared among threads".to_owned()))
        .collect();
    if plan.steps.is_empty() {
        plan.steps.push("regenerated in the only legal order".to_owned());
    }
    (plan.root, plan.worthwhile, plan.threads_pay, plan.vector_bits) =
        (chosen.node, worthwhile, threads_pay, Some(vector_bits));
    Ok(Choice { plan: Ok(plan), analysis })
}
