//! Deals with calls that may set `errno`, such as `log` and `exp`.
//!
//! The model has no access to `errno`, since that would put all such calls in a fixed order. This
//! is safe if the region does not use `errno` itself, if no array holds it, and if the fast version
//! leaves the value that the source would.

use super::loops::feeds;
use super::{Extractor, InvariantSource};
use crate::llvm::bindings::Value;
use crate::llvm::classify::effects::{Effect, Errno};
use crate::llvm::host::platform::errno_function;
use crate::scev::InvariantId;
use crate::scop::{Array, Base, ERRNO_BYTES, Reason, Rejection};
use itertools::Itertools;

impl Extractor<'_> {
    /// The calls that may set `errno`, apart from those that the guard makes.
    pub(super) fn errno_calls(&self) -> impl Iterator<Item = (Value, Errno)> {
        self.region.instructions().filter_map(|call| match self.effect(call) {
            Effect::SetsErrno(errno) if !self.hoisted_calls.contains_key(&call) => {
                Some((call, errno))
            }
            _ => None,
        })
    }

    /// Refuses a region that both sets `errno` by a call and uses it.
    pub(super) fn refuse_uses_of_errno(&self) -> Result<(), Rejection> {
        let errno_function = errno_function(self.module);
        let uses_errno = (self.region.instructions().flat_map(Value::arguments))
            .any(|operand| Some(operand.callee_name().as_str()) == errno_function);
        match self.errno_calls().next().filter(|_| uses_errno) {
            Some((call, _)) => Err(Reason::Errno(call.callee_name()).at(call.location())),
            None => Ok(()),
        }
    }

    /// Leaves to the guard each call whose operands never change, such as `pow(rate, step)`. LLVM repeats
    /// it in every iteration. The guard makes it once, and fails if it sets `errno`.
    ///
    /// A call whose value no store needs must keep its statement, since the guard would not make it.
    pub(super) fn hoist_invariant_calls(&mut self) {
        for (call, _) in self.errno_calls().collect_vec() {
            let is_stored =
                feeds(call, |user| self.writers.contains(&user) && user.block() == call.block());
            if is_stored && let Some(id) = self.invariant_call(call) {
                self.hoisted_calls.insert(call, id);
            }
        }
    }

    /// If the calls may set `errno` to different values, records their order in
    /// [`Scop::errno_order`](crate::scop::Scop::errno_order).
    pub(super) fn order_errno_calls(&mut self) {
        let (calls, values): (Vec<Value>, Vec<Errno>) = self.errno_calls().unzip();
        if values.contains(&Errno::Either) || !values.iter().all_equal() {
            for call in calls {
                let (id, ranks) = (self.value_id(call), self.source_ranks(call));
                self.scop.errno_order.insert(id, ranks);
            }
        }
    }

    /// The position of each loop around `call`, and then of the call, each packed into one number.
    fn source_ranks(&self, call: Value) -> Vec<i64> {
        let position = self.positions[&call];
        let loops = self.loops_around(self.region.blocks[position.0]);
        let headers = loops.iter().map(|around| (self.block_index[&around.header()], 0));
        headers.chain([position]).map(|(block, at)| ((block as i64) << 32) + at as i64).collect()
    }

    /// A pointer of unknown origin may be `&errno`. The calls would then write an element of its
    /// array, with no access in the model to show it.
    pub(super) fn find_arrays_that_may_hold_errno(&mut self) {
        let sets_errno =
            |instruction: Value| matches!(self.effect(instruction), Effect::SetsErrno(_));
        if !self.region.instructions().any(sets_errno) {
            return;
        }
        let is_identified = |id: &InvariantId| match self.source(*id) {
            InvariantSource::Outside(value) => value.underlying_object().is_identified_object(),
            _ => false,
        };
        let may_hold = |array: &Array| {
            let is_known = !matches!(array.base, Base::Rows { .. })
                && array.base.pointers().iter().all(is_identified);
            array.is_in_memory() && array.element_bytes <= ERRNO_BYTES && !is_known
        };
        self.scop.may_hold_errno =
            self.scop.array_ids().filter(|id| may_hold(&self.scop[*id])).collect();
    }
}
