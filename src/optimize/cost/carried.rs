//! What LLVM's vectoriser makes of the values that a loop carries.

use super::Nest;
use crate::optimize::problem::Piece;
use crate::optimize::view::{Home, Reference};
use crate::scop::{Associative, Op, OpClass, Operation, Scalar};
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;

impl Nest<'_> {
    /// Whether a loop over `dim` makes 32-bit sums of neighbouring integers of these sizes alone. For bytes
    /// and 16-bit integers, processors multiply or compare and add up neighbours in one step.
    pub fn adds_neighbours(&self, dim: usize, bytes: &[f64]) -> bool {
        let is_wide_sum = |piece: &Piece| {
            let body = &self.problem.scop[piece.id].body;
            let mut operators = body.iter().filter_map(|each| each.associative);
            matches!(body.last().map(|store| store.scalar), Some(Scalar::Integer(32)))
                && !operators.any(Associative::is_integer_extreme)
        };
        let is_summed = |read: &Reference| {
            self.references().any(|each| each.writes && each.array == read.array)
        };
        let terms = self.references().filter(|each| each.home == Home::Memory && !is_summed(each));
        let is_narrow_run = |term: &Reference| {
            bytes.contains(&term.element)
                && (!term.moves_with(dim) || term.streams_along(dim, term.element))
        };
        self.problem.pieces.iter().all(is_wide_sum)
            && terms.clone().any(|term| term.moves_with(dim))
            && terms.into_iter().all(is_narrow_run)
    }

    /// Whether a loop over `dim` carries nothing but scalars that it sums up, or only hands on as in
    /// `last = this; this = next`.
    pub fn carries_only_sums_and_delays(&self, dim: usize) -> bool {
        let (mut flows, mut sums, mut carries_scalar) = (DiGraphMap::<_, ()>::new(), vec![], false);
        for (piece, own) in self.problem.pieces.iter().enumerate() {
            let body = &self.problem.scop[own.id].body;
            let Some(target) = self.reference(piece, body.len() - 1) else { return false };
            for index in 0..body.len() - 1 {
                let Some(read) = self.reference(piece, index) else { continue };
                let mut writes = self.references().filter(|each| {
                    each.writes && each.array == read.array && !in_other_rows(each, read, dim)
                });
                if writes.clone().next().is_none() {
                    continue;
                }
                if writes.any(|write| write.subscripts != read.subscripts) || read.irregular != 0 {
                    return false;
                }
                let stays = !read.moves_with(dim);
                if stays && read.home == Home::Memory && !read.subscripts.is_empty() {
                    return false;
                }
                carries_scalar |= stays;
                match read.array == target.array {
                    true if stays && is_sum(body, index) => sums.push(read.array),
                    is_own if stays || !is_own && read.home != Home::Memory => {
                        flows.add_edge(read.array, target.array, ());
                    }
                    _ => {}
                }
            }
        }
        // Lanes only hold parts of a sum, so nothing else may use it before the loop ends.
        let is_used = sums.into_iter().any(|sum| flows.neighbors(sum).next().is_some());
        carries_scalar && !is_used && !petgraph::algo::is_cyclic_directed(&flows)
    }
}

/// Whether two references stay a constant number of rows apart during a loop over `dim`.
fn in_other_rows(first: &Reference, second: &Reference, dim: usize) -> bool {
    let mut pairs = first.subscripts.iter().zip(&second.subscripts);
    first.irregular | second.irregular == 0
        && pairs.any(|(first, second)| {
            first.dims[dim] == 0
                && (&first.dims, &first.parameters) == (&second.dims, &second.parameters)
                && first.constant != second.constant
        })
}

/// Whether the load at `start` reaches the statement's store through one associative operator alone.
/// It may also be one side of a choice, whose condition either ignores it or compares the two sides.
fn is_sum(body: &[Operation], start: usize) -> bool {
    let (mut reached, mut operators) = (vec![start], vec![]);
    for (index, operation) in body.iter().enumerate().skip(start + 1) {
        let Some(at) = operation.inputs().position(|input| reached.contains(&input)) else {
            continue;
        };
        reached.push(index);
        match (&operation.op, operation.associative) {
            (Op::Store(_), _) => {}
            (Op::Select | Op::Compute(OpClass::Choice), None)
                if at > 0 || operators == [Associative::Compare] => {}
            (_, Some(Associative::Subtract)) if at == 0 => operators.push(Associative::Add),
            (_, Some(operator)) if operator != Associative::Subtract => operators.push(operator),
            _ => return false,
        }
    }
    operators.into_iter().all_equal()
}
