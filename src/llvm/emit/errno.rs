//! Leaves `errno` as the source would.
//!
//! A square root is the bare instruction, and one call after the loops stands for all negative operands.
//!
//! Where calls set `errno` to different values, it is cleared before the loops and after each call that sets it. The value is kept, with the call's
//! place in the source's order, unless a later call's has been kept already.

use super::{Emitter, Key};
use crate::llvm::bindings::{
    Opcode,
    Predicate::{LLVMIntEQ, LLVMIntNE, LLVMIntSGT},
    Value,
};
use itertools::Itertools;

impl Emitter<'_> {
    pub(super) fn errno(&self) -> Value {
        super::system::errno(&self.b)
            .expect("calls that set errno are modelled only if it is known")
    }

    /// How many numbers tell a call's place in the order.
    fn place_length(&self) -> i64 {
        self.nest
            .scop
            .errno_order
            .values()
            .map(|ranks| 2 * ranks.len() as i64 - 1)
            .max()
            .unwrap_or(0)
    }

    pub(super) fn with_errno(&self, loops: impl FnOnce()) {
        let (b, statements) = (&self.b, &self.nest.scop.statements);
        let mut operations = statements.iter().flat_map(|statement| &statement.body);
        let Some(root) = operations.find(|each| each.is_library_root()) else {
            return self.with_errno_in_order(loops);
        };
        let (root, negative) = (self.nest.ir_map.value(root.value), b.slot(1, 1));
        b.store(b.truth(false), negative, 1);
        self.set(Key::NegativeRoot, negative);
        loops();
        b.when(b.load(b.truth(false).ty(), negative, 1), || {
            b.like(root, &[b.float(root.ty(), -1.0)], 0, true);
            None
        });
    }

    pub(super) fn square_root(&self, operand: Value, mask: Option<Value>) -> Value {
        let (b, slot) = (&self.b, self.get(&Key::NegativeRoot));
        if let Some(lanes) = self.both(mask, Some(self.is_below_zero(operand))) {
            let now = b.any(lanes);
            b.store(b.binary(Opcode::LLVMOr, b.load(now.ty(), slot, 1), now), slot, 1);
        }
        b.intrinsic("sqrt", &[operand])
    }

    fn with_errno_in_order(&self, loops: impl FnOnce()) {
        let (b, length) = (&self.b, self.place_length());
        if length == 0 {
            return loops();
        }
        let (errno, kept, int) = (self.errno(), b.slot(8 * (length + 1), 8), b.module.integer(32));
        let value = b.offset(kept, b.int(8 * length));
        (0..length).for_each(|at| _ = b.store(b.int(-1), b.offset(kept, b.int(8 * at)), 8));
        b.store(b.load(int, errno, 4), value, 4);
        b.store(int.zero(), errno, 4);
        self.set(Key::Errno, errno);
        self.set(Key::KeptErrno, kept);
        loops();
        b.store(b.load(int, value, 4), errno, 4);
    }

    /// Follows a call whose loops and itself have `ranks` among their siblings, for these `counters`.
    pub(super) fn keep_errno(&self, ranks: &[i64], counters: &[Value]) {
        let (b, length, int) = (&self.b, self.place_length(), self.b.module.integer(32));
        let (errno, kept, before) = (self.get(&Key::Errno), self.get(&Key::KeptErrno), b.current());
        let value = b.load(int, errno, 4);
        b.when(b.compare(LLVMIntNE, value, int.zero()), || {
            let own = ranks
                .iter()
                .map(|rank| b.int(*rank))
                .interleave(counters[..ranks.len() - 1].iter().copied());
            let own = own.pad_using(length as usize, |_| b.int(0)).collect_vec();
            let slot = |at: usize| b.offset(kept, b.int(8 * at as i64));
            let is_later = own.iter().enumerate().rev().fold(b.truth(true), |rest, (at, own)| {
                let other = b.load(b.word(), slot(at), 8);
                let tied = b.binary(Opcode::LLVMAnd, b.compare(LLVMIntEQ, *own, other), rest);
                b.binary(Opcode::LLVMOr, b.compare(LLVMIntSGT, *own, other), tied)
            });
            b.when(is_later, || {
                own.iter()
                    .chain([&value])
                    .enumerate()
                    .for_each(|(at, own)| _ = b.store(*own, slot(at), 4));
                None
            });
            b.store(int.zero(), errno, 4);
            None
        });
        b.expect(before, false);
    }
}
