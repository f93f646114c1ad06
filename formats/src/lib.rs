//! What the plugin and the `scoptile` command must agree on. Nothing here knows LLVM or isl.

pub mod counts;
pub mod options;
pub mod profile;
pub mod record;
