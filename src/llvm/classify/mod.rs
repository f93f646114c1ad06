//! Says what single instructions do, and what the pragmas on single loops ask for.

pub mod effects;
pub mod pragmas;
