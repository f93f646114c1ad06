//! The cost model: how long a schedule takes under a workload.
//!
//! It has two halves, as Halide's autoscheduler has. `count` and the modules below it count what a
//! schedule does, with no prices and no isl. `weights` turns those [`Features`] into cycles, by numbers
//! that `benches/model/fit.py` has fitted to timings.

pub mod baseline;
mod count;
mod features;
mod kernel;
mod latency;
mod misses;
mod step;
mod weights;

pub use count::{Candidate, Model};
pub use features::{Counts, Feature, Features, Resource};
pub use kernel::Kernel;
pub use misses::{Footprint, Group};
