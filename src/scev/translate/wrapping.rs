//! Translates each kind of expression to a polynomial, and accounts for wrapping.
//!
//! Sums, products and truncations keep congruence modulo `2^width`, so it does no harm if a value
//! wraps between them. Extensions, divisions and comparisons need the true value. Only there, and
//! for the final result, is a requirement recorded. In `(a + b) - c`, for example, only the whole
//! must fit its type.

use super::{MAX_WRAPPING_WIDTH, Products, RequirementKind, Translator, within_limits};
use crate::isl::PwAff;
use crate::scev::{
    Atom, Class, Division, Expr, Invalid, Kind, MinMax, Over, Polynomial, signed_range,
};

/// A polynomial that is congruent to an expression modulo `2^width`, and whether it is known to
/// equal the expression's signed value.
struct Congruent(Polynomial, bool);

impl Translator {
    pub(super) fn exact_function(&mut self, expr: &Expr, depth: usize) -> Result<PwAff, Invalid> {
        let value = self.exact(expr)?;
        self.affine(&value, depth)
    }

    /// A polynomial that equals the signed value of `expr`, under the requirements that this
    /// records.
    pub(super) fn exact(&mut self, expr: &Expr) -> Result<Polynomial, Invalid> {
        let Congruent(value, equal) = self.congruent(expr)?;
        let (low, high) = signed_range(expr.width);
        if equal {
            return Ok(value);
        }
        if expr.width <= MAX_WRAPPING_WIDTH && value.has_constant_strides() {
            // Wrap into the signed range: `(value - low) mod 2^width + low`.
            let shifted =
                self.affine(&value, Self::depth_of(expr))?.add_constant(&self.ctx.val(-low));
            return self.function_atom(
                shifted.modulo(&self.ctx.val(-2 * low)).add_constant(&self.ctx.val(low)),
            );
        }
        self.require_range(RequirementKind::NoWrap, &value, low, high);
        Ok(value)
    }

    /// The unsigned value of `expr`.
    fn unsigned(&mut self, expr: &Expr) -> Result<Polynomial, Invalid> {
        if let Some(value) = expr.as_constant().filter(|_| expr.width < 127) {
            return Ok(Polynomial::constant(value.rem_euclid(1 << expr.width)));
        }
        let Congruent(value, equal) = self.congruent(expr)?;
        if expr.width > MAX_WRAPPING_WIDTH || !value.has_constant_strides() {
            let high = if equal { i128::MAX } else { signed_range(expr.width).1 };
            self.require_range(RequirementKind::NotNegative, &value, 0, high);
            return Ok(value);
        }
        let function = self.affine(&value, Self::depth_of(expr))?;
        let modulus = self.ctx.val(1i128 << expr.width);
        if !equal {
            return self.function_atom(function.modulo(&modulus));
        }
        // The value lies in the signed range, so two pieces do the work of a modulo.
        let positive = function.nonnegative();
        let wrapped = function.add_constant(&modulus).intersect_domain(&positive.complement());
        self.function_atom(function.intersect_domain(&positive).union_add(&wrapped))
    }

    /// Lets one parameter stand for all of `expr` but its constant factor.
    fn as_parameter(&mut self, expr: &Expr, no_signed_wrap: bool) -> Result<Congruent, Invalid> {
        let (factor, rest) = expr.strip_factor();
        let value = Polynomial::atom(self.parameter(rest)).scale(factor)?;
        // If a product does not wrap, neither does the part without its constant factor. A negative
        // factor is the exception: `-1 * x` fits for `x = 2^(width - 1)`, but `x` itself wraps.
        Ok(Congruent(value, factor == 1 || no_signed_wrap && factor > 0))
    }

