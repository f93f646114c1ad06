//! What the source's own order costs, once LLVM has optimised it.

use super::cost::Nest;
use super::problem::{Piece, Problem};
use super::recipe::Recipe;
use super::search::{Candidate, Search};
use crate::isl::Result;
use itertools::Itertools;

/// LLVM unrolls loops of constant length fully, up to about this many operations: a 9 x 9 filter.
const MAX_UNROLLED_OPERATIONS: f64 = 700.0;

impl Search<'_> {
    pub fn source_order(&self, problem: &Problem<'_>) -> Result<Candidate> {
        let mut found = self.as_written(problem)?;
        if let Some(cycles) = self.unrolled_and_vectorised(problem)? {
            found.cost.compute = found.cost.compute.min(cycles);
        }
        Ok(found)
    }

    fn as_written(&self, problem: &Problem<'_>) -> Result<Candidate> {
        if problem.is_perfect() {
            let (nest, recipe) =
                (Nest::new(problem, self.target)?, Recipe::plain(problem.pieces[0].free.clone()));
            let found =
                self.follow(&nest, &recipe, nest.source_cost(&recipe))?.ok_or(crate::isl::Error)?;
            // A window is guessed to be short, but a long one of 16-bit products is at its best as it is.
            let (piece, long) = (&problem.pieces[0], 4 * problem.vector_width(self.target));
            let window = piece.free.last().filter(|last| {
                piece.extents[**last] < long as f64
                    && !nest.source_overhead().keeps_scalar()
                    && nest.adds_neighbours(**last, &[2.0])
                    && nest.carries_only_sums_and_delays(**last)
            });
            return Ok(Candidate {
                unbeaten_from: window.map(|last| (piece.id, *last, long)).into_iter().collect(),
                ..found
            });
        }
        if let Some(dim) = problem.common_dims().first() {
            return self.inside_loop(problem, &problem.source_axis(*dim), |inner| {
                self.source_order(inner)
            });
        }
        let next_loop = |index: &usize| {
            problem.pieces[*index]
                .free
                .first()
                .map(|dim| problem.scop[problem.pieces[*index].id].loops[*dim])
        };
        let indices = (0..problem.pieces.len()).collect_vec();
        let runs = indices
            .chunk_by(|first, second| {
                next_loop(first).is_some() && next_loop(first) == next_loop(second)
            })
            .map(|run| problem.only(run))
            .collect_vec();
        Ok(Candidate::sequence(
            runs.iter().map(|run| Ok((run, self.source_order(run)?))).collect::<Result<_>>()?,
        ))
    }

    /// The cycles of a loop that becomes innermost once those inside it are gone, as around the taps
    /// of a filter. `None` unless LLVM can then vectorise it.
    fn unrolled_and_vectorised(&self, problem: &Problem<'_>) -> Result<Option<f64>> {
        let is_fixed = |piece: &Piece, dim: usize| problem.view(piece).has_fixed_length(dim);
        let inside = |piece: &Piece, dim: usize| {
            piece.free.iter().copied().filter(|other| *other > dim).collect_vec()
        };
        let unrolls = |dim: &usize| {
            let size = |piece: &Piece| {
                let steps: f64 =
                    inside(piece, *dim).iter().map(|each| piece.extents[*each]).product();
                steps * problem.scop[piece.id].body.len() as f64
            };
            let looped = problem.pieces.iter().filter(|piece| !inside(piece, *dim).is_empty());
            looped
                .clone()
                .all(|piece| inside(piece, *dim).into_iter().all(|each| is_fixed(piece, each)))
                && (1.0..=MAX_UNROLLED_OPERATIONS).contains(&looped.map(size).sum())
        };
        let common = problem.common_dims();
        // An imperfect nest comes here again inside each of its loops.
        let reach = if problem.is_perfect() { common.len() } else { 1 };
        let Some(dim) = common.iter().copied().take(reach).find(unrolls) else { return Ok(None) };
        let mut row = problem.clone();
        for outer in common.iter().take_while(|outer| **outer < dim) {
            let axis = problem.source_axis(*outer);
            row = row.iteration(&axis, &problem.indices(&axis))?;
        }
        let mut loops =
            problem.pieces.iter().flat_map(|piece| &problem.scop[piece.id].loops[dim..]);
        if loops.any(|each| problem.scop[*each].overhead.keeps_scalar())
            || !row.is_parallel(&problem.indices(&problem.source_axis(dim)))?
        {
            return Ok(None);
        }
        let width = problem.vector_width(self.target);
        let each =
            |index| Ok(Nest::new(&row.only(&[index]), self.target)?.unrolled_cycles(dim, width));
        (0..row.pieces.len()).map(each).sum()
    }
}
