//! Decides when LLVM may be told that a loop is parallel, by `llvm.loop.parallel_accesses`.
//!
//! Its vectoriser then looks for no dependence at all, not even within one iteration. As it groups
//! accesses that have a stride, it may move a load past a store of the same element:
//!
//! ```text
//! for i:
//!   A[2 * i] = ...;
//!   ... = A[2 * i] + A[2 * i + 1];
//! ```
//!
//! Accesses without gaps are never grouped. So a loop whose iterations touch an element again after
//! storing it is called parallel only if the arrays that it writes are accessed without gaps.

use super::{For, Place, Program, Run, Storage, Tree};
use crate::isl::{AstExpr, AstOp};
use crate::scop::{Op, Scop};
use itertools::Itertools;

impl Program {
    pub fn may_mark_parallel(&self, for_loop: &For, scop: &Scop) -> bool {
        for_loop.style.independent
            && (!for_loop.style.revisits || self.writes_without_gaps(for_loop, scop))
    }

    /// Whether every access to an array that the loop writes stays in place or moves to the next value.
    fn writes_without_gaps(&self, for_loop: &For, scop: &Scop) -> bool {
        let accesses = runs(&for_loop.body).into_iter().flat_map(|run| {
            scop[run.routine.statement].body.iter().filter_map(move |operation| {
                Some((run, operation, run.routine.places.get(&operation.access()?)?))
            })
        });
        let accesses = accesses.collect_vec();
        let stores =
            accesses.iter().filter(|(_, operation, _)| matches!(operation.op, Op::Store(_)));
        let written = stores.map(|(.., place)| place.storage).collect_vec();
        accesses.iter().filter(|(.., place)| written.contains(&place.storage)).all(
            |(run, operation, place)| {
                let moved = self.bytes_moved(for_loop, run, place).map(i128::abs);
                moved.is_some_and(|moved| moved == 0 || moved == operation.scalar.bytes().into())
            },
        )
    }

    /// How far an address moves in one iteration, if that is constant and only its last subscript changes.
    fn bytes_moved(&self, for_loop: &For, run: &Run, place: &Place) -> Option<i128> {
        let AstExpr::Int(step) = for_loop.step else { return None };
        let of_variable = |name: &str| Some(if name == for_loop.variable { step } else { 0 });
        let of_counter = |name: &str| {
            let counter =
                (0..run.counters.len()).find(|at| AstExpr::counter(*at).to_string() == name);
            counter.map_or(of_variable(name), |at| slope(&run.counters[at], &of_variable))
        };
        let slopes = place.subscripts.iter().map(|subscript| slope(subscript, &of_counter));
        let slopes = slopes.collect::<Option<Vec<_>>>()?;
        let Some((last, outer)) = slopes.split_last() else { return Some(0) };
        let stride = match place.storage {
            _ if outer.iter().any(|slope| *slope != 0) => return None,
            _ if *last == 0 => return Some(0),
            Storage::Array(array) => self.strides.get(&array)?.last()?.clone(),
            Storage::Buffer(index) => self.buffers[index].element.into(),
            Storage::Register(_) => return Some(0),
        };
        if let AstExpr::Int(bytes) = stride { last.checked_mul(bytes) } else { None }
    }
}

fn runs(tree: &Tree) -> Vec<&Run> {
    match tree {
        Tree::Run(run) => vec![run],
        _ => tree.children().into_iter().flat_map(runs).collect(),
    }
}

/// The constant by which `expr` grows in one iteration, given that of each name. `None` if it is
/// not constant.
fn slope(expr: &AstExpr, of_name: &dyn Fn(&str) -> Option<i128>) -> Option<i128> {
    let (op, operands) = match expr {
        AstExpr::Int(_) => return Some(0),
        AstExpr::Name(name) => return of_name(name),
        AstExpr::Op(op, operands) => (op, operands),
    };
    let slopes =
        operands.iter().map(|operand| slope(operand, of_name)).collect::<Option<Vec<_>>>()?;
    match (op, &operands[..], &slopes[..]) {
        _ if slopes.iter().all(|slope| *slope == 0) => Some(0),
        (AstOp::Add, _, [left, right]) => left.checked_add(*right),
        (AstOp::Sub, _, [left, right]) => left.checked_sub(*right),
        (AstOp::Neg, _, [only]) => only.checked_neg(),
        (AstOp::Mul, [AstExpr::Int(factor), _], [_, right]) => factor.checked_mul(*right),
        _ => None,
    }
}
