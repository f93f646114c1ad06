//! Tells which instructions apply the same operator, so that two conditions can be compared without the IR.

use super::Extractor;
use crate::llvm::bindings::{Opcode::*, Value};
use crate::scop::{Statement, ValueId};
use std::collections::HashMap;

impl Extractor<'_> {
    /// Fills [`Scop::operators`](crate::scop::Scop::operators).
    pub(super) fn number_operators(&mut self) {
        if self.scop.statements.iter().map(Statement::condition).all(|test| test.is_none()) {
            return;
        }
        let mut numbers = HashMap::new();
        for (index, value) in self.ir_map.values.iter().enumerate() {
            if is_repeatable(*value) {
                let operator =
                    (value.kind_name(), value.ty(), value.operand(0).ty(), value.comparison());
                let next = numbers.len();
                self.scop
                    .operators
                    .insert(ValueId(index), *numbers.entry(operator).or_insert(next));
            }
        }
    }
}

/// Whether the instruction's kind and operands settle its result. They do not if LLVM may round it in several ways.
fn is_repeatable(value: Value) -> bool {
    let exact_intrinsics = ["fabs", "abs", "smin", "smax", "umin", "umax"];
    match value.opcode() {
        Some(
            LLVMICmp | LLVMFCmp | LLVMSelect | LLVMAnd | LLVMOr | LLVMXor | LLVMShl | LLVMLShr
            | LLVMAShr | LLVMAdd | LLVMSub | LLVMMul | LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem
            | LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFPExt | LLVMSIToFP | LLVMUIToFP | LLVMFNeg,
        ) => true,
        Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv) => {
            !value.allows_contraction() && !value.has_relaxed_bits()
        }
        _ => exact_intrinsics.iter().any(|name| value.is_intrinsic(name)),
    }
}
