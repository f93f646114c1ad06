//! Says what a candidate does, in the user's terms.

use super::cost::Nest;
use super::problem::{Piece, Problem};
use super::recipe::Recipe;
use itertools::Itertools;

impl Problem<'_> {
    pub fn loop_name(&self, piece: &Piece, dim: usize) -> String {
        let own = &self.scop[self.scop[piece.id].loops[dim]];
        match (own.index.as_ref().and_then(|index| index.name.as_ref()), &own.location) {
            (Some(name), _) => format!("loop `{name}`"),
            (None, Some(at)) => format!("the loop at line {}", at.line),
            (None, None) => format!("loop %{}", own.name),
        }
    }
}

pub fn steps(nest: &Nest<'_>, recipe: &Recipe) -> Vec<String> {
    let (problem, piece) = (nest.problem, &nest.problem.pieces[0]);
    let name = |dim: usize| problem.loop_name(piece, dim);
    let mut steps = recipe
        .tiles
        .iter()
        .map(|(dim, size)| format!("tiled {} by {size}", name(*dim)))
        .collect_vec();
    if !recipe.has_lanes() && !recipe.outer.iter().chain(&recipe.inner).is_sorted() {
        steps.extend(
            recipe.inner.last().map(|last| format!("interchanged, with {} innermost", name(*last))),
        );
    }
    steps.extend(
        recipe.inner.last().filter(|_| recipe.cut).map(|last| format!("split {}", name(*last))),
    );
    steps.extend(recipe.interior.then(|| "separated the borders".to_owned()));
    steps.extend(
        recipe
            .inner
            .last()
            .filter(|_| recipe.skew != 0)
            .map(|last| format!("skewed {}", name(*last))),
    );
    steps.extend(
        recipe
            .unrolled
            .map(|block| format!("unrolled and jammed {} by {}", name(block.dim), block.count)),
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
        let statement = &problem.scop[problem.pieces[packed.piece].id];
        let arrays = statement
            .slice(packed.value)
            .into_iter()
            .filter_map(|index| Some(statement.accesses[statement.body[index].access()?].array));
        steps.push(format!(
            "packed {}",
            arrays.unique().map(|array| problem.scop[array].in_words()).join(" and ")
        ));
    }
    steps
}
