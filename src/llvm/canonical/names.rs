//! Gives the copy's blocks and values the names that the user sees in the input.

use super::PrivateCopy;
use crate::llvm::bindings::Value;
use llvm_sys::LLVMTypeKind;

impl PrivateCopy {
    /// Canonicalisation merges blocks and renumbers values, but users look for the input's names.
    pub(super) fn restore_names(&mut self) {
        let mut numbers = self
            .original
            .parameters()
            .iter()
            .filter(|argument| argument.name().is_empty())
            .count()..;
        let mut label = |value: Value| {
            Some(value.name())
                .filter(|name| !name.is_empty())
                .or_else(|| numbers.next().map(|number| number.to_string()))
                .unwrap_or_default()
        };
        for block in self.original.blocks() {
            let origin = label(block.as_value());
            let is_header =
                self.analyses.loop_of(block).is_some_and(|innermost| innermost.header() == block);
            self.name_after(block.as_value(), &origin, is_header);
            for instruction in block.instructions() {
                if instruction.ty().kind() != LLVMTypeKind::LLVMVoidTypeKind {
                    self.name_after(instruction, &label(instruction), false);
                }
                if let Some(copied) = self.module.counterpart(instruction) {
                    self.origins.entry(copied).or_insert_with(|| origin.clone());
                }
            }
        }
    }

    /// Names the counterpart of `original`. One that has a name keeps it, unless `overrides`.
    fn name_after(&mut self, original: Value, name: &str, overrides: bool) {
        let Some(copied) = self
            .module
            .counterpart(original)
            .filter(|copied| !copied.is_constant() && !copied.is_argument())
        else {
            return;
        };
        if overrides || copied.name().is_empty() {
            copied.rename(name);
            self.numbered.extend(original.name().is_empty().then_some(original));
        }
    }
}
