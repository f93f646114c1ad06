//! Guesses that two buffers which a loop swaps in every iteration have one length, and that nothing else
//! writes the variables that hold them.
//!
//! ```text
//! for t: { step(to, from); swap(to, from); }  =>  for t: step(both[(t + 1) % 2], both[t % 2]);
//! ```

use super::Guess;
use crate::llvm::bindings::{Block, Loop, Opcode, Scev, Value};
use crate::llvm::extract::bases::Address;
use crate::llvm::extract::expressions::ExprReader;
use crate::llvm::extract::invariants::Computation;
use crate::llvm::extract::{Extractor, InvariantSource};
use crate::scev::{Condition, Expr, Invalid, InvariantId, Kind, Leaf, signed_range};
use crate::scop::{Access, Base, Reason, Rejection};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashSet;

#[derive(Default)]
pub(super) struct SwappedBuffers {
    /// The stores that are taken to be the only ones to their places, since they swap two values.
    stores: RefCell<HashSet<Value>>,
}

/// Two values that a loop swaps.
struct Swap {
    /// The two values before the loop.
    values: [InvariantId; 2],
    /// The index of the one that the variable holds in each iteration, 0 or 1.
    parity: Expr,
}

/// A variable that holds one of the two values. It is a header's phi, or a place in memory that
/// each iteration first reads and then stores to once.
struct Holder {
    swapping_loop: Loop,
    /// The phi, or a load.
    reader: Value,
    /// The phi, or the store.
    writer: Value,
    /// What it holds in the next iteration.
    next: Value,
}

impl Guess for SwappedBuffers {
    fn name(&self) -> &'static str {
        "swapped buffers"
    }

    /// Integers that are swapped are the buffers' lengths, which are taken to be equal.
    fn opaque_value(
        &self,
        reader: &mut ExprReader,
        value: Value,
        width: u32,
    ) -> Option<Result<Expr, Invalid>> {
        value.ty().integer_width().filter(|_| !reader.is_subscript)?;
        let [first, second] = reader.extractor.swap(value, reader.at, self)?.values.map(|id| {
            let leaf = Leaf { id, text: format!("%swapped{}", id.0), range: signed_range(width) };
            Expr::new(width, Kind::Unknown(leaf))
        });
        Some(reader.suppose(&Condition::Equal(first.clone(), second)).map(|()| first))
    }

    fn varying_pointer(
        &self,
        extractor: &mut Extractor,
        root: Value,
        offset: Scev,
        at: Block,
    ) -> Option<Address> {
        let Swap { values, parity } = extractor.swap(root, at, self)?;
        let named = match extractor.source(values[0]) {
            InvariantSource::Outside(value) | InvariantSource::Inside(value) => value,
            InvariantSource::Expression(_) => root,
        };
        let (base, row) = (Base::Swapped(values), Some(parity));
        Some(Address {
            base,
            named,
            row,
            root,
            offset,
            moved: vec![],
            member: None,
            part: 0,
            flipped_bits: 0,
        })
    }

    /// Refuses a swap in memory if the model has another write to one of its places. Pointers that LLVM
    /// takes for different objects may lead into one array, and then no guard keeps them apart.
    fn confirm(&self, accesses: &[(Value, Access)]) -> Result<(), Rejection> {
        let writes = accesses.iter().filter(|(_, access)| access.writes());
        let swaps = writes.clone().filter(|(store, _)| self.stores.borrow().contains(store));
        for ((store, swap), (writer, write)) in swaps.cartesian_product(writes) {
            if store != writer
                && swap.array == write.array
                && !swap.relation.range().is_disjoint(&write.relation.range())?
            {
                return Err(Reason::VaryingBase(Invalid::Loaded).at(writer.location()));
            }
        }
        Ok(())
    }
}

