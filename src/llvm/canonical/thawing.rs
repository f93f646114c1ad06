//! Takes the `freeze` off subscripts. LLVM adds one when it moves a bounds check out of a loop, and ScalarEvolution
//! cannot see through it. That has happened by the time that the pass runs in a linker.
//!
//! ```text
//! freeze(i * n + j)    =>    i * freeze(n) + j
//! ```

use super::PrivateCopy;
use crate::llvm::bindings::{Builder, Loop, Opcode::*, Value};
use itertools::Itertools;

const MAX_DEPTH: usize = 6;

impl PrivateCopy {
    pub(super) fn thaw_subscripts(&self) {
        let nest_of = |frozen: Value| {
            let nest = self.analyses.loop_of(frozen.block()?)?.ancestry().last()?;
            let is_word = frozen.ty().integer_width() == Some(64);
            (is_word && self.can_thaw(frozen.operand(0), nest, MAX_DEPTH)).then_some((frozen, nest))
        };
        let frozen = self.function.instructions().filter(|value| value.is(LLVMFreeze));
        let frozen = frozen.filter_map(nest_of).collect_vec();
        if frozen.is_empty() {
            return;
        }
        let b = Builder::new(self.function);
        for (frozen, nest) in frozen {
            b.insert_before(frozen);
            b.replace(frozen, self.thawed(&b, frozen.operand(0), nest));
        }
        drop(b);
        self.analyses.invalidate(self.function);
        self.analyses.run(self.function, "instsimplify,early-cse<memssa>");
    }

    fn is_inside(&self, value: Value, nest: Loop) -> bool {
        value.block().is_some_and(|block| self.analyses.contains(nest, block))
    }

    fn can_thaw(&self, value: Value, nest: Loop, depth: usize) -> bool {
        match value.opcode() {
            _ if !self.is_inside(value, nest) => true,
            Some(LLVMAdd | LLVMSub | LLVMMul) if depth > 0 => {
                value.arguments().into_iter().all(|operand| self.can_thaw(operand, nest, depth - 1))
            }
            Some(LLVMPHI) => never_wraps(value),
            _ => false,
        }
    }

    /// The same arithmetic without the flags that could make it poison.
    fn thawed(&self, b: &Builder, value: Value, nest: Loop) -> Value {
        if !self.is_inside(value, nest) {
            return if value.integer().is_some() { value } else { b.freeze(value) };
        }
        if value.is(LLVMPHI) {
            return value;
        }
        let operands = value.arguments().into_iter().map(|operand| self.thawed(b, operand, nest));
        b.clone_instruction(value, &operands.collect_vec(), 0, false)
    }
}

/// Whether a 64-bit phi counts up by 1 from a small constant. No program runs long enough for that to overflow.
fn never_wraps(counter: Value) -> bool {
    counter.arguments().into_iter().all(|input| match input.integer() {
        Some(start) => (0..1 << 32).contains(&start),
        None => {
            input.is(LLVMAdd)
                && input.operand(0) == counter
                && input.operand(1).integer() == Some(1)
        }
    })
}
