//! Pairs of values that a loop exchanges in every iteration: two buffers, and their lengths.

use super::Extractor;
use crate::llvm::analyses::Loop;
use crate::llvm::ir::{Block, Opcode, Value};
use crate::scev::{Expr, Invalid, InvariantId, Kind};
use crate::scop::{Access, Reason, Rejection};
use itertools::Itertools;

pub(super) struct Exchange {
    /// The two values before the loop.
    pub values: [InvariantId; 2],
    /// Which of them it is in each iteration, 0 or 1.
    pub parity: Expr,
}

/// A header's phi, or a place in memory that is read before the one store that every iteration makes to it.
struct Holder {
    own: Loop,
    /// The phi, or a load.
    reader: Value,
    /// The phi, or the store.
    writer: Value,
    /// What it holds in the next iteration.
    next: Value,
}

impl Extractor<'_> {
    /// For a value that is used in `at`, whether the pair is held in phis or in memory.
    pub(super) fn exchange(&mut self, value: Value, at: Block) -> Option<Exchange> {
        let first = self.holder_of(value)?;
        let second = self.holder_of(first.next).filter(|second| second.own == first.own)?;
        let back = self
            .holder_of(second.next)
            .filter(|back| back.writer == first.writer && back.writer != second.writer)?;
        let (own, is_second) =
            (first.own, self.positions[&first.writer] > self.positions[&second.writer]);
        let mut values = [self.initial(&back)?, self.initial(&second)?];
        values.rotate_left(is_second.into());
        let counter = self.counter(self.region.depth_of(own) - 1, 64);
        let operands = vec![counter, Expr::constant(64, is_second.into())];
        let sum = Expr::new(64, Kind::Add { operands, no_signed_wrap: true });
        let parity = Expr::new(64, Kind::ZeroExtend(Expr::new(1, Kind::Truncate(sum))));
        self.swapping_stores.extend([first.writer, second.writer]);
        self.analyses.contains(own, at).then_some(Exchange { values, parity })
    }

    /// Refuses a swap in memory if the model has another write to one of its places. Pointers that LLVM
    /// takes for different objects may lead into one array, and then no guard keeps them apart.
    pub(super) fn confirm_exchanges(&self, accesses: &[(Value, Access)]) -> Result<(), Rejection> {
        let writes = accesses.iter().filter(|(_, access)| access.writes());
        let swaps = writes.clone().filter(|(store, _)| self.swapping_stores.contains(store));
        for ((store, own), (writer, other)) in swaps.cartesian_product(writes) {
            if store != writer
                && own.array == other.array
                && !own.relation.range().is_disjoint(&other.relation.range())?
            {
                return Err(Reason::VaryingBase(Invalid::Loaded).at(writer.location()));
            }
        }
        Ok(())
    }

    fn holder_of(&mut self, value: Value) -> Option<Holder> {
        // Rust swaps pointers as integers.
        let is_cast = (value.is(Opcode::LLVMIntToPtr) || value.is(Opcode::LLVMPtrToInt))
            && self.module.stored_size(value.ty())
                == self.module.stored_size(value.operand(0).ty());
        let reader = Some(if is_cast { value.operand(0) } else { value })
            .filter(|each| self.is_inside(*each))?;
        if let Some((_, (_, next))) = self.phi_inputs(reader) {
            return Some(Holder {
                own: self.flow.headed_by(reader.block()?)?,
                reader,
                writer: reader,
                next,
            });
        }
        let store = self.only_store_to(Some(reader).filter(|each| each.is(Opcode::LLVMLoad))?)?;
        let (block, own) = (store.block()?, self.analyses.loop_of(store.block()?)?);
        let (_, (latch, _)) = own.header().phis().find_map(|phi| self.phi_inputs(phi))?;
        // Only an outermost loop starts with what the region does.
        let is_like_phi = own.parent() == self.region.parent
            && self.analyses.dominates(block, latch)
            && self.analyses.contains(own, reader.block()?)
            && self.positions[&reader] < self.positions[&store];
        is_like_phi.then(|| Holder { own, reader, writer: store, next: store.operand(0) })
    }

    fn initial(&mut self, holder: &Holder) -> Option<InvariantId> {
        if let Some(((_, start), _)) = self.phi_inputs(holder.reader) {
            return self.invariant(start).ok();
        }
        let address = self.invariant(holder.reader.operand(0)).ok()?;
        Some(self.shared_invariant("load before a swap".to_owned(), holder.reader, vec![address]))
    }

    /// The one store that may write where `load` reads, if it writes exactly there. A store to another
    /// object is left to the guard, or to `confirm_exchanges`.
    fn only_store_to(&mut self, load: Value) -> Option<Value> {
        let target = |writer: Value| writer.operand(u32::from(writer.is(Opcode::LLVMStore)));
        let object = load.operand(0).underlying_object();
        let writers =
            self.writers.iter().copied().filter(|each| target(*each).underlying_object() == object);
        let store =
            writers.filter(|each| self.analyses.may_clobber(*each, load)).exactly_one().ok()?;
        let size = |value: Value| self.module.stored_size(value.ty());
        let fits = store.is(Opcode::LLVMStore) && size(store.operand(0)) == size(load);
        (fits && self.invariant(target(store)).ok()? == self.invariant(load.operand(0)).ok()?)
            .then_some(store)
    }
}
