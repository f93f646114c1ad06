//! Finds the values that the region computes and later code uses, such as the final value of a sum.
//! A fast version must deliver these too.

use super::{Extractor, expressions};
use crate::llvm::bindings::{Opcode, Value};
use crate::scop::{Reason, Rejection};
use itertools::Itertools;
use std::collections::HashSet;

impl Extractor<'_> {
    /// The values of the region that are used after it.
    pub(super) fn results(&self) -> Result<Vec<Value>, Rejection> {
        let (mut after, mut waiting) =
            (HashSet::from([self.region.last()]), vec![self.region.last()]);
        while let Some(block) = waiting.pop() {
            for next in block.successors().into_iter().filter(|next| *next != self.region.first()) {
                if self.block_index.contains_key(&next) {
                    return Err(Reason::Irreducible.at(block.terminator().location()));
                }
                if after.insert(next) {
                    waiting.push(next);
                }
            }
        }
        let used_after = |value: Value, user: Value| match user.is(Opcode::LLVMPHI) {
            true => {
                user.incoming().iter().any(|(from, input)| *input == value && after.contains(from))
            }
            false => user.block().is_some_and(|block| after.contains(&block)),
        };
        let is_used =
            |value: &Value| value.users().into_iter().any(|user| used_after(*value, user));
        let used = self.region.instructions().filter(is_used).collect_vec();
        Ok(used.iter().copied().chain(self.leaves_of_results(&used)).unique().collect())
    }

    /// The values of the region that occur in the expressions of `results`. A later region works
    /// from those expressions, so for the result `x + 1` it may use `x`, which then is a result
    /// too.
    fn leaves_of_results(&self, results: &[Value]) -> Vec<Value> {
        let scev_of = |value: Value| self.evolution.of(value, self.region.parent);
        let mut waiting = results.iter().copied().filter_map(scev_of).collect_vec();
        let (mut seen, mut leaves) = (HashSet::new(), vec![]);
        while let Some(next) = waiting.pop() {
            let parts = self.evolution.parts(next);
            waiting.extend(parts.operands.into_iter().filter(|operand| seen.insert(*operand)));
            if let Some(leaf) = parts.leaf.filter(|leaf| self.is_inside(*leaf)) {
                leaves.push(leaf);
                let dividend = expressions::divides(leaf).then(|| leaf.operand(0));
                waiting.extend(dividend.and_then(scev_of).filter(|scev| seen.insert(*scev)));
            }
        }
        leaves
    }
}
