//! The structs of `packaging/scoptile.h`, field for field. The header says what they mean.

use super::arena::{List, Text};
use crate::llvm::bindings::Value;
use std::ffi::{c_char, c_int};

#[repr(C)]
pub struct Parameter {
    pub name: Text,
    pub expression: Text,
    pub value: Value,
}

#[repr(C)]
pub struct Assumption {
    pub reason: Text,
    pub fails_for: Text,
    pub text: Text,
    pub line: u32,
}

#[repr(C)]
pub struct Array {
    pub name: Text,
    pub source_name: Text,
    pub base: Value,
    pub base_offset: i64,
    pub element_bytes: i64,
    pub sizes: List<c_char>,
    pub may_overlap: List<c_char>,
}

#[repr(C)]
pub struct Loop {
    pub name: Text,
    pub header: Value,
    pub parent: *const Loop,
    pub line: u32,
}

#[repr(C)]
pub enum AccessKind {
    Read,
    MustWrite,
    MayWrite,
}

#[repr(C)]
pub struct Access {
    pub kind: AccessKind,
    pub array: *const Array,
    pub relation: Text,
    pub instruction: Value,
}

#[repr(C)]
pub struct Statement {
    pub name: Text,
    pub domain: Text,
    pub schedule: Text,
    pub innermost: *const Loop,
    pub line: u32,
    pub accesses: List<Access>,
}

#[repr(C)]
pub enum DependenceKind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    Reduction,
}

#[repr(C)]
pub struct Dependence {
    pub kind: DependenceKind,
    pub source: *const Statement,
    pub sink: *const Statement,
    pub array: *const Array,
    pub relation: Text,
}

#[repr(C)]
pub struct PrivateArray {
    pub within: *const Loop,
    pub array: *const Array,
    pub defined: Text,
    pub used: Text,
    pub live_out: Text,
}

#[repr(C)]
pub struct Parallelism {
    pub of: *const Loop,
    pub ordered: List<Array>,
    pub reduced: List<Array>,
    pub reused: List<Array>,
    pub is_parallel: c_int,
}

#[repr(C)]
pub struct Scop {
    pub context: Text,
    pub invalid_context: Text,
    pub parameters: List<Parameter>,
    pub assumptions: List<Assumption>,
    pub arrays: List<Array>,
    pub loops: List<Loop>,
    pub statements: List<Statement>,
    pub invariant_loads: List<Access>,
    pub error: Text,
    pub findings: Findings,
}

/// The last fields of a [`Scop`].
#[repr(C)]
#[derive(Default)]
pub struct Findings {
    pub dependences: List<Dependence>,
    pub parallelism: List<Parallelism>,
    pub private_arrays: List<PrivateArray>,
}

#[repr(C)]
pub struct Rejection {
    pub header: Value,
    pub name: Text,
    pub message: Text,
    pub line: u32,
}

#[repr(C)]
pub struct Analysis {
    pub error: Text,
    pub scops: List<Scop>,
    pub rejections: List<Rejection>,
}
