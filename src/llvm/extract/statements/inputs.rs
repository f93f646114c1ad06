//! Finds where a statement uses floating-point values from outside the region.
//!
//! The model has them as invariants. Polly has a read of a scalar for each, and its importer goes by
//! the position of an access in the list, so a JSCoP file needs them in the order of the instructions.

use crate::llvm::bindings::Value;
use crate::llvm::extract::Extractor;
use crate::scop::{Op, Operation, ScalarInput, Statement};
use itertools::Itertools;

impl Extractor<'_> {
    pub(super) fn scalar_inputs(&self, statement: &Statement) -> Vec<ScalarInput> {
        let value_of = |operation: &Operation| self.ir_map.value(operation.value);
        let computed = statement.body.iter().map(value_of).collect_vec();
        // A product that is fused with a sum has no operation of its own.
        let is_own = |user: &Value| {
            computed.contains(user)
                || user
                    .users()
                    .iter()
                    .any(|sum| computed.contains(sum) && self.ir_map.fused.contains_key(sum))
        };
        let is_input = |value: &Value| {
            // Polly computes integers and pointers from its parameters.
            let is_synthesised = value.ty().integer_width().is_some() || value.ty().is_pointer();
            !is_synthesised && !value.is_constant() && !self.is_inside(*value)
        };
        let first_use = |input: Value| {
            let uses = input.users().into_iter().filter(is_own).filter_map(|user| {
                let operand = (0..user.operand_count()).position(|at| user.operand(at) == input);
                Some((*self.positions.get(&user)?, operand))
            });
            Some((uses.min()?, input))
        };
        let accesses = statement.body.iter().filter(|operation| operation.access().is_some());
        let accesses =
            accesses.map(|operation| self.positions.get(&value_of(operation))).collect_vec();
        let invariants =
            statement.body.iter().filter(|operation| matches!(operation.op, Op::Invariant(_)));
        let inputs = invariants.map(value_of).filter(is_input).unique().filter_map(first_use);
        inputs
            .sorted_by_key(|(place, _)| *place)
            .map(|((position, _), input)| ScalarInput {
                statement: statement.name.clone(),
                name: self.array_name(input, ""),
                after: accesses.iter().filter(|access| **access <= Some(&position)).count(),
            })
            .collect()
    }
}