impl Extractor<'_> {
    /// Recognises `value`, which is used in `at`, as one of two values that a loop swaps. They may
    /// be held in phis or in memory.
    fn swap(&mut self, value: Value, at: Block, guess: &SwappedBuffers) -> Option<Swap> {
        let first = self.holder_of(value)?;
        let second = self
            .holder_of(first.next)
            .filter(|second| second.swapping_loop == first.swapping_loop)?;
        let back = self
            .holder_of(second.next)
            .filter(|back| back.writer == first.writer && back.writer != second.writer)?;
        let (swapping_loop, is_second) =
            (first.swapping_loop, self.positions[&first.writer] > self.positions[&second.writer]);
        let mut values = [self.initial(&back)?, self.initial(&second)?];
        values.rotate_left(is_second.into());
        let counter = self.counter(self.region.depth_of(swapping_loop) - 1, 64);
        let operands = vec![counter, Expr::constant(64, is_second.into())];
        let sum = Expr::new(64, Kind::Add { operands, no_signed_wrap: true });
        let parity = Expr::new(64, Kind::ZeroExtend(Expr::new(1, Kind::Truncate(sum))));
        guess.stores.borrow_mut().extend([first.writer, second.writer]);
        self.analyses.contains(swapping_loop, at).then_some(Swap { values, parity })
    }

    fn holder_of(&mut self, value: Value) -> Option<Holder> {
        // Rust swaps pointers as integers.
        let is_cast = (value.is(Opcode::LLVMIntToPtr) || value.is(Opcode::LLVMPtrToInt))
            && self.module.stored_size(value.ty())
                == self.module.stored_size(value.operand(0).ty());
        let reader = Some(if is_cast { value.operand(0) } else { value })
            .filter(|reader| self.is_inside(*reader))?;
        if let Some((_, (_, next))) = self.phi_inputs(reader) {
            return Some(Holder {
                swapping_loop: self.flow.headed_by(reader.block()?)?,
                reader,
                writer: reader,
                next,
            });
        }
        let store =
            self.only_store_to(Some(reader).filter(|reader| reader.is(Opcode::LLVMLoad))?)?;
        let (block, swapping_loop) = (store.block()?, self.analyses.loop_of(store.block()?)?);
        let (_, (latch, _)) = swapping_loop.header().phis().find_map(|phi| self.phi_inputs(phi))?;
        // The guard loads the first value when the region starts. That is right only for an
        // outermost loop, which starts once.
        let is_like_phi = swapping_loop.parent() == self.region.parent
            && self.analyses.dominates(block, latch)
            && self.analyses.contains(swapping_loop, reader.block()?)
            && self.positions[&reader] < self.positions[&store];
        is_like_phi.then(|| Holder { swapping_loop, reader, writer: store, next: store.operand(0) })
    }

    /// The value that `holder` has before its loop.
    fn initial(&mut self, holder: &Holder) -> Option<InvariantId> {
        if let Some(((_, start), _)) = self.phi_inputs(holder.reader) {
            return self.invariant(start).ok();
        }
        let address = self.invariant(holder.reader.operand(0)).ok()?;
        Some(self.shared_invariant(Computation::LoadBeforeSwap, holder.reader, vec![address]))
    }

    /// The one store that may write where `load` reads, if it writes exactly there. A store to another
    /// object is left to the guard, or to `confirm`.
    fn only_store_to(&mut self, load: Value) -> Option<Value> {
        let target = |writer: Value| writer.operand(u32::from(writer.is(Opcode::LLVMStore)));
        let object = load.operand(0).underlying_object();
        let writers = self
            .writers
            .iter()
            .copied()
            .filter(|writer| target(*writer).underlying_object() == object);
        let store =
            writers.filter(|writer| self.analyses.may_clobber(*writer, load)).exactly_one().ok()?;
        let size = |value: Value| self.module.stored_size(value.ty());
        let fits = store.is(Opcode::LLVMStore) && size(store.operand(0)) == size(load);
        (fits && self.invariant(target(store)).ok()? == self.invariant(load.operand(0)).ok()?)
            .then_some(store)
    }
}
