//! Recognises statements of the form `x = x op y`, whose instances may run in any order.

use super::{Op, Statement};
use crate::isl;

/// An operation of which a chain gives an allowed result in any order. It prints as Polly names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Associative {
    #[strum(serialize = "+")]
    Add,
    /// The chain runs through the first operand alone: `(x - a) - b`.
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "*")]
    Multiply,
    /// A floating-point comparison. The chain runs through the choice that it decides: `x < a ? x : a`.
    #[strum(serialize = "<")]
    Compare,
    #[strum(serialize = "&")]
    And,
    #[strum(serialize = "|")]
    Or,
    #[strum(serialize = "^")]
    Xor,
    #[strum(serialize = "smin")]
    SignedMin,
    #[strum(serialize = "smax")]
    SignedMax,
    #[strum(serialize = "umin")]
    UnsignedMin,
    #[strum(serialize = "umax")]
    UnsignedMax,
    #[strum(serialize = "minnum")]
    FloatMin,
    #[strum(serialize = "maxnum")]
    FloatMax,
}

impl Associative {
    pub fn is_integer_extreme(self) -> bool {
        matches!(self, Self::SignedMin | Self::SignedMax | Self::UnsignedMin | Self::UnsignedMax)
    }
}

/// For `x = x op y` with an associative `op`, or `x = x - y`: the access that reads `x`, and the operation.
pub fn reduction(statement: &Statement) -> isl::Result<Option<(usize, usize)>> {
    let body = &statement.body;
    let Some((store, Op::Store(write))) = body.last().map(|store| (store, &store.op)) else {
        return Ok(None);
    };
    let (step, write) = (store.operands[0], &statement.accesses[*write]);
    let used_once = |index: usize| {
        body.iter().flat_map(|user| user.inputs()).filter(|input| *input == index).count() == 1
    };
    if body[step].associative.is_none() || !used_once(step) || write.subscripts.is_none() {
        return Ok(None);
    }
    let chained = if body[step].associative == Some(Associative::Subtract) { 1 } else { 2 };
    for &operand in body[step].operands.iter().take(chained) {
        if let Op::Load(read) = body[operand].op
            && statement.accesses[read].array == write.array
            && used_once(operand)
            // Elements of other widths might overlap in part.
            && write.relation.is_single_valued()?
            && statement.accesses[read].relation.is_equal(&write.relation)?
        {
            return Ok(Some((read, step)));
        }
    }
    Ok(None)
}

/// The accumulating read and the operator, if no other read of the statement meets its sums.
pub fn reduction_operator(statement: &Statement) -> isl::Result<Option<(usize, Associative)>> {
    let Some((own, step)) = reduction(statement)? else { return Ok(None) };
    let sums = &statement.accesses[own];
    for (at, read) in statement.accesses.iter().enumerate() {
        if at != own
            && read.array == sums.array
            && !read.writes()
            && !read.relation.range().is_disjoint(&sums.relation.range())?
        {
            return Ok(None);
        }
    }
    // The printers follow Polly's, to which a chain of subtractions is no reduction.
    Ok(statement.body[step]
        .associative
        .filter(|operator| *operator != Associative::Subtract)
        .map(|operator| (own, operator)))
}
