//! What the plugin and the `scoptile` command must agree on. Nothing here knows LLVM or isl.

pub mod options;
pub mod record;
