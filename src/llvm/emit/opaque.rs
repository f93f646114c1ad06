//! Values that LLVM knows nothing about.
//!
//! They go through `llvm.arithmetic.fence`, which costs nothing. No pass can fold an *opaque* number, or
//! relate an opaque condition to the one that it was made from.

use crate::llvm::bindings::{Builder, Opcode::*, Type, Value};
use crate::scop::Scalar;

/// What an opaque copy of a condition is for. Copies for different purposes look unrelated to LLVM, so
/// a branch or a select on one tells it nothing about another.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Branch,
    /// A select on whether an operation runs at all.
    Runs,
    /// A select among operands, with this many such selects below it.
    Operand(usize),
}

impl Builder {
    /// The integer type as wide as `value`, or a vector of it. `None` unless `value` is a `float` or
    /// `double`, or a vector of them.
    pub(super) fn bits_type(&self, value: Value) -> Option<Type> {
        let element =
            if self.lanes_of(value).is_some() { value.ty().element() } else { value.ty() };
        let Scalar::Float(bits) = self.module.scalar(element) else { return None };
        Some(self.shaped_like(value, self.module.integer(bits)))
    }

    /// Applies `change` to the bits of a floating-point value. Any other value stays as it is.
    pub(super) fn on_bits(&self, value: Value, change: impl FnOnce(Value) -> Value) -> Value {
        self.bits_type(value).map_or(value, |bits| {
            self.cast(LLVMBitCast, change(self.cast(LLVMBitCast, value, bits)), value.ty())
        })
    }

    /// A zero that LLVM cannot fold. The loop vectoriser refuses a loop with a fence in it, but this
    /// fence is invariant and gets hoisted.
    fn opaque_zero(&self, purpose: Purpose) -> Value {
        let tag = match purpose {
            Purpose::Branch => 1,
            Purpose::Runs => 2,
            Purpose::Operand(below) => 3 + below as i64,
        };
        let (int, bits) = (self.module.integer(32), 0x3f80_0000 + tag);
        let number = self.cast(LLVMBitCast, int.constant(bits), self.single());
        let hidden = self.cast(LLVMBitCast, self.intrinsic("arithmetic.fence", &[number]), int);
        self.binary(LLVMXor, hidden, int.constant(bits))
    }

    /// The same condition, in a form that LLVM cannot relate to it.
    pub(super) fn opaque_condition(&self, condition: Value, purpose: Purpose) -> Value {
        let [condition, no] =
            self.alike([self.freeze(condition), self.is_nonzero(self.opaque_zero(purpose))]);
        self.binary(LLVMXor, condition, no)
    }

    /// The same condition, which stays opaque even if LLVM sinks it behind a branch on the real one. That takes
    /// a comparison of integers, which is made again on an opaque operand.
    pub(super) fn opaque_test(&self, condition: Value) -> Value {
        let bound = condition.is(LLVMICmp).then(|| condition.operand(1));
        let Some(bound) = bound.filter(|bound| bound.ty().integer_width().is_some()) else {
            return self.opaque_condition(condition, Purpose::Branch);
        };
        let zero = self.resize(self.opaque_zero(Purpose::Branch), bound.ty(), false);
        self.compare(condition.predicate(), condition.operand(0), self.binary(LLVMXor, bound, zero))
    }

    /// `operand` where it is `needed`, and otherwise `filler`.
    pub(super) fn filled_unless(
        &self,
        operand: Value,
        needed: Value,
        filler: f64,
        purpose: Purpose,
    ) -> Value {
        let needed = if self.lanes_of(operand).is_some() { needed } else { self.any(needed) };
        // Given a plain 1, LLVM would turn `1 / (needed ? x : 1)` into `needed ? 1 / x : 1`.
        let element =
            if self.lanes_of(operand).is_some() { operand.ty().element() } else { operand.ty() };
        let filler = self.opaque(self.float(element, filler));
        let [needed, operand, filler] =
            self.alike([self.opaque_condition(needed, purpose), operand, filler]);
        self.select(needed, operand, filler)
    }

    /// The same number, of which LLVM knows nothing. For example, LLVM cannot fuse an opaque product
    /// with the sum that uses it.
    pub(super) fn opaque(&self, number: Value) -> Value {
        if self.lanes_of(number).is_some() || self.bits_type(number).is_none() {
            return self.intrinsic("arithmetic.fence", &[number]);
        }
        let zero = self.opaque_zero(Purpose::Operand(0));
        self.on_bits(number, |bits| self.binary(LLVMXor, bits, self.resize(zero, bits.ty(), false)))
    }
}
