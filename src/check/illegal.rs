//! Why the checker refuses a plan.

use crate::analysis::Dependence;
use crate::isl;
use crate::scop::{Reason, Rejection};

/// The checker's refusal: a broken dependence, a wrong access, a plan that makes no sense, or a failure of isl.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Illegal {
    #[error("it violates a dependence {}", .0.description)]
    Dependence(Box<Violation>),
    /// `parameters` are values for which it happens, each as `n = 2`.
    #[error("{difference}{}{}", if parameters.is_empty() { "" } else { ", for " }, parameters.join(", "))]
    Differs { difference: Box<Difference>, parameters: Vec<String> },
    #[error(transparent)]
    Malformed(#[from] Defect),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

/// A dependence that a plan breaks.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Its pairs are those that would swap, or run at once.
    pub dependence: Dependence,
    /// Names the array and both statements.
    pub description: String,
}

/// One instance or element at which changed accesses go wrong. Each is written as `A[1, 2]`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Difference {
    #[error("{instance} would not find the source's value of {needed} in {found}")]
    Read { instance: String, needed: String, found: String },
    #[error("{element} would end with another value")]
    Result { element: String },
    #[error("{instance} would write {element}, which the source may leave alone")]
    Write { instance: String, element: String },
    #[error("{instance} would touch {element}, which lies outside the array")]
    OutOfBounds { instance: String, element: String },
}

impl From<Illegal> for Rejection {
    fn from(illegal: Illegal) -> Self {
        match illegal {
            Illegal::Isl(error) => error.into(),
            refusal => Reason::Bug(format!("the checker refused the plan: {refusal}")).into(),
        }
    }
}

/// A way in which a plan would be wrong even if it kept every dependence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Defect {
    #[error("a statement's instances are never run")]
    InstancesNeverRun,
    #[error("the loops do not tell a statement's instances apart")]
    InstancesNotSeparated,
    #[error("a sequence drops instances")]
    InstancesDropped,
    #[error("a sequence repeats instances")]
    InstancesRepeated,
    #[error("a statement is split inside lanes")]
    SplitInsideLanes,
    #[error("a loop has no index for a statement")]
    MissingIndex,
    #[error("a loop has no index for some instances")]
    PartialIndex,
    #[error("a loop inside lanes differs between them")]
    LoopVariesWithLane,
    #[error("threads would not keep the order in which calls set errno")]
    ErrnoOnThreads,
    #[error("a strip is empty, or hides another")]
    BadStrip,
    #[error("a strip stretches without threads, or around a buffer")]
    BadStretch,
    #[error("a wavefront has only one loop")]
    WavefrontOfOneLoop,
    #[error("a wavefront is not over tiles")]
    WavefrontWithoutTiles,
    #[error("lanes hold lanes or a pack")]
    NestedInLanes,
    #[error("lanes do not fit a statement")]
    LanesDoNotFit,
    #[error("a lane's direction moves another")]
    LanesInterfere,
    #[error("a lane's direction leaves the iteration of a loop around")]
    LaneLeavesIteration,
    #[error("one lane touches an element that another writes")]
    LanesShareElement,
    #[error("lanes have no strip around them")]
    LanesWithoutStrip,
    #[error("lanes differ in their iterations")]
    LanesDifferInIterations,
    #[error("statements differ in their lanes")]
    StatementsDifferInLanes,
    #[error("a test is not of its statement's condition")]
    TestOfOtherValue,
    #[error("a loop on threads is inside another")]
    NestedThreads,
    #[error("a cache holds a temporary, or meets lanes")]
    MisplacedCache,
    #[error(
        "a reference that uses the copy shares an element with one that does not, and would miss or undo a store"
    )]
    CacheGoesStale,
    #[error("a copy serves some references that an outer copy serves, and some that it does not")]
    CacheOfMixedPlaces,
    #[error("a subscript of the array is not affine")]
    CacheOfUnknownElements,
    #[error("the array is not accessed one element at a time")]
    CacheOfPartialElements,
    #[error("a cache's layout misses a dimension")]
    IncompleteLayout,
    #[error("the copy would touch elements that the source touches only under a condition")]
    CacheOfConditionalElements,
    #[error("an access has changed without a record")]
    ChangeNotRecorded,
    #[error(
        "an array with a changed access is not accessed one whole element at a time, by affine subscripts"
    )]
    ChangeOfPartialElements,
    #[error("a scalar is used beside its copies")]
    ScalarBesideCopies,
    #[error("a value flows between private copies")]
    FlowBetweenCopies,
    #[error("a private copy is read before it is filled")]
    CopyNotFilled,
    #[error("a private copy is not written back")]
    CopyNotWrittenBack,
    #[error("an array in memory is given a buffer")]
    BufferForMemory,
    #[error("a buffer inside lanes holds several values")]
    BufferInsideLanes,
    #[error("a buffer misses a user")]
    BufferMissesUser,
    #[error("a value outlives its buffer")]
    ValueOutlivesBuffer,
    #[error("two live elements share a place in a buffer")]
    BufferTooSmall,
    #[error("a packed value has an effect, or depends on a counter")]
    PackOfImpureValue,
    #[error("a packed value is never computed")]
    PackNotFilled,
    #[error("a packed value has an unknown subscript")]
    PackOfUnknownElements,
    #[error("a packed value differs between its users")]
    PackDiffersBetweenUsers,
    #[error("a packed value is changed after it is packed")]
    PackGoesStale,
    #[error("a promoted element is not one that a single lane stores")]
    PromotedElementShared,
    #[error("a promoted element is also reached through memory")]
    PromotedElementAliased,
    #[error("a promoted element may not exist, since the source touches it only under a condition")]
    PromotedElementConditional,
}

pub(super) fn require(holds: bool, otherwise: Defect) -> Result<(), Illegal> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
