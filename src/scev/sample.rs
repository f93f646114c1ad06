//! Rough values of an expression, for guesses and messages. No proof may rest on them.

use super::{Expr, Kind, MinMax, Over};
use itertools::Itertools;

/// A least and a greatest value.
type Range = (i128, i128);

/// The values to try for all counters, and for all invariants.
#[derive(Clone, Copy)]
pub struct Sample {
    pub counters: Range,
    pub invariants: Range,
}

impl Expr {
    /// Bounds on its values in the `sample`, if it is taken not to wrap.
    pub fn sampled(&self, sample: Sample) -> Option<Range> {
        let fold = |operands: &[Expr], combine: &dyn Fn(Range, Range) -> Option<Range>| {
            let ranges = operands.iter().map(|operand| operand.sampled(sample));
            ranges.reduce(|first, second| combine(first?, second?))?
        };
        let both_ends = |combine: fn(i128, i128) -> Option<i128>| {
            move |first: Range, second: Range| {
                combine(first.0, second.0).zip(combine(first.1, second.1))
            }
        };
        let sum = both_ends(i128::checked_add);
        match &*self.kind {
            Kind::Constant(value) => Some((*value, *value)),
            Kind::Unknown(_) | Kind::Divide(..) => Some(sample.invariants),
            Kind::Truncate(inner) | Kind::ZeroExtend(inner) | Kind::SignExtend(inner) => {
                inner.sampled(sample)
            }
            Kind::Add { operands, .. } => fold(operands, &sum),
            Kind::Mul { operands, .. } => fold(operands, &product),
            Kind::Recurrence { start, step, .. } => {
                sum(start.sampled(sample)?, product(step.sampled(sample)?, sample.counters)?)
            }
            Kind::MinMax(MinMax::SignedMax | MinMax::UnsignedMax, operands) => {
                fold(operands, &both_ends(|first, second| Some(first.max(second))))
            }
            Kind::MinMax(_, operands) => {
                fold(operands, &both_ends(|first, second| Some(first.min(second))))
            }
            Kind::Select(_, first, second) => {
                let (first, second) = (first.sampled(sample)?, second.sampled(sample)?);
                Some((first.0.min(second.0), first.1.max(second.1)))
            }
        }
    }

    /// Whether it holds the counter of the loop at `depth`, other than in the condition of a choice.
    pub fn moves_with(&self, depth: usize) -> bool {
        match &*self.kind {
            Kind::Constant(_) | Kind::Unknown(_) => false,
            Kind::Truncate(inner) | Kind::ZeroExtend(inner) | Kind::SignExtend(inner) => {
                inner.moves_with(depth)
            }
            Kind::Add { operands, .. } | Kind::Mul { operands, .. } | Kind::MinMax(_, operands) => {
                operands.iter().any(|operand| operand.moves_with(depth))
            }
            Kind::Recurrence { over, .. } if *over == Over::Inside(depth) => true,
            Kind::Recurrence { start: first, step: second, .. }
            | Kind::Divide(_, first, second)
            | Kind::Select(_, first, second) => first.moves_with(depth) || second.moves_with(depth),
        }
    }
}

fn product(first: Range, second: Range) -> Option<Range> {
    let corners = [first.0, first.1].into_iter().cartesian_product([second.0, second.1]);
    let corners =
        corners.map(|(left, right)| left.checked_mul(right)).collect::<Option<Vec<_>>>()?;
    corners.into_iter().minmax().into_option()
}
