//! Keeps a fast version's floating-point arithmetic like the source's: it rounds in the same places,
//! and raises no exception that the source does not raise.
//!
//! - The idle lanes at the edge of a register block hold quiet NaNs, which pass through arithmetic
//!   without raising anything, or copies of an active row's values. Comparisons and conversions do signal on a NaN, so they get zeros there.
//! - A division, root or narrowing conversion that the source makes only under a condition gets the
//!   operand 1 where the condition is false: `if (x != 0) y = a / x` divides by `x != 0 ? x : 1`.
//! - A sum or product behind a branch gets a quiet NaN where the condition is false, as idle lanes do.
//!
//! LLVM assumes that nobody looks at the exception flags, and would undo all this. So the masks are
//! [opaque](super::opaque).

use super::Emitter;
use crate::llvm::bindings::{
    Opcode::*,
    Predicate::{LLVMIntEQ, LLVMIntULT},
    Type, Value,
};
use crate::llvm::preserve::contraction::Fused;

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
        b.on_bits(value, |bits| {
            b.binary(LLVMOr, b.freeze(bits), self.idle_bits(value, bits.ty(), active))
        })
    }

    /// `value` with a zero in each lane that is not `active`, if it is a floating-point number.
    pub(super) fn zero_where_idle(&self, value: Value, active: Value) -> Value {
        let b = &self.b;
        b.on_bits(value, |bits| {
            b.binary(LLVMAnd, b.freeze(bits), b.not(self.idle_bits(value, bits.ty(), active)))
        })
    }

    /// Whether a root of `operand` is a domain error. It tests the bits, since a floating-point
    /// comparison would signal on a NaN.
    pub(super) fn is_below_zero(&self, operand: Value) -> Value {
        let b = &self.b;
        let Some(ty) = b.bits_type(operand) else { return b.is_negative(operand) };
        let bits_of = |number: f64| b.cast(LLVMBitCast, b.float(operand.ty(), number), ty);
        // As integers, the negative numbers follow -0.0 and end with minus infinity.
        let beyond_zero = b.binary(LLVMSub, b.cast(LLVMBitCast, operand, ty), bits_of(-0.0));
        let is_number = b.not(b.compare(LLVMIntULT, bits_of(f64::INFINITY), beyond_zero));
        b.binary(LLVMAnd, is_number, b.not(b.compare(LLVMIntEQ, beyond_zero, ty.zero())))
    }

    /// A copy of `original` on these operands, as vectors unless `lanes` is 0. It fuses nothing that the build's CPU
    /// cannot.
    pub(super) fn copy_of(
        &self,
        original: Value,
        operands: &[Value],
        lanes: i64,
        keep_flags: bool,
    ) -> Value {
        let b = &self.b;
        if self.must_not_fuse() && original.is_intrinsic("fmuladd") {
            return b.binary(
                LLVMFAdd,
                b.opaque(b.binary(LLVMFMul, operands[0], operands[1])),
                operands[2],
            );
        }
        let copy = b.clone_instruction(original, operands, lanes, keep_flags);
        // LLVM turns some divisions into products.
        let may_multiply = original.is(LLVMFMul)
            || original.is(LLVMFDiv)
                && (original.operand(1).is_constant() || original.has_relaxed_bits());
        if self.must_not_fuse() && may_multiply { b.opaque(copy) } else { copy }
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
