//! The reasons why a nest is not modelled or not transformed, as remarks word them, and advice on
//! what the user can do.

use super::Location;
use crate::scev::Invalid;

/// In the messages, "it" is the loop nest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
pub enum Reason {
    #[error("it calls `{0}`, which may read or write memory, or may not return")]
    Call(String),
    /// The callee belongs to a standard library, or to the run-time of a language.
    #[error("it calls `{0}`, which may read or write memory, or may not return")]
    #[strum(serialize = "Call")]
    LibraryCall(String),
    #[error("it holds a nest that has a fast version already")]
    HoldsFastVersion,
    #[error("it allocates or frees memory")]
    Allocation,
    #[error("it calls through a pointer, or has inline assembly")]
    IndirectCall,
    #[error("it calls `{0}`, which may set errno, and uses errno itself")]
    Errno(String),
    #[error("it calls `{0}`, which may set errno, and where this system keeps errno is not known")]
    UnknownErrno(String),
    #[error("its rounding might differ from the plain build's, since {0}")]
    Rounding(Rounding),
    #[error("it would need room for local arrays at once that the source uses in turn")]
    ScopedArrays,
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
    #[error("a loop has no exit, or only one that leaves other loops too or ends the program")]
    Endless,
    #[error("a loop's exit condition gives no bound on its iterations")]
    Unbounded,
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
        "a subscript of {0} depends on data, so an overlap with another array cannot be ruled out"
    )]
    UnboundedArray(String),
    #[error(
        "a subscript of {0} is not affine, so an overlap with another array cannot be ruled out"
    )]
    NonAffineSubscript(String),
    #[error("the schedule does not fit the loops")]
    Misfit,
    #[error("a loop pragma directs how it is compiled")]
    Pragma,
    #[error("its function is optimised for size")]
    OptimisedForSize,
    #[error("its function keeps floating-point exceptions or rounding modes exact")]
    StrictFloatingPoint,
    #[error("its function {0}")]
    Function(&'static str),
    #[error("its loops do not simply follow each other")]
    NotAdjacent,
    #[error("it has no effect")]
    NoEffect,
    #[error("the run-time check that {0} could never pass")]
    GuardNeverPasses(&'static str),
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

/// Why the bits that the plain build computes cannot be known ahead of LLVM's later passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rounding {
    #[error("LLVM may fuse either product of a sum of two")]
    TwoProducts,
    #[error("LLVM fuses a product with its sum only if it does not hoist it out of a loop")]
    HoistedProduct,
    #[error("LLVM fuses a product with its sum only if nothing else uses it")]
    SharedProduct,
    #[error("LLVM fuses a product with its sum only if they end up in one block")]
    DistantProduct,
    #[error("LLVM does not fuse similar products that it has merged or put in one vector")]
    SimilarProducts,
    #[error("LLVM fuses a product differently once its factors become constants")]
    ConstantFactors,
    #[error("LLVM rewrites a power once its base or exponent becomes a constant")]
    ConstantPower,
    #[error("LLVM may or may not fuse products of this type on this target")]
    UnknownPolicy,
    #[error("LLVM does not fuse the products of a sum that it vectorises in order")]
    OrderedReduction,
    #[error("the x87 rounds a value only when its register is spilled")]
    X87,
    #[error("a vector library's functions round differently from the C library's")]
    VectorLibrary,
    #[error("LLVM may take the program's own function for the C library's of that name")]
    Namesake,
}

impl Reason {
    /// The name of the variant, such as `Volatile`.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Refuses a `count` above `limit`.
    pub fn limit(what: &'static str, count: usize, limit: usize) -> Result<(), Reason> {
        if count > limit { Err(Reason::Limit { what, limit }) } else { Ok(()) }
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

impl Rejection {
    /// What the user could change. `lit-tests/command/advice.test` tries out each piece of advice.
    pub fn advice(&self) -> Option<&'static str> {
        let file =
            self.location.as_ref().map(|location| location.file.to_lowercase()).unwrap_or_default();
        let is_fortran =
            file.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with('f'));
        let has_restrict = !is_fortran && !file.ends_with(".rs");
        Some(match self.reason {
            Reason::Call(_) => {
                "let the compiler inline the callee, or move the call out of the nest"
            }
            Reason::LibraryCall(_) => "move the call out of the nest",
            Reason::NonAffineSubscript(_) => {
                "write the subscript as a sum of counters times strides, with a loop in place of each `/` and `%`"
            }
            Reason::Allocation if is_fortran => {
                "allocate before the nest, or write as loops an array assignment that needs a temporary"
            }
            Reason::Allocation => "allocate before the nest, and use the memory again",
            Reason::Errno(_) | Reason::UnknownErrno(_) => "compile with -fno-math-errno",
            Reason::Rounding(Rounding::X87) => {
                "compile with -msse2 -mfpmath=sse, or accept other last bits with the option `contract=free`"
            }
            Reason::Rounding(Rounding::VectorLibrary) => {
                "compile without -fveclib, or accept other last bits with the option `contract=free`"
            }
            Reason::Rounding(Rounding::Namesake) => "rename the function",
            Reason::Rounding(_) => {
                "compile with -ffp-contract=off, or accept other last bits with the option `contract=free`"
            }
            Reason::Volatile => "drop `volatile`, or move the access out of the nest",
            Reason::StackAllocation => "declare the array before the nest",
            Reason::LoopBound(Invalid::Loaded) => {
                "if the bound is always the same, read it into a variable before the nest"
            }
            Reason::UnboundedArray(_) if has_restrict => "declare the pointers `restrict`",
            Reason::Pragma => "remove the pragma",
            Reason::OptimisedForSize => "remove the attribute `cold` or `minsize`",
            Reason::StrictFloatingPoint => {
                "compile without -frounding-math, -ftrapping-math and -ffp-model=strict"
            }
            Reason::Budget => "raise the option `budget`",
            _ => return None,
        })
    }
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
