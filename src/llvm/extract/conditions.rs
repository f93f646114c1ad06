//! Reads a value of type `i1` as a [`Condition`]: comparisons and overflow tests, joined by "and",
//! "or" and "not".

use super::expressions::ExprReader;
use crate::llvm::bindings::{Opcode, Value};
use crate::scev::{Condition, Expr, Invalid, Kind, signed_range};
use llvm_sys::LLVMIntPredicate::*;

impl ExprReader<'_, '_> {
    pub(super) fn condition(&mut self, value: Value) -> Result<Condition, Invalid> {
        self.visit()?;
        // As a signed integer of one bit, true is -1.
        let is_true = |index| value.operand(index).integer() == Some(-1);
        let is_false = |index| value.operand(index).integer() == Some(0);
        if let Some(truth) = self.given_truth(value) {
            return Ok(Condition::Equal(truth, Expr::constant(1, 0)).negated());
        }
        let (first, second) = match value.opcode() {
            Some(Opcode::LLVMICmp) => return self.comparison(value),
            Some(Opcode::LLVMXor) if is_true(1) => {
                return Ok(self.condition(value.operand(0))?.negated());
            }
            Some(Opcode::LLVMExtractValue)
                if value.extracted_index() == 1
                    && value.operand(0).callee_name().contains(".with.overflow") =>
            {
                return self.overflow(value.operand(0));
            }
            Some(Opcode::LLVMAnd | Opcode::LLVMOr) => (0, 1),
            // LLVM writes `a && b` as `a ? b : false`, and `a || b` as `a ? true : b`.
            Some(Opcode::LLVMSelect) if is_false(2) => (0, 1),
            Some(Opcode::LLVMSelect) if is_true(1) => (0, 2),
            _ => return Ok(Condition::Equal(self.value(value)?, Expr::constant(1, 0)).negated()),
        };
        let is_or = value.is(Opcode::LLVMOr) || second == 2;
        let (first, second) =
            (self.condition(value.operand(first))?, self.condition(value.operand(second))?);
        Ok(if is_or { first.or(second) } else { first.and(second) })
    }

    fn comparison(&mut self, compare: Value) -> Result<Condition, Invalid> {
        let (first, second, width) =
            (compare.operand(0), compare.operand(1), self.extractor.module.pointer_bits());
        // `end == start` for the two pointers of a row is read as `length == 0`.
        let length =
            matches!(compare.predicate(), LLVMIntEQ | LLVMIntNE) && first.ty().is_pointer();
        let length = length.then(|| {
            self.row_length(first, second, width).or_else(|| self.row_length(second, first, width))
        });
        let (left, right) = match length.flatten() {
            Some(length) => (length, Expr::constant(width, 0)),
            None => (self.value(first)?, self.value(second)?),
        };
        Ok(match compare.predicate() {
            LLVMIntEQ => Condition::Equal(left, right),
            LLVMIntNE => Condition::Equal(left, right).negated(),
            LLVMIntSLT => Condition::SignedLess(left, right),
            LLVMIntSGT => Condition::SignedLess(right, left),
            LLVMIntSGE => Condition::SignedLess(left, right).negated(),
            LLVMIntSLE => Condition::SignedLess(right, left).negated(),
            LLVMIntULT => Condition::UnsignedLess(left, right),
            LLVMIntUGT => Condition::UnsignedLess(right, left),
            LLVMIntUGE => Condition::UnsignedLess(left, right).negated(),
            LLVMIntULE => Condition::UnsignedLess(right, left).negated(),
        })
    }

    /// The condition that a call such as `llvm.sadd.with.overflow` overflows: its exact result,
    /// computed in 128 bits, lies outside the range of its type.
    fn overflow(&mut self, call: Value) -> Result<Condition, Invalid> {
        let name = call.callee_name();
        let signed = name.starts_with("llvm.s");
        let (left, right) = (self.value(call.operand(0))?, self.value(call.operand(1))?);
        if left.width > 64 {
            return Err(Invalid::TooWide);
        }
        let (low, high) =
            if signed { signed_range(left.width) } else { (0, (1 << left.width) - 1) };
        let extend = |narrow| {
            Expr::new(128, if signed { Kind::SignExtend(narrow) } else { Kind::ZeroExtend(narrow) })
        };
        let mut operands = vec![extend(left), extend(right)];
        if name.contains("sub") {
            operands[1] = Expr::new(
                128,
                Kind::Mul {
                    operands: vec![Expr::constant(128, -1), operands[1].clone()],
                    no_signed_wrap: true,
                },
            );
        }
        let exact = match name.contains("mul") {
            true => Expr::new(128, Kind::Mul { operands, no_signed_wrap: true }),
            false => Expr::new(128, Kind::Add { operands, no_signed_wrap: true }),
        };
        Ok(Condition::SignedLess(exact.clone(), Expr::constant(128, low))
            .or(Condition::SignedLess(Expr::constant(128, high), exact)))
    }
}
