//! Names a nest by its code, so that a profile can find it again in a build without debug information, and after
//! edits elsewhere in its file.

use super::Region;
use crate::llvm::bindings::{Analyses, Loop, Value};
use crate::llvm::classify::effects::is_hint;
use itertools::Itertools;
use scoptile_formats::record::digest;

/// A digest of the nest's operations, with their types, numbers, callees and depths.
pub fn code_of(nest: Loop, analyses: Analyses) -> String {
    let describe = |operation: Value| {
        let depth = operation
            .block()
            .and_then(|block| analyses.loop_of(block))
            .map(|inner| inner.ancestry().position(|around| around == nest));
        let operands = operation.arguments();
        let numbers =
            operands.iter().map(|operand| (operand.integer(), operand.float().map(f64::to_bits)));
        // A symbol may hold a hash of the build's flags, which its name in the source does not.
        let callee = operation.callee_name();
        let callee = format!("{:#}", rustc_demangle::demangle(&callee));
        let kind = operation.kind_name();
        let predicate = (kind == "icmp").then(|| operation.predicate() as u32);
        format!(
            "{depth:?} {kind} {predicate:?} {} {callee} {:?}",
            operation.ty().text(),
            numbers.sorted().collect_vec()
        )
    };
    let operations = nest.blocks().into_iter().flat_map(|block| block.instructions());
    // The order of the blocks is LLVM's own, and says nothing of the source.
    digest(
        operations
            .filter(|operation| !is_hint(*operation))
            .map(describe)
            .sorted()
            .join("\n")
            .as_bytes(),
    )
}

impl Region {
    /// The code of its nests together.
    pub fn code(&self, analyses: Analyses) -> String {
        digest(self.nests().into_iter().map(|nest| code_of(nest, analyses)).join("").as_bytes())
    }
}
