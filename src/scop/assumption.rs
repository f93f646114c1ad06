//! What the model takes for granted, and the run-time guard must therefore check.
//!
//! For example, `A[i * n + j]` is modelled as `A[i][j]`. That is true only if `0 <= j < n`, so the
//! model records an assumption of the kind [`AssumptionKind::WithinRow`].

use super::{ArrayId, Location};
use crate::isl::{PwAff, Set};
use crate::scev::InvariantId;

/// Why an assumption is made. [`AssumptionKind::reason`] describes each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AssumptionKind {
    NoWrap,
    NotNegative,
    LoopEnds,
    WithinRow,
    Stride,
    CheckPasses,
    EqualRows,
    WholeImages,
    AsProfiled,
    /// A condition that the user has stated in a script.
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
            AssumptionKind::WholeImages => "each stage writes all that later stages read",
            AssumptionKind::AsProfiled => "short loops are as long as in the profile",
            AssumptionKind::Known => "the script's `known` conditions hold",
        }
    }

    /// What has happened if the assumption is false.
    pub fn failure(self) -> &'static str {
        match self {
            AssumptionKind::NoWrap => "index arithmetic would have wrapped",
            AssumptionKind::NotNegative => "an unsigned value had its top bit set",
            AssumptionKind::LoopEnds => "a loop might not have ended",
            AssumptionKind::WithinRow => "a subscript would have left its row",
            AssumptionKind::Stride => "a stride was not that of a contiguous array",
            AssumptionKind::CheckPasses => "a check would have failed, or the nest was left early",
            AssumptionKind::EqualRows => "the rows of a table differed in length",
            AssumptionKind::WholeImages => "a stage would have read what no stage writes",
            AssumptionKind::AsProfiled => "a short loop was not as long as in the profile",
            AssumptionKind::Known => "a `known` condition of the script was false",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assumption {
    pub kind: AssumptionKind,
    pub location: Option<Location>,
    pub claim: Claim,
}

/// The condition that the guard tests for an assumption.
#[derive(Clone, Debug)]
pub enum Claim {
    /// The parameters lie outside this set.
    Avoid(Set),
    /// `low <= Σ stride × function <= high` holds on all of `domain`. This cannot be an isl set,
    /// since a stride may be a parameter.
    Within { terms: Vec<(Stride, PwAff)>, domain: Set, low: i128, high: i128 },
    /// Different subscripts of the array name different bytes.
    Distinct(ArrayId),
    /// All rows whose entries lie at the byte offsets `entries` of their table have this length.
    Equal { length: InvariantId, entries: Set },
}

/// A stride, such as `8 * n * m`. It is a polynomial whose factors are functions of the parameters.
#[derive(Clone, Debug)]
pub struct Stride {
    /// Each term's coefficient and factors.
    pub terms: Vec<(i128, Vec<PwAff>)>,
    /// For printing: the ratio to the next smaller stride, which is the size of a dimension. If
    /// that stride does not divide this one, it is the stride itself.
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
    /// The array that it is about, if that is known.
    pub fn array(&self) -> Option<ArrayId> {
        if let Claim::Distinct(array) = self.claim { Some(array) } else { None }
    }

    /// The parameters for which the assumption fails, if they form an isl set.
    pub fn avoided(&self) -> Option<&Set> {
        if let Claim::Avoid(set) = &self.claim { Some(set) } else { None }
    }
}
