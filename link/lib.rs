//! Links libLLVM, which a plugin must leave to its host.
//!
//! This is a crate of its own so that the library comes after isl on the linker's command line.
//! libLLVM exports Polly's isl, which would otherwise take the place of ours.

#[link(name = "LLVM")]
unsafe extern "C" {}
