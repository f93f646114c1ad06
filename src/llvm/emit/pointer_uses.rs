//! Tells LLVM what a fast version does with each pointer that it is given.
//!
//! LLVM cannot work this out, since the guard compares addresses as integers. It would take every pointer to
//! escape, and compile the fallback worse than the plain build's loops: constants in a local struct would not
//! reach them, and a sum in a local array would stay in memory.

use super::Emitter;
use crate::llvm::bindings::Opcode;
use crate::llvm::extract::InvariantSource;
use crate::scev::InvariantId;
use crate::scop::{Base, Op};
use std::collections::HashSet;

impl Emitter<'_> {
    /// Gives attributes to the pointers among the fast version's parameters. `passed` has the invariant of each.
    pub(super) fn describe_parameters(&self, passed: impl Iterator<Item = InvariantId>) {
        let scop = self.nest.scop;
        // A statement may store a pointer that it has as a value, or write through it.
        let operations = scop.statements.iter().flat_map(|statement| &statement.body);
        let values = operations.filter_map(|operation| match operation.op {
            Op::Invariant(id) => Some(id),
            _ => None,
        });
        // A swapped buffer may be reached by way of an integer.
        let swapped = scop.arrays.iter().filter(|array| matches!(array.base, Base::Swapped(_)));
        let escaping = self.origins(values.chain(swapped.flat_map(|array| array.base.pointers())));
        let written = scop.array_ids().filter(|array| scop.is_written(*array));
        let written = self.origins(written.flat_map(|array| scop[array].base.pointers()));
        for (index, (id, parameter)) in passed.zip(self.b.function.parameters()).enumerate() {
            let is_input = |source| matches!(source, InvariantSource::Outside(value) if value.ty().is_pointer());
            if parameter.ty().is_pointer()
                && is_input(self.nest.ir_map.invariants[id.0])
                && !escaping.contains(&id)
            {
                self.b.function.keeps_no_pointer(index, !written.contains(&id));
            }
        }
    }

    /// These invariants, and those that they are computed from without a load.
    fn origins(&self, derived: impl Iterator<Item = InvariantId>) -> HashSet<InvariantId> {
        let (mut found, mut waiting) = (HashSet::new(), Vec::from_iter(derived));
        while let Some(id) = waiting.pop() {
            let source = self.nest.ir_map.invariants[id.0];
            let is_load =
                matches!(source, InvariantSource::Inside(value) if value.is(Opcode::LLVMLoad));
            if found.insert(id) && !is_load {
                waiting.extend(&self.nest.scop.invariants[id.0].operands);
            }
        }
        found
    }
}
