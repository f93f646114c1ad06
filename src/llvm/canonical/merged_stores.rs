//! Undoes InstCombine's merging of stores around a loop.
//!
//! ```text
//! s = 0;                                 c[i] = 0;
//! loop { c[i] = s; ...; s += a[k]; }  => loop { s = c[i]; ...; c[i] = s + a[k]; }
//! ```

use super::PrivateCopy;
use crate::llvm::bindings::{Block, Builder, Opcode, Value};

impl PrivateCopy {
    /// InstCombine merges the store before a loop and the one at its end into one store of a phi in
    /// the header. That turns the update of an element into a running scalar, so it is undone.
    pub(super) fn separate_merged_stores(&self) {
        let b = Builder::new(self.function);
        for each in self.analyses.loops(self.function) {
            let header = each.header();
            let Some(store) = header
                .instructions()
                .into_iter()
                .find(|first| first.touches_memory() || !first.always_continues())
            else {
                continue;
            };
            if !store.is(Opcode::LLVMStore) || store.is_volatile() || store.is_atomic() {
                continue;
            }
            let (phi, address) = (store.operand(0), store.operand(1));
            let is_fixed = address.block().is_none_or(|block| !self.analyses.contains(each, block));
            let is_direct = |(from, _): &(Block, Value)| from.successors() == [header];
            if !is_fixed
                || !phi.is(Opcode::LLVMPHI)
                || phi.block() != Some(header)
                || !phi.incoming().iter().all(is_direct)
            {
                continue;
            }
            b.locate(store.debug_location());
            for (from, value) in phi.incoming() {
                b.insert_before(from.terminator());
                b.clone_store(store, value);
            }
            b.insert_before(header.instructions()[header.phis().count()]);
            let load = b.load(phi.ty(), address, store.alignment());
            b.erase(store);
            // What follows the loop reads the element too, so that no value leaves the loop.
            let is_intact = std::iter::successors(load.next(), |later| later.next())
                .all(|later| !later.touches_memory() || later.is(Opcode::LLVMLoad));
            let leaving = (header.successors().into_iter())
                .filter(|next| is_intact && !self.analyses.contains(each, *next));
            for exit in leaving
                .filter(|exit| exit.as_value().users().len() == 1 && exit.phis().next().is_none())
            {
                b.insert_before(exit.instructions()[0]);
                let last = b.load(phi.ty(), address, load.alignment());
                let after = |user: &Value| {
                    !user.is(Opcode::LLVMPHI)
                        && user.block().is_some_and(|block| self.analyses.dominates(exit, block))
                };
                phi.users()
                    .into_iter()
                    .filter(after)
                    .for_each(|user| b.replace_operand(user, phi, last));
            }
            b.replace(phi, load);
        }
        self.analyses.forget(self.function);
        self.analyses.run(self.function, "dce");
    }
}
