//! Guesses that an array is a whole number of chunks, so that the last is not cut short.
//!
//! ```text
//! for row in data.chunks(n): for x in row[..min(n, left)]  =>  for x in row[..n], assuming left >= n
//! ```

use super::Guess;
use crate::llvm::bindings::Scev;
use crate::llvm::extract::expressions::ExprReader;
use crate::llvm::extract::recurrences::is_provisional;
use crate::scev::{Class, Condition, Expr, Invalid, Kind, MinMax};

pub(super) struct WholeChunks;

impl Guess for WholeChunks {
    fn name(&self) -> &'static str {
        "whole chunks"
    }

    fn minimum(
        &self,
        reader: &mut ExprReader,
        sources: &[Scev],
        operands: &[Expr],
    ) -> Option<Result<Expr, Invalid>> {
        let (mut remaining, mut sizes) = (vec![], vec![]);
        for (source, operand) in sources.iter().zip(operands) {
            // An operand with the placeholder of a phi is taken not to be the least. The closed
            // form depends on that, so it is remembered, and assumed when the phi is read again.
            if is_provisional(operand) {
                reader.ignored_operands.push(*source);
            }
            let is_remaining =
                reader.ignored_operands.contains(source) || is_remaining_length(operand);
            if is_remaining { &mut remaining } else { &mut sizes }.push(operand.clone());
        }
        let size = match &sizes[..] {
            _ if remaining.is_empty() => return None,
            [] => return None,
            [only] => only.clone(),
            [first, ..] => Expr::new(first.width, Kind::MinMax(MinMax::UnsignedMin, sizes)),
        };
        let suffices =
            |left| reader.suppose(&Condition::UnsignedLess(left, size.clone()).negated());
        Some(remaining.into_iter().try_for_each(suffices).map(|()| size))
    }
}

/// Whether a value is what is left of a length from which a run-time amount is taken again and again.
fn is_remaining_length(value: &Expr) -> bool {
    let shrinks =
        matches!(&*value.kind, Kind::Recurrence { step, .. } if step.strip_factor().0 < 0);
    shrinks && value.class() == Ok(Class::Strided)
}
