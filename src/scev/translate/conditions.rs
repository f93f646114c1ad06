//! Translates conditions: to the set of iterations in which they hold, or to requirements.

use super::{
    MAX_PIECES, MAX_WRAPPING_WIDTH, Products, RequirementKind, Translator, with_few_parameters,
};
use crate::isl::Set;
use crate::scev::{Class, Condition, Expr, Invalid};

impl Translator {
    /// The iterations of `depth` loops in which `condition` holds.
    pub fn set(&mut self, condition: &Condition, depth: usize) -> Result<Set, Invalid> {
        if condition.class()? == Class::Strided {
            return Err(Invalid::ScaledCounter);
        }
        self.products = Products::Whole;
        self.holds(condition, depth)
    }

    /// Records requirements under which `condition` is true. Unlike [`Translator::set`], this
    /// accepts a counter that is multiplied by a parameter, as in `i * n + j < length`.
    pub fn require(&mut self, condition: &Condition) -> Result<(), Invalid> {
        let (negated, positive) = match condition {
            Condition::Not(inner) => (true, &**inner),
            _ => (false, condition),
        };
        let (left, right) = match positive {
            Condition::And(first, second) if !negated => {
                return self.require(first).and(self.require(second));
            }
            Condition::SignedLess(left, right) | Condition::UnsignedLess(left, right) => {
                (left, right)
            }
            Condition::Equal(left, right) => (left, right),
            _ => return Err(Invalid::ScaledCounter),
        };
        let (left, right) =
            (self.value(left, Products::Expanded)?, self.value(right, Products::Expanded)?);
        // `left < right` needs a gap of at least 1. Its negation, `right <= left`, needs one of 0.
        let (smaller, larger) = if negated { (right, left) } else { (left, right) };
        let gap = larger.sub(&smaller)?;
        match positive {
            // Read as unsigned, this bound exceeds all that is not negative. It rules out an overflow, as in `at..at + 3`.
            Condition::UnsignedLess(..) if larger.as_constant().is_some_and(|bound| bound < 0) => {}
            Condition::Equal(..) if negated => return Err(Invalid::ScaledCounter),
            Condition::Equal(..) => self.require_range(RequirementKind::Holds, &gap, 0, 0),
            _ => self.require_range(RequirementKind::Holds, &gap, i128::from(!negated), i128::MAX),
        }
        if matches!(positive, Condition::UnsignedLess(..)) {
            self.require_range(RequirementKind::Holds, &smaller, 0, i128::MAX);
        }
        Ok(())
    }

    pub(super) fn holds(&mut self, condition: &Condition, depth: usize) -> Result<Set, Invalid> {
        let set = match condition {
            Condition::Equal(left, right) => {
                self.exact_function(left, depth)?.eq(&self.exact_function(right, depth)?)
            }
            Condition::SignedLess(left, right) => {
                self.exact_function(left, depth)?.lt(&self.exact_function(right, depth)?)
            }
            Condition::UnsignedLess(left, right) => self.unsigned_less(left, right, depth)?,
            Condition::Not(inner) => self.holds(inner, depth)?.complement(),
            Condition::And(left, right) => {
                self.holds(left, depth)?.intersect(&self.holds(right, depth)?)
            }
        };
        let set = with_few_parameters(set)?.coalesce();
        if set.piece_count()? > MAX_PIECES { Err(Invalid::TooComplex) } else { Ok(set) }
    }

    /// The iterations in which `left < right` as unsigned numbers.
    ///
    /// LLVM folds `0 <= x && x < n` into one such comparison, so `x` may well be negative. The
    /// result is therefore exact for the side that varies more. Only the other side is required not
    /// to be negative, and not even that if it is a constant or the type is narrow.
    fn unsigned_less(&mut self, left: &Expr, right: &Expr, depth: usize) -> Result<Set, Invalid> {
        let (left_value, right_value) = (self.exact(left)?, self.exact(right)?);
        let (steadier, steadier_value) = if left.class()? < right.class()? {
            (left, &left_value)
        } else {
            (right, &right_value)
        };
        let (left_function, right_function) =
            (self.affine(&left_value, depth)?, self.affine(&right_value, depth)?);
        let signed_less = left_function.lt(&right_function);
        if left.width <= MAX_WRAPPING_WIDTH || steadier.as_constant().is_some() {
            // Read as unsigned, a negative number is larger than any that is not.
            let left_small = left_function.nonnegative();
            let right_large = right_function.nonnegative().complement();
            return Ok(signed_less
                .intersect(&left_small.union(&right_large))
                .union(&left_small.intersect(&right_large)));
        }
        self.require_range(RequirementKind::NotNegative, steadier_value, 0, i128::MAX);
        Ok(if std::ptr::eq(steadier, right) {
            signed_less.intersect(&left_function.nonnegative())
        } else {
            signed_less.union(&right_function.nonnegative().complement())
        })
    }
}
