//! Why a nest is not modelled, or not transformed.

use super::Location;
use crate::scev::Invalid;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
pub enum Reason {
    #[error("it calls `{0}`, which may read or write memory, or may not return")]
    Call(String),
    #[error("it calls through a pointer, or has inline assembly")]
    IndirectCall,
    #[error("it calls `{0}`, and the last failing call decides the value of errno")]
    Errno(String),
    #[error("it has a volatile access")]
    Volatile,
    #[error("it has an atomic operation")]
    Atomic,
    #[error("it allocates a variable-length array")]
    StackAllocation,
    #[error("it has a `{0}` instruction")]
    Instruction(String),
    #[error("it has a cycle with more than one entry")]
    Irreducible,
    #[error("a loop never ends")]
    Endless,
    #[error("a loop's exit condition is not affine: {0}")]
    LoopBound(Invalid),
    #[error("whether a loop goes on depends on a condition on data")]
    DataDependentExit,
    #[error("it may be left early, and the guard cannot rule that out: {0}")]
    EarlyExit(Invalid),
    #[error("an array's address changes inside it: {0}")]
    VaryingBase(Invalid),
    #[error("a pointer or bound cannot safely be loaded ahead of the loops")]
    UnsafeHoist,
    #[error(
        "a subscript of `{0}` depends on data, so an overlap with another array cannot be ruled out"
    )]
    UnboundedArray(String),
    #[error("a loop pragma directs how it is compiled")]
    Pragma,
    #[error("its loops do not simply follow each other")]
    NotAdjacent,
    #[error("it has no effect")]
    NoEffect,
    #[error("the run-time check that {0} could never pass")]
    GuardNeverPasses(&'static str),
    #[error("it needs a buffer, and this build has no malloc")]
    NoAllocator,
    #[error("the new loop bounds might overflow")]
    Overflow,
    #[error("it has more than {limit} {what}")]
    Limit { what: &'static str, limit: usize },
    #[error("an expression is too complex")]
    TooComplex,
    #[error("the budget of isl operations is spent")]
    Budget,
    #[error("isl reported an error")]
    Isl,
    #[error("an internal error occurred, which is a bug in scoptile: {0}")]
    Bug(String),
}

impl Reason {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Refuses a `count` above `limit`.
    pub fn limit(what: &'static str, count: usize, limit: usize) -> Result<(), Reason> {
        if count > limit { Err(Reason::Limit { what, limit }) } else { Ok(()) }
    }

    /// What the user could change.
    pub fn advice(&self) -> Option<&'static str> {
        Some(match self {
            Reason::Call(_) => {
                "let the compiler inline the callee, or move the call out of the nest"
            }
            Reason::Errno(_) => "compile with -fno-math-errno",
            Reason::Volatile => "drop `volatile`, or move the access out of the nest",
            Reason::StackAllocation => "declare the array before the nest",
            Reason::UnboundedArray(_) => "declare the pointers `restrict`",
            Reason::Pragma => "remove the pragma",
            Reason::Budget => "raise the option `budget`",
            _ => return None,
        })
    }

    pub fn at(self, location: Option<Location>) -> Rejection {
        Rejection { reason: self, location }
    }
}

/// A reason, with the place in the source that gave rise to it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Rejection {
    pub reason: Reason,
    pub location: Option<Location>,
}

impl From<Reason> for Rejection {
    fn from(reason: Reason) -> Self {
        reason.at(None)
    }
}

impl From<crate::isl::Error> for Rejection {
    fn from(_: crate::isl::Error) -> Self {
        Reason::Isl.into()
    }
}

impl From<Invalid> for Rejection {
    fn from(invalid: Invalid) -> Self {
        if matches!(invalid, Invalid::Isl(_)) {
            Reason::Isl.into()
        } else {
            Reason::TooComplex.into()
        }
    }
}
