//! Writes the steps of a guard.

use super::trace::Trace;
use super::{Emitter, Key};
use crate::ast::{PARAMETER_LIMIT, Step};
use crate::llvm::bindings::{
    Opcode,
    Predicate::{LLVMIntEQ, LLVMIntSLE, LLVMIntULE},
    Value,
};
use crate::llvm::extract::InvariantSource;
use crate::scev::InvariantId;
use crate::scop::RowLength;
use itertools::Itertools;
use std::collections::HashMap;

impl Emitter<'_> {
    /// Continues where all steps have passed. `give_up` ends a block in which one has failed.
    pub(super) fn guard(
        &self,
        steps: &[Step],
        inputs: &HashMap<InvariantId, Value>,
        trace: Option<&Trace>,
        give_up: &dyn Fn() -> Value,
    ) {
        let b = &self.b;
        self.overflowed.set(Some(b.truth(false)));
        let require = |check: Option<usize>, holds: Value| {
            let sound =
                b.not(self.overflowed.replace(Some(b.truth(false))).unwrap_or(b.truth(false)));
            let (failed, passed) = (b.block(), b.block());
            b.branch(b.binary(Opcode::LLVMAnd, holds, sound), passed, failed);
            b.enter(failed);
            trace.inspect(|trace| trace.count_failure(b, check));
            give_up();
            b.enter(passed);
        };
        // Steps that touch memory must not run on numbers that have overflowed.
        let settle = || {
            if self.overflowed.get() != Some(b.truth(false)) {
                require(None, b.truth(true));
            }
        };
        for step in steps {
            match step {
                Step::Invariant { id, when } => {
                    let test = when.as_ref().map(|when| self.condition(when));
                    test.inspect(|_| settle());
                    let compute = || Some(self.invariant(*id, inputs));
                    self.set(
                        Key::Invariant(*id),
                        test.map_or_else(compute, |test| b.when(test, compute))
                            .expect("an invariant has a value"),
                    );
                }
                Step::Parameter { index, check } => {
                    let parameter = &self.nest.scop.parameters[*index];
                    let value = self.invariant_expr(&parameter.expr);
                    if check.is_some() {
                        let shifted =
                            b.binary(Opcode::LLVMAdd, value, value.ty().constant(PARAMETER_LIMIT));
                        require(
                            *check,
                            b.compare(
                                LLVMIntULE,
                                shifted,
                                value.ty().constant(2 * PARAMETER_LIMIT),
                            ),
                        );
                    }
                    let word = b.resize(value, b.word(), true);
                    let of_type = || 2_i64.checked_pow(value.ty().integer_width()? - 1);
                    self.bound(word, check.map(|_| PARAMETER_LIMIT).or_else(of_type));
                    self.name(&parameter.name, word);
                }
                Step::Address(name, id) => {
                    self.name(name, b.freeze(self.address_number(self.get(&Key::Invariant(*id)))))
                }
                Step::Errno(name) => self.name(name, self.address_number(self.errno())),
                Step::Let(name, value) => self.name(name, self.integer(value)),
                Step::Require { check, holds } => require(Some(*check), self.condition(holds)),
                Step::Apart { check, spans } => {
                    settle();
                    self.overflowed.set(None);
                    require(Some(*check), self.spans_are_apart(spans));
                }
                Step::Equal { check, length, first, last } => {
                    let [first, last] = [first, last].map(|end| self.integer(end));
                    settle();
                    require(Some(*check), self.rows_are_equal(*length, first, last));
                }
                Step::Allocate { check } => {
                    settle();
                    self.overflowed.set(None);
                    require(Some(*check), self.allocate_buffers());
                }
            }
        }
        settle();
        self.overflowed.set(None);
    }

    pub(super) fn address_number(&self, pointer: Value) -> Value {
        self.b.cast(Opcode::LLVMPtrToInt, self.as_pointer(pointer), self.b.word())
    }

    /// A buffer that is swapped may be held as an integer.
    pub(super) fn as_pointer(&self, value: Value) -> Value {
        if value.ty().is_pointer() {
            value
        } else {
            self.b.cast(Opcode::LLVMIntToPtr, value, self.b.pointer())
        }
    }

    /// The length of the row whose entry is `bytes` into its table.
    fn row_length(&self, id: InvariantId, length: &RowLength, bytes: Value) -> Value {
        let (b, ty) = (&self.b, self.b.module.integer(length.width));
        let table = self.get(&Key::Invariant(self.nest.scop.invariants[id.0].operands[0]));
        let entry = b.offset(table, b.resize(bytes, b.word(), true));
        let address = |at: i64| {
            b.cast(Opcode::LLVMPtrToInt, b.load(b.pointer(), b.offset(entry, b.int(at)), 1), ty)
        };
        b.freeze(match length.start {
            Some(start) => b.binary(Opcode::LLVMSub, address(0), address(start)),
            None => b.load(ty, entry, 1),
        })
    }

    /// Stops at the first row that differs.
    fn rows_are_equal(&self, id: InvariantId, first: Value, last: Value) -> Value {
        let b = &self.b;
        let length = self.nest.scop.invariants[id.0].length.as_ref().expect("it is a length");
        let mut beyond = b.truth(false);
        let goes_on = |bytes: Value| {
            let within = b.compare(LLVMIntSLE, bytes, last);
            beyond = b.not(within);
            let own = || self.row_length(id, length, bytes);
            let same = || Some(b.compare(LLVMIntEQ, own(), self.get(&Key::Invariant(id))));
            b.when(within, same).expect("a comparison has a value")
        };
        b.repeat(first, goes_on, |bytes| b.binary(Opcode::LLVMAdd, bytes, b.int(length.stride)));
        beyond
    }

    /// Frozen, since the original may never use it.
    fn invariant(&self, id: InvariantId, inputs: &HashMap<InvariantId, Value>) -> Value {
        if let Some(length) = &self.nest.scop.invariants[id.0].length {
            return self.row_length(id, length, self.invariant_expr(&length.first));
        }
        let value = match self.nest.ir_map.invariants[id.0] {
            InvariantSource::Inside(model) => {
                let operands = self.nest.scop.invariants[id.0]
                    .operands
                    .iter()
                    .map(|operand| self.get(&Key::Invariant(*operand)));
                self.b.like(model, &operands.collect_vec(), 0, false)
            }
            _ => inputs[&id],
        };
        if value.ty().integer_width().is_some() && value.integer().is_none() {
            self.b.freeze(value)
        } else {
            value
        }
    }
}
