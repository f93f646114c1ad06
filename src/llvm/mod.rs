//! Everything that knows LLVM. Each module may use only those above it in this table.
//!
//! | Module | Job |
//! | --- | --- |
//! | `bindings` | Safe handles on LLVM's C API, and on the C++ bridge for what that lacks |
//! | `host` | Facts about the machine and the system that a function is built for |
//! | `classify` | What single instructions do, and what pragmas ask for |
//! | `canonical` | The private copy of a function, in the form that the model expects |
//! | `detect` | The regions that may be SCoPs |
//! | `preserve` | What a fast version must not disturb: the last bits, and the size of the frame |
//! | `extract` | From a region to a [`Scop`](crate::scop::Scop) |
//! | `emit` | From a [`Program`](crate::ast::Program) to IR |
//! | `budget` | The bound on compile time |
//! | `remarks` | What the user is told about each nest |
//! | `driver` | The stages that a function goes through |
//! | `passes` | The entry points for a pass manager, and their state |
//! | `api` | The same stages, for a Rust program |
//! | `c_api` | The analysis, for passes in C and C++ |

mod api;
mod bindings;
mod budget;
mod c_api;
mod canonical;
mod classify;
mod detect;
mod driver;
mod emit;
mod extract;
mod host;
#[cfg(test)]
mod oracle;
mod passes;
mod preserve;
mod remarks;

pub use api::{Analysis, EmitError};
pub use inkwell;
