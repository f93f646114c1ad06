//! What the model takes for granted, and the guard must therefore check.

use super::{ArrayId, Location};
use crate::isl::{PwAff, Set};
use crate::scev::InvariantId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AssumptionKind {
    NoWrap,
    NotNegative,
    LoopEnds,
    WithinRow,
    Stride,
    CheckPasses,
    EqualRows,
    /// Stated by the user.
    Known,
}

impl AssumptionKind {
    /// What is assumed, in the user's terms.
    pub fn reason(self) -> &'static str {
        match self {
            AssumptionKind::NoWrap => "index arithmetic does not wrap",
            AssumptionKind::NotNegative => "unsigned values have their top bit clear",
            AssumptionKind::LoopEnds => "every loop ends",
            AssumptionKind::WithinRow => "subscripts stay within their rows",
            AssumptionKind::Stride => "run-time strides are those of a contiguous array",
            AssumptionKind::CheckPasses => "no check fails and no early exit is taken",
            AssumptionKind::EqualRows => "all rows of a table have the same length",
            AssumptionKind::Known => "the script's `known` conditions hold",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assumption {
    pub kind: AssumptionKind,
    pub location: Option<Location>,
    pub claim: Claim,
}

#[derive(Clone, Debug)]
pub enum Claim {
    /// The parameters lie outside this set.
    Avoid(Set),
    /// `low <= Σ stride × function <= high` on all of `domain`, which isl cannot express.
    Within { terms: Vec<(Stride, PwAff)>, domain: Set, low: i128, high: i128 },
    /// Different subscripts of the array name different bytes.
    Distinct(ArrayId),
    /// The rows at the offsets `entries` of their table, in bytes, all have this length.
    Equal { length: InvariantId, entries: Set },
}

/// A polynomial in functions of the parameters.
#[derive(Clone, Debug)]
pub struct Stride {
    /// Each term's coefficient and factors.
    pub terms: Vec<(i128, Vec<PwAff>)>,
    /// For printing: the ratio to the next smaller stride where that divides it, else the stride.
    pub text: String,
    /// For printing: that ratio, if it is piecewise affine.
    pub ratio: Option<PwAff>,
}

impl Stride {
    pub fn as_constant(&self) -> Option<i128> {
        match self.terms.as_slice() {
            [(value, factors)] if factors.is_empty() => Some(*value),
            _ => None,
        }
    }
}

impl Assumption {
    pub fn avoided(&self) -> Option<&Set> {
        if let Claim::Avoid(set) = &self.claim { Some(set) } else { None }
    }
}