    fn congruent(&mut self, expr: &Expr) -> Result<Congruent, Invalid> {
        Ok(match &*expr.kind {
            Kind::Constant(value) => Congruent(Polynomial::constant(*value), true),
            Kind::Unknown(_) => return self.as_parameter(expr, true),
            Kind::Truncate(inner) => Congruent(self.congruent(inner)?.0, false),
            Kind::SignExtend(inner) => Congruent(self.exact(inner)?, true),
            Kind::ZeroExtend(inner) => Congruent(self.unsigned(inner)?, true),
            Kind::Add { operands, no_signed_wrap } => {
                self.fold(operands, *no_signed_wrap, 0, Polynomial::add)?
            }
            Kind::Mul { operands, no_signed_wrap } => {
                let variable_factors =
                    operands.iter().filter(|operand| operand.as_constant().is_none()).count();
                if self.products == Products::Whole
                    && variable_factors > 1
                    && expr.class()? == Class::Parameter
                {
                    return self.as_parameter(expr, *no_signed_wrap);
                }
                self.fold(operands, *no_signed_wrap, 1, Polynomial::mul)?
            }
            Kind::Recurrence { start, step, over, no_signed_wrap } => {
                self.recurrence(expr.width, start, step, over, *no_signed_wrap)?
            }
            Kind::Divide(kind, dividend, divisor) => {
                match divisor.as_constant().filter(|value| *value > 0) {
                    Some(divisor) => Congruent(self.divide(expr, *kind, dividend, divisor)?, true),
                    None => return self.as_parameter(expr, true),
                }
            }
            Kind::MinMax(kind, operands) => self.extreme(expr, *kind, operands)?,
            Kind::Select(condition, then, otherwise) => {
                Congruent(self.select(expr, condition, then, otherwise)?, true)
            }
        })
    }

    fn recurrence(
        &mut self,
        width: u32,
        start: &Expr,
        step: &Expr,
        over: &Over,
        no_signed_wrap: bool,
    ) -> Result<Congruent, Invalid> {
        let Congruent(first, first_equal) = self.congruent(start)?;
        let (counter, counter_equal) = match over {
            Over::Inside(depth) => (Atom::Counter(*depth), true),
            // The step and the iteration number are both fixed, so their product is one parameter.
            Over::Around(_) if self.products == Products::Whole && step.as_constant().is_none() => {
                let (factor, step) = step.strip_factor();
                let start = Expr::constant(width, 0);
                let product =
                    Kind::Recurrence { start, step, over: over.clone(), no_signed_wrap: false };
                let product = Polynomial::atom(self.parameter(Expr::new(width, product)));
                let value = first.add(&product.scale(factor)?)?;
                return Ok(Congruent(value, factor == 1 && first.is_zero()));
            }
            Over::Around(leaf) => {
                let counter = self.parameter(Expr::new(width, Kind::Unknown(leaf.clone())));
                // The iteration number is unsigned, but a parameter is signed. That does not matter
                // if its top bit is clear, or if the recurrence is that very number.
                let is_iteration_number = first.is_zero() && step.as_constant() == Some(1);
                (counter, leaf.range.0 >= 0 || is_iteration_number)
            }
        };
        let Congruent(stride, stride_equal) = self.congruent(step)?;
        let value = first.add(&stride.mul(&Polynomial::atom(counter))?)?;
        Ok(Congruent(value, no_signed_wrap && first_equal && stride_equal && counter_equal))
    }

    /// Translates `expr`, which is the minimum or the maximum of `operands`.
    fn extreme(
        &mut self,
        expr: &Expr,
        kind: MinMax,
        operands: &[Expr],
    ) -> Result<Congruent, Invalid> {
        let depth = Self::depth_of(expr);
        let (first, rest) = operands.split_first().ok_or(Invalid::TooComplex)?;
        let mut result = self.comparable(kind, first, depth)?;
        for operand in rest {
            let next = self.comparable(kind, operand, depth)?;
            let is_maximum = matches!(kind, MinMax::SignedMax | MinMax::UnsignedMax);
            result = within_limits(if is_maximum { result.max(&next) } else { result.min(&next) })?;
        }
        let signed = matches!(kind, MinMax::SignedMax | MinMax::SignedMin);
        // An unsigned result is also the signed value if no operand has its top bit set.
        // For a wide operand that is not a constant, `unsigned` has required this.
        let not_negative = |operand: &Expr| operand.as_constant().is_none_or(|value| value >= 0);
        Ok(Congruent(
            self.function_atom(result)?,
            signed || expr.width > MAX_WRAPPING_WIDTH && operands.iter().all(not_negative),
        ))
    }

