//! Writes the call of a fast version, and the outline of the fast version itself.
//!
//! ```text
//! if (size test && trial)               bool fast(inputs, result slots) {
//!   if (fast(inputs, result slots)) {     if (!guard) return false;
//!     load the results;                   new loops;
//!     goto tail;                          return true;
//!   }                                   }
//! original loops;
//! tail:
//! ```

use super::opaque::Purpose;
use super::scratch::Owner;
use super::trace::Trace;
use super::trial::Stopwatch;
use super::{Emitter, Key};
use crate::llvm::bindings::{Block, Builder, Function, Opcode, Type, Value};
use crate::llvm::preserve::lifetimes::{Liveness, ScopedLocal, is_start};
use crate::scev::InvariantId;
use crate::scop::{ArrayId, Base};
use itertools::Itertools;
use llvm_sys::LLVMTypeKind::{LLVMArrayTypeKind, LLVMStructTypeKind, LLVMVectorTypeKind};

/// The surroundings of a region in the user's function.
pub(super) struct Site {
    /// For each version, the values from outside that it needs.
    pub inputs: Vec<Vec<(InvariantId, Value)>>,
    /// The local variables whose lifetime markers concern the region.
    pub locals: Vec<ScopedLocal>,
    /// The branch into the region.
    pub start: Value,
    /// Where both versions continue.
    pub tail: Block,
}

/// Where the test for one version leads if that version does not run.
pub(super) struct Exits<'a> {
    /// The test for the next version. After the last one, this leads to `original`.
    pub other_sizes: Block,
    pub original: Block,
    pub trace: Option<&'a Trace>,
    pub stopwatch: Option<&'a Stopwatch>,
}

/// A call of a fast version.
pub(super) struct FastCall {
    pub instruction: Value,
    /// Each result of the region, with its value after the fast version.
    pub results: Vec<(Value, Value)>,
}

/// `llvm.lifetime.start` or `llvm.lifetime.end`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Marker {
    Start,
    End,
}

/// How a value gets from one function to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transfer {
    Direct,
    /// For a pointer that may lead to a global. If the source never lets that global's address
    /// escape, the host's cached alias analysis assumes that no argument and no loaded pointer leads
    /// to it. It assumes nothing about an integer.
    AsInteger,
    /// For a vector or an aggregate. Which registers carry a vector depends on the widest vector that
    /// a function may use, and the fast version may use wider ones than its caller.
    ByReference,
}

impl Transfer {
    fn as_argument(value: Value) -> Self {
        match value.ty().kind() {
            LLVMVectorTypeKind | LLVMStructTypeKind | LLVMArrayTypeKind => Transfer::ByReference,
            _ => Transfer::in_memory(value),
        }
    }

    /// How `value` travels through memory that both functions see.
    pub fn in_memory(value: Value) -> Self {
        match value.ty().is_pointer() && value.may_derive_from_global() {
            true => Transfer::AsInteger,
            false => Transfer::Direct,
        }
    }

    /// The type in which `value` travels.
    pub fn ty(self, b: &Builder, value: Value) -> Type {
        match self {
            Transfer::Direct => value.ty(),
            Transfer::AsInteger => b.size_type(),
            Transfer::ByReference => b.pointer(),
        }
    }

    pub fn send(self, b: &Builder, value: Value) -> Value {
        match self {
            Transfer::Direct => value,
            Transfer::AsInteger => b.address_of(value),
            Transfer::ByReference => {
                let slot = b.slot(b.module.allocated_size(value.ty()), 16);
                b.store(value, slot, 1);
                slot
            }
        }
    }

    pub fn receive(self, b: &Builder, sent: Value, ty: Type) -> Value {
        match self {
            Transfer::Direct => sent,
            Transfer::AsInteger => b.cast(Opcode::LLVMIntToPtr, sent, ty),
            Transfer::ByReference => b.load(ty, sent, 1),
        }
    }
}

