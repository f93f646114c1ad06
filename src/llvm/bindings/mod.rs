//! Safe handles on LLVM's IR and analyses. Nothing here makes a decision.
//!
//! Most calls go to LLVM's C API. What that lacks, such as ScalarEvolution, goes through the C++ files
//! in `bridge/`.

mod analyses;
mod annotations;
mod bridge;
mod builder;
mod debug_info;
mod diagnostics;
mod ir;
mod managers;
mod scratch_module;
mod structured;

pub use analyses::{Analyses, Evolution, Loop, Scev, ScevKind};
pub use bridge::{Opaque, scoptile_register_passes};
pub use builder::{Builder, Predicate};
pub use diagnostics::RemarkKind;
pub use ir::{Block, Function, Metadata, Module, Opcode, Type, Value, c_text};
pub use managers::Managers;
pub use scratch_module::ScratchModule;
pub use structured::Variable;
