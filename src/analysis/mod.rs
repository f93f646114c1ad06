//! Analyses that need nothing but a [`Scop`](crate::scop::Scop).
//!
//! - [`dependences()`] finds all pairs of instances whose order matters. The optimiser and the
//!   checker work with these.
//! - [`DirectDependences`] keeps only the pairs with no write in between, by dataflow analysis.
//! - [`privacy`] tells whether each iteration of a loop could have its own copy of an array, and
//!   [`private_arrays`] reports on that for every loop and array.
//! - [`parallelism()`] tells what keeps a loop from running in parallel.
//! - [`scop_graph`] draws the dependences.

mod definitions;
mod dependences;
mod direct;
mod graph;
mod masks;
mod parallelism;
mod private;
mod private_report;
mod sections;
#[cfg(test)]
mod tests;

pub use definitions::{defines_before_use, exposed_reads, left_undefined, reads_undefined};
pub use dependences::{
    Dependence, DependenceKind, dependences, dependences_in_order, source_order,
};
pub use direct::{DirectDependences, direct_dependences};
pub use graph::{function_graph, note_graph, scop_graph};
pub use parallelism::{Parallelism, is_carried, parallelism};
pub(crate) use private::carries_values;
pub use private::{Privacy, can_copy_in, is_needed_after, privacy, writes_conditionally};
pub use private_report::{Obstacle, PrivateArray, private_arrays};
pub use sections::section_text;
