//! The coarse model of a nest whose body is too long for one statement per store.
//!
//! A summary has one statement for each block, which holds the block's accesses and none of its computation. That
//! is enough to prove that the iterations of the outermost loop are independent, and to guard them. They can then
//! run in the lanes of vectors, each with the source's own instructions in the source's order.

use super::{ArrayId, OpClass, Scalar, StatementId};
use crate::isl::Set;

/// What a summary knows beyond its statements.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The values of the outermost counter for which the loop's header runs.
    pub iterations: Set,
    /// The written arrays whose addresses are the same in all those iterations. Each lane needs a copy.
    pub scratch: Vec<ArrayId>,
    /// One for each instruction in the loop.
    pub work: Vec<Work>,
}

/// An instruction, as far as its cost goes.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub kind: WorkKind,
    pub spread: Spread,
    pub scalar: Scalar,
    /// Whether its block has made such an access to the element before. Once the guard has ruled out overlaps, LLVM
    /// keeps the element in a register in between.
    pub is_repeated: bool,
    /// The statement of its block.
    pub statement: StatementId,
    /// A guess at how often it runs in one iteration of the outermost loop.
    pub runs: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    Compute(OpClass),
    Load(Reach),
    Store(Reach),
}

/// How a value differs between the lanes. Each kind is more general than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// It is the same in all.
    Uniform,
    /// Each lane has a scalar of its own, as for counters and addresses.
    Scalars,
    Vector,
}

/// How the lanes reach their elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// All read the same one.
    Shared,
    /// They lie side by side.
    Contiguous,
    /// They lie side by side in the copies of a scratch array.
    Copies,
    ByLane,
}
