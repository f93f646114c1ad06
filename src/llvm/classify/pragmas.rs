//! Tells the pragmas that keep a loop as it is from those that only ask for vectors.
//!
//! A fast version vectorises wherever that pays, so it may replace a loop under
//! `#pragma clang loop vectorize(enable)` or `#pragma omp simd`.

use super::effects::looks_invariant;
use crate::llvm::bindings::{Analyses, Loop, Opcode, ScevKind, Value};
use crate::llvm::host::marks::DONE;
use std::collections::HashSet;

pub const ASKS_FOR_VECTORS: &str = "llvm.loop.vectorize.enable";

/// These fix a number or forbid something: `vectorize(disable)` is a width of 1.
///
/// `llvm.loop.unroll.disable` is not listed. `clang -O1` and `-fno-unroll-loops` put it on every loop, so
/// it does not show that the user has tuned this one.
const BINDING: [&str; 7] = [
    "llvm.loop.vectorize.width",
    "llvm.loop.interleave.count",
    "llvm.loop.unroll.count",
    "llvm.loop.unroll_and_jam.enable",
    "llvm.loop.unroll_and_jam.count",
    "llvm.loop.distribute.enable",
    DONE,
];

pub fn must_stay(analyses: Analyses, of: Loop) -> bool {
    BINDING.iter().any(|tag| of.has_tag(tag))
        || of.has_tag(ASKS_FOR_VECTORS) && may_sum_floats(analyses, of)
}

/// Whether a pragma asks for something that LLVM warns of if the loop's shape does not allow it.
pub fn has_wish(of: Loop) -> bool {
    [ASKS_FOR_VECTORS, "llvm.loop.unroll.enable", "llvm.loop.unroll.full"]
        .iter()
        .any(|tag| of.has_tag(tag))
}

/// Whether the loop may carry a floating-point value, in a phi or in an element that LLVM could keep in one.
/// The pragma lets LLVM reorder such a sum, and the plain build's bits are then not the source's.
fn may_sum_floats(analyses: Analyses, of: Loop) -> bool {
    let evolution = analyses.evolution(of.header().function());
    let advances = |store: Value| {
        let scope = store.block().and_then(|block| analyses.loop_of(block));
        let (mut seen, mut waiting) =
            (HashSet::new(), Vec::from_iter(evolution.of(store.operand(1), scope)));
        while let Some(parts) = waiting.pop().map(|next| evolution.parts(next)) {
            if parts.over == Some(of) {
                // The linker may yet inline a call that passes a step of 0.
                let step = evolution.parts(parts.operands[1]);
                return step.kind == ScevKind::Constant
                    || !of.header().function().module().is_for_lto();
            }
            waiting.extend(parts.operands.into_iter().filter(|operand| seen.insert(*operand)));
        }
        false
    };
    // As in `a[i + 1] = a[i] + step`, which LLVM may turn into an induction variable.
    let steps_on = |store: Value| {
        let (sum, target) = (store.operand(0), store.operand(1));
        let is_neighbour = |term: &Value| {
            term.is(Opcode::LLVMLoad)
                && term.operand(0) != target
                && term.operand(0).underlying_object() == target.underlying_object()
        };
        (sum.is(Opcode::LLVMFAdd) || sum.is(Opcode::LLVMFSub))
            && sum.arguments().iter().any(is_neighbour)
            && sum.arguments().into_iter().any(|term| looks_invariant(analyses, of, term))
    };
    let stores_in_place = |store: Value| {
        store.is(Opcode::LLVMStore)
            && store.operand(0).ty().holds_floats()
            && (!advances(store) || steps_on(store))
    };
    let mut body = of.blocks().into_iter().flat_map(|block| block.instructions());
    of.header().phis().any(|phi| phi.ty().holds_floats() || !phi.ty().fields().is_empty())
        || body.any(stores_in_place)
}
