//! Predicts what LLVM's own passes do to plain loops: those of the source, and those of a fast version.
//!
//! `benches/model/check.py` compares the predictions with LLVM's remarks.

use crate::optimize::nest::Nest;
use crate::optimize::recipe::Recipe;
use crate::optimize::view::{Home, Reference};
use crate::scop::{Associative, Op, OpClass, Operation, Scalar};
use crate::target::Target;
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;

/// LLVM unrolls loops of constant length fully, up to about this many operations: a 9 x 9 filter.
pub const MAX_UNROLLED_OPERATIONS: f64 = 700.0;

/// The lanes of the vectors that LLVM's loop vectoriser can make along `dim`, if no dependence is in
/// its way.
pub fn vector_width(nest: &Nest, dim: usize, is_interior: bool, target: &Target) -> Option<i64> {
    let has_vector_form = |operation: &Operation| {
        let is_scalar =
            matches!(operation.op, Op::Library(_) | Op::Compute(OpClass::Serial | OpClass::Rare));
        (!is_scalar || operation.is_library_root())
            && !matches!(operation.scalar, Scalar::Other(_))
            && !matches!(operation.op, Op::Address(_))
    };
    // LLVM gathers what a subscript from data reads, but cannot tell what one that writes depends on.
    let is_unknown =
        |access: &Reference| access.is_flipped || access.writes && access.irregular == u32::MAX;
    let is_possible = nest.data_operations().all(has_vector_form)
        && !nest.references().any(is_unknown)
        && (is_interior || !nest.meets_border_along(dim))
        && !nest.scatters_along(dim);
    Some(i64::from(target.llvm_vector_bits / nest.widest_bits()))
        .filter(|width| is_possible && *width > 1)
}

/// Whether the vectoriser can get round all that the recipe's innermost loop carries.
pub fn takes_carried_values(nest: &Nest, recipe: &Recipe) -> bool {
    // Skewed lanes feed each other from one step to the next.
    let only_scalars = |last: &usize| recipe.skew == 0 && carries_only_sums_and_delays(nest, *last);
    recipe.cut
        || recipe.carried(&nest.distances).all(|distance| !distance.ordered)
        || recipe.inner.last().is_some_and(only_scalars)
}

/// Whether the source's innermost loop keeps reading one element of an array that it writes elsewhere. LLVM
/// then tests for overlap once for all iterations of the loop around, and finds one.
pub fn fails_overlap_test(nest: &Nest) -> bool {
    let Some(&last) = nest.free.last() else { return false };
    let in_memory = nest.references().filter(|access| access.home == Home::Memory);
    in_memory.clone().any(|read| {
        let is_swept =
            |write: &Reference| write.writes && write.array == read.array && write.moves_with(last);
        !read.is_hoisted && !read.moves_with(last) && in_memory.clone().any(is_swept)
    })
}

/// Whether a loop over `dim` only makes 32-bit sums of runs of bytes or 16-bit integers. Processors
/// multiply or compare those and add up neighbours in one instruction, which doubles the lanes.
pub fn adds_neighbours(nest: &Nest, dim: usize) -> bool {
    let is_wide_sum = nest.members.iter().all(|member| {
        let body = &member.statement.body;
        let mut operators = body.iter().filter_map(|operation| operation.associative);
        matches!(body.last().map(|store| store.scalar), Some(Scalar::Integer(32)))
            && !operators.any(Associative::is_integer_extreme)
    });
    let is_summed =
        |read: &Reference| nest.references().any(|write| write.writes && write.array == read.array);
    let mut terms = nest.references().filter(|read| read.home == Home::Memory && !is_summed(read));
    let is_narrow_run = |term: &Reference| {
        term.element <= 2.0 && (!term.moves_with(dim) || term.streams_along(dim, term.element))
    };
    is_wide_sum && terms.clone().any(|term| term.moves_with(dim)) && terms.all(is_narrow_run)
}

/// Whether a loop over `dim` carries nothing but scalars that it sums up, or only hands on as in
/// `last = this; this = next`.
fn carries_only_sums_and_delays(nest: &Nest, dim: usize) -> bool {
    let (mut flows, mut sums, mut carries_scalar) = (DiGraphMap::<_, ()>::new(), vec![], false);
    for member in &nest.members {
        let body = &member.statement.body;
        let Some(target) = member.reference(body.len() - 1) else { return false };
        for index in 0..body.len() - 1 {
            let Some(read) = member.reference(index) else { continue };
            let mut writes = nest.references().filter(|write| {
                write.writes && write.array == read.array && !in_other_rows(write, read, dim)
            });
            if writes.clone().next().is_none() {
                continue;
            }
            let stays = !read.moves_with(dim);
            if writes.any(|write| write.subscripts != read.subscripts)
                || read.irregular != 0
                || stays && read.home == Home::Memory && !read.subscripts.is_empty()
            {
                return false;
            }
            carries_scalar |= stays;
            let is_own = read.array == target.array;
            if is_own && stays && is_sum(body, index) {
                sums.push(read.array);
            } else if stays || !is_own && read.home != Home::Memory {
                flows.add_edge(read.array, target.array, ());
            }
        }
    }
    // Lanes only hold parts of a sum, so nothing else may use it before the loop ends.
    let is_used = sums.into_iter().any(|sum| flows.neighbors(sum).next().is_some());
    carries_scalar && !is_used && !petgraph::algo::is_cyclic_directed(&flows)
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
            (_, Some(operator)) if operator.chained_operands().contains(&at) => {
                let adds = matches!(operator, Associative::Subtract | Associative::MultiplyAdd);
                operators.push(if adds { Associative::Add } else { operator })
            }
            _ => return false,
        }
    }
    operators.into_iter().all_equal()
}
