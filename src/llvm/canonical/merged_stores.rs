//! Undoes InstCombine's merging of stores around a loop.
//!
//! ```text
//! s = 0;                                 c[i] = 0;
//! loop { c[i] = s; ...; s += a[k]; }  => loop { s = c[i]; ...; c[i] = s + a[k]; }
//! ```

use super::PrivateCopy;
use crate::llvm::bindings::{Block, Builder, Loop, Opcode, Value};

impl PrivateCopy {
    /// InstCombine merges the store before a loop and the one at its end into one store of a phi in
    /// the header. That turns the update of an element into a running scalar, so it is undone.
    pub(super) fn separate_merged_stores(&self) {
        let b = Builder::new(self.function);
        for candidate in self.analyses.loops(self.function) {
            if let Some(store) = self.merged_store(candidate) {
                self.separate_store(&b, candidate, store);
            }
        }
        self.analyses.invalidate(self.function);
        self.analyses.run(self.function, "dce");
    }

    /// The store of a header's phi to a fixed address, if that is the first effect of the header.
    fn merged_store(&self, of: Loop) -> Option<Value> {
        let header = of.header();
        let has_effect =
            |instruction: &Value| instruction.touches_memory() || !instruction.always_continues();
        let store = header.instructions().into_iter().find(has_effect)?;
        if !store.is(Opcode::LLVMStore) || store.is_volatile() || store.is_atomic() {
            return None;
        }
        let (phi, address) = (store.operand(0), store.operand(1));
        let is_fixed = address.block().is_none_or(|block| !self.analyses.contains(of, block));
        let leads_only_to_header = |(from, _): &(Block, Value)| from.successors() == [header];
        let is_merged = is_fixed
            && phi.is(Opcode::LLVMPHI)
            && phi.block() == Some(header)
            && phi.incoming().iter().all(leads_only_to_header);
        is_merged.then_some(store)
    }

    /// Moves the store into each predecessor of the header, and replaces the phi by a load.
    fn separate_store(&self, b: &Builder, of: Loop, store: Value) {
        let (header, phi, address) = (of.header(), store.operand(0), store.operand(1));
        b.locate(store.debug_location());
        for (from, value) in phi.incoming() {
            b.insert_before(from.terminator());
            b.clone_store(store, value);
        }
        b.insert_before(header.instructions()[header.phis().count()]);
        let load = b.load(phi.ty(), address, store.alignment());
        b.erase(store);
        // Code after the loop loads the element too, so that no value leaves the loop. That is
        // right only if the rest of the header cannot have changed the element.
        let is_intact = std::iter::successors(load.next(), |later| later.next())
            .all(|later| !later.touches_memory() || later.is(Opcode::LLVMLoad));
        let exits = (header.successors().into_iter())
            .filter(|next| is_intact && !self.analyses.contains(of, *next));
        for exit in
            exits.filter(|exit| exit.as_value().users().len() == 1 && exit.phis().next().is_none())
        {
            b.insert_before(exit.instructions()[0]);
            let last = b.load(phi.ty(), address, load.alignment());
            let is_after = |user: &Value| {
                !user.is(Opcode::LLVMPHI)
                    && user.block().is_some_and(|block| self.analyses.dominates(exit, block))
            };
            for user in phi.users().into_iter().filter(is_after) {
                b.replace_operand(user, phi, last);
            }
        }
        b.replace(phi, load);
    }
}
