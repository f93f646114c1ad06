//! scoptile is a polyhedral loop optimiser, and a plugin for LLVM's new pass manager.
//!
//! Data flows one way: IR, [`scop::Scop`], [`transform::Plan`], [`check::CheckedPlan`],
//! [`ast::Program`], IR. Only [`llvm`] knows LLVM, and only [`isl`] calls isl.

#![warn(clippy::undocumented_unsafe_blocks)]

#[cfg(feature = "llvm-19")]
extern crate llvm_sys_19 as llvm_sys;
#[cfg(feature = "llvm-20")]
extern crate llvm_sys_20 as llvm_sys;
#[cfg(feature = "llvm-21")]
extern crate llvm_sys_21 as llvm_sys;

#[cfg(any(test, feature = "link-llvm"))]
use scoptile_link as _;

pub mod analysis;
pub mod ast;
pub mod check;
pub mod isl;
pub mod jscop;
pub mod llvm;
pub mod optimize;
pub mod scev;
pub mod scop;
pub mod script;
pub mod target;
pub mod transform;
