//! Parts the costly terms of an ordered sum or minimum from the chain that they feed.
//!
//! ```text
//! least = min(least, 1 / sqrt(a[i]));    =>    term = 1 / sqrt(a[i]);
//!                                              least = min(least, term);
//! ```
//!
//! The chain must keep its order, but the terms of a tile can then be computed ahead of it, in vectors.

use super::{Builder, Root};
use crate::llvm::bindings::{Opcode::*, Value};
use crate::llvm::classify::effects::op_class;
use crate::scop::OpClass;
use itertools::Itertools;
use std::collections::HashSet;

impl Builder<'_, '_> {
    /// The values that should have a statement of their own, if the statement of `root` is a step of a chain.
    pub(super) fn costly_terms(&self, root: Root) -> Vec<Value> {
        let Some((next, element)) = self.step_of_chain(root) else { return vec![] };
        let extractor = &*self.extractor;
        let inputs =
            |value: Value| match extractor.phi_inputs(value).is_some() || value.is(LLVMLoad) {
                true => vec![],
                false => value.arguments(),
            };
        let (mut links, mut costly) = (vec![], HashSet::new());
        for value in self.slice_in_iteration(next, inputs) {
            let is_carried = extractor.variable_of_phi(&self.variables, value).is_some()
                || value.is(LLVMLoad) && Some(value.operand(0)) == element;
            if is_carried || inputs(value).iter().any(|input| links.contains(input)) {
                links.push(value);
            } else if op_class(value) == OpClass::Divide
                || inputs(value).iter().any(|input| costly.contains(input))
            {
                costly.insert(value);
            }
        }
        // Any other select may stand for a branch that keeps a division from raising an exception.
        let is_extreme = |select: &Value| {
            let (test, arms) = (select.operand(0), &select.arguments()[1..]);
            test.is(LLVMFCmp) && arms.iter().all(|arm| test.arguments().contains(arm))
        };
        if !links.iter().filter(|link| link.is(LLVMSelect)).all(is_extreme) {
            return vec![];
        }
        // A product that may be fused stays with its sum.
        let factors = |term: Value| match term.is(LLVMFMul) && term.allows_contraction() {
            true => term.arguments(),
            false => vec![term],
        };
        links
            .into_iter()
            .flat_map(inputs)
            .flat_map(factors)
            .filter(|term| costly.contains(term))
            .collect()
    }

    /// The chain's next value, and its address if it is kept in memory.
    ///
    /// Only a chain that runs through all loops counts. Any other can get lanes along an outer loop, which need
    /// no buffer.
    fn step_of_chain(&self, root: Root) -> Option<(Value, Option<Value>)> {
        let extractor = &*self.extractor;
        let (next, element) = match root {
            Root::Instruction(store)
                if store.is(LLVMStore) && !extractor.is_inside(store.operand(1)) =>
            {
                (store.operand(0), Some(store.operand(1)))
            }
            Root::Assign(array, next) => {
                let (variable, _) =
                    self.variable_arrays.iter().find(|(_, held)| **held == array)?;
                let phi = self.variables.list[*variable].phi;
                extractor.phi_inputs(phi).filter(|_| extractor.depth(self.block_of(phi)) == 1)?;
                (next, None)
            }
            _ => return None,
        };
        let is_ordered =
            next.ty().holds_floats() && extractor.is_inside(next) && !next.allows_reassociation();
        (extractor.flow.is_for_speed && is_ordered).then_some((next, element))
    }

    /// What `root` is computed from in one iteration of its own loop, in the source's order.
    fn slice_in_iteration(&self, root: Value, inputs: impl Fn(Value) -> Vec<Value>) -> Vec<Value> {
        let extractor = &*self.extractor;
        let loop_of = |value: Value| extractor.analyses.loop_of(self.block_of(value));
        let (mut seen, mut waiting) = (HashSet::new(), vec![root]);
        while let Some(value) = waiting.pop() {
            if extractor.is_inside(value) && loop_of(value) == loop_of(root) && seen.insert(value) {
                waiting.extend(inputs(value));
            }
        }
        seen.into_iter().sorted_by_key(|value| extractor.positions[value]).collect()
    }
}
