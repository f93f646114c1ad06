//! Builds [`AstExpr`]s: by arithmetic that folds constants, and from sets, as a test of membership
//! or as the bounds of their values.

use crate::isl::{self, AstExpr, AstOp, Dim, Linear, Set};
use itertools::Itertools;
use std::ops::{Add, Mul, Sub};

impl From<i64> for AstExpr {
    fn from(value: i64) -> Self {
        AstExpr::Int(value.into())
    }
}

impl From<&Linear> for AstExpr {
    fn from(linear: &Linear) -> Self {
        let dims = linear
            .dims
            .iter()
            .enumerate()
            .map(|(depth, factor)| (AstExpr::counter(depth), *factor));
        let terms = dims.chain(
            linear.parameters.iter().map(|(name, factor)| (AstExpr::Name(name.clone()), *factor)),
        );
        let signed = |sum: AstExpr, (term, factor): (AstExpr, i64)| match factor < 0 {
            true => sum - AstExpr::from(-factor) * term,
            false => sum + AstExpr::from(factor) * term,
        };
        // Positive terms come first, which gives `n - i` rather than `-i + n`.
        terms
            .sorted_by_key(|(_, factor)| *factor < 0)
            .chain([(1.into(), linear.constant)])
            .fold(0.into(), signed)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for AstExpr {
            type Output = AstExpr;
            fn $method(self, other: AstExpr) -> AstExpr {
                self.with(AstOp::$trait, other)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

impl AstExpr {
    pub const TRUE: AstExpr = AstExpr::Int(1);

    pub fn counter(depth: usize) -> AstExpr {
        AstExpr::Name(format!("i{depth}"))
    }

    /// `self op other`, with constants folded and identities such as `x + 0` simplified.
    #[must_use]
    pub fn with(self, op: AstOp, other: AstExpr) -> AstExpr {
        use AstExpr::Int;
        use AstOp::*;
        let folded = match (&self, op, &other) {
            (Int(left), Add, Int(right)) => left.checked_add(*right),
            (Int(left), Sub, Int(right)) => left.checked_sub(*right),
            (Int(left), Mul, Int(right)) => left.checked_mul(*right),
            (Int(left), FloorDiv, Int(right)) => left.checked_div_euclid(*right),
            (Int(left), Min, Int(right)) => Some(*left.min(right)),
            (Int(left), Max, Int(right)) => Some(*left.max(right)),
            (Int(left), Le, Int(right)) => Some((left <= right).into()),
            (Int(0), Mul | And, _) | (_, Mul | And, Int(0)) => Some(0),
            (Int(1), Or, _) | (_, Or, Int(1)) => Some(1),
            (_, Add | Sub | Or, Int(0)) | (_, Mul | FloorDiv | And, Int(1)) => return self,
            (Int(0), Add | Or, _) | (Int(1), Mul | And, _) => return other,
            (Int(0), Sub, _) => return AstExpr::Op(Neg, vec![other]),
            (_, Min | Max | And | Or, _) if self == other => return self,
            _ => None,
        };
        folded.map_or_else(|| AstExpr::Op(op, vec![self, other]), Int)
    }

    #[must_use]
    pub fn at_most(self, other: AstExpr) -> AstExpr {
        self.with(AstOp::Le, other)
    }

    pub fn all(conditions: impl IntoIterator<Item = AstExpr>) -> AstExpr {
        conditions
            .into_iter()
            .fold(AstExpr::TRUE, |conjunction, next| conjunction.with(AstOp::And, next))
    }

    pub fn any(conditions: impl IntoIterator<Item = AstExpr>) -> AstExpr {
        conditions
            .into_iter()
            .fold(0.into(), |disjunction: AstExpr, next| disjunction.with(AstOp::Or, next))
    }

    #[must_use]
    pub fn negated(self) -> AstExpr {
        if let AstExpr::Int(value) = self {
            i64::from(value == 0).into()
        } else {
            self.with(AstOp::Eq, 0.into())
        }
    }

    /// Whether it only adds, subtracts and multiplies. Its value modulo 2^64 is then right even if
    /// a step wraps, which is enough for an address.
    pub fn is_linear(&self) -> bool {
        match self {
            AstExpr::Op(op, operands) => {
                matches!(op, AstOp::Add | AstOp::Sub | AstOp::Mul | AstOp::Neg)
                    && operands.iter().all(AstExpr::is_linear)
            }
            AstExpr::Int(value) => i64::try_from(*value).is_ok(),
            AstExpr::Name(_) => true,
        }
    }

    /// Whether this expression or a part of it passes `test`.
    pub fn any_part(&self, test: &impl Fn(&AstExpr) -> bool) -> bool {
        test(self)
            || matches!(self, AstExpr::Op(_, operands) if operands.iter().any(|operand| operand.any_part(test)))
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            AstExpr::Int(_) => vec![],
            AstExpr::Name(name) => vec![name],
            AstExpr::Op(_, operands) => operands.iter().flat_map(AstExpr::names).collect(),
        }
    }

    /// `None` if a name has no value, or on an overflow or a division by zero.
    pub fn value(&self, of_name: &dyn Fn(&str) -> Option<i128>) -> Option<i128> {
        let (op, operands) = match self {
            AstExpr::Int(value) => return Some(*value),
            AstExpr::Name(name) => return of_name(name),
            AstExpr::Op(op, operands) => (op, operands),
        };
        let values =
            operands.iter().map(|operand| operand.value(of_name)).collect::<Option<Vec<_>>>()?;
        match (op, &values[..]) {
            (AstOp::Min, _) => values.into_iter().min(),
            (AstOp::Max, _) => values.into_iter().max(),
            (AstOp::Neg, [only]) => only.checked_neg(),
            (AstOp::Select, &[test, then, otherwise]) => {
                Some(if test != 0 { then } else { otherwise })
            }
            (AstOp::Add, &[left, right]) => left.checked_add(right),
            (AstOp::Sub, &[left, right]) => left.checked_sub(right),
            (AstOp::Mul, &[left, right]) => left.checked_mul(right),
            (AstOp::Div, &[left, right]) => left.checked_div(right),
            (AstOp::FloorDiv, &[left, right]) => left.checked_div_euclid(right),
            (AstOp::Rem, &[left, right]) => left.checked_rem(right),
            (AstOp::And, &[left, right]) => Some((left != 0 && right != 0).into()),
            (AstOp::Or, &[left, right]) => Some((left != 0 || right != 0).into()),
            (AstOp::Eq, [left, right]) => Some((left == right).into()),
            (AstOp::Le, [left, right]) => Some((left <= right).into()),
            (AstOp::Lt, [left, right]) => Some((left < right).into()),
            (AstOp::Ge, [left, right]) => Some((left >= right).into()),
            (AstOp::Gt, [left, right]) => Some((left > right).into()),
            _ => None,
        }
    }

    /// Replaces each name for which `value` returns an expression.
    #[must_use]
    pub fn substituted(&self, value: &impl Fn(&str) -> Option<AstExpr>) -> AstExpr {
        match self {
            AstExpr::Int(_) => self.clone(),
            AstExpr::Name(name) => value(name).unwrap_or_else(|| self.clone()),
            AstExpr::Op(op, operands) => AstExpr::Op(
                *op,
                operands.iter().map(|operand| operand.substituted(value)).collect(),
            ),
        }
    }
}

/// The test that the parameters lie in `set`, given that they lie in `context`.
pub fn condition(set: &Set, context: &Set) -> isl::Result<AstExpr> {
    let simpler = set.gist(context).coalesce();
    if simpler.plain_is_universe()? {
        return Ok(AstExpr::TRUE);
    }
    context.ast_build().condition(&simpler.compute_divs())
}

/// Like [`condition`], but it copies the set's constraints directly if they have no divisions.
/// isl's generator would simplify each against the others. That takes most of the time to build a
/// guard, and saves only a comparison or two.
pub fn plain_condition(set: &Set, context: &Set) -> isl::Result<AstExpr> {
    let simpler = set.gist(context).coalesce();
    let pieces = simpler.pieces()?.into_iter().map(|piece| piece.constraints());
    let Some(pieces) = pieces.collect::<isl::Result<Option<Vec<_>>>>()? else {
        return condition(&simpler, context);
    };
    let test = |constraint: &isl::Constraint| {
        // Negative terms move to the other side: `a - b >= 0` becomes `a >= b`. Nothing is
        // subtracted then, so a limit near 2^63 cannot cause an overflow.
        let side = |sign: i64| {
            let Linear { mut parameters, constant, .. } = constraint.function.scaled(sign);
            parameters.retain(|_, factor| *factor > 0);
            AstExpr::from(&Linear { dims: vec![], parameters, constant: constant.max(0) })
        };
        AstExpr::Op(
            if constraint.is_equality { AstOp::Eq } else { AstOp::Ge },
            vec![side(1), side(-1)],
        )
    };
    Ok(AstExpr::any(pieces.iter().map(|piece| AstExpr::all(piece.iter().map(test)))))
}

/// A lower and an upper bound of a set of one dimension, or `None` if it is empty or unbounded.
/// They are tight for parameters that leave none of its convex pieces empty.
pub fn bounds(values: &Set, context: &Set) -> isl::Result<Option<(AstExpr, AstExpr)>> {
    let mut overall: Option<(AstExpr, AstExpr)> = None;
    for piece in values.remove_divs().coalesce().pieces()? {
        if piece.to_set().intersect_params(context).is_empty()? {
            continue;
        }
        let Some(piece) = piece_bounds(&piece.to_set(), context)? else { return Ok(None) };
        overall = Some(overall.map_or(piece.clone(), |(low, high)| {
            (low.with(AstOp::Min, piece.0), high.with(AstOp::Max, piece.1))
        }));
    }
    Ok(overall)
}

/// Like [`bounds`], but exact too for values that come in steps or blocks. Where `i` steps by 8 up to `n`,
/// [`bounds`] lets `i + 7` reach `n + 6` even if 8 divides `n`.
pub fn tight_bounds(values: &Set, context: &Set) -> isl::Result<Option<(AstExpr, AstExpr)>> {
    /// An exact bound of more pieces would take too much code.
    const MAX_PIECES: usize = 3;
    let Some((low, high)) = bounds(values, context)? else { return Ok(None) };
    if values.remove_divs().is_subset(values)? {
        return Ok(Some((low, high)));
    }
    let build =
        context.intersect(&values.params().remove_divs().simple_hull().to_set()).ast_build();
    let exact = |end: isl::PwAff, loose: AstExpr| {
        let end = end.coalesce();
        if end.piece_count()? <= MAX_PIECES { build.value(&end) } else { Ok(loose) }
    };
    Ok(Some((exact(values.dim_min(0), low)?, exact(values.dim_max(0), high)?)))
}

/// The lower and upper bound of a convex set of one dimension, if it has both.
fn piece_bounds(piece: &Set, context: &Set) -> isl::Result<Option<(AstExpr, AstExpr)>> {
    let known = context.intersect(&piece.params());
    let (mut lows, mut highs) = (vec![], vec![]);
    // The set is first read without what is known of the parameters, which gives fewer bounds. If
    // that leaves a side with none, the piece itself supplies them.
    for set in [
        piece.gist_params(&known.remove_divs().simple_hull().to_set()).remove_divs(),
        piece.clone(),
    ] {
        let (needs_low, needs_high) = (lows.is_empty(), highs.is_empty());
        for constraint in set.simple_hull().constraints()?.unwrap_or_default() {
            let factor = constraint.function.dims[0];
            // The constraint bounds `|factor| * x` by this.
            let limit = Linear { dims: vec![], ..constraint.function.scaled(-factor.signum()) };
            if needs_low && (factor > 0 || factor < 0 && constraint.is_equality) {
                let rounded_up =
                    Linear { constant: limit.constant + factor.abs() - 1, ..limit.clone() };
                lows.push(AstExpr::from(&rounded_up).with(AstOp::FloorDiv, factor.abs().into()));
            }
            if needs_high && (factor < 0 || factor > 0 && constraint.is_equality) {
                highs.push(AstExpr::from(&limit).with(AstOp::FloorDiv, factor.abs().into()));
            }
        }
    }
    let tightest =
        |bounds: Vec<AstExpr>, op| bounds.into_iter().reduce(|best, next| best.with(op, next));
    Ok(tightest(lows, AstOp::Max).zip(tightest(highs, AstOp::Min)))
}

/// The values of dimension `position`, as a set of one dimension.
pub fn projection(set: &Set, position: usize) -> isl::Result<Set> {
    Ok(set.project_out(Dim::Out, position + 1, set.dim(Dim::Out)? - position - 1).project_out(
        Dim::Out,
        0,
        position,
    ))
}
