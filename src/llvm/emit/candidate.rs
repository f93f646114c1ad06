//! Lets `scoptile tune` choose by an environment variable which of a nest's candidates runs.

use super::Emitter;
use crate::llvm::bindings::{Opcode::*, Predicate::*, Value};
use scoptile_formats::counts::CANDIDATE_VARIABLE;

/// Holds the variable's first byte once it has been read.
const WORD: &str = "scoptile.candidate";

impl Emitter<'_> {
    /// The digit that the variable holds, or 0 if it is not set.
    pub(super) fn candidate(&self) -> Value {
        let (b, word) = (&self.b, self.b.shared_table(WORD, 1));
        b.only_if(b.compare(LLVMIntEQ, b.load_shared(word), b.int(0)), || {
            let text = b.call_external("getenv", b.pointer(), &[b.text(CANDIDATE_VARIABLE)]);
            let text = b.select(b.is_nonzero(text), text, b.text("0"));
            b.store_shared(b.resize(b.load(b.module.integer(8), text, 1), b.word(), false), word);
        });
        b.binary(LLVMSub, b.load_shared(word), b.int(b'0'.into()))
    }
}
