//! Guesses that a range which is walked in run-time steps has as many of them in every iteration of the
//! nest. That holds for the columns of a matrix, which Rust's `step_by` counts by a division.
//!
//! ```text
//! for at in (j..rows * cols).step_by(cols)  =>  `rows` iterations, assuming 0 <= j < cols
//! ```

use super::Guess;
use crate::llvm::extract::expressions::ExprReader;
use crate::scev::{Class, Condition, Division, Expr, Invalid, Kind};

pub(super) struct EqualColumns;

impl Guess for EqualColumns {
    fn name(&self) -> &'static str {
        "equal columns"
    }

    fn rounded_up(
        &self,
        reader: &mut ExprReader,
        length: &Expr,
        step: &Expr,
    ) -> Option<Result<Expr, Invalid>> {
        if reader.is_subscript
            || length.class() != Ok(Class::Affine)
            || step.class() != Ok(Class::Parameter)
        {
            return None;
        }
        let constant = |value| Expr::constant(length.width, value);
        let padded = length.clone().plus(step.clone()).plus(constant(-1));
        let first = padded.in_first_iteration();
        let count =
            Expr::new(length.width, Kind::Divide(Division::UnsignedQuotient, first, step.clone()));
        let rest = padded.plus(count.clone().times(step.clone()).times(constant(-1)));
        let is_natural = |value: &Expr| Condition::SignedLess(constant(-1), value.clone());
        let is_right = Condition::UnsignedLess(rest, step.clone()).and(is_natural(length));
        Some(reader.suppose(&is_right).map(|()| count))
    }
}
