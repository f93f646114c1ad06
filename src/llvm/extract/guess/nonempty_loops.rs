//! Guesses that an inner loop is never skipped, where the test that would skip it is not affine.
//!
//! ```text
//! if (row_start != row_end) for (p = row_start; ...)  =>  for (p = row_start; ...), assuming row_start < row_end
//! ```

use super::{Edge, Guess};
use crate::llvm::bindings::Block;
use crate::llvm::extract::Extractor;
use crate::llvm::extract::branches::never;
use crate::scev::{Class, Condition, Expr, Invalid};
use itertools::Itertools;

pub(super) struct NonemptyLoops;

impl Guess for NonemptyLoops {
    fn name(&self) -> &'static str {
        "nonempty loops"
    }

    fn branch(&self, extractor: &mut Extractor, edge: &Edge) -> Option<Result<Condition, Invalid>> {
        let block = edge.from;
        let leads_to_loop = |next: &Block| {
            let inner = next
                .successors()
                .into_iter()
                .exactly_one()
                .ok()
                .and_then(|to| extractor.flow.headed_by(to));
            inner.is_some_and(|inner| {
                inner.parent() == extractor.analyses.loop_of(block)
                    && extractor.analyses.loop_of(*next) == inner.parent()
            })
        };
        let entered = block.successors().into_iter().filter(leads_to_loop).exactly_one().ok()?;
        let around = extractor.analyses.loop_of(block)?;
        let stays =
            block.successors().iter().all(|next| extractor.analyses.contains(around, *next));
        let skipping = extractor.edge_condition(block, entered).ok().filter(|_| stays)?.negated();
        let Condition::Equal(left, right) = skipping.clone() else { return None };
        let is_lesser = |side: &Expr, opposite: &Expr| {
            side.as_constant() == Some(0)
                || side.class() == Ok(Class::Strided) && opposite.as_constant() != Some(0)
        };
        // The guard can bound an inequality, but not test `!=`. So guess which side is the lesser:
        // 0, or else the side that moves with the counter.
        let (less, greater) = if is_lesser(&left, &right) { (left, right) } else { (right, left) };
        extractor.reader_at(block).suppose(&Condition::UnsignedLess(less, greater)).ok()?;
        Some(Ok(if *edge.condition == skipping { never() } else { never().negated() }))
    }
}
