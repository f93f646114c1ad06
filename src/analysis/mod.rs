//! What can be learnt from a [`Scop`](crate::scop::Scop) alone.

mod dependences;
mod private;

pub use dependences::{Dependence, DependenceKind, dependences, reduction, source_order};
pub use private::{Privacy, exposed_reads, privacy};