/// Constants need not be passed.
fn passed(inputs: &[(InvariantId, Value)]) -> impl Iterator<Item = Value> {
    inputs.iter().map(|(_, value)| *value).filter(|value| !value.is_constant())
}

/// Whether the local is live on only some of the paths into or out of its region.
fn is_unclear(scoped: &ScopedLocal) -> bool {
    [scoped.at_entry, scoped.at_exit].contains(&Liveness::Either)
}

/// Erases the lifetime markers of each local that is live on only some paths into or out of a region.
/// Such a local then lives as long as the function.
pub(super) fn prolong_unclear_lifetimes<'s>(
    b: &Builder,
    locals: impl Iterator<Item = &'s ScopedLocal>,
) {
    let unclear =
        locals.filter(|scoped| is_unclear(scoped)).map(|scoped| scoped.local).collect_vec();
    let markers =
        b.function.instructions().filter(|marker| ScopedLocal::is_marker_of(*marker, &unclear));
    markers.collect_vec().into_iter().for_each(|marker| b.erase(marker));
}

impl Emitter<'_> {
    /// The values that the region computes for the code after it, each with the array that models it.
    pub(super) fn results(&self) -> Vec<(ArrayId, Value)> {
        let result = |array: ArrayId| match self.nest.scop[array].base {
            Base::Result(id) => Some((array, self.nest.ir_map.value(id))),
            _ => None,
        };
        self.nest.scop.array_ids().filter_map(result).collect()
    }

    /// Starts or ends the lifetimes of the locals that are dead at one boundary of the region, as
    /// `liveness` tells. The fast version passes none of the region's own markers.
    fn mark_lifetimes(
        &self,
        locals: &[ScopedLocal],
        kind: Marker,
        liveness: fn(&ScopedLocal) -> Liveness,
    ) {
        let is_wanted = |marker: &&Value| is_start(**marker) == (kind == Marker::Start);
        for scoped in locals.iter().filter(|scoped| liveness(scoped) == Liveness::Dead) {
            if let Some(marker) = scoped.markers.iter().find(is_wanted) {
                let mut operands = marker.arguments();
                operands.pop();
                operands.push(scoped.local);
                self.b.clone_instruction(*marker, &operands, 0, true);
            }
        }
    }

    /// Picks a debug location for the call. It needs one, and the branch into the region may have
    /// none if LLVM made it.
    fn locate_call(&self, start: Value) {
        let blocks = self.nest.region.blocks[1..].iter().copied().chain(self.b.function.blocks());
        let instructions = [start].into_iter().chain(blocks.flat_map(Block::instructions));
        let found = instructions.map(Value::debug_location).find(|location| !location.0.is_null());
        self.b.locate(found.unwrap_or(start.debug_location()));
    }

    /// The parameters of a function that takes these inputs.
    pub(super) fn types_of(&self, inputs: &[(InvariantId, Value)]) -> Vec<Type> {
        passed(inputs).map(|value| Transfer::as_argument(value).ty(&self.b, value)).collect()
    }

    /// The arguments for such a function.
    pub(super) fn send(&self, inputs: &[(InvariantId, Value)]) -> Vec<Value> {
        passed(inputs).map(|value| Transfer::as_argument(value).send(&self.b, value)).collect()
    }

    /// The value of each input inside such a function.
    pub(super) fn receive(&self, inputs: &[(InvariantId, Value)]) -> Vec<Value> {
        let mut parameters = self.b.function.parameters().into_iter();
        let receive = |(_, value): &(InvariantId, Value)| match value.is_constant() {
            true => Some(*value),
            false => {
                Some(Transfer::as_argument(*value).receive(&self.b, parameters.next()?, value.ty()))
            }
        };
        inputs.iter().filter_map(receive).collect()
    }

    /// A call from the user's function that does not count when LLVM weighs inlining that function.
    pub(super) fn call_for_free(&self, callee: Function, arguments: &[Value]) {
        let call = self.b.call(callee, arguments);
        call.add_call_setting("call-inline-cost", "0");
        self.context.calls.borrow_mut().push(call);
    }

    /// Tests the sizes and calls this emitter's version, from the block `head` on.
    pub(super) fn call_version(
        &self,
        head: Block,
        site: &Site,
        inputs: &[(InvariantId, Value)],
        exits: &Exits<'_>,
    ) -> FastCall {
        let (b, &Exits { other_sizes, original, trace, stopwatch }) = (&self.b, exits);
        b.enter(head);
        self.locate_call(site.start);

        let results = self.results();
        let slots = results
            .iter()
            .map(|(array, _)| b.slot(self.nest.scop[*array].element_bytes, 16))
            .collect_vec();
        let types = [self.types_of(inputs), slots.iter().map(|slot| slot.ty()).collect()].concat();
        let fast = self.helper_for_loops("fast", b.truth(true).ty(), &types);
        fast.fast_version(inputs, trace);

        let values = inputs.iter().copied().collect();
        self.guard(&self.nest.program.entry, &values, None, &|| b.jump(other_sizes));
        // The size test is marked as unlikely to pass. Only a run on small sizes is short enough to
        // notice the layout of the code, and the registers that are saved around the call.
        if head != b.current() && head.successors().len() == 2 {
            b.expect(head, false);
        }
        if let Some((stopwatch, trial)) = stopwatch.zip(self.nest.program.trial.as_ref()) {
            let (is_fast, fast, lost) = (stopwatch.choose(self, trial), b.block(), b.block());
            b.branch(is_fast, fast, lost);
            b.enter(lost);
            trace.inspect(|trace| trace.count_lost_trial(self));
            b.jump(original);
            b.enter(fast);
        }
        let arguments = [self.send(inputs), slots.clone()].concat();
        self.mark_lifetimes(&site.locals, Marker::Start, |scoped| scoped.at_entry);
        let (call, done, failed) = (b.call(fast.b.function, &arguments), b.block(), b.block());
        b.branch(call, done, failed);
        b.enter(failed);
        self.mark_lifetimes(&site.locals, Marker::End, |scoped| scoped.at_entry);
        b.jump(original);
        b.enter(done);
        self.mark_lifetimes(&site.locals, Marker::End, |scoped| scoped.at_exit);
        let load = |((_, old), slot): (&(ArrayId, Value), Value)| {
            let transfer = Transfer::in_memory(*old);
            (*old, transfer.receive(b, b.load(transfer.ty(b, *old), slot, 1), old.ty()))
        };
        let results = results.iter().zip(slots).map(load).collect();
        b.jump(site.tail);
        FastCall { instruction: call, results }
    }

    /// Writes the body of the fast version. Its parameters are the `inputs` that are not constants, and
    /// then a slot for each result.
    fn fast_version(&self, inputs: &[(InvariantId, Value)], trace: Option<&Trace>) {
        let (b, scop, program) = (&self.b, self.nest.scop, self.nest.program);
        self.describe_parameters(
            inputs.iter().filter(|(_, value)| !value.is_constant()).map(|(id, _)| *id),
        );
        let slots = b.function.parameters().into_iter().skip(passed(inputs).count());
        let inputs = inputs.iter().map(|(id, _)| *id).zip(self.receive(inputs)).collect();
        for ((array, _), slot) in self.results().into_iter().zip(slots) {
            self.set(Key::Scalar(array), slot);
        }
        self.guard(&program.guard, &inputs, trace, &|| b.finish(Some(b.truth(false))));
        trace.inspect(|trace| trace.count_fast(b));
        for array in scop.array_ids().filter(|array| scop[*array].base == Base::Scalar) {
            self.set(Key::Scalar(array), b.slot(scop[array].element_bytes, 16));
        }
        for (statement, runs) in &program.runs {
            self.set(
                Key::Runs(*statement),
                b.opaque_condition(self.condition(runs), Purpose::Branch),
            );
        }
        self.stack_buffers(Owner::Call);
        self.with_errno(|| self.tree(&program.tree, None));
        self.free_buffers();
        b.finish(Some(b.truth(true)));
        self.add_debug_info();
    }
}
