//! Reads a phi after branches as a select on the conditions of those branches.
//!
//! ```text
//! if (i < 0) k = -i; else k = i;    =>    k = i < 0 ? -i : i
//! ```

use super::Extractor;
use super::expressions::{ExprReader, limited};
use crate::llvm::bindings::{Block, Opcode, Value};
use crate::scev::Expr;

impl Extractor<'_> {
    /// The immediate dominator of `join`, where the paths to it part. `None` for a loop's header.
    pub(super) fn fork_before(&self, join: Block) -> Option<Block> {
        let earlier = &self.region.blocks[..*self.block_index.get(&join)?];
        let fork = earlier.iter().rfind(|block| self.analyses.dominates(**block, join));
        fork.copied().filter(|_| self.flow.headed_by(join).is_none())
    }
}

impl ExprReader<'_, '_> {
    /// The value of a phi that is in no loop's header, such as an index that is reflected at a
    /// border.
    pub(super) fn joined_phi(&mut self, phi: Value) -> Option<Expr> {
        let (analyses, join) = (self.extractor.analyses, phi.block()?);
        let fork = self.extractor.fork_before(join)?;
        // The conditions use the counter of the loop around them, which is gone once that has
        // ended.
        analyses.loop_of(join).filter(|around| analyses.contains(*around, self.at))?;
        self.chosen_from(fork, phi)
    }

    /// The value that `phi` gets on the paths from `block`, if all lead to it and enter no loop.
    fn chosen_from(&mut self, block: Block, phi: Value) -> Option<Expr> {
        self.visit().ok()?;
        let (analyses, flow, join) = (self.extractor.analyses, self.extractor.flow, phi.block()?);
        if analyses.loop_of(block) != analyses.loop_of(join) {
            return None;
        }
        let mut values = vec![];
        for next in flow.normal_successors(block) {
            values.push(match next {
                _ if flow.headed_by(next).is_some() => return None,
                _ if next == join => {
                    let (_, value) = phi.incoming().into_iter().find(|(from, _)| *from == block)?;
                    self.value_at(value, self.at).ok()?
                }
                _ => self.chosen_from(next, phi)?,
            });
        }
        let end = block.terminator();
        match &values[..] {
            [only] => Some(only.clone()),
            [then, otherwise] if end.is(Opcode::LLVMBr) => {
                let condition = self.condition(end.operand(0)).ok()?;
                limited(Expr::chosen(&condition, then.clone(), otherwise.clone())).ok()
            }
            _ => None,
        }
    }
}
