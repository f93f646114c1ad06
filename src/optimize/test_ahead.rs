//! Candidates for statements under a *skip*: a branch on data around a loop. A register block cannot keep such a
//! branch around its loops, so the conditions are tested first, and the block runs if all of them hold.
//!
//! ```text
//! for k: if (b[k] != 0)           if (all b[k] != 0) for k: for i: c[i] += a[k][i] * b[k];
//!   for i: c[i] += a[k][i] * b[k];  =>  else the same with the test
//! ```
//!
//! One condition serves a whole loop, here that over `i`, so the test is cheap beside the work. If even a few
//! conditions are false, a test of the whole nest fails. The loops that then run may test again, for one small
//! tile at a time.

use super::model::Candidate;
use super::nest::{Nest, has};
use super::problem::{Piece, Problem};
use super::schedule::Schedule;
use super::search::{Origin, Search};
use super::sizes::NEARLY_ALWAYS;
use super::view::Home;
use super::volume::Scope;
use crate::isl::Result;
use crate::scop::Scop;
use crate::transform::{Indices, Node, Pack};
use itertools::Itertools;

/// The most pieces whose conditions are tested ahead. Each test has its own copy of the loops that run if it
/// fails.
const MAX_TESTS: usize = 2;
/// Instances that must share one evaluation of the condition.
const LEAST_SHARING: f64 = 16.0;
/// The conditions in a tile that is tested again: few enough that most tiles pass if one condition in a hundred
/// fails, and enough for a register block.
const TESTS_PER_TILE: f64 = 16.0;

/// The loops that test one piece's condition.
pub struct Test(Pack);

impl Test {
    pub fn around(self, body: Node, otherwise: Node) -> Node {
        Node::Pack(Box::new(Pack { body, otherwise: Some(otherwise), ..self.0 }))
    }
}

impl Search<'_> {
    /// The nest without its conditions where they all hold, and as plain loops elsewhere.
    pub fn tested_ahead(&self, problem: &Problem<'_>, nest: &Nest) -> Result<Option<Candidate>> {
        let conditions = nest.members.iter().map(|member| Some(member.steady_condition()?.1));
        let Some(conditions) = conditions.collect::<Option<Vec<u32>>>() else { return Ok(None) };
        let is_shared = |(piece, dims): (&Piece, &u32)| piece.extent_of(!dims) >= LEAST_SHARING;
        // A scalar could have no register of its own around both versions.
        if problem.is_remainder
            || problem.is_light()
            || problem.pieces.len() > MAX_TESTS
            || problem.references().any(|access| access.writes && access.home == Home::Register)
            || !problem.pieces.iter().zip(&conditions).all(is_shared)
        {
            return Ok(None);
        }
        let certain =
            self.perfect(&Problem { scop: &problem.scop_without_conditions(), ..problem.clone() })?;
        let Some(certain) = certain.filter(|found| found.nests()[0].recipe.vector.is_some()) else {
            return Ok(None);
        };
        let plain = self.perfect(&Problem { is_remainder: true, ..problem.clone() })?;
        let scope = Scope { rate: NEARLY_ALWAYS, ..problem.scope() };
        let dims = conditions.iter().fold(0, |all, dims| all | dims);
        let tests = problem.hottest().extent_of(dims);
        let is_hopeless = NEARLY_ALWAYS.powf(tests) < 0.5
            && self.has_fuel()
            && self.options.tile_sizes.is_empty();
        let tested =
            problem.hottest().free.iter().copied().filter(|dim| has(dims, *dim)).collect_vec();
        let retested =
            if is_hopeless { self.in_small_tiles(problem, &tested, tested.len())? } else { None };
        let otherwise = plain
            .into_iter()
            .chain(retested)
            .min_by_key(|found| self.model.cycles(found, &scope).to_bits());
        Ok(otherwise.map(|otherwise| Schedule::TestAhead {
            conditions,
            bodies: Box::new([certain, otherwise]),
        }))
    }

    /// Tiles the `count` dimensions along which the conditions change, so that a tile has about
    /// [`TESTS_PER_TILE`] conditions, and tests ahead in each tile. `left` has the dimensions that are still to
    /// be tiled.
    fn in_small_tiles(
        &self,
        problem: &Problem<'_>,
        left: &[usize],
        count: usize,
    ) -> Result<Option<Candidate>> {
        let Some((dim, rest)) = left.split_first() else {
            return self.tested_ahead(problem, &Nest::new(problem)?);
        };
        let (axis, side) =
            (problem.source_axis(*dim), TESTS_PER_TILE.powf(1.0 / count as f64).round());
        if !problem.allows(&problem.indices(&axis))? {
            return Ok(None);
        }
        self.inside_tile(problem, (&axis, side as i64), Origin::Source, |tile| {
            self.in_small_tiles(tile, rest, count)
        })
    }
}

impl Problem<'_> {
    pub fn scop_without_conditions(&self) -> Scop {
        self.pieces.iter().fold(self.scop.clone(), |scop, piece| scop.assuming_condition(piece.id))
    }

    /// One for each piece, if all their conditions can be known ahead.
    pub fn tests_ahead(&self, nest: &Nest) -> Option<Vec<Test>> {
        let test = |(piece, (condition, dims)): (&Piece, (usize, u32))| {
            let (used, unused): (Vec<usize>, Vec<usize>) =
                piece.free.iter().partition(|dim| has(dims, **dim));
            let index = |dim: &usize| self.function(piece, &piece.view.unit(*dim));
            let around =
                |body: Node, dim| body.inside(Indices::from([(piece.id, index(dim))]), None);
            Test(Pack {
                statement: piece.id,
                value: condition,
                axes: used.iter().map(index).collect(),
                unused: unused.iter().map(index).collect(),
                panel: None,
                fill: self
                    .in_memory_order(piece, condition, &used)
                    .iter()
                    .rev()
                    .fold(Node::Statement(piece.id), around),
                body: Node::Sequence(vec![]),
                otherwise: None,
            })
        };
        let conditions = self.pieces.iter().zip(&nest.members);
        conditions.map(|(piece, member)| Some(test((piece, member.steady_condition()?)))).collect()
    }

    /// `dims` as loops that read the operands of a piece's `value` in their own order.
    pub fn in_memory_order(&self, piece: &Piece, value: usize, dims: &[usize]) -> Vec<usize> {
        let statement = &self.scop[piece.id];
        let operations = statement.slice(value).into_iter().map(|index| &statement.body[index]);
        let loads = operations
            .filter_map(|load| Some((&piece.view.references[load.access()?], load.scalar.bytes())))
            .collect_vec();
        let streams = |dim: usize| {
            loads.iter().filter(|(read, bytes)| read.streams_along(dim, *bytes as f64)).count()
        };
        dims.iter().copied().sorted_by_key(|dim| (streams(*dim), *dim)).collect()
    }
}
