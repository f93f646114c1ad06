//! Which functions the pass takes, and when.

use crate::llvm::bindings::{Analyses, Block, Function, Opcode};
use crate::llvm::classify::pragmas::ASKS_FOR_VECTORS;
use crate::llvm::driver::least_nest;
use crate::llvm::host::marks::DONE;
use crate::llvm::host::platform::why_no_helper;
use crate::llvm::preserve::contraction::depends_on_inlining;
use crate::llvm::preserve::may_get_short_loops;
use crate::scop::Reason;
use scoptile_formats::options::{Contract, Options};
use std::collections::HashSet;

/// A test for loops that needs no analysis: every cycle has an edge that leads back in the layout.
pub fn has_cycle(function: Function) -> bool {
    let mut before = HashSet::new();
    function.blocks().into_iter().any(|block| {
        before.insert(block) && block.successors().iter().any(|next| before.contains(next))
    })
}

/// Why no private copy can be made of the function, so that not even a printer looks at it.
pub fn why_not_copied(function: Function) -> Option<Reason> {
    if function.has_attribute("optnone") {
        return Some(Reason::Function("has optimisation turned off"));
    }
    let has_labels = function.blocks().into_iter().any(Block::address_is_taken);
    has_labels.then_some(Reason::Function("takes the address of a label"))
}

/// Why the function may be modelled but must not be changed.
pub fn why_unchangeable(function: Function) -> Option<Reason> {
    let forbidding = [
        ("optsize", Reason::OptimisedForSize),
        ("minsize", Reason::OptimisedForSize),
        ("strictfp", Reason::StrictFloatingPoint),
        ("naked", Reason::Function("is naked")),
        ("noimplicitfloat", Reason::Function("may not use vector registers")),
        ("presplitcoroutine", Reason::Function("is a coroutine")),
        ("returns_twice", Reason::Function("may return twice")),
    ];
    let found = forbidding.into_iter().find(|(attribute, _)| function.has_attribute(attribute));
    found.map(|(_, why)| why).or_else(|| why_no_helper(function))
}

/// Whether the function should be taken only once the inliner is done.
pub fn waits_for_inliner(function: Function, analyses: Analyses, options: &Options) -> bool {
    is_called_in_loop(function)
        || has_nest(function, analyses, options) && may_get_short_loops(function, analyses)
        || must_wait_for_inliner(function, analyses, options)
}

/// Only a function with a nest has its callers searched. Doing that for every function would take quadratic time.
fn has_nest(function: Function, analyses: Analyses, options: &Options) -> bool {
    analyses.loops(function).iter().any(|inner| least_nest(*inner, analyses, options).is_some())
}

/// Whether a fast version that is made now could be wrong where the function is inlined.
pub fn must_wait_for_inliner(function: Function, analyses: Analyses, options: &Options) -> bool {
    // Under this pragma LLVM reorders `s[i * step] += x[i]`, if a caller passes a step of 0.
    let may_become_sum = || {
        analyses.loops(function).iter().any(|inner| inner.has_tag(ASKS_FOR_VECTORS))
            && !function.has_attribute("noinline")
            && function.call_sites().next().is_some()
    };
    let may_round_anew = || {
        may_become_sum()
            || options.contract == Contract::Same && depends_on_inlining(function, analyses)
    };
    has_nest(function, analyses, options) && (has_different_caller(function) || may_round_anew())
}

/// Whether the function may be inlined into a caller for which its fast version would be wrong. An
/// interrupt handler or code in another section must not call the fast version, and a caller built
/// for another CPU may fuse multiplies and adds differently.
fn has_different_caller(function: Function) -> bool {
    let is_different = |caller: Function| {
        let differs = |key: &str| caller.setting(key) != function.setting(key);
        caller.section() != function.section()
            || differs("target-cpu")
            || differs("target-features")
            || why_no_helper(caller).is_some()
    };
    !function.has_attribute("noinline") && function.with_callers().into_iter().any(is_different)
}

/// Marks the loops of a function that the user has skipped, so that they also stay as they are in
/// the callers that inline it. Returns whether the function changed.
pub fn mark_skipped_loops(function: Function, analyses: Analyses) -> bool {
    let loops = analyses.loops(function);
    let inlined = !function.has_attribute("noinline") && function.call_sites().next().is_some();
    loops.iter().filter(|_| inlined).for_each(|skipped| skipped.add_tag(DONE));
    analyses.invalidate(function);
    inlined && !loops.is_empty()
}

/// Whether the function is a helper that is called from a loop. Its fast version would keep the
/// caller's larger nest from being modelled.
fn is_called_in_loop(function: Function) -> bool {
    let in_cycle = |block: Block| {
        let (mut seen, mut waiting) = (HashSet::new(), block.successors());
        while let Some(next) = waiting.pop().filter(|_| seen.len() < 256) {
            if seen.insert(next) {
                waiting.extend(next.successors());
            }
        }
        seen.contains(&block)
    };
    let calls = function
        .call_sites()
        .filter(|user| user.is(Opcode::LLVMCall) || user.is(Opcode::LLVMInvoke));
    function.is_discardable()
        && !function.has_attribute("noinline")
        && calls.take(16).filter_map(|call| call.block()).any(in_cycle)
}
