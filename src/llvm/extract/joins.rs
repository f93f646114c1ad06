//! A phi after branches, as the choice that those branches make.

use super::expressions::{ExprReader, limited};
use crate::llvm::bindings::{Block, Opcode, Value};
use crate::scev::Expr;

impl ExprReader<'_, '_> {
    /// The value of a phi that is in no loop's header, such as a mirrored index at a border.
    pub(super) fn joined_phi(&mut self, phi: Value) -> Option<Expr> {
        let (analyses, join) = (self.extractor.analyses, phi.block()?);
        let earlier = &self.extractor.region.blocks[..*self.extractor.block_index.get(&join)?];
        let fork = *earlier.iter().rfind(|block| analyses.dominates(**block, join))?;
        // After their loop the branches have no iteration to be asked about.
        analyses.loop_of(join).filter(|own| analyses.contains(*own, self.at))?;
        self.chosen_from(fork, phi)
    }

    /// What `phi` gets on the way from `block`, if every way leads to it without passing a loop.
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
