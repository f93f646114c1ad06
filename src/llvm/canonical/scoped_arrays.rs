//! Moves a variable-length array out of the loops that do not change its length.
//!
//! ```text
//! for (i = 0; i < m; i++) {        { double line[0 < m ? n : 0];
//!   double line[n];          =>      for (i = 0; i < m; i++) …
//!   …                              }
//! }
//! ```
//!
//! No region can hold an allocation. Outside the loop it is a work array like any other, and takes as much of the
//! stack as before. The length need not make sense where the loop does not run, so there it is 0.

use super::PrivateCopy;
use crate::llvm::bindings::{Block, Builder, Loop, Opcode, Value};
use crate::llvm::classify::effects::effect;
use itertools::Itertools;
use std::collections::HashMap;

/// The longest chain of instructions that is repeated in front of a loop.
const MAX_CHAIN: usize = 8;

/// The arrays that one scope in a loop's body declares.
struct Scope {
    of: Loop,
    preheader: Block,
    exit: Block,
    save: Value,
    arrays: Vec<Value>,
    /// The header's condition, if it comes before the scope, with the value that leads there.
    entry_test: Option<(Value, bool)>,
}

impl PrivateCopy {
    pub fn hoist_scoped_arrays(&self) {
        let is_save = |instruction: Value| instruction.is_intrinsic("stacksave");
        while self.function.instructions().any(is_save) {
            let loops = self.analyses.loops(self.function);
            let Some(scope) = loops.into_iter().find_map(|of| self.movable_scope(of)) else {
                return;
            };
            self.hoist(&scope);
            self.analyses.invalidate(self.function);
        }
    }

    /// `None` unless the scope is all that keeps the loop from being a region, and every iteration enters it.
    fn movable_scope(&self, of: Loop) -> Option<Scope> {
        let (analyses, header, blocks) = (self.analyses, of.header(), of.blocks());
        let code = blocks.iter().flat_map(|block| block.instructions());
        let obstacles =
            code.filter(|instruction| effect(*instruction, analyses).is_err()).collect_vec();
        let arrays =
            obstacles.iter().copied().filter(|array| array.is(Opcode::LLVMAlloca)).collect_vec();
        let save = arrays.iter().map(|array| self.save_before(*array)).all_equal_value().ok()??;
        let (body, restores) = (save.block()?, save.users());
        let is_whole = obstacles.len() == arrays.len() + 1 + restores.len()
            && restores.iter().all(|restore| obstacles.contains(restore));

        let edges =
            blocks.iter().flat_map(|from| from.successors().into_iter().map(|to| (*from, to)));
        let (exiting, exit) = edges.filter(|(_, to)| !blocks.contains(to)).exactly_one().ok()?;
        let sources = header.as_value().users().into_iter().filter_map(Value::block);
        let preheader = sources.filter(|block| !blocks.contains(block)).exactly_one().ok()?;
        let entry_test = match header.successors()[..] {
            _ if body == header && exiting.successors().contains(&header) => None,
            [first, second]
                if header.terminator().is(Opcode::LLVMBr) && [first, second] == [body, exit] =>
            {
                Some((header.terminator().operand(0), true))
            }
            [first, second]
                if header.terminator().is(Opcode::LLVMBr) && [first, second] == [exit, body] =>
            {
                Some((header.terminator().operand(0), false))
            }
            _ => return None,
        };
        let is_movable = is_whole
            && analyses.loop_of(body) == Some(of)
            && preheader.successors() == [header]
            && exit.as_value().users().len() == 1
            && arrays
                .iter()
                .all(|array| self.is_known_ahead(array.operand(0), of, false, MAX_CHAIN))
            && entry_test.is_none_or(|(test, _)| self.is_known_ahead(test, of, true, MAX_CHAIN));
        is_movable.then_some(Scope { of, preheader, exit, save, arrays, entry_test })
    }

    /// Whether the value of the first iteration can be computed in front of the loop. Only if it `may_vary` can
    /// later iterations have another.
    fn is_known_ahead(&self, value: Value, of: Loop, may_vary: bool, chain: usize) -> bool {
        match value.block().filter(|block| self.analyses.contains(of, *block)) {
            None => true,
            Some(block) if value.is(Opcode::LLVMPHI) => may_vary && block == of.header(),
            Some(_) => {
                let is_known =
                    |operand: Value| self.is_known_ahead(operand, of, may_vary, chain - 1);
                chain > 0
                    && value.is_speculatable()
                    && !value.touches_memory()
                    && !value.is(Opcode::LLVMFreeze)
                    && value.arguments().into_iter().all(is_known)
            }
        }
    }

    fn hoist(&self, scope: &Scope) {
        let b = Builder::new(self.function);
        let restores = scope.save.users();
        b.insert_before(scope.exit.instructions()[scope.exit.phis().count()]);
        b.clone_instruction(restores[0], &[scope.save], 0, true);
        restores.into_iter().for_each(|restore| b.erase(restore));

        b.insert_before(scope.preheader.terminator());
        let from_preheader = |phi: Value| {
            Some((phi, phi.incoming().into_iter().find(|(from, _)| *from == scope.preheader)?.1))
        };
        let mut ahead = scope.of.header().phis().filter_map(from_preheader).collect();
        let test = scope
            .entry_test
            .map(|(test, enters)| (self.compute_ahead(&b, test, scope.of, &mut ahead), enters));
        b.replace(scope.save, b.clone_instruction(scope.save, &[], 0, true));
        for &array in &scope.arrays {
            let length = self.compute_ahead(&b, array.operand(0), scope.of, &mut ahead);
            let length = match test {
                Some((test, true)) => b.select(test, length, length.ty().zero()),
                Some((test, false)) => b.select(test, length.ty().zero(), length),
                None => length,
            };
            let (moved, name) = (b.clone_instruction(array, &[length], 0, true), array.name());
            b.replace(array, moved);
            moved.rename(&name);
        }
    }

    /// Computes a value that [is known ahead](Self::is_known_ahead). `known` has the values that are there already.
    fn compute_ahead(
        &self,
        b: &Builder,
        value: Value,
        of: Loop,
        known: &mut HashMap<Value, Value>,
    ) -> Value {
        if value.block().is_none_or(|block| !self.analyses.contains(of, block)) {
            return value;
        }
        if let Some(ahead) = known.get(&value) {
            return *ahead;
        }
        let operands =
            value.arguments().into_iter().map(|operand| self.compute_ahead(b, operand, of, known));
        let ahead = b.clone_instruction(value, &operands.collect_vec(), 0, false);
        known.insert(value, ahead);
        ahead
    }
}
