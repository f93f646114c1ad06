//! Keeps a fast version's floating-point arithmetic like the source's: it rounds in the same places,
//! and raises no exception that the source does not raise.
//!
//! - The idle lanes at the edge of a register block hold quiet NaNs, which pass through arithmetic
//!   without raising anything, or copies of an active row's values. Comparisons and conversions do signal on a NaN, so they get zeros there.
//! - A division, root or narrowing conversion that the source makes only under a condition gets the
//!   operand 1 where the condition is false: `if (x != 0) y = a / x` divides by `x != 0 ? x : 1`.
//! - A sum or product behind a branch gets a quiet NaN where the condition is false, as idle lanes do.
//!
//! LLVM assumes that nobody looks at the exception flags, and would undo all this. So the masks go
//! through `llvm.arithmetic.fence`, which costs nothing and makes a value *opaque*: no pass knows
//! anything about it.

use super::Emitter;
use crate::llvm::bindings::{
    Opcode::*,
    Predicate::{LLVMIntEQ, LLVMIntULT},
    Type, Value,
};
use crate::llvm::preserve::contraction::Fused;
use crate::scop::Scalar;

/// What an opaque copy of a condition is for. Copies for different purposes look unrelated to LLVM, so
/// a branch or a select on one tells it nothing about another.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Branch,
    /// A select among operands, with this many such selects below it.
    Operand(usize),
}

/// Whether it is a sum, a difference, a product or a multiply-add.
pub(super) fn is_sum_or_product(operation: Value) -> bool {
    matches!(operation.opcode(), Some(LLVMFAdd | LLVMFSub | LLVMFMul))
        || ["fmuladd", "fma"].iter().any(|name| operation.is_intrinsic(name))
}

/// Whether a quiet NaN among the operands gives a quiet NaN, and raises no exception.
pub(super) fn passes_nan_on(operation: Value) -> bool {
    is_sum_or_product(operation)
        || matches!(operation.opcode(), Some(LLVMFDiv | LLVMFNeg | LLVMFPExt | LLVMFPTrunc))
        || ["sqrt", "fabs"].iter().any(|name| operation.is_intrinsic(name))
}

