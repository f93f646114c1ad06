//! Inlines the helpers that are all that keeps a nest from being modelled.
//!
//! ```text
//! for (line …) for (i …) { …; solve_block(a, b); }    =>    for (line …) for (i …) { …; a[0][0] = …; … }
//! ```
//!
//! LLVM's inliner has passed them over for their size. The plain build compiles such a helper alone, and so cannot
//! fold the caller's constants into its multiply-adds. They are pinned first, so that the copy rounds alike.

use crate::llvm::bindings::{Analyses, Builder, Function, Loop, Opcode, Value};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::classify::effects::effect;
use crate::llvm::host::marks::{DONE, HAS_HELPER};
use crate::llvm::preserve::contraction::{can_pin_rounding, pin_rounding};
use itertools::Itertools;

/// The most instructions that the helpers of one function may add.
const MAX_INSTRUCTIONS: usize = 3000;
/// A helper's locals join its caller's frame.
const MAX_LOCAL_BYTES: u64 = 1024;

/// Tags each loop that gets a helper with [`HAS_HELPER`].
pub(super) fn take_helpers_in(copy: &mut PrivateCopy) {
    let (function, analyses) = (copy.function, copy.analyses);
    let mut calls: Vec<(Value, Function)> = vec![];
    for nest in analyses.loops(function) {
        if let Some(found) = helpers_of_nest(copy.original, nest, analyses) {
            let all = calls.iter().chain(&found).copied().unique().collect_vec();
            if all.iter().map(|(_, helper)| helper.instructions().count()).sum::<usize>()
                <= MAX_INSTRUCTIONS
            {
                calls = all;
            }
        }
    }
    if calls.is_empty() {
        return;
    }
    for (call, _) in &calls {
        call.block()
            .and_then(|block| analyses.loop_of(block))
            .inspect(|around| around.add_tag(HAS_HELPER));
    }
    copy.inline(&calls, |clone| pin_rounding(&Builder::new(clone), analyses));
}

/// The calls in a nest of `caller` or of its copy, each with the helper that it calls. `None` unless they are all
/// that is in the way, and there are two loops inside each other with them.
pub(super) fn helpers_of_nest(
    caller: Function,
    nest: Loop,
    analyses: Analyses,
) -> Option<Vec<(Value, Function)>> {
    let mut calls = vec![];
    let instructions = nest.blocks().into_iter().flat_map(|block| block.instructions());
    for call in instructions.filter(|instruction| effect(*instruction, analyses).is_err()) {
        let callee = call.is(Opcode::LLVMCall).then(|| call.callee()).flatten()?;
        let helper =
            caller.module().function(&callee.name()).filter(|helper| call.can_inline(*helper))?;
        let is_known = calls.iter().any(|(_, known)| *known == helper);
        calls.push((
            call,
            Some(helper).filter(|helper| is_known || is_helper(caller, *helper, analyses))?,
        ));
    }
    let is_nest = nest.blocks().into_iter().any(|block| analyses.loop_of(block) != Some(nest))
        || calls.iter().any(|(_, helper)| !analyses.loops(*helper).is_empty());
    (is_nest && !calls.is_empty() && !nest.has_tag(DONE)).then_some(calls)
}

fn is_helper(caller: Function, helper: Function, analyses: Analyses) -> bool {
    let is_alike = |key: &str| caller.setting(key) == helper.setting(key);
    let is_allowed = |instruction: Value| match instruction.opcode() {
        Some(Opcode::LLVMRet) => true,
        Some(Opcode::LLVMAlloca) => {
            instruction.local_bytes() > 0 && instruction.block() == Some(helper.blocks()[0])
        }
        _ => effect(instruction, analyses).is_ok() && can_pin_rounding(instruction, analyses),
    };
    let locals = helper.instructions().filter(|local| local.is(Opcode::LLVMAlloca));
    helper != caller
        && !["noinline", "optnone", "optsize", "strictfp", "naked"]
            .iter()
            .any(|name| helper.has_attribute(name))
        && helper.section() == caller.section()
        && helper.instructions().count() <= MAX_INSTRUCTIONS
        && helper.instructions().all(is_allowed)
        && ["target-cpu", "target-features", "denormal-fp-math"].into_iter().all(is_alike)
        && locals.map(Value::local_bytes).sum::<u64>() <= MAX_LOCAL_BYTES
        && !analyses.loops(helper).iter().any(|inner| inner.has_tag(DONE))
}
