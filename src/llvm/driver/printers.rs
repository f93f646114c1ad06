//! The passes that print the model, and change nothing.

use super::decide::{Decision, FastVersion, decide};
use super::model::Modeller;
use super::{graphs, jscop_files, scripted};
use crate::analysis::{DirectDependences, dependences, parallelism, private_arrays};
use crate::ast::lower;
use crate::check::check;
use crate::llvm::bindings::{Analyses, Function};
use crate::llvm::budget::{Account, budget, budgeted};
use crate::llvm::canonical::{PrivateCopy, prepare_for_speed};
use crate::llvm::detect::Detected;
use crate::llvm::host::target_of;
use crate::scop::{Rejection, Scop};
use crate::script::Script;
use crate::target::Target;
use crate::transform::Plan;
use scoptile_formats::options::Options;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printer {
    Scops,
    /// The guard and the loops that would be generated.
    Ast,
    Dependences,
    PrivateArrays,
    /// The dependences, as a file for Graphviz.
    Graph,
}

pub fn print(
    printer: Printer,
    function: Function,
    analyses: Analyses,
    script: Option<&Script>,
    options: &Options,
) {
    if printer == Printer::Graph {
        return graphs::write(function, analyses, options);
    }
    let script = script.filter(|script| {
        printer == Printer::Ast && !scripted::sections(script, function).is_empty()
    });
    let (mut copy, name) =
        (PrivateCopy::with(function, analyses, script.is_some()), function.name());
    if printer == Printer::Ast && script.is_none() && !jscop_files::is_wanted(options) {
        prepare_for_speed(&mut copy);
    }
    let target = target_of(function, analyses, options).without_clones();

    let mut texts =
        script.map_or(vec![], |script| scripted::describe(script, function, &copy, options));
    let accepts_scop =
        if printer == Printer::Ast { Scop::check_bounded_overlaps } else { |_: &Scop| Ok(()) };
    // The regions of JSCoP files must be the same under every pass.
    let is_for_privacy = printer == Printer::PrivateArrays && !jscop_files::is_wanted(options);
    let modeller = match is_for_privacy || copy.is_for_speed {
        true => Modeller::with_work_arrays(&copy),
        false => Modeller::of_all(&copy),
    };
    for found in (Modeller { accepts_scop, ..modeller }).regions(&Account::new(options)) {
        let (nest, text) = match &found {
            Detected::Rejected(nest, why) => (*nest, Err(why.clone())),
            Detected::Modelled(_, None) => continue,
            Detected::Modelled(region, Some(model)) => {
                let imported = jscop_files::decide(function.module(), &model.scop, options);
                (region.loops[0], describe(printer, &model.scop, imported, &target, options))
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
    printer: Printer,
    scop: &Scop,
    imported: Option<Result<Decision, Rejection>>,
    target: &Target,
    options: &Options,
) -> Result<String, Rejection> {
    let body = match printer {
        Printer::Scops => return Ok(scop.to_string()),
        Printer::Ast => loops(
            scop,
            imported.unwrap_or_else(|| {
                decide(scop, target, options, &Account::new(options), 0, false)
            })?,
        )?,
        Printer::Dependences | Printer::Graph => {
            budgeted(&scop.ctx, budget(options), || dependence_text(&scop.under_assumptions()?))?
        }
        Printer::PrivateArrays => {
            budgeted(&scop.ctx, budget(options), || private_text(&scop.under_assumptions()?))?
        }
    };
    Ok(format!("Function: {}\n{body}", scop.function))
}

fn dependence_text(scop: &Scop) -> Result<String, Rejection> {
    let (mut text, found) = (DirectDependences::of(scop)?.text(), dependences(scop)?);
    for id in scop.loop_ids() {
        text += &format!("Loop %{} {}\n", scop[id].name, parallelism(scop, &found, id)?.text(scop));
    }
    Ok(text)
}

fn private_text(scop: &Scop) -> Result<String, Rejection> {
    private_arrays(scop)?.iter().map(|array| Ok(array.text(scop)?)).collect()
}

/// A nest that would be left alone is shown in its source order, behind a guard that never passes.
fn loops(scop: &Scop, decision: Decision) -> Result<String, Rejection> {
    if let Ok(versions) = decision.fast {
        let text = |FastVersion { plan, program }: &FastVersion| {
            format!("Guard: {}\n{}", program.guard_text(), program.loops_text(plan.scop()))
        };
        return Ok(versions.iter().map(text).collect());
    }
    let plan = check(Plan::new(scop)?)?;
    Ok(format!("Guard: 0\n{}", lower(&plan)?.loops_text(plan.scop())))
}
