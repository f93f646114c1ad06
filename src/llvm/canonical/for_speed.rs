//! Rewrites of the private copy that only the optimiser wants. Printers, scripts and JSCoP files keep
//! the source's loops and stores.
//!
//! The copy also becomes the fallback. So each rewrite is one that LLVM makes later in any case, and is
//! made only where a nest needs it.
//!
//! ```text
//! if (c) a[i] = x; else a[i] = y;  =>  a[i] = c ? x : y;
//! sum = phi { re, im }             =>  re = phi ...; im = phi ...;
//! ```

use super::PrivateCopy;
use crate::llvm::bindings::{Block, Builder, Opcode, Value};
use itertools::Itertools;

pub fn prepare_for_speed(copy: &mut PrivateCopy) {
    copy.is_for_speed = true;
    copy.thaw_subscripts();
    copy.hoist_fixed_arrays();
    copy.hoist_scoped_arrays();
    // The cost model has to see the taps of a small filter as the vectoriser will.
    copy.unroll_tiny_loops(true);
    let (function, analyses) = (copy.function, copy.analyses);
    hoist_thread_local_addresses(copy);
    let in_nest = |block: &Block| {
        analyses.loop_of(*block).is_some_and(|innermost| innermost.parent().is_some())
    };
    let blocks = function.blocks().into_iter().filter(in_nest).collect_vec();
    let has_stores_on_both_arms = blocks.iter().any(|block| stores_on_both_arms(*block));
    let phis = blocks.iter().flat_map(|block| block.phis());
    let pairs = phis.filter(|phi| phi.ty().fields().len() == 2).collect_vec();
    if !pairs.is_empty() {
        let b = Builder::new(function);
        pairs.into_iter().for_each(|phi| split_fields(&b, phi));
        drop(b);
        analyses.invalidate(function);
        analyses.run(function, "instsimplify,adce");
    }
    if has_stores_on_both_arms {
        analyses.run(function, "gvn-hoist,early-cse<memssa>,gvn-hoist,early-cse<memssa>,mldst-motion,simplifycfg,loop-simplify");
    }
}

/// Takes the address of each thread-local variable ahead of the nest that uses it, as LICM would. A
/// fast version then gets the calling thread's address, also where it starts other threads.
fn hoist_thread_local_addresses(copy: &PrivateCopy) {
    let (function, analyses) = (copy.function, copy.analyses);
    let preheader_of = |call: Value| {
        let outermost = analyses.loop_of(call.block()?)?.ancestry().last()?;
        let sources = outermost.header().as_value().users().into_iter().filter_map(Value::block);
        sources.filter(|block| !analyses.contains(outermost, *block)).exactly_one().ok()
    };
    let calls = function.instructions().filter(|call| call.is_intrinsic("threadlocal.address"));
    let moves = calls.filter_map(|call| Some((call, preheader_of(call)?))).collect_vec();
    if moves.is_empty() {
        return;
    }
    let b = Builder::new(function);
    for (call, preheader) in moves {
        b.insert_before(preheader.terminator());
        b.replace(call, b.clone_instruction(call, &call.arguments(), 0, true));
    }
    analyses.invalidate(function);
    analyses.run(function, "early-cse<memssa>");
}

/// Whether both arms of the block's branch end in a store, and then meet. If both store to the same
/// element, they can become one store of a selected value, which needs no mask.
fn stores_on_both_arms(block: Block) -> bool {
    let stores = |arm: &Block| {
        let last = arm.instructions().into_iter().rfind(|instruction| instruction.touches_memory());
        last.is_some_and(|last| last.is(Opcode::LLVMStore))
    };
    let arms = block.successors();
    arms.len() == 2
        && arms.iter().all(|arm| stores(arm) && arm.successors().len() == 1)
        && arms[0].successors() == arms[1].successors()
}

/// Gives each field of a phi, such as the parts of a complex sum, a phi of its own.
fn split_fields(b: &Builder, phi: Value) {
    let Some(block) = phi.block() else { return };
    let incoming = phi.incoming();
    let ends_block = |(from, value): &(Block, Value)| *value == from.terminator();
    if incoming.iter().any(ends_block) || !incoming.iter().map(|(from, _)| from).all_unique() {
        return;
    }
    let mut whole = phi.ty().zero();
    // Nothing may come between the phis and a landing pad.
    let mut rest = block.instructions().into_iter().skip(block.phis().count());
    let Some(after_phis) = rest.find(|instruction| !instruction.is(Opcode::LLVMLandingPad)) else {
        return;
    };
    for (index, ty) in (0..).zip(phi.ty().fields()) {
        b.insert_before(phi);
        let part = b.phi(ty);
        for (from, value) in &incoming {
            b.insert_before(from.terminator());
            b.add_incoming(part, b.field(*value, index), *from);
        }
        b.insert_before(after_phis);
        whole = b.with_field(whole, index, part);
    }
    b.replace(phi, whole);
}
