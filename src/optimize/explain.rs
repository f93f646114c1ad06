//! Says in the user's terms what a recipe does, and what holds a nest back.

use super::model::{Candidate, Kernel, Model, Resource};
use super::problem::Problem;
use super::schedule::Schedule;
use super::volume::Scope;
use crate::scop::{LoopId, Scop};
use crate::transform::Plan;
use itertools::Itertools;

pub fn loop_name(scop: &Scop, of: LoopId) -> String {
    match (scop[of].index.as_ref().and_then(|index| index.name.as_ref()), &scop[of].location) {
        (Some(name), _) => format!("loop `{name}`"),
        (None, Some(at)) => format!("the loop at line {}", at.line),
        (None, None) => format!("loop %{}", scop[of].name),
    }
}

pub fn steps(problem: &Problem<'_>, Kernel { nest, recipe, .. }: &Kernel) -> Vec<String> {
    let name = |dim: usize| loop_name(problem.scop, nest.members[0].statement.loops[dim]);
    let mut steps = recipe
        .tiles
        .iter()
        .enumerate()
        .map(|(position, (dim, size))| match position == 0 && recipe.stretches {
            true => format!("tiled {} by the number of threads", name(*dim)),
            false => format!("tiled {} by {size}", name(*dim)),
        })
        .collect_vec();
    if let Some(last) = recipe.inner.last().copied().map(name) {
        let plain_loops = recipe.outer.iter().copied().chain(recipe.unrolled.map(|rows| rows.dim));
        let is_interchanged =
            recipe.vector.is_none() && !plain_loops.chain(recipe.inner.iter().copied()).is_sorted();
        steps.extend(is_interchanged.then(|| format!("interchanged, with {last} innermost")));
        steps.extend(recipe.cut.then(|| format!("split {last}")));
        steps.extend(recipe.interior.then(|| "separated the borders".to_owned()));
        steps.extend((recipe.skew != 0).then(|| format!("skewed {last}")));
    }
    steps.extend(
        recipe
            .unrolled
            .map(|rows| format!("unrolled and jammed {} by {}", name(rows.dim), rows.count)),
    );
    steps.extend(recipe.vector.map(|block| {
        format!(
            "vectorised {} as {} x {} lanes",
            name(block.dim),
            block.count / block.width,
            block.width
        )
    }));
    for packed in nest.packed(recipe) {
        let member = &nest.members[packed.member];
        let arrays = member
            .statement
            .slice(packed.value)
            .into_iter()
            .filter_map(|index| Some(member.reference(index)?.array));
        steps.push(format!(
            "packed {}",
            arrays.unique().map(|array| problem.scop[array].name_for_message()).join(" and ")
        ));
    }
    steps
}

/// What sets the pace of the `source`'s loops, as the end of a sentence that starts with "it".
pub fn bound(plan: &Plan, source: &Candidate, scope: &Scope, model: Model<'_>) -> String {
    let nests = source.nests_in(scope, model.target);
    let cycles = |(kernel, scope): &(&std::rc::Rc<Kernel>, Scope)| {
        model.cycles(&Schedule::Nest((*kernel).clone()), scope)
    };
    let Some((kernel, _)) =
        nests.iter().max_by(|first, second| cycles(first).total_cmp(&cycles(second)))
    else {
        return "has no loops".to_owned();
    };
    let (scop, nest) = (plan.scop(), &kernel.nest);
    let carrier = || {
        let within = plan
            .dependences()
            .iter()
            .filter(|dependence| nest.holds(dependence.source) && nest.holds(dependence.sink));
        let array = within
            .min_by_key(|dependence| dependence.kind)
            .map(|dependence| &scop[dependence.array]);
        array
            .filter(|_| kernel.recipe.carried(&nest.distances).next().is_some())
            .map(|array| array.name_for_message())
    };
    let is_sum = || {
        nest.references().all(|access| {
            !access.writes
                || kernel.recipe.inner.last().is_none_or(|last| !access.moves_with(*last))
        })
    };
    match (
        model.weights.bottleneck(&model.features(source, scope)),
        kernel.llvm_vectorises(),
        carrier(),
    ) {
        (Resource::Memory, ..) => "is bound by memory".to_owned(),
        (Resource::Divider, ..) => "is bound by divisions or calls".to_owned(),
        (Resource::Serial, ..) => "is bound by the starts of its short loops".to_owned(),
        (_, Some(dim), _) => format!(
            "already runs in vectors along {}",
            loop_name(scop, nest.members[0].statement.loops[dim])
        ),
        (_, None, Some(array)) if is_sum() => {
            format!("is bound by a chain of operations on {array}, which must stay in order")
        }
        (_, None, Some(array)) => {
            format!("is bound by a dependence on {array} from one iteration to the next")
        }
        (Resource::LoadPorts | Resource::StorePorts, ..) => {
            "is bound by loads and stores that have no vector form".to_owned()
        }
        _ => "is bound by arithmetic that has no vector form".to_owned(),
    }
}