    /// The value of `operand` as `kind` compares it: signed or unsigned.
    fn comparable(&mut self, kind: MinMax, operand: &Expr, depth: usize) -> Result<PwAff, Invalid> {
        let value = match kind {
            MinMax::SignedMax | MinMax::SignedMin => self.exact(operand)?,
            MinMax::UnsignedMax | MinMax::UnsignedMin => self.unsigned(operand)?,
        };
        self.affine(&value, depth)
    }

    /// Translates a sum or a product. It is exact if it does not wrap and all its operands are
    /// exact.
    fn fold(
        &mut self,
        operands: &[Expr],
        no_signed_wrap: bool,
        identity: i128,
        combine: fn(&Polynomial, &Polynomial) -> Result<Polynomial, Invalid>,
    ) -> Result<Congruent, Invalid> {
        operands.iter().try_fold(
            Congruent(Polynomial::constant(identity), no_signed_wrap),
            |so_far, operand| {
                let Congruent(value, equal) = self.congruent(operand)?;
                Ok(Congruent(combine(&so_far.0, &value)?, so_far.1 && equal))
            },
        )
    }

    /// The exact value of `whole`, which is a division by a positive constant.
    fn divide(
        &mut self,
        whole: &Expr,
        kind: Division,
        dividend: &Expr,
        divisor: i128,
    ) -> Result<Polynomial, Invalid> {
        let value = match kind {
            // The result must be a signed value. An unsigned quotient by 2 or more has its top bit
            // clear, so it is one. A quotient by 1 is just the dividend, which is read as signed.
            Division::UnsignedQuotient if divisor > 1 => self.unsigned(dividend)?,
            _ => self.exact(dividend)?,
        };
        if kind != Division::SignedRemainder
            && (value.content() % divisor == 0 || !value.has_constant_strides())
        {
            return self.divide_terms(&value, divisor);
        }
        let is_positive =
            value.terms().any(|(atoms, coefficient)| !atoms.is_empty() && coefficient > 0);
        if self.names_quotients
            && kind != Division::SignedRemainder
            && is_positive
            && whole.class()? == Class::Parameter
        {
            let quotient = Polynomial::atom(self.parameter(whole.clone()));
            let remainder = value.sub(&quotient.scale(divisor)?)?;
            self.require_range(RequirementKind::NotNegative, &remainder, 0, divisor - 1);
            return Ok(quotient);
        }
        let depth = Self::depth_of(dividend);
        let function = self.affine(&value, depth)?;
        let divisor = self.ctx.val(divisor);
        let constant = self.space(depth).universe().constant(&divisor);
        self.function_atom(match kind {
            Division::UnsignedQuotient | Division::FloorQuotient => {
                function.scale_down(&divisor).floor()
            }
            Division::SignedQuotient => function.truncating_quotient(&constant),
            Division::SignedRemainder => function.truncating_remainder(&constant),
        })
    }

    /// Divides term by term. Where `divisor` does not divide a coefficient, it is required to
    /// divide the term's first parameter. That is true of a stride in bytes, such as Fortran's
    /// array descriptors hold, when it is divided by the size of an element.
    fn divide_terms(&mut self, value: &Polynomial, divisor: i128) -> Result<Polynomial, Invalid> {
        value.terms().try_fold(Polynomial::default(), |sum, (atoms, coefficient)| {
            if coefficient % divisor == 0 {
                return sum.add(&Polynomial::term(atoms.to_vec(), coefficient / divisor));
            }
            let (stride, rest) = atoms
                .split_first()
                .filter(|(first, _)| !first.varies())
                .ok_or(Invalid::ScaledCounter)?;
            let part = self.atom_function(*stride, 0)?.scale_down(&self.ctx.val(divisor)).floor();
            let part = self.function_atom(part)?;
            self.require_range(
                RequirementKind::Divisible,
                &Polynomial::atom(*stride).sub(&part.scale(divisor)?)?,
                0,
                0,
            );
            sum.add(&part.mul(&Polynomial::term(rest.to_vec(), coefficient))?)
        })
    }
}
