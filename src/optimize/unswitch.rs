//! Candidates for statements under a skip such as `if (x != 0)`, whose loads a block may not run ahead.
//!
//! The condition does not change in some loop, so it is cheap to find out that nothing is skipped.

use super::cost::{Cost, Nest, has};
use super::problem::Problem;
use super::recipe::Recipe;
use super::search::{Candidate, Search};
use super::view::Home;
use crate::isl::Result;
use crate::transform::{Indices, Node, Pack};
use itertools::Itertools;

/// Each test repeats the loops that run if it fails.
const MAX_TESTS: usize = 2;
/// Instances that must share one evaluation of the condition.
const LEAST_SHARING: f64 = 16.0;

impl Search<'_> {
    /// The nest without its conditions where they all hold, and as plain loops elsewhere.
    pub fn unswitched(&self, nest: &Nest<'_>) -> Result<Option<Candidate>> {
        let problem = nest.problem;
        let mut references =
            problem.pieces.iter().flat_map(|piece| &problem.view(piece).references);
        // A scalar could have no register of its own around both versions.
        if problem.is_remainder
            || problem.is_light()
            || problem.pieces.len() > MAX_TESTS
            || references.any(|each| each.writes && each.home == Home::Register)
        {
            return Ok(None);
        }
        let (mut scop, mut tests, mut scanning) = (problem.scop.clone(), vec![], 0.0);
        for (index, piece) in problem.pieces.iter().enumerate() {
            let Some((condition, dims)) = nest.steady_condition(index) else { return Ok(None) };
            let (used, unused): (Vec<usize>, Vec<usize>) =
                piece.free.iter().partition(|dim| has(dims, **dim));
            let sharing: f64 = unused.iter().map(|dim| piece.extents[*dim]).product();
            if sharing < LEAST_SHARING {
                return Ok(None);
            }
            scanning += piece.count() / sharing;
            scop = scop.assuming_condition(piece.id);
            let index = |dim: &usize| problem.function(piece.id, &problem.view(piece).unit(*dim));
            let order = problem.in_memory_order(piece, condition, &used);
            let around =
                |body: Node, dim| body.inside(Indices::from([(piece.id, index(dim))]), None);
            tests.push(Pack {
                statement: piece.id,
                value: condition,
                axes: used.iter().map(index).collect(),
                unused: unused.iter().map(index).collect(),
                panel: None,
                fill: order.iter().rev().fold(Node::Statement(piece.id), around),
                body: Node::Sequence(vec![]),
                otherwise: None,
            });
        }
        let certain = self.perfect(&Problem { scop: &scop, ..problem.clone() })?;
        let Some(certain) = certain.filter(|found| found.recipes[0].1.vector.is_some()) else {
            return Ok(None);
        };
        let Some(plain) = self.perfect(&Problem { is_remainder: true, ..problem.clone() })? else {
            return Ok(None);
        };
        let test = |body, test| {
            Node::Pack(Box::new(Pack { body, otherwise: Some(plain.node.clone()), ..test }))
        };
        let cost = certain.cost + Cost { compute: scanning, memory: 0.0 };
        let node = tests.into_iter().rev().fold(certain.node, test);
        Ok(Some(
            Candidate { node, cost, ..certain }
                .after("tested ahead that nothing is skipped".to_owned()),
        ))
    }
}

impl Problem<'_> {
    /// Whether loops that the source skips as a whole can still be. Nothing says how often it does.
    pub fn keeps_skip(&self, recipe: &Recipe) -> bool {
        self.pieces.iter().all(|piece| {
            let statement = &self.scop[piece.id];
            let from = statement.skipped_from().filter(|_| statement.condition().is_some());
            let skipped = piece
                .free
                .iter()
                .copied()
                .filter(|dim| from.is_some_and(|from| *dim >= from))
                .collect_vec();
            let order = [&recipe.outer[..], &recipe.inner].concat();
            skipped.is_empty()
                || !recipe.has_lanes()
                    && order.ends_with(&skipped)
                    && skipped.iter().all(|dim| recipe.tile(*dim).is_none())
        })
    }

    /// `dims` as loops that read the operands of a piece's `value` in their own order.
    pub fn in_memory_order(
        &self,
        piece: &super::problem::Piece,
        value: usize,
        dims: &[usize],
    ) -> Vec<usize> {
        let (statement, view) = (&self.scop[piece.id], self.view(piece));
        let loads = statement.slice(value).into_iter().filter_map(|index| {
            Some((statement.body[index].access()?, statement.body[index].scalar.bytes()))
        });
        let loads = loads.collect_vec();
        let streams = |dim: usize| {
            loads
                .iter()
                .filter(|(access, bytes)| {
                    view.references[*access].streams_along(dim, *bytes as f64)
                })
                .count()
        };
        dims.iter().copied().sorted_by_key(|dim| (streams(*dim), *dim)).collect()
    }
}
