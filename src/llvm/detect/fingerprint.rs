//! Names a nest by its code, so that a profile can find it again in a build without debug information, and after
//! edits elsewhere in its file.

use super::Region;
use crate::llvm::bindings::{Analyses, Loop, Opcode, Value};
use crate::llvm::classify::effects::is_hint;
use itertools::Itertools;
use scoptile_formats::record::digest;
use std::collections::HashMap;

/// A digest of the nest's operations, with their types, depths and operands. Values from outside the nest are all
/// alike, unless they are numbers.
pub fn code_of(nest: Loop, analyses: Analyses) -> String {
    let mut codes = HashMap::<Value, String>::new();
    // LLVM lists a loop's blocks in reverse post-order, so only a phi comes before its operands.
    for block in nest.blocks() {
        let depth = analyses
            .loop_of(block)
            .and_then(|inner| inner.ancestry().position(|around| around == nest));
        for operation in block.instructions().into_iter().filter(|operation| !is_hint(*operation)) {
            let describe = |operand: &Value| match codes
                .get(operand)
                .filter(|_| !operation.is(Opcode::LLVMPHI))
            {
                Some(code) => code.clone(),
                None => format!("{:?} {:?}", operand.integer(), operand.float()),
            };
            let mut operands = operation.arguments().iter().map(describe).collect_vec();
            if operation.is(Opcode::LLVMPHI) {
                operands.sort();
            }
            // A symbol may hold a hash of the build's flags, which its name in the source does not.
            let callee = format!("{:#}", rustc_demangle::demangle(&operation.callee_name()));
            let (kind, ty) = (operation.kind_name(), operation.ty().text());
            let text =
                format!("{depth:?} {kind} {:?} {ty} {callee} {operands:?}", operation.comparison());
            codes.insert(operation, digest(text.as_bytes()));
        }
    }
    digest(codes.into_values().sorted().join("").as_bytes())
}

impl Region {
    /// The code of its nests together.
    pub fn code(&self, analyses: Analyses) -> String {
        digest(self.nests().into_iter().map(|nest| code_of(nest, analyses)).join("").as_bytes())
    }
}
