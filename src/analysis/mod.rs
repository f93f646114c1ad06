//! What can be learnt from a [`Scop`](crate::scop::Scop) alone.

mod dependences;
mod direct;
mod private;
mod sections;
#[cfg(test)]
mod tests;

pub use dependences::{Dependence, DependenceKind, dependences, source_order};
pub use direct::{DirectDependences, Parallelism, parallelism};
pub(crate) use private::carries_values;
pub use private::{Obstacle, Privacy, PrivateArray, exposed_reads, privacy, private_arrays};
pub use sections::section_text;
