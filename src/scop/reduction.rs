//! Recognises reductions: statements of the form `x = x op y`, whose instances may run in any
//! order.

use super::{Base, Op, Scalar, Scop, Statement, StatementId};
use crate::isl;
use std::ops::Range;

/// An operator for which a chain such as `x + a + b` may be evaluated in any order. It prints as
/// Polly names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Associative {
    #[strum(serialize = "+")]
    Add,
    /// Only the first operand may carry the chain: `(x - a) - b` equals `(x - b) - a`.
    #[strum(serialize = "-")]
    Subtract,
    /// `a * b + x` as one operation. Only the last operand may carry the chain.
    #[strum(serialize = "+")]
    MultiplyAdd,
    #[strum(serialize = "*")]
    Multiply,
    /// A floating-point comparison that picks a minimum or a maximum. The chain runs through the
    /// select that it decides, as in `x < a ? x : a`.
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
    /// The positions of the operands through which a chain may run.
    pub fn chained_operands(self) -> Range<usize> {
        match self {
            Self::Subtract => 0..1,
            Self::MultiplyAdd => 2..3,
            _ => 0..2,
        }
    }

    /// Whether it is the minimum or the maximum of integers.
    pub fn is_integer_extreme(self) -> bool {
        matches!(self, Self::SignedMin | Self::SignedMax | Self::UnsignedMin | Self::UnsignedMax)
    }
}

/// Matches `x = x op y` with an associative `op`, and `x = x - y`. Returns the index of the access
/// that reads `x`, and the index of the operation `op`.
pub fn reduction(statement: &Statement) -> isl::Result<Option<(usize, usize)>> {
    let body = &statement.body;
    let Some((store, write)) = statement.store() else { return Ok(None) };
    let (step, write) = (store.operands[0], &statement.accesses[write]);
    let used_once = |index: usize| {
        body.iter().flat_map(|user| user.inputs()).filter(|input| *input == index).count() == 1
    };
    let Some(operator) = body[step].associative else { return Ok(None) };
    if !used_once(step) || write.subscripts.is_none() {
        return Ok(None);
    }
    for &operand in operator.chained_operands().filter_map(|at| body[step].operands.get(at)) {
        if let Op::Load(read) = body[operand].op
            && statement.accesses[read].array == write.array
            && used_once(operand)
            // An access that covers several elements might overlap another instance's in part.
            && write.relation.is_single_valued()?
            && statement.accesses[read].relation.is_equal(&write.relation)?
        {
            return Ok(Some((read, step)));
        }
    }
    Ok(None)
}

/// Like [`reduction`], for a sum, minimum or maximum of integers in a scalar, under no condition. The lanes of a
/// vector can combine their terms first, and then make one step together.
pub fn scalar_reduction(scop: &Scop, id: StatementId) -> isl::Result<Option<(usize, usize)>> {
    let statement = &scop[id];
    let is_simple = |(read, step): &(usize, usize)| {
        let (array, step) = (statement.accesses[*read].array, &statement.body[*step]);
        scop[array].base == Base::Scalar
            && statement.operations_on(array).count() == 2
            && statement.body.iter().all(|operation| operation.predicate.is_none())
            && matches!(step.scalar, Scalar::Integer(_))
            && step.associative.is_some_and(|operator| {
                operator.is_integer_extreme() || operator == Associative::Add
            })
    };
    Ok(reduction(statement)?.filter(is_simple))
}

/// Like [`reduction`], but returns the operator, and is as strict as Polly. It refuses a
/// subtraction, and a statement with another read that may see a partial result.
pub fn reduction_operator(statement: &Statement) -> isl::Result<Option<(usize, Associative)>> {
    let Some((accumulator, step)) = reduction(statement)? else { return Ok(None) };
    let sums = &statement.accesses[accumulator];
    for (index, read) in statement.accesses.iter().enumerate() {
        if index != accumulator
            && read.array == sums.array
            && !read.writes()
            && !read.relation.range().is_disjoint(&sums.relation.range())?
        {
            return Ok(None);
        }
    }
    // The printed analyses must match Polly's, which takes neither of these for a reduction.
    Ok(statement.body[step]
        .associative
        .filter(|operator| !matches!(operator, Associative::Subtract | Associative::MultiplyAdd))
        .map(|operator| (accumulator, operator)))
}
