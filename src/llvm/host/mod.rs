//! Facts about the function's surroundings: its CPU, its operating system, and what earlier runs of
//! the plugin have left on it.

mod machine;
pub mod marks;
pub mod platform;

pub use machine::{machine_of, target_of};
