//! Writes the two kinds of integer expression.
//!
//! An [`AstExpr`] is a bound, a subscript or a test. It stands for an exact integer and is computed in
//! 64 bits, with overflow checks inside the guard. An [`Expr`] defines a parameter. It is computed in
//! the source's own width, and wraps as the source does.

use super::{Emitter, Key};
use crate::isl::{AstExpr, AstOp};
use crate::llvm::bindings::{Opcode, Opcode::*, Predicate::*, Value};
use crate::llvm::host::platform::Architecture;
use crate::scev::{Condition, Division, Expr, Kind, Leaf, MinMax, Over};

impl Emitter<'_> {
    /// Gives `name` a value in the expressions that follow.
    pub(super) fn define_name(&self, name: &str, value: Value) {
        self.set(Key::Name(name.to_owned()), value);
    }

    /// Whether `value` is an `i1`, or a vector of them.
    fn is_boolean(&self, value: Value) -> bool {
        value.ty() == self.b.shaped_like(value, self.b.truth(true).ty())
    }

    /// The value of `expr` in 64 bits. It is a vector if any name in it is one.
    pub(super) fn integer(&self, expr: &AstExpr) -> Value {
        let value = self.expr(expr);
        self.b.resize(value, self.b.shaped_like(value, self.b.word()), false)
    }

    /// Whether `expr` is not zero.
    pub(super) fn condition(&self, expr: &AstExpr) -> Value {
        let value = self.expr(expr);
        if self.is_boolean(value) {
            value
        } else {
            self.b.compare(LLVMIntNE, value, value.ty().zero())
        }
    }

    /// Makes the guard's next check fail if `overflows` holds. Outside the guard it does nothing.
    pub(super) fn note_overflow(&self, overflows: Value) {
        self.overflowed
            .set(self.overflowed.get().map(|earlier| self.b.binary(LLVMOr, earlier, overflows)));
    }

    /// Records that the absolute value of `value` is at most `magnitude`, if that is known.
    pub(super) fn with_magnitude(&self, value: Value, magnitude: Option<i64>) -> Value {
        self.magnitudes.borrow_mut().extend(magnitude.map(|magnitude| (value, magnitude)));
        value
    }

    fn magnitudes_of(&self, left: Value, right: Value) -> Option<(i64, i64)> {
        let of = |value: Value| match value.integer() {
            Some(constant) => constant.abs().try_into().ok(),
            None => self.magnitudes.borrow().get(&value).copied(),
        };
        of(left).zip(of(right))
    }

    /// Records the magnitude of a `value` that equals either `first` or `second`.
    fn one_of(&self, value: Value, first: Value, second: Value) -> Value {
        self.with_magnitude(
            value,
            self.magnitudes_of(first, second).map(|(first, second)| first.max(second)),
        )
    }

    /// A sum, difference or product. Inside the guard it is checked for overflow, unless its operands
    /// are small. Outside the guard, lowering has proved that the result fits.
    pub(super) fn arithmetic(&self, op: Opcode, left: Value, right: Value) -> Value {
        let [left, right] = self.b.alike([left, right]);
        if self.overflowed.get().is_none() {
            return self.b.exact(op, left, right);
        }
        let combine = if op == LLVMMul { i64::checked_mul } else { i64::checked_add };
        let fitting =
            self.magnitudes_of(left, right).and_then(|(left, right)| combine(left, right));
        if fitting.is_some() {
            return self.with_magnitude(self.b.exact(op, left, right), fitting);
        }
        if op == LLVMMul && self.context.platform.architecture == Architecture::Wasm {
            self.note_overflow(self.product_may_overflow(left, right));
            return self.b.binary(op, left, right);
        }
        let name = match op {
            LLVMAdd => "sadd.with.overflow",
            LLVMSub => "ssub.with.overflow",
            _ => "smul.with.overflow",
        };
        let pair = self.b.intrinsic(name, &[left, right]);
        self.note_overflow(self.b.field(pair, 1));
        self.b.field(pair, 0)
    }

    /// Whether the factors have more than 62 significant bits together. WebAssembly has no wide
    /// product, and an exact test would call the compiler's run-time library.
    fn product_may_overflow(&self, left: Value, right: Value) -> Value {
        let b = &self.b;
        let [left, right] = [left, right].map(|factor| {
            b.intrinsic("ctlz", &[b.intrinsic("abs", &[factor, b.truth(false)]), b.truth(false)])
        });
        b.compare(LLVMIntULT, b.binary(LLVMAdd, left, right), b.int(66))
    }

    /// The value of a subscript. A linear one with a large constant may wrap on its way to an address
    /// that does not, so it is computed without the promise of no overflow.
    pub(super) fn subscript(&self, expr: &AstExpr) -> Value {
        let is_large =
            |part: &AstExpr| matches!(part, AstExpr::Int(value) if value.unsigned_abs() > 1 << 10);
        match expr {
            AstExpr::Op(op @ (AstOp::Add | AstOp::Sub | AstOp::Mul), operands)
                if expr.is_linear() && expr.any_part(&is_large) =>
            {
                let opcode = match op {
                    AstOp::Add => LLVMAdd,
                    AstOp::Sub => LLVMSub,
                    _ => LLVMMul,
                };
                self.b.binary(opcode, self.subscript(&operands[0]), self.subscript(&operands[1]))
            }
            _ => self.integer(expr),
        }
    }

    fn expr(&self, expr: &AstExpr) -> Value {
        let b = &self.b;
        let (op, operands) = match expr {
            AstExpr::Int(value) => {
                if i64::try_from(*value).is_err() {
                    self.note_overflow(b.truth(true));
                }
                return b.int(*value as i64);
            }
            AstExpr::Name(name) => return self.get(&Key::Name(name.clone())),
            AstExpr::Op(op, operands) => (*op, operands),
        };
        match op {
            AstOp::Neg => self.arithmetic(LLVMSub, b.int(0), self.integer(&operands[0])),
            AstOp::Select => {
                let [test, then, otherwise] = b.alike([
                    self.condition(&operands[0]),
                    self.integer(&operands[1]),
                    self.integer(&operands[2]),
                ]);
                self.one_of(b.select(test, then, otherwise), then, otherwise)
            }
            _ => {
                let logical = matches!(op, AstOp::And | AstOp::Or);
                let values = operands.iter().map(|operand| {
                    if logical { self.condition(operand) } else { self.integer(operand) }
                });
                values
                    .reduce(|left, right| self.binary(op, left, right))
                    .expect("an operator has operands")
            }
        }
    }

    fn binary(&self, op: AstOp, left: Value, right: Value) -> Value {
        let b = &self.b;
        // A division by a power of two is a shift. Other constant divisors need a reciprocal on a CPU
        // that cannot divide 64-bit numbers.
        let shift =
            right.integer().filter(|divisor| divisor.count_ones() == 1).map(i128::trailing_zeros);
        let is_narrow = b.module.pointer_bits() < 64
            && self.context.platform.architecture != Architecture::Wasm;
        let narrow_divisor =
            right.integer().filter(|divisor| is_narrow && *divisor > 2 && shift.is_none());
        let [left, right] = b.alike([left, right]);
        match op {
            AstOp::And => b.binary(LLVMAnd, left, right),
            AstOp::Or => b.binary(LLVMOr, left, right),
            AstOp::Max => self.one_of(b.intrinsic("smax", &[left, right]), left, right),
            AstOp::Min => self.one_of(b.intrinsic("smin", &[left, right]), left, right),
            AstOp::Add => self.arithmetic(LLVMAdd, left, right),
            AstOp::Sub => self.arithmetic(LLVMSub, left, right),
            AstOp::Mul => self.arithmetic(LLVMMul, left, right),
            AstOp::Div | AstOp::FloorDiv if shift.is_some() => {
                let [left, shift] = b.alike([left, b.int(shift.unwrap_or(0).into())]);
                b.binary(LLVMAShr, left, shift)
            }
            AstOp::Div | AstOp::FloorDiv | AstOp::Rem if let Some(divisor) = narrow_divisor => {
                let quotient = self.floor_quotient(left, divisor);
                match op {
                    AstOp::Rem => b.binary(LLVMSub, left, b.binary(LLVMMul, quotient, right)),
                    _ => quotient,
                }
            }
            AstOp::Div => b.binary(LLVMSDiv, left, right),
            AstOp::Rem => b.binary(LLVMSRem, left, right),
            AstOp::FloorDiv => {
                // `sdiv` rounds towards zero. Where that was upwards, the extended flag adds -1.
                let rounded_up =
                    b.compare(LLVMIntSLT, b.binary(LLVMSRem, left, right), left.ty().zero());
                b.binary(
                    LLVMAdd,
                    b.binary(LLVMSDiv, left, right),
                    b.resize(rounded_up, left.ty(), true),
                )
            }
            AstOp::Eq => b.compare(LLVMIntEQ, left, right),
            AstOp::Le => b.compare(LLVMIntSLE, left, right),
            AstOp::Lt => b.compare(LLVMIntSLT, left, right),
            AstOp::Ge => b.compare(LLVMIntSGE, left, right),
            AstOp::Gt => b.compare(LLVMIntSGT, left, right),
            AstOp::Neg | AstOp::Select => unreachable!("{op:?} is not binary"),
        }
    }

    /// Divides by multiplying with a reciprocal (Granlund and Montgomery). A 32-bit CPU would
    /// otherwise call the compiler's run-time library, which the program may be linked without.
    ///
    /// Rounding down also serves for isl's remainders: their dividends are not negative, or they are
    /// only compared with zero.
    fn floor_quotient(&self, dividend: Value, divisor: i128) -> Value {
        let b = &self.b;
        let shift = 63 + (divisor as u128).next_power_of_two().trailing_zeros();
        let reciprocal = (1_u128 << shift).div_ceil(divisor as u128) as i128;
        let wide = b.module.integer(128);
        let [dividend, top, reciprocal, shift] = b.alike([
            dividend,
            b.int(63),
            b.wide_constant(wide, reciprocal),
            wide.constant(shift.into()),
        ]);
        // For a negative x, floor(x / d) is ~(~x / d).
        let sign = b.binary(LLVMAShr, dividend, top);
        let magnitude = b.resize(b.binary(LLVMXor, dividend, sign), reciprocal.ty(), false);
        let quotient = b.binary(LLVMLShr, b.binary(LLVMMul, magnitude, reciprocal), shift);
        b.binary(LLVMXor, b.resize(quotient, dividend.ty(), false), sign)
    }

    /// The value of an invariant as an integer. A pointer is converted to `width` bits.
    pub(super) fn leaf(&self, leaf: &Leaf, width: u32) -> Value {
        let value = self.get(&Key::Invariant(leaf.id));
        if value.ty().is_pointer() {
            self.b.freeze(self.b.cast(LLVMPtrToInt, value, self.b.module.integer(width)))
        } else {
            value
        }
    }

    /// The value of a parameter, in its own width. Nothing here can trap or give poison.
    pub(super) fn invariant_expr(&self, expr: &Expr) -> Value {
        let (b, ty) = (&self.b, self.b.module.integer(expr.width));
        let fold = |operands: &[Expr], combine: &dyn Fn(Value, Value) -> Value| {
            operands
                .iter()
                .map(|operand| self.invariant_expr(operand))
                .reduce(combine)
                .expect("an expression has operands")
        };
        match &*expr.kind {
            Kind::Constant(value) => b.wide_constant(ty, *value),
            Kind::Unknown(leaf) => self.leaf(leaf, expr.width),
            Kind::Truncate(inner) | Kind::SignExtend(inner) => {
                b.resize(self.invariant_expr(inner), ty, true)
            }
            Kind::ZeroExtend(inner) => b.resize(self.invariant_expr(inner), ty, false),
            Kind::Add { operands, .. } => {
                fold(operands, &|left, right| b.binary(LLVMAdd, left, right))
            }
            Kind::Mul { operands, .. } => {
                fold(operands, &|left, right| b.binary(LLVMMul, left, right))
            }
            Kind::Recurrence { start, step, over: Over::Around(counter), .. } => b.binary(
                LLVMAdd,
                self.invariant_expr(start),
                b.binary(LLVMMul, self.invariant_expr(step), self.leaf(counter, expr.width)),
            ),
            Kind::Recurrence { .. } => unreachable!("a parameter does not vary"),
            Kind::Divide(kind, dividend, divisor) => {
                let (left, right) = (self.invariant_expr(dividend), self.invariant_expr(divisor));
                match kind {
                    // Where the divisor is zero, the original does not use the quotient.
                    Division::UnsignedQuotient => {
                        b.binary(LLVMUDiv, left, b.intrinsic("umax", &[right, ty.constant(1)]))
                    }
                    Division::SignedQuotient => b.binary(LLVMSDiv, left, right),
                    Division::SignedRemainder => b.binary(LLVMSRem, left, right),
                    Division::FloorQuotient => b.binary(
                        LLVMAShr,
                        left,
                        ty.constant(divisor.as_constant().map_or(0, i128::trailing_zeros).into()),
                    ),
                }
            }
            Kind::MinMax(kind, operands) => {
                let name = match kind {
                    MinMax::SignedMax => "smax",
                    MinMax::SignedMin => "smin",
                    MinMax::UnsignedMax => "umax",
                    MinMax::UnsignedMin => "umin",
                };
                fold(operands, &|left, right| b.intrinsic(name, &[left, right]))
            }
            Kind::Select(test, then, otherwise) => b.select(
                self.invariant_condition(test),
                self.invariant_expr(then),
                self.invariant_expr(otherwise),
            ),
        }
    }

    fn invariant_condition(&self, condition: &Condition) -> Value {
        let compare = |predicate, left, right| {
            self.b.compare(predicate, self.invariant_expr(left), self.invariant_expr(right))
        };
        match condition {
            Condition::Equal(left, right) => compare(LLVMIntEQ, left, right),
            Condition::SignedLess(left, right) => compare(LLVMIntSLT, left, right),
            Condition::UnsignedLess(left, right) => compare(LLVMIntULT, left, right),
            Condition::Not(inner) => self.b.not(self.invariant_condition(inner)),
            Condition::And(left, right) => self.b.binary(
                LLVMAnd,
                self.invariant_condition(left),
                self.invariant_condition(right),
            ),
        }
    }
}
