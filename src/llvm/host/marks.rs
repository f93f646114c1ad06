//! Marks in the IR, by which a later run of the pass recognises the work of an earlier one.

/// A tag on loops that must not be taken again: the fallback beside a fast version, and the loops
/// of a function that the user has skipped.
pub const DONE: &str = "scoptile.done";

/// An attribute of the functions that scoptile wrote.
pub const GENERATED: &str = "scoptile-generated";
