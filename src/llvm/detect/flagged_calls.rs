//! Finds the calls that a loop makes only under a flag which it does not change.
//!
//! ```text
//! for (j ...) {                          if (!verbose) fast version;
//!   if (verbose) printf(...);      =>    else original loops;
//!   for (i ...) ...;
//! }
//! ```
//!
//! The edge to such a call counts as a failure, so the guard tests that it is never taken.

use super::control_flow::ControlFlow;
use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use crate::llvm::classify::effects::{effect, looks_invariant};
use crate::scop::Reason;
use itertools::Itertools;
use std::collections::HashSet;

/// The blocks that only a flag leads to, where one of them makes a call that no region can hold.
///
/// A call is not set aside if its outermost loop also holds a nest without it, as a time loop with a log
/// call does. That nest is a region of its own, and so runs fast even when the flag is set.
pub fn blocks_to_set_aside(flow: &ControlFlow, loops: &[Loop]) -> HashSet<Block> {
    let nests = loops.iter().filter_map(|inner| inner.parent()).unique();
    let nests = nests.into_group_map_by(|nest| nest.ancestry().last());
    let mut aside = HashSet::new();
    for &fork in &flow.order {
        let Some(around) = flow.analyses.loop_of(fork) else { continue };
        let end = fork.terminator();
        let mut neighbours = nests.get(&around.ancestry().last()).into_iter().flatten();
        if !neighbours.all(|nest| flow.analyses.contains(*nest, fork))
            || aside.contains(&fork)
            || !end.is(Opcode::LLVMBr)
            || end.operand_count() == 1
            || !looks_invariant(flow.analyses, around, end.operand(0))
        {
            continue;
        }
        let arms = fork.successors().into_iter().filter_map(|arm| calling_arm(flow, around, arm));
        aside.extend(arms.exactly_one().into_iter().flatten());
    }
    aside
}

/// The blocks that lie behind `start` alone, if they make such a call and then join the rest of the loop's body.
fn calling_arm(flow: &ControlFlow, around: Loop, start: Block) -> Option<Vec<Block>> {
    let analyses = flow.analyses;
    let behind = flow.blocks_of(around).iter().filter(|block| analyses.dominates(start, **block));
    let arm = behind.copied().collect_vec();
    let is_plain = |block: &Block| {
        analyses.loop_of(*block) == Some(around) && !block.successors().contains(&around.header())
    };
    let is_opaque = |call: Value| {
        matches!(
            effect(call, analyses),
            Err(Reason::Call(_) | Reason::LibraryCall(_) | Reason::IndirectCall)
        )
    };
    let calls = || arm.iter().flat_map(|block| block.instructions()).any(is_opaque);
    (start.as_value().users().len() == 1 && arm.iter().all(is_plain) && calls()).then_some(arm)
}
