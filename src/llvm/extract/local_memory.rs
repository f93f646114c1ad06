//! Finds the arrays that nothing reads once the region has ended: locals, and allocations that never escape.
//!
//! ```text
//! std::vector<float> blurred(w * h);     // allocated and zeroed
//! for (…) blurred[…] = …;                // the region
//! for (…) out[…] = blurred[…];
//! ```

use super::{Extractor, InvariantSource};
use crate::llvm::bindings::{Block, Opcode::*, Value};
use crate::scop::{ArrayId, Base};
use itertools::Itertools;
use std::collections::HashSet;

/// An allocation that nothing outside the region writes but to zero it.
#[derive(Debug)]
pub struct Zeroed {
    pub array: ArrayId,
    pub allocation: Value,
    /// The argument that gives its size.
    pub bytes: Value,
    /// Its address in front of the region, or null if it has not been made.
    pub base: Value,
    /// The stores of zeros, and the calls of `memset`.
    pub writers: Vec<Value>,
}

/// What is done with a local object outside the region.
struct Uses {
    /// The values that may hold an address in it.
    aliases: HashSet<Value>,
    writers: Vec<Value>,
    frees: Vec<Value>,
}

impl Extractor<'_> {
    pub(super) fn find_dead_arrays(&mut self) {
        for array in self.scop.array_ids() {
            let Some(base) = self.base_value(array) else { continue };
            let Some(object) = self.local_object(base) else { continue };
            let Some(uses) = self.uses_outside(object) else { continue };
            let mut pointers = self.arrays_by_pointer.iter();
            // Another member of the same struct, or a choice between this object and another, is an array of its own.
            if pointers.any(|(pointer, used)| uses.aliases.contains(pointer) && *used != array) {
                continue;
            }
            self.scop.dead_afterwards.push(array);
            // Only one region reads it, so only that one removes its writers.
            let is_read = self.scop.accesses_to(array).any(|(_, access)| !access.writes());
            if is_read && self.is_only_zeroed(object, base, &uses) {
                let (bytes, writers) = (object.operand(0), uses.writers);
                self.ir_map.zeroed.push(Zeroed { array, allocation: object, bytes, base, writers });
            }
        }
    }

    /// Whether zeroing all of the allocation at the region's start would do for all its writers.
    fn is_only_zeroed(&self, allocation: Value, base: Value, uses: &Uses) -> bool {
        let zeroes = |writer: &Value| {
            writer.is(LLVMStore) && writer.operand(0).is_constant() && writer.operand(0).is_null()
                || writer.is_intrinsic("memset") && writer.operand(1).integer() == Some(0)
        };
        let (start, renewal) = (self.region.first(), allocation.block());
        let is_freed_before = |free: &Value| {
            free.block()
                .is_some_and(|block| block == start || block.reaches(renewal).contains(&start))
        };
        !allocation.is(LLVMAlloca)
            && self.is_uninitialised(allocation)
            && origins(base).iter().all(|origin| !origin.is_constant() || origin.is_null())
            && !uses.writers.is_empty()
            && uses.writers.iter().all(zeroes)
            && start
                .reaches(renewal)
                .is_disjoint(&uses.writers.iter().filter_map(|writer| writer.block()).collect())
            && !uses.frees.iter().any(is_freed_before)
    }

    fn base_value(&self, array: ArrayId) -> Option<Value> {
        let Base::Pointer(id) = self.scop[array].base else { return None };
        if let InvariantSource::Outside(value) = self.source(id) { Some(value) } else { None }
    }

    /// The local or the allocation that `base` is the start of, unless it is the address of nothing. The region
    /// must run at most once for it, or its next run could read what this one has left.
    fn local_object(&self, base: Value) -> Option<Value> {
        // An empty `Vec` has a small number for its address.
        let is_small =
            |number: Value| number.integer().is_some_and(|address| (0..4096).contains(&address));
        let is_cast = |origin: &Value| !origin.is_global_variable() && origin.operand_count() == 1;
        let is_nothing = |origin: &Value| {
            origin.is_constant()
                && (origin.is_null()
                    || is_small(*origin)
                    || is_cast(origin) && is_small(origin.operand(0)))
        };
        let object =
            origins(base).into_iter().filter(|origin| !is_nothing(origin)).exactly_one().ok()?;
        let is_allocation =
            matches!(object.opcode(), Some(LLVMCall | LLVMInvoke)) && object.is_identified_object();
        if !(object.is(LLVMAlloca) || is_allocation && self.flow.is_for_speed) {
            return None;
        }
        let repeats = |block: Block, barrier| block.reaches(barrier).contains(&block);
        let (start, made_in) = (self.region.first(), object.block()?);
        let is_renewed = match object == base {
            true => !repeats(start, Some(made_in)),
            // A choice may keep what an earlier round has allocated.
            false => !repeats(start, None) && !repeats(made_in, None),
        };
        is_renewed.then_some(object)
    }

    /// `None` if the address escapes, or if something outside the region may read there.
    fn uses_outside(&self, object: Value) -> Option<Uses> {
        let (mut aliases, mut waiting) = (HashSet::from([object]), vec![object]);
        let (mut writers, mut frees, mut differences) = (vec![], vec![], vec![]);
        while let Some(address) = waiting.pop() {
            for user in address.users() {
                let copies = ["memcpy", "memmove"].iter().any(|name| user.is_intrinsic(name));
                match user.opcode()? {
                    LLVMGetElementPtr | LLVMPHI | LLVMSelect | LLVMPtrToInt | LLVMIntToPtr => {
                        waiting.extend(aliases.insert(user).then_some(user))
                    }
                    LLVMSub => differences.push(user),
                    LLVMICmp => {}
                    LLVMLoad if self.is_inside(user) => {}
                    LLVMStore if user.operand(0) != address && !user.is_volatile() => {
                        writers.push(user)
                    }
                    _ if copies && (self.is_inside(user) || user.operand(1) != address) => {
                        writers.push(user)
                    }
                    _ if user.is_intrinsic("memset") && user.operand(3).is_null() => {
                        writers.push(user)
                    }
                    _ if self.frees(user) => frees.push(user),
                    _ if user.is_intrinsic("lifetime") => {}
                    _ => return None,
                }
            }
        }
        let is_length =
            |difference: &Value| difference.arguments().iter().all(|end| aliases.contains(end));
        // A pointer that may also lead elsewhere must keep its stores.
        let is_ours = |writer: &Value| {
            let target = writer.operand(u32::from(writer.is(LLVMStore))).underlying_object();
            origins(target).iter().all(|origin| {
                origin.is_constant() && origin.is_null() || origin.underlying_object() == object
            })
        };
        writers.retain(|writer| !self.is_inside(*writer));
        let is_plain = differences.iter().all(is_length)
            && (object.is(LLVMAlloca) || writers.iter().all(is_ours));
        is_plain.then(|| Uses { aliases, writers: writers.into_iter().unique().collect(), frees })
    }

    /// Whether the allocation holds nothing yet, so that all of it may be zeroed in place of a part.
    fn is_uninitialised(&self, allocation: Value) -> bool {
        let name = allocation.callee().map(|callee| callee.name()).unwrap_or_default();
        ["malloc", "_Znwm", "_Znam"].contains(&name.as_str())
            && self.analyses.is_library_call(allocation)
    }

    fn frees(&self, call: Value) -> bool {
        let name = call.callee_name();
        let is_standard =
            name == "free" || name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv");
        is_standard && self.analyses.is_library_call(call) || name.ends_with("__rust_dealloc")
    }
}

/// The values that a phi or a select may have, through other such choices and through casts to an integer and back.
fn origins(pointer: Value) -> Vec<Value> {
    let (mut seen, mut waiting, mut found) = (HashSet::from([pointer]), vec![pointer], vec![]);
    while let Some(next) = waiting.pop() {
        match next.opcode() {
            Some(LLVMPHI | LLVMSelect | LLVMIntToPtr | LLVMPtrToInt) => {
                let inputs = next.arguments().into_iter().skip(next.is(LLVMSelect).into());
                waiting.extend(inputs.filter(|input| seen.insert(*input)))
            }
            _ => found.push(next),
        }
    }
    found
}
