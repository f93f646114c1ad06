//! Reads a subscript that data chooses from two affine ones as two accesses, of which one is made.
//!
//! ```text
//! x = q[wind[i] > 0 ? i - 1 : i + 1];    =>    x = wind[i] > 0 ? q[i - 1] : q[i + 1];
//! ```
//!
//! The dependences are then exact, and vectors need no gather.

use super::Extractor;
use crate::llvm::bindings::{Block, Opcode, Scev, Value};
use crate::scev::Expr;
use std::collections::HashSet;

/// How many of the instructions behind an address are searched for the condition.
const MAX_SEARCHED: usize = 32;

impl Extractor<'_> {
    /// A condition that makes the `offset` of `load` affine once its value is known, with the offsets for
    /// true and for false.
    pub(super) fn alternatives(
        &mut self,
        load: Value,
        offset: Scev,
        at: Block,
    ) -> Option<(Value, [Expr; 2])> {
        self.conditions_behind(load.operand(0), at).into_iter().find_map(|condition| {
            let before = self.checkpoint();
            let [then, otherwise] = [true, false].map(|truth| {
                let mut reader = self.reader_at(at);
                reader.given = Some((condition, truth));
                reader.is_subscript = true;
                reader.scev(offset).ok().filter(|offset| offset.class().is_ok())
            });
            let both = then.zip(otherwise);
            if both.is_none() {
                self.rewind(before);
            }
            both.map(|(then, otherwise)| (condition, [then, otherwise]))
        })
    }

    /// The truth values that `pointer` is computed from, and those of the branches in front of its phis. A
    /// value counts only if it is computed on every path to `at`, in a loop that has not ended by then.
    fn conditions_behind(&self, pointer: Value, at: Block) -> Vec<Value> {
        let (mut seen, mut waiting, mut found) = (HashSet::new(), vec![pointer], vec![]);
        while let Some(value) = waiting.pop().filter(|_| seen.len() < MAX_SEARCHED) {
            if !self.is_inside(value) || !seen.insert(value) {
                continue;
            }
            if value.ty().integer_width() == Some(1) {
                found.push(value);
            } else if value.is(Opcode::LLVMPHI) {
                let fork = value.block().and_then(|join| self.fork_before(join));
                let ends = fork.map(Block::terminator).filter(|end| end.operand_count() == 3);
                waiting.extend(ends.filter(|end| end.is(Opcode::LLVMBr)).map(|end| end.operand(0)));
            } else if !value.touches_memory() {
                waiting.extend(value.arguments());
            }
        }
        let is_current = |block: Block| {
            self.analyses.dominates(block, at)
                && self
                    .analyses
                    .loop_of(block)
                    .is_some_and(|around| self.analyses.contains(around, at))
        };
        found.into_iter().filter(|condition| condition.block().is_some_and(is_current)).collect()
    }
}
