//! Marks in the IR, by which a later run of the pass recognises the work of an earlier one.

/// On the loops that stand beside a fast version, and on those of a skipped function.
pub const DONE: &str = "scoptile.done";

/// On the functions that scoptile wrote.
pub const GENERATED: &str = "scoptile-generated";
