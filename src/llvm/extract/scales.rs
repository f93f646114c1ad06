//! Run-time factors of counters in conditions, such as the stride or the dilation of a padded
//! convolution. They are usually 1, and only then is the condition affine.

use super::{Extractor, Source};
use crate::llvm::analyses::Scev;
use crate::llvm::ir::{Opcode, Value};
use crate::scev::{Condition, Expr, InvariantId, Kind, Over};
use itertools::Itertools;
use std::collections::HashSet;

/// What the steps of the recurrences in `value` are computed from, and what the rest of it is.
fn split_steps(value: &Expr, steps: &mut Vec<InvariantId>, rest: &mut Vec<InvariantId>) {
    match &*value.kind {
        Kind::Recurrence { start, step, over: Over::Inside(_), .. } => {
            steps.extend(step.invariants());
            split_steps(start, steps, rest);
        }
        Kind::Unknown(leaf) => rest.push(leaf.id),
        _ => value.operands().into_iter().for_each(|part| split_steps(part, steps, rest)),
    }
}

impl Extractor<'_> {
    /// Has later expressions take the factors of the counters in `condition` to be 1. Declines where
    /// one of them is also a size, as the length of a row or of a block is.
    pub(super) fn take_scales_as_one(&mut self, condition: &Condition) -> bool {
        let (mut scales, mut rest) = (vec![], vec![]);
        condition.operands().into_iter().for_each(|side| split_steps(side, &mut scales, &mut rest));
        let is_size = |id: &InvariantId| match self.source(*id) {
            Source::Outside(value) | Source::Inside(value) => {
                rest.contains(id) || self.is_in_trip_count(value) || self.spreads_stores(value)
            }
            Source::Expression(_) => true,
        };
        let are_scales = !scales.is_empty() && !scales.iter().any(is_size);
        self.unit_scales.extend(scales.into_iter().filter(|_| are_scales));
        are_scales
    }

    fn is_in_trip_count(&self, value: Value) -> bool {
        let counts = self.region.loops.iter().flat_map(|each| {
            let exits = self.flow.exits(*each).into_iter();
            exits.filter_map(|(exiting, _)| self.evolution.exit_count(*each, exiting))
        });
        self.occurs_in(counts, value)
    }

    /// With 1 for such a factor, the rows that are written would lie on top of each other.
    fn spreads_stores(&self, value: Value) -> bool {
        let stores = self.writers.iter().filter(|writer| writer.is(Opcode::LLVMStore));
        let address = |store: &Value| {
            self.evolution.of(store.operand(1), self.analyses.loop_of(store.block()?))
        };
        self.occurs_in(stores.filter_map(address), value)
    }

    fn occurs_in(&self, expressions: impl Iterator<Item = Scev>, value: Value) -> bool {
        let mut waiting = expressions.collect_vec();
        let mut seen: HashSet<Scev> = waiting.iter().copied().collect();
        while let Some(parts) = waiting.pop().map(|scev| self.evolution.parts(scev)) {
            if parts.leaf == Some(value) {
                return true;
            }
            waiting.extend(parts.operands.into_iter().filter(|operand| seen.insert(*operand)));
        }
        false
    }
}