impl Emitter<'_> {
    /// The integer type as wide as `value`, or a vector of it. `None` unless `value` is a `float` or
    /// `double`, or a vector of them.
    fn bits_type(&self, value: Value) -> Option<Type> {
        let b = &self.b;
        let element = if b.lanes_of(value).is_some() { value.ty().element() } else { value.ty() };
        let Scalar::Float(bits) = b.module.scalar(element) else { return None };
        Some(b.shaped_like(value, b.module.integer(bits)))
    }

    /// Applies `change` to the bits of a floating-point value. Any other value stays as it is.
    fn on_bits(&self, value: Value, change: impl FnOnce(Value) -> Value) -> Value {
        self.bits_type(value).map_or(value, |bits| {
            self.b.cast(LLVMBitCast, change(self.b.cast(LLVMBitCast, value, bits)), value.ty())
        })
    }

    /// A zero that LLVM cannot fold. The loop vectoriser refuses a loop with a fence in it, but this
    /// fence is invariant and gets hoisted.
    fn opaque_zero(&self, purpose: Purpose) -> Value {
        let b = &self.b;
        let tag = match purpose {
            Purpose::Branch => 1,
            Purpose::Operand(below) => 2 + below as i64,
        };
        let (int, bits) = (b.module.integer(32), 0x3f80_0000 + tag);
        let number = b.cast(LLVMBitCast, int.constant(bits), b.single());
        let hidden = b.cast(LLVMBitCast, b.intrinsic("arithmetic.fence", &[number]), int);
        b.binary(LLVMXor, hidden, int.constant(bits))
    }

    /// The same condition, in a form that LLVM cannot relate to it.
    pub(super) fn opaque_condition(&self, condition: Value, purpose: Purpose) -> Value {
        let b = &self.b;
        let [condition, no] =
            b.alike([b.freeze(condition), b.is_nonzero(self.opaque_zero(purpose))]);
        b.binary(LLVMXor, condition, no)
    }

    /// A mask for the bits of `value`: all ones in its idle lanes. A scalar is idle if all lanes are.
    fn idle_bits(&self, value: Value, bits: Type, active: Value) -> Value {
        let b = &self.b;
        let active =
            b.lanes_of(value).map_or_else(|| b.any(active), |lanes| b.splat(active, lanes));
        let idle = b.cast(LLVMBitCast, b.resize(b.not(active), bits, true), value.ty());
        b.cast(LLVMBitCast, b.intrinsic("arithmetic.fence", &[idle]), bits)
    }

    /// `value` with a quiet NaN in each lane that is not `active`, if it is a floating-point number.
    pub(super) fn nan_where_idle(&self, value: Value, active: Value) -> Value {
        let b = &self.b;
        self.on_bits(value, |bits| {
            b.binary(LLVMOr, b.freeze(bits), self.idle_bits(value, bits.ty(), active))
        })
    }

    /// `value` with a zero in each lane that is not `active`, if it is a floating-point number.
    pub(super) fn zero_where_idle(&self, value: Value, active: Value) -> Value {
        let b = &self.b;
        self.on_bits(value, |bits| {
            b.binary(LLVMAnd, b.freeze(bits), b.not(self.idle_bits(value, bits.ty(), active)))
        })
    }

    /// `operand` where it is `needed`, and otherwise `filler`.
    pub(super) fn filled_unless(
        &self,
        operand: Value,
        needed: Value,
        filler: f64,
        purpose: Purpose,
    ) -> Value {
        let b = &self.b;
        let needed = if b.lanes_of(operand).is_some() { needed } else { b.any(needed) };
        // Given a plain 1, LLVM would turn `1 / (needed ? x : 1)` into `needed ? 1 / x : 1`.
        let element =
            if b.lanes_of(operand).is_some() { operand.ty().element() } else { operand.ty() };
        let filler = self.opaque(b.float(element, filler));
        let [needed, operand, filler] =
            b.alike([self.opaque_condition(needed, purpose), operand, filler]);
        b.select(needed, operand, filler)
    }

    /// Whether a root of `operand` is a domain error. It tests the bits, since a floating-point
    /// comparison would signal on a NaN.
    pub(super) fn is_below_zero(&self, operand: Value) -> Value {
        let b = &self.b;
        let Some(ty) = self.bits_type(operand) else { return b.is_negative(operand) };
        let bits_of = |number: f64| b.cast(LLVMBitCast, b.float(operand.ty(), number), ty);
        // As integers, the negative numbers follow -0.0 and end with minus infinity.
        let beyond_zero = b.binary(LLVMSub, b.cast(LLVMBitCast, operand, ty), bits_of(-0.0));
        let is_number = b.not(b.compare(LLVMIntULT, bits_of(f64::INFINITY), beyond_zero));
        b.binary(LLVMAnd, is_number, b.not(b.compare(LLVMIntEQ, beyond_zero, ty.zero())))
    }

    /// The same number, of which LLVM knows nothing. For example, LLVM cannot fuse an opaque product
    /// with the sum that uses it.
    pub(super) fn opaque(&self, number: Value) -> Value {
        let b = &self.b;
        if b.lanes_of(number).is_some() || self.bits_type(number).is_none() {
            return b.intrinsic("arithmetic.fence", &[number]);
        }
        let zero = self.opaque_zero(Purpose::Operand(0));
        self.on_bits(number, |bits| b.binary(LLVMXor, bits, b.resize(zero, bits.ty(), false)))
    }

    /// A multiply-add that no pass may split.
    pub(super) fn fused(&self, fused: &Fused, operands: &[Value]) -> Value {
        let b = &self.b;
        let signed = |value: Value, negates: bool| if negates { b.negate(value) } else { value };
        let [first, second, addend] = b.alike([operands[0], operands[1], operands[2]]);
        let operands =
            [signed(first, fused.negates_product), second, signed(addend, fused.negates_addend)];
        b.intrinsic("fma", &operands)
    }
}
