//! Marks in the IR, by which a later run of the pass recognises the work of an earlier one.

/// A tag on loops that must not be taken again: the fallback beside a fast version, and the loops
/// of a function that the user has skipped.
pub const DONE: &str = "scoptile.done";

/// A tag on the loop over columns that canonicalisation has made from a flat loop. The source finds
/// the column anew in each iteration.
pub const COLUMNS: &str = "scoptile.columns";

/// A tag on a loop into which canonicalisation has inlined a helper.
pub const HAS_HELPER: &str = "scoptile.helper";

/// A tag on the nests of a function that a profile shows to be cold, for the callers that inline it.
pub const COLD: &str = "scoptile.cold";

/// An attribute of the functions that scoptile wrote.
pub const GENERATED: &str = "scoptile-generated";
