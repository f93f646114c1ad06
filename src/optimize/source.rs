//! The source's own order, as a candidate that the model can count.

use super::model::{Candidate, Counts, Kernel, baseline};
use super::nest::Nest;
use super::problem::{Piece, Problem};
use super::schedule::Schedule;
use super::search::Search;
use super::view::Home;
use crate::isl::Result;
use crate::scop::{Overhead, StatementId};
use crate::transform::MovedAccess;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A loop that becomes innermost once LLVM has unrolled those inside it, as around the taps of a filter,
/// and that LLVM then vectorises.
struct AroundUnrolled {
    dim: usize,
    width: i64,
    /// For one instance of each statement.
    counts: BTreeMap<StatementId, Counts>,
}

impl Search<'_> {
    pub fn source_order(&self, problem: &Problem<'_>, moved: &[MovedAccess]) -> Result<Candidate> {
        let mut problem = problem.clone();
        for MovedAccess { statement, access, scalar } in moved {
            let scop = problem.scop;
            for piece in problem.pieces.iter_mut().filter(|piece| scop[piece.id].name == *statement)
            {
                let reference = &mut Rc::make_mut(&mut piece.volume.view).references[*access];
                (reference.array, reference.home, reference.subscripts) =
                    (*scalar, Home::Register, vec![]);
            }
        }
        self.as_written(&problem, None)
    }

    fn as_written(
        &self,
        problem: &Problem<'_>,
        around: Option<&AroundUnrolled>,
    ) -> Result<Candidate> {
        let found = if around.is_none() { self.around_unrolled(problem)? } else { None };
        let around = around.or(found.as_ref());
        if problem.is_perfect() {
            return Ok(Schedule::Nest(Rc::new(self.source_kernel(problem, around)?)));
        }
        if let Some(dim) = problem.common_dims().first() {
            let axis = problem.source_axis(*dim);
            let inner = problem.iteration(&axis, &problem.indices(&axis))?;
            let body = Box::new(self.as_written(&inner, around)?);
            return Ok(Schedule::Loop { axis, is_interchanged: false, threads: false, body });
        }
        let next_loop = |index: &usize| {
            let piece = &problem.pieces[*index];
            piece.free.first().map(|dim| problem.scop[piece.id].loops[*dim])
        };
        let indices = (0..problem.pieces.len()).collect_vec();
        let runs = indices.chunk_by(|first, second| {
            next_loop(first).is_some() && next_loop(first) == next_loop(second)
        });
        let parts =
            runs.map(|run| Ok((run.to_vec(), self.as_written(&problem.only(run), around)?)));
        Ok(Schedule::Distribute(parts.collect::<Result<_>>()?))
    }

    fn source_kernel(
        &self,
        problem: &Problem<'_>,
        around: Option<&AroundUnrolled>,
    ) -> Result<Kernel> {
        let (scop, model) = (problem.scop, self.model);
        let nest = Rc::new(Nest { is_source: true, ..Nest::new(problem)? });
        let overhead = nest.members[0]
            .statement
            .loops
            .last()
            .map_or(Overhead::default(), |last| scop[*last].overhead);
        let is_used = |array| nest.references().any(|access| access.array == array);
        let overlaps =
            scop.may_overlap.iter().filter(|(first, second)| is_used(*first) && is_used(*second));
        let kernel =
            Kernel::of_source(&nest, overhead, overlaps.count(), model.target, model.weights);
        let Some(AroundUnrolled { dim, width, counts }) = around else { return Ok(kernel) };
        let (mut unrolled, mut sum) = (kernel.clone(), Counts::default());
        nest.members.iter().for_each(|member| sum.add(&counts[&member.id], 1.0));
        unrolled.vectorise_around(*dim, *width, sum);
        let cycles = |kernel: &Kernel| {
            model.cycles(&Schedule::Nest(Rc::new(kernel.clone())), &problem.scope())
        };
        Ok(if cycles(&unrolled) < cycles(&kernel) || nest.free.is_empty() {
            unrolled
        } else {
            kernel
        })
    }

    fn around_unrolled(&self, problem: &Problem<'_>) -> Result<Option<AroundUnrolled>> {
        let inside = |piece: &Piece, dim: usize| {
            piece.free.iter().copied().filter(|other| *other > dim).collect_vec()
        };
        let steps = |piece: &Piece, dim: usize| {
            inside(piece, dim).iter().map(|inner| piece.extents[*inner]).product::<f64>()
        };
        let is_unrolled_inside = |dim: &usize| {
            let looped = problem.pieces.iter().filter(|piece| !inside(piece, *dim).is_empty());
            let is_fixed = |piece: &Piece| {
                let is_assumed = |inner: usize| {
                    problem.scop[problem.scop[piece.id].loops[inner]].overhead.has_assumed_length
                };
                inside(piece, *dim)
                    .into_iter()
                    .all(|inner| piece.view.has_fixed_length(inner) && !is_assumed(inner))
            };
            let operations =
                looped.clone().map(|piece| steps(piece, *dim) * piece.view.operations as f64).sum();
            looped.into_iter().all(is_fixed)
                && (1.0..=baseline::MAX_UNROLLED_OPERATIONS).contains(&operations)
        };
        let common = problem.common_dims();
        // Of an imperfect nest only the outermost loop is tried, since `as_written` asks again inside that loop.
        let reach = if problem.is_perfect() { common.len() } else { 1 };
        let Some(dim) = common.iter().copied().take(reach).find(is_unrolled_inside) else {
            return Ok(None);
        };
        let mut row = problem.clone();
        for outer in common.iter().take_while(|outer| **outer < dim) {
            let axis = problem.source_axis(*outer);
            row = row.iteration(&axis, &problem.indices(&axis))?;
        }
        let mut loops =
            problem.pieces.iter().flat_map(|piece| &problem.scop[piece.id].loops[dim..]);
        if loops.any(|inner| problem.scop[*inner].overhead.keeps_scalar())
            || !row.is_parallel(&problem.indices(&problem.source_axis(dim)))?
        {
            return Ok(None);
        }
        let nests = (0..row.pieces.len())
            .map(|index| Ok(Nest { is_source: true, ..Nest::new(&row.only(&[index]))? }))
            .collect::<Result<Vec<_>>>()?;
        let widths =
            nests.iter().map(|nest| baseline::vector_width(nest, dim, false, self.model.target));
        let Some(width) = widths.min().flatten() else { return Ok(None) };
        let counts = nests.iter().zip(&row.pieces).map(|(nest, piece)| {
            (piece.id, Kernel::unrolled_counts(nest, width, steps(piece, dim), self.model.target))
        });
        Ok(Some(AroundUnrolled { dim, width, counts: counts.collect() }))
    }
}
