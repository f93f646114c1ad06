//! The private, canonical copy of a function that is modelled in its place.

use super::analyses::{Analyses, Loop};
use super::bridge::{self, Opaque};
use super::detect::DONE;
use super::emit::builder::Builder;
use super::ir::{Block, Function, Opcode, Value};
use llvm_sys::LLVMTypeKind;
use std::collections::HashMap;

/// Loops are not rotated, and `indvars` is left out: the copy also becomes the fallback, which must
/// compile as the original would have.
const CANONICALISE: &str = "sroa,early-cse<memssa>,jump-threading,instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify";

/// Loops this short over a local array are unrolled, so that its elements become scalars.
const TINY_TRIP_COUNT: u32 = 5;
const MAX_UNROLLED: usize = 16;

/// Dropping it leaves the original and its module exactly as they were.
pub struct PrivateCopy {
    raw: Opaque,
    pub original: Function,
    pub function: Function,
    pub analyses: Analyses,
    /// Functions of the scratch module, whose analyses must not outlive them.
    owned: Vec<Function>,
    /// For each instruction, the name of the input's block that it came from.
    pub origins: HashMap<Value, String>,
    /// Values of the input whose counterparts have their number as a name.
    numbered: Vec<Value>,
}

impl PrivateCopy {
    /// A copy with all the source's loops, apart from tiny ones over local arrays.
    pub fn new(original: Function, analyses: Analyses) -> Self {
        Self::with(original, analyses, false)
    }

    /// With `every_loop`, even tiny loops stay, since a script counts them.
    pub fn with(original: Function, analyses: Analyses, every_loop: bool) -> Self {
        let mut function = original;
        // SAFETY: the original has a body; the bridge sets `function` to the copy.
        let raw = unsafe { bridge::scoptile_copy_new(original, &mut function) };
        let mut copy = PrivateCopy {
            raw,
            original,
            function,
            analyses,
            owned: vec![function],
            origins: HashMap::new(),
            numbered: vec![],
        };
        analyses.run(function, CANONICALISE);
        super::inclusive::straighten_counters(function, analyses);
        analyses.forget(function);
        if !every_loop {
            copy.unroll_tiny_loops(false);
        }
        copy.separate_merged_stores();
        copy.restore_names();
        copy
    }

    /// What has become of a block or an instruction of the original.
    fn counterpart(&self, original: Value) -> Option<Value> {
        // SAFETY: the copy is live, and its map follows replaced and deleted values.
        let found = unsafe { bridge::scoptile_copy_of(self.raw, original) };
        (!found.is_null()).then_some(Value(found))
    }

    /// Canonicalisation merges blocks and renumbers values, but users look for the input's names.
    fn restore_names(&mut self) {
        let mut numbers = self
            .original
            .parameters()
            .iter()
            .filter(|argument| argument.name().is_empty())
            .count()..;
        let mut label = |value: Value| {
            Some(value.name())
                .filter(|name| !name.is_empty())
                .or_else(|| numbers.next().map(|number| number.to_string()))
                .unwrap_or_default()
        };
        for block in self.original.blocks() {
            let origin = label(block.as_value());
            let heads = self.analyses.loop_of(block).is_some_and(|own| own.header() == block);
            self.name_after(block.as_value(), &origin, heads);
            for instruction in block.instructions() {
                if instruction.ty().kind() != LLVMTypeKind::LLVMVoidTypeKind {
                    self.name_after(instruction, &label(instruction), false);
                }
                if let Some(copied) = self.counterpart(instruction) {
                    self.origins.entry(copied).or_insert_with(|| origin.clone());
                }
            }
        }
    }

    fn name_after(&mut self, original: Value, name: &str, overrides: bool) {
        let Some(copied) = self
            .counterpart(original)
            .filter(|copied| !copied.is_constant() && !copied.is_argument())
        else {
            return;
        };
        if overrides || copied.name().is_empty() {
            copied.rename(name);
            self.numbered.extend(original.name().is_empty().then_some(original));
        }
    }

    /// InstCombine merges the store before a loop and the one at its end into one store of a phi in
    /// the header. That turns the update of an element into a running scalar, so it is undone.
    fn separate_merged_stores(&self) {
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

    /// With `windows`, also those inside two other loops, such as the taps of a 3 x 3 filter. LLVM
    /// unrolls them in any case, and the cost model has to see what it then vectorises.
    pub fn unroll_tiny_loops(&self, windows: bool) {
        let mut unrolled = 0;
        while unrolled < MAX_UNROLLED {
            let loops = self.analyses.loops(self.function);
            let Some((tiny, count)) =
                loops.iter().find_map(|each| self.tiny_trip_count(*each, &loops, windows))
            else {
                break;
            };
            let done = self.analyses.unroll_fully(tiny, count);
            self.analyses.forget(self.function);
            if !done {
                break;
            }
            unrolled += 1;
        }
        if unrolled > 0 {
            self.analyses.run(self.function, &format!("simplifycfg,instsimplify,{CANONICALISE}"));
        }
    }

    fn tiny_trip_count(
        &self,
        candidate: Loop,
        loops: &[Loop],
        windows: bool,
    ) -> Option<(Loop, u32)> {
        let innermost = loops.iter().all(|other| other.parent() != Some(candidate));
        if !innermost
            || candidate.parent().is_none()
            || candidate.has_tag(DONE)
            || candidate.has_tag("llvm.loop.unroll.disable")
        {
            return None;
        }
        let count = self.analyses.evolution(self.function).constant_trip_count(candidate);
        let local = |load: &Value| {
            load.is(Opcode::LLVMLoad) && load.operand(0).underlying_object().is(Opcode::LLVMAlloca)
        };
        let local = |access: Value| {
            local(&access)
                || access.is(Opcode::LLVMStore)
                    && access.operand(1).underlying_object().is(Opcode::LLVMAlloca)
        };
        let mut body = self
            .function
            .blocks()
            .into_iter()
            .filter(|block| self.analyses.contains(candidate, *block));
        ((1..=TINY_TRIP_COUNT).contains(&count)
            && (windows && candidate.ancestry().count() > 2
                || body.any(|block| block.instructions().into_iter().any(local))))
        .then_some((candidate, count))
    }

    /// Notes a function that was added beside the copy.
    pub fn own(&mut self, added: Function) {
        self.owned.push(added);
    }

    /// Gives the original the copy's body. This cannot fail.
    pub fn keep(mut self) {
        self.numbered
            .iter()
            .filter_map(|original| self.counterpart(*original))
            .for_each(|copied| copied.rename(""));
        self.owned
            .drain(..)
            .chain([self.original])
            .for_each(|function| self.analyses.forget(function));
        // SAFETY: no analysis refers to either body any more, and `self` is consumed.
        unsafe { bridge::scoptile_copy_keep(self.raw) }
    }
}

impl Drop for PrivateCopy {
    fn drop(&mut self) {
        self.owned.iter().for_each(|function| self.analyses.forget(*function));
        // SAFETY: the copy is ours, and no analysis refers to it any more.
        unsafe { bridge::scoptile_copy_free(self.raw) }
    }
}
