//! Writes the guard: the run-time checks that decide whether the fast version may run.
//!
//! Each check is a branch that gives up if it fails. The arithmetic between two checks collects its
//! overflows in one flag, which fails the next check.

use super::trace::Trace;
use super::{Emitter, Key};
use crate::ast::{Cause, PARAMETER_LIMIT, Step};
use crate::isl::AstExpr;
use crate::llvm::bindings::{
    Opcode,
    Predicate::{LLVMIntEQ, LLVMIntSLE, LLVMIntSLT, LLVMIntULE},
    Value,
};
use crate::llvm::extract::InvariantSource;
use crate::scev::InvariantId;
use crate::scop::RowLength;
use crate::transform::{CANDIDATE, CPU_LEVEL};
use itertools::Itertools;
use std::collections::HashMap;

/// What the guard does where a check has failed.
#[derive(Clone, Copy)]
struct Failure<'g> {
    causes: &'g [Cause],
    trace: Option<&'g Trace>,
    /// Ends the current block.
    give_up: &'g dyn Fn() -> Value,
}

impl Emitter<'_> {
    /// Writes `steps`, and leaves the builder where all have passed. `give_up` ends a block in which
    /// one has failed.
    pub(super) fn guard(
        &self,
        steps: &[Step],
        inputs: &HashMap<InvariantId, Value>,
        trace: Option<&Trace>,
        give_up: &dyn Fn() -> Value,
    ) {
        let (b, failure) = (&self.b, &Failure { causes: &[], trace, give_up });
        self.overflowed.set(Some(b.truth(false)));
        for step in steps {
            match step {
                Step::Invariant { id, when, check } => {
                    let is_needed = when.as_ref().map(|when| self.condition(when));
                    is_needed.inspect(|_| self.require_no_overflow(failure));
                    let compute = || {
                        let value = self.masked(is_needed, |_| Some(self.invariant(*id, inputs)));
                        self.set(Key::Invariant(*id), value.expect("an invariant has a value"));
                    };
                    match check {
                        Some(_) => self.require(*check, self.leaves_errno_alone(compute), failure),
                        None => compute(),
                    }
                }
                Step::Parameter { index, check } => self.define_parameter(*index, *check, failure),
                Step::Address(name, id) => {
                    let address = self.address_number(self.get(&Key::Invariant(*id)));
                    self.define_name(name, b.freeze(address));
                }
                Step::CpuLevel => self.define_name(CPU_LEVEL, self.cpu_level()),
                Step::Candidate => self.define_name(CANDIDATE, self.candidate()),
                Step::Errno(name) => self.define_name(name, self.address_number(self.errno())),
                Step::Let(name, value) => self.define_name(name, self.integer(value)),
                Step::Scan { names, table, start, end, element } => {
                    let ends = [start, end].map(|end| self.integer(end));
                    self.require_no_overflow(failure);
                    let extremes = self.scan(self.get(&Key::Invariant(*table)), ends, *element);
                    names
                        .iter()
                        .zip(extremes)
                        .for_each(|(name, value)| self.define_name(name, value));
                }
                Step::Require { check, holds, causes } => {
                    self.require(
                        Some(*check),
                        self.condition(holds),
                        &Failure { causes, ..*failure },
                    );
                }
                Step::RequireEither { check, usual, costly, causes } => {
                    self.require(
                        Some(*check),
                        self.either(usual, costly),
                        &Failure { causes, ..*failure },
                    );
                }
                Step::Apart { check, spans } => {
                    self.end_checked_arithmetic(failure);
                    self.require(Some(*check), self.ranges_are_apart(spans), failure);
                }
                Step::EqualRowLengths { check, length, first, last } => {
                    let [first, last] = [first, last].map(|end| self.integer(end));
                    self.require_no_overflow(failure);
                    self.require(Some(*check), self.rows_are_equal(*length, first, last), failure);
                }
                Step::Allocate { check } => {
                    self.end_checked_arithmetic(failure);
                    self.require(Some(*check), self.allocate_buffers(), failure);
                }
            }
        }
        self.end_checked_arithmetic(failure);
    }

    /// Gives up unless `holds` is true and nothing has overflowed since the last check. The arithmetic
    /// that follows is checked. `check` tells the trace what has failed.
    fn require(&self, check: Option<usize>, holds: Value, failure: &Failure<'_>) {
        let b = &self.b;
        let overflowed = self.overflowed.replace(Some(b.truth(false)));
        let is_exact = b.not(overflowed.unwrap_or(b.truth(false)));
        let (failed, passed) = (b.block(), b.block());
        b.branch(b.binary(Opcode::LLVMAnd, holds, is_exact), passed, failed);
        b.enter(failed);
        if let Some(trace) = failure.trace {
            let flag = self.overflowed.take();
            let text = check.map(|check| self.nest.program.checks[check].failure);
            trace.count_failure(self, text, failure.causes);
            self.overflowed.set(flag);
        }
        (failure.give_up)();
        b.enter(passed);
    }

    /// See [`Step::RequireEither`]. A narrower CPU would divide by a call of the compiler's run-time
    /// library, which the program may be linked without.
    fn either(&self, usual: &AstExpr, costly: &AstExpr) -> Value {
        let (b, usual) = (&self.b, self.condition(usual));
        if b.module.pointer_bits() < 64 {
            return usual;
        }
        let costly = b.when(b.not(usual), || {
            let earlier = self.overflowed.replace(Some(b.truth(false)));
            let holds = self.condition(costly);
            let overflowed = self.overflowed.replace(earlier)?;
            Some(b.binary(Opcode::LLVMAnd, holds, b.not(overflowed)))
        });
        b.binary(Opcode::LLVMOr, usual, costly.expect("a condition has a value"))
    }

    /// Gives up if anything has overflowed. A step that touches memory must not run on such numbers.
    fn require_no_overflow(&self, failure: &Failure<'_>) {
        if self.overflowed.get() != Some(self.b.truth(false)) {
            self.require(None, self.b.truth(true), failure);
        }
    }

    /// Gives up if anything has overflowed, and leaves arithmetic unchecked until the next check.
    fn end_checked_arithmetic(&self, failure: &Failure<'_>) {
        self.require_no_overflow(failure);
        self.overflowed.set(None);
    }

    /// Computes a parameter. With a `check`, gives up unless it lies within ±[`PARAMETER_LIMIT`].
    fn define_parameter(&self, index: usize, check: Option<usize>, failure: &Failure<'_>) {
        let (b, parameter) = (&self.b, &self.nest.scop.parameters[index]);
        let value = self.invariant_expr(&parameter.expr);
        let ty = value.ty();
        if check.is_some() {
            let shifted = b.binary(Opcode::LLVMAdd, value, ty.constant(PARAMETER_LIMIT));
            let is_within = b.compare(LLVMIntULE, shifted, ty.constant(2 * PARAMETER_LIMIT));
            self.require(check, is_within, failure);
        }
        let word = b.resize(value, b.word(), true);
        let limit_of_type = || 2_i64.checked_pow(ty.integer_width()? - 1);
        self.with_magnitude(word, check.map(|_| PARAMETER_LIMIT).or_else(limit_of_type));
        self.define_name(&parameter.name, word);
    }

    /// The address as a 64-bit integer.
    pub(super) fn address_number(&self, pointer: Value) -> Value {
        self.b.cast(Opcode::LLVMPtrToInt, self.as_pointer(pointer), self.b.word())
    }

    /// `value` as a pointer. The source may hold the address of a swapped buffer as an integer.
    pub(super) fn as_pointer(&self, value: Value) -> Value {
        if value.ty().is_pointer() {
            value
        } else {
            self.b.cast(Opcode::LLVMIntToPtr, value, self.b.pointer())
        }
    }

    /// See [`Step::Scan`].
    fn scan(&self, table: Value, [start, end]: [Value; 2], element: i64) -> [Value; 2] {
        let (b, ty) = (&self.b, self.b.module.integer(8 * element as u32));
        let first = b.offset(table, start);
        let entry = |index: Value| b.freeze(b.load(ty, b.advance(first, ty, index), 1));
        let count =
            b.binary(Opcode::LLVMSDiv, b.binary(Opcode::LLVMSub, end, start), b.int(element));
        let extremes = [b.variable(entry(b.int(0))), b.variable(entry(b.int(0)))];
        b.repeat(
            b.int(1),
            |index| b.compare(LLVMIntSLT, index, count),
            |index| {
                let value = entry(index);
                for (extreme, name) in extremes.iter().zip(["smin", "smax"]) {
                    extreme.set(b.intrinsic(name, &[extreme.get(), value]));
                }
                b.exact(Opcode::LLVMAdd, index, b.int(1))
            },
        );
        extremes.map(|extreme| b.resize(extreme.get(), b.word(), true))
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

    /// Whether all rows have the length `id`, from the entry `first` bytes into their table to the one at
    /// `last`. The loop stops at the first row that differs.
    fn rows_are_equal(&self, id: InvariantId, first: Value, last: Value) -> Value {
        let b = &self.b;
        let length = self.nest.scop.invariants[id.0].length.as_ref().expect("it is a length");
        let mut passed_last = b.truth(false);
        let continues = |bytes: Value| {
            let within = b.compare(LLVMIntSLE, bytes, last);
            passed_last = b.not(within);
            let this_length = || self.row_length(id, length, bytes);
            let same = || Some(b.compare(LLVMIntEQ, this_length(), self.get(&Key::Invariant(id))));
            b.when(within, same).expect("a comparison has a value")
        };
        b.repeat(first, continues, |bytes| b.binary(Opcode::LLVMAdd, bytes, b.int(length.stride)));
        passed_last
    }

    /// Computes an invariant, or takes it from `inputs`. An integer is frozen: it may be poison where the
    /// original never uses it, and the guard branches on it.
    fn invariant(&self, id: InvariantId, inputs: &HashMap<InvariantId, Value>) -> Value {
        if let Some(length) = &self.nest.scop.invariants[id.0].length {
            return self.row_length(id, length, self.invariant_expr(&length.first));
        }
        let value = match self.nest.ir_map.invariants[id.0] {
            InvariantSource::Inside(original) => {
                let operands = self.nest.scop.invariants[id.0]
                    .operands
                    .iter()
                    .map(|operand| self.get(&Key::Invariant(*operand)));
                self.copy_of(original, &operands.collect_vec(), 0, false)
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
