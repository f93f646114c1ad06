//! Leads from the values of a private copy back to those of the function.

use super::PrivateCopy;
use crate::llvm::bindings::{Block, Loop, Value};

impl PrivateCopy {
    /// The instruction, argument or global that a value of the copy is the clone of. `None` for one that
    /// canonicalisation has made, even if it has taken another's place.
    pub fn original_of(&self, copied: Value) -> Option<Value> {
        if copied.is_global_variable() {
            return self.original.module().variable(&copied.name());
        }
        if let Some(index) =
            self.function.parameters().iter().position(|argument| *argument == copied)
        {
            return Some(self.original.parameters()[index]);
        }
        // A new instruction may have the address of a clone that was deleted.
        let original = *self.cloned_from.get(&copied)?;
        (self.module.counterpart(original) == Some(copied)).then_some(original)
    }

    /// The header of the function's loop that a loop of the copy has come from.
    pub fn original_header(&self, copied: Loop) -> Option<Block> {
        let headers = self.analyses.loops(self.original).into_iter().map(Loop::header);
        let is_source = |header: &Block| {
            self.module.counterpart(header.as_value()) == Some(copied.header().as_value())
        };
        headers.into_iter().find(is_source)
    }
}
