//! The passes that print the model, and change nothing.

use super::analyses::Analyses;
use super::budget::{Account, budget, budgeted};
use super::copy::PrivateCopy;
use super::detect::Found;
use super::directed;
use super::driver::{self, Decision};
use super::exchange;
use super::ir::Function;
use super::session::Task;
use crate::analysis::{DirectDependences, dependences, parallelism, private_arrays};
use crate::ast::lower;
use crate::check::check;
use crate::optimize::Target;
use crate::scop::{Rejection, Scop};
use crate::script::Script;
use crate::transform::Plan;
use scoptile_formats::options::Options;

pub(super) fn print(
    task: Task,
    function: Function,
    analyses: Analyses,
    script: Option<&Script>,
    options: &Options,
) {
    let script = script.filter(|script| {
        task == Task::PrintAst && !directed::sections(script, function).is_empty()
    });
    let (copy, name) = (PrivateCopy::with(function, analyses, script.is_some()), function.name());
    if task == Task::PrintAst && script.is_none() {
        driver::prepare_for_speed(&copy, options);
    }
    let target = driver::target(function, analyses, options);

    let mut texts =
        script.map_or(vec![], |script| directed::describe(script, function, &copy, options));
    let is_usable =
        if task == Task::PrintAst { Scop::has_bounded_overlaps } else { |_: &Scop| Ok(()) };
    for found in driver::model(&copy, &name, &Account::new(options), 1, &|_| Ok(()), is_usable) {
        let (nest, text) = match &found {
            Found::Rejected(nest, why) => (*nest, Err(why.clone())),
            Found::Modelled(_, None) => continue,
            Found::Modelled(region, Some(model)) => {
                let imported = exchange::decide(function.module(), &model.scop, options);
                (region.loops[0], describe(task, &model.scop, imported, &target, options))
            }
        };
        let text = text.unwrap_or_else(|Rejection { reason, location }| {
            let line = location.map(|at| format!(" (line {})", at.line)).unwrap_or_default();
            format!(
                "Rejected loop %{} in {name}: {reason}{line} [{}]\n",
                nest.header().label(),
                reason.name()
            )
        });
        texts.push((nest.header(), text));
    }
    if script.is_some() {
        let layout = copy.function.blocks();
        texts.sort_by_key(|(header, _)| layout.iter().position(|block| block == header));
    }
    texts.iter().for_each(|(_, text)| eprint!("{text}"));
}

fn describe(
    task: Task,
    scop: &Scop,
    imported: Option<Result<Decision, Rejection>>,
    target: &Target,
    options: &Options,
) -> Result<String, Rejection> {
    let body = match task {
        Task::Optimise | Task::PrintScops => return Ok(scop.to_string()),
        Task::PrintAst => loops(
            scop,
            imported.unwrap_or_else(|| {
                driver::decide(scop, target, options, &Account::new(options), true)
            })?,
        )?,
        Task::PrintDependences => {
            budgeted(&scop.ctx, budget(options), || dependence_text(&scop.under_assumptions()?))?
        }
        Task::PrintPrivateArrays => {
            budgeted(&scop.ctx, budget(options), || private_text(&scop.under_assumptions()?))?
        }
    };
    Ok(format!("Function: {}\n{body}", scop.function))
}

fn dependence_text(scop: &Scop) -> Result<String, Rejection> {
    let (mut text, all) = (DirectDependences::of(scop)?.text(), dependences(scop)?);
    for each in scop.loop_ids() {
        text +=
            &format!("Loop %{} {}\n", scop[each].name, parallelism(scop, &all, each)?.text(scop));
    }
    Ok(text)
}

fn private_text(scop: &Scop) -> Result<String, Rejection> {
    private_arrays(scop)?.iter().map(|each| Ok(each.text(scop)?)).collect()
}

/// A nest that would be left alone is shown in its source order, behind a guard that never passes.
fn loops(scop: &Scop, decision: Decision) -> Result<String, Rejection> {
    if let Ok((plan, program)) = decision.fast {
        return Ok(format!("Guard: {}\n{}", program.guard_text(), program.loops_text(plan.scop())));
    }
    let plan = check(Plan::new(scop)?)?;
    Ok(format!("Guard: 0\n{}", lower(&plan)?.loops_text(plan.scop())))
}
