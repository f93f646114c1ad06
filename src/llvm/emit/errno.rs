//! Leaves `errno` as the source would, although its calls run in another order or as vectors.
//!
//! A square root becomes the bare instruction, and a flag records whether any operand was negative. If
//! so, one call of `sqrt(-1)` after the loops sets `errno`.
//!
//! Where calls may set `errno` to different values, the last in the source's order must win. So `errno`
//! is cleared before the loops, and each call is followed by:
//!
//! ```text
//! if (errno != 0) {
//!   if (position >= kept_position) { kept_position = position; kept = errno; }
//!   errno = 0;
//! }
//! ```
//!
//! A call's *position* is its time in the source's 2d+1 schedule: the ranks of its loops and of itself
//! among their siblings, with the loop counters in between. Positions compare lexicographically.

use super::system::keeping_errno;
use super::{Emitter, Key};
use crate::llvm::bindings::{
    Opcode,
    Predicate::{LLVMIntEQ, LLVMIntNE, LLVMIntSGT},
    Value,
};
use crate::scop::Statement;
use itertools::Itertools;

impl Emitter<'_> {
    /// The address of `errno`.
    pub(super) fn errno(&self) -> Value {
        super::system::errno(&self.b)
            .expect("calls that set errno are modelled only if it is known")
    }

    /// Whether the code that `calls` writes does not set `errno`. Either way, `errno` keeps its value.
    pub(super) fn leaves_errno_alone(&self, calls: impl FnOnce()) -> Value {
        let (b, errno, int) = (&self.b, self.errno(), self.b.module.integer(32));
        let kept = b.load(int, errno, 4);
        b.store(int.zero(), errno, 4);
        calls();
        let is_clear = b.compare(LLVMIntEQ, b.load(int, errno, 4), int.zero());
        b.store(kept, errno, 4);
        is_clear
    }

    /// How many numbers the longest position has, or 0 if the order of the calls does not matter.
    fn position_length(&self) -> i64 {
        let lengths = self.nest.scop.errno_order.values().map(|ranks| 2 * ranks.len() as i64 - 1);
        lengths.max().unwrap_or(0)
    }

    /// Surrounds the code that `loops` writes with what leaves `errno` right.
    pub(super) fn with_errno(&self, loops: impl FnOnce()) {
        let (b, statements) = (&self.b, &self.nest.scop.statements);
        let mut operations = statements.iter().flat_map(|statement| &statement.body);
        let Some(root) = operations.find(|operation| operation.is_library_root()) else {
            return self.with_errno_in_order(loops);
        };
        let (root, negative) = (self.nest.ir_map.value(root.value), b.slot(1, 1));
        b.store(b.truth(false), negative, 1);
        self.set(Key::NegativeRoot, negative);
        loops();
        b.when(b.load(b.truth(false).ty(), negative, 1), || {
            b.clone_instruction(root, &[b.float(root.ty(), -1.0)], 0, true);
            None
        });
    }

    /// Surrounds the loops of a worker, which has an `errno` of its own. If they set it, the value is stored at
    /// `shared`. Any worker may win, since all calls set the same value.
    pub(super) fn reporting_errno(&self, shared: Value, loops: impl FnOnce()) {
        if !self.sets_errno_in_any_order() {
            return loops();
        }
        let (b, errno, int) = (&self.b, self.errno(), self.b.module.integer(32));
        keeping_errno(b, || {
            b.store(int.zero(), errno, 4);
            self.with_errno(loops);
            let value = b.load(int, errno, 4);
            b.only_if(b.is_nonzero(value), || {
                b.exchange(shared, b.resize(value, b.size_type(), true));
            });
        });
    }

    /// Surrounds the call that `team` writes, and gives the caller the `errno` that a worker has stored at `shared`.
    pub(super) fn collecting_errno(&self, shared: Value, team: impl FnOnce()) {
        if !self.sets_errno_in_any_order() {
            return team();
        }
        let b = &self.b;
        b.store(b.size(0), shared, 8);
        team();
        let value = b.load(b.size_type(), shared, 8);
        b.only_if(b.is_nonzero(value), || {
            b.store(b.resize(value, b.module.integer(32), true), self.errno(), 4);
        });
    }

    fn sets_errno_in_any_order(&self) -> bool {
        let scop = self.nest.scop;
        scop.errno_order.is_empty() && scop.statements.iter().any(Statement::may_set_errno)
    }

    /// The bare square root. It raises the flag if the operand is negative in an active lane.
    pub(super) fn square_root(&self, operand: Value, mask: Option<Value>) -> Value {
        let (b, slot) = (&self.b, self.get(&Key::NegativeRoot));
        if let Some(lanes) = self.and_masks(mask, Some(self.is_below_zero(operand))) {
            let now = b.any(lanes);
            b.store(b.binary(Opcode::LLVMOr, b.load(now.ty(), slot, 1), now), slot, 1);
        }
        b.intrinsic("sqrt", &[operand])
    }

    /// Sets up the kept position and value, and copies the value to `errno` after the loops. They start
    /// as a position before all calls, and the caller's `errno`.
    fn with_errno_in_order(&self, loops: impl FnOnce()) {
        let (b, length) = (&self.b, self.position_length());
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

    /// Writes the code that follows a call. `ranks` and `counters` make up the call's position.
    pub(super) fn keep_errno(&self, ranks: &[i64], counters: &[Value]) {
        let (b, length, int) = (&self.b, self.position_length(), self.b.module.integer(32));
        let (errno, kept, before) = (self.get(&Key::Errno), self.get(&Key::KeptErrno), b.current());
        let value = b.load(int, errno, 4);
        b.when(b.compare(LLVMIntNE, value, int.zero()), || {
            let counters = counters[..ranks.len() - 1].iter().copied();
            let position = ranks.iter().map(|rank| b.int(*rank)).interleave(counters);
            let position = position.pad_using(length as usize, |_| b.int(0)).collect_vec();
            let slot = |index: usize| b.offset(kept, b.int(8 * index as i64));
            // The lexicographic comparison is built from the last number to the first.
            let mut is_later = b.truth(true);
            for (index, number) in position.iter().copied().enumerate().rev() {
                let kept_number = b.load(b.word(), slot(index), 8);
                let is_equal = b.compare(LLVMIntEQ, number, kept_number);
                let wins_tie = b.binary(Opcode::LLVMAnd, is_equal, is_later);
                let is_greater = b.compare(LLVMIntSGT, number, kept_number);
                is_later = b.binary(Opcode::LLVMOr, is_greater, wins_tie);
            }
            b.only_if(is_later, || {
                for (index, field) in position.iter().chain([&value]).enumerate() {
                    b.store(*field, slot(index), 4);
                }
            });
            b.store(int.zero(), errno, 4);
            None
        });
        b.expect(before, false);
    }
}
