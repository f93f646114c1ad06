//! The expressions of LLVM's ScalarEvolution, and their translation to isl's piecewise-affine
//! functions.
//!
//! An [`Expr`] means what it means in LLVM: arithmetic modulo `2^width`. isl computes with exact
//! integers. The step between them is a [`Polynomial`], whose exact value is congruent to the
//! expression modulo `2^width`. Wherever the two must be equal, the [`Translator`] proves it,
//! models the wrapping with a modulo, or records a [`Requirement`] for the guard to check.
//!
//! ```text
//! source       (long)(k + i), with 32-bit k and i
//! Expr         (sext i32 {%k,+,1}<i0> to i64)
//! Polynomial   k + i0
//! Requirement  -2^31 <= k + i0 < 2^31, unless LLVM knows that the sum does not wrap
//! ```

mod algebra;
mod classify;
mod delinearise;
mod display;
mod polynomial;
mod sample;
#[cfg(test)]
mod tests;
mod translate;

pub use classify::Class;
pub use delinearise::{Shape, delinearise};
pub use polynomial::{Atom, Polynomial};
pub use sample::Sample;
pub use translate::{Parameter, Products, Requirement, RequirementKind, Translator};

use std::rc::Rc;

/// Names a value that is fixed while the SCoP runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InvariantId(pub usize);

/// An invariant value that ScalarEvolution does not look into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub id: InvariantId,
    /// As LLVM prints it, such as `%n`.
    pub text: String,
    /// The signed values it may have.
    pub range: (i128, i128),
}

/// An integer expression of `width` bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub width: u32,
    pub kind: Rc<Kind>,
    size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The value, sign-extended from the expression's width.
    Constant(i128),
    Unknown(Leaf),
    Truncate(Expr),
    ZeroExtend(Expr),
    SignExtend(Expr),
    Add {
        operands: Vec<Expr>,
        no_signed_wrap: bool,
    },
    Mul {
        operands: Vec<Expr>,
        no_signed_wrap: bool,
    },
    /// An add recurrence, `start + step * iteration`. LLVM prints it as `{start,+,step}`.
    Recurrence {
        start: Expr,
        step: Expr,
        over: Over,
        no_signed_wrap: bool,
    },
    Divide(Division, Expr, Expr),
    /// A minimum or a maximum.
    MinMax(MinMax, Vec<Expr>),
    Select(Condition, Expr, Expr),
}

/// The loop of a recurrence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    /// A loop of the SCoP, by its depth from 0.
    Inside(usize),
    /// A loop that is not part of the SCoP. Its iteration number is then an invariant, with the
    /// width of the recurrence.
    Around(Leaf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Division {
    UnsignedQuotient,
    SignedQuotient,
    SignedRemainder,
    /// An arithmetic shift to the right; the divisor is the power of two.
    FloorQuotient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MinMax {
    SignedMax,
    SignedMin,
    UnsignedMax,
    UnsignedMin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Equal(Expr, Expr),
    SignedLess(Expr, Expr),
    UnsignedLess(Expr, Expr),
    Not(Box<Condition>),
    And(Box<Condition>, Box<Condition>),
}

/// Why an expression has no piecewise-affine form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("it depends on a value that is loaded from memory inside the nest")]
    Loaded,
    #[error("it depends on a value that is carried from one iteration to the next")]
    Carried,
    #[error("it uses `{0}` on a value that changes inside the nest")]
    Operation(String),
    #[error("it multiplies two loop counters")]
    CounterProduct,
    #[error("it multiplies a loop counter by a run-time value")]
    ScaledCounter,
    #[error("it divides a loop counter by something other than a positive constant")]
    Divisor,
    #[error("it uses a counter after its loop has ended")]
    AfterLoop,
    #[error("it depends on the size of a scalable vector")]
    ScalableVector,
    #[error("it is wider than 128 bits")]
    TooWide,
    #[error("it is too complex")]
    TooComplex,
    #[error(transparent)]
    Isl(#[from] crate::isl::Error),
}

/// The least and the greatest signed value of `width` bits.
pub fn signed_range(width: u32) -> (i128, i128) {
    let spare = 128 - width.clamp(1, 128);
    (i128::MIN >> spare, i128::MAX >> spare)
}

impl Expr {
    pub fn new(width: u32, kind: Kind) -> Self {
        let mut expr = Expr { width, kind: Rc::new(kind), size: 1 };
        expr.size = expr.operands().into_iter().map(Expr::size).fold(1, u32::saturating_add);
        expr
    }

    /// The number of nodes, where a shared node counts once for each use. A walk over the
    /// expression takes that many steps, since it does not remember what it has visited. The number
    /// can double with each level, so code that combines arbitrary expressions must limit it.
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn constant(width: u32, value: i128) -> Self {
        Expr::new(width, Kind::Constant(value))
    }

    pub fn as_constant(&self) -> Option<i128> {
        if let Kind::Constant(value) = *self.kind { Some(value) } else { None }
    }

    pub fn operands(&self) -> Vec<&Expr> {
        match &*self.kind {
            Kind::Constant(_) | Kind::Unknown(_) => vec![],
            Kind::Truncate(inner) | Kind::ZeroExtend(inner) | Kind::SignExtend(inner) => {
                vec![inner]
            }
            Kind::Add { operands, .. } | Kind::Mul { operands, .. } | Kind::MinMax(_, operands) => {
                operands.iter().collect()
            }
            Kind::Recurrence { start: left, step: right, .. } | Kind::Divide(_, left, right) => {
                vec![left, right]
            }
            Kind::Select(condition, then, otherwise) => {
                [condition.operands(), vec![then, otherwise]].concat()
            }
        }
    }

    /// Whether it depends on the counter of the SCoP's loop at `depth`.
    pub fn uses_counter(&self, depth: usize) -> bool {
        matches!(&*self.kind, Kind::Recurrence { over, .. } if *over == Over::Inside(depth))
            || self.operands().into_iter().any(|operand| operand.uses_counter(depth))
    }

    /// The invariant values that the expression is computed from.
    pub fn invariants(&self) -> Vec<InvariantId> {
        let at_root = match &*self.kind {
            Kind::Unknown(leaf) | Kind::Recurrence { over: Over::Around(leaf), .. } => {
                Some(leaf.id)
            }
            _ => None,
        };
        self.operands().into_iter().flat_map(Expr::invariants).chain(at_root).collect()
    }
}

impl Condition {
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Condition::Not(inner) => *inner,
            condition => Condition::Not(Box::new(condition)),
        }
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Condition::And(Box::new(self), Box::new(other))
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        self.negated().and(other.negated()).negated()
    }

    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Condition::Equal(left, right)
            | Condition::SignedLess(left, right)
            | Condition::UnsignedLess(left, right) => vec![left, right],
            Condition::Not(inner) => inner.operands(),
            Condition::And(left, right) => [left.operands(), right.operands()].concat(),
        }
    }
}
