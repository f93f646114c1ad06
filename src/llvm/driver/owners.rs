//! Inlines the constructor and the destructor of a local object that owns a pipeline's intermediate images. Only
//! then can it be seen that nothing reads those images afterwards.
//!
//! ```text
//! Fields flux(n);  for (…) flux.h[…] = …;  for (…) … = flux.h[…];    =>    h = new float[n];  for (…) h[…] = …;  …
//! ```

use super::helpers::{can_take_in, take_in};
use crate::llvm::bindings::{Function, Opcode::*, Value};
use crate::llvm::canonical::PrivateCopy;
use itertools::Itertools;

const MAX_INSTRUCTIONS: usize = 1500;
/// An object's constructor calls those of its members.
const MAX_ROUNDS: usize = 3;

/// Returns whether anything was inlined.
pub(super) fn take_owners_in(copy: &mut PrivateCopy) -> bool {
    let mut room = MAX_INSTRUCTIONS;
    let rounds = (0..MAX_ROUNDS).take_while(|_| {
        let calls = owners(copy).into_iter().filter_map(|owner| calls_on(owner, copy.original));
        let calls = calls.flatten().unique().collect_vec();
        let size: usize = calls.iter().map(|(_, callee)| callee.instructions().count()).sum();
        let fits = size <= room;
        room = room.saturating_sub(size);
        fits && take_in(copy, &calls)
    });
    rounds.count() > 0
}

/// The locals that hold a pointer through which one nest writes, and another reads.
fn owners(copy: &PrivateCopy) -> Vec<Value> {
    let through_owner = |access: Value| {
        let inner = copy.analyses.loop_of(access.block()?)?;
        let pointer = access.operand(u32::from(access.is(LLVMStore))).underlying_object();
        let owner = pointer.is(LLVMLoad).then(|| pointer.operand(0).underlying_object())?;
        owner.is(LLVMAlloca).then_some((owner, inner.parent()?))
    };
    let [writes, reads] = [LLVMStore, LLVMLoad].map(|kind| {
        let accesses = copy.function.instructions().filter(|access| access.is(kind));
        accesses.filter_map(through_owner).unique().collect_vec()
    });
    let is_read_elsewhere =
        |(owner, nest): &(Value, _)| reads.iter().any(|read| read.0 == *owner && read.1 != *nest);
    writes.into_iter().filter(is_read_elsewhere).map(|(owner, _)| owner).unique().collect()
}

/// The calls that are given the local, each with its callee in the module of `caller`. `None` unless all can be inlined.
fn calls_on(owner: Value, caller: Function) -> Option<Vec<(Value, Function)>> {
    let is_given = |call: &Value| {
        matches!(call.opcode(), Some(LLVMCall | LLVMInvoke))
            && !call.callee_name().starts_with("llvm.")
            && call.arguments().iter().any(|argument| argument.underlying_object() == owner)
    };
    let computes_floats = |operation: Value| operation.ty().holds_floats();
    let callee_of = |call: Value| {
        let callee = caller.module().function(&call.callee()?.name())?;
        (call.can_inline(callee)
            && can_take_in(caller, callee)
            && !callee.instructions().any(computes_floats))
        .then_some((call, callee))
    };
    owner.owner()?.instructions().filter(is_given).map(callee_of).collect()
}
