//! Guesses that a run-time factor of a counter in a condition is 1, as the stride or the dilation of a
//! padded convolution usually is. Only then is the condition affine.
//!
//! ```text
//! if (x * stride + k - pad >= 0)  =>  if (x + k - pad >= 0), assuming stride == 1
//! ```

use super::{Edge, Guess};
use crate::llvm::bindings::{Opcode, Scev, Value};
use crate::llvm::extract::expressions::ExprReader;
use crate::llvm::extract::{Extractor, InvariantSource};
use crate::scev::{Condition, Expr, Invalid, InvariantId, Kind, Over};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashSet;

/// Sorts the invariants in `value` into those in the steps of its recurrences, and the rest.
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

#[derive(Default)]
pub(super) struct UnitScales {
    /// Once a condition has put a factor here, every later expression takes it to be 1.
    scales: RefCell<HashSet<InvariantId>>,
}

impl Guess for UnitScales {
    fn name(&self) -> &'static str {
        "unit scales"
    }

    /// Declines where one of the factors is also a size, as the length of a row or of a block is.
    fn branch(&self, extractor: &mut Extractor, edge: &Edge) -> Option<Result<Condition, Invalid>> {
        let (mut scales, mut rest) = (vec![], vec![]);
        edge.condition
            .operands()
            .into_iter()
            .for_each(|side| split_steps(side, &mut scales, &mut rest));
        let is_size = |id: &InvariantId| match extractor.source(*id) {
            InvariantSource::Outside(value) | InvariantSource::Inside(value) => {
                rest.contains(id)
                    || extractor.is_in_trip_count(value)
                    || extractor.spreads_stores(value)
            }
            InvariantSource::Expression(_) => true,
        };
        if edge.may_exit || scales.is_empty() || scales.iter().any(is_size) {
            return None;
        }
        self.scales.borrow_mut().extend(scales);
        Some(extractor.edge_condition(edge.from, edge.to))
    }

    fn invariant(
        &self,
        reader: &mut ExprReader,
        id: InvariantId,
        leaf: &Expr,
    ) -> Option<Result<Expr, Invalid>> {
        let (is_scale, one) = (self.scales.borrow().contains(&id), Expr::constant(leaf.width, 1));
        is_scale.then(|| reader.suppose(&Condition::Equal(leaf.clone(), one.clone())).map(|()| one))
    }
}

impl Extractor<'_> {
    fn is_in_trip_count(&self, value: Value) -> bool {
        let counts = self.region.loops.iter().flat_map(|inner| {
            let exits = self.flow.exits(*inner).into_iter();
            exits.filter_map(|(exiting, _)| self.evolution.exit_count(*inner, exiting))
        });
        self.occurs_in(counts, value)
    }

    /// Whether `value` occurs in the address of a store. It is then probably the length of a row,
    /// and if it were 1, the written rows would overlap.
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
