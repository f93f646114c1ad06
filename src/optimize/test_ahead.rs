//! Candidates for statements under a skip, whose loads a register block may not run ahead.
//!
//! ```text
//! for k: if (b[k] != 0)           if (all b[k] != 0) for k: for i: c[i] += a[k][i] * b[k];
//!   for i: c[i] += a[k][i] * b[k];  =>  else the same with the test
//! ```
//!
//! The condition does not change in some loop, so it is cheap to find out that nothing is skipped.

use super::model::Candidate;
use super::nest::{Nest, has};
use super::problem::{Piece, Problem};
use super::schedule::Schedule;
use super::search::Search;
use super::view::Home;
use crate::isl::Result;
use crate::scop::Scop;
use crate::transform::{Indices, Node, Pack};
use itertools::Itertools;

/// Each test repeats the loops that run if it fails.
const MAX_TESTS: usize = 2;
/// Instances that must share one evaluation of the condition.
const LEAST_SHARING: f64 = 16.0;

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
        Ok(plain
            .map(|plain| Schedule::TestAhead { conditions, bodies: Box::new([certain, plain]) }))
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
