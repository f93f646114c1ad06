//! Inlines the helpers that are all that keeps a nest from being modelled.
//!
//! ```text
//! for (line …) for (i …) { …; solve_block(a, b); }    =>    for (line …) for (i …) { …; a[0][0] = …; … }
//! ```
//!
//! LLVM's inliner has passed them over for their size. The plain build folds no constant across such a call. So
//! both functions must have only arithmetic that gives the same bits folded or not, once their multiply-adds are pinned.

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
    if calls.is_empty() || !can_pin(copy) {
        return;
    }
    for (call, _) in &calls {
        call.block()
            .and_then(|block| analyses.loop_of(block))
            .inspect(|around| around.add_tag(HAS_HELPER));
    }
    take_in(copy, &calls);
}

fn can_pin(copy: &PrivateCopy) -> bool {
    copy.function.instructions().all(|operation| can_pin_rounding(operation, copy.analyses))
}

/// Inlines the calls, if that cannot change how the caller rounds. Returns whether it did.
pub(super) fn take_in(copy: &mut PrivateCopy, calls: &[(Value, Function)]) -> bool {
    let (analyses, may_inline) = (copy.analyses, !calls.is_empty() && can_pin(copy));
    if may_inline {
        pin_rounding(&Builder::new(copy.function), analyses);
        copy.inline(calls, |clone| pin_rounding(&Builder::new(clone), analyses));
    }
    may_inline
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
    let is_allowed = |instruction: Value| match instruction.opcode() {
        Some(Opcode::LLVMRet | Opcode::LLVMAlloca) => true,
        _ => effect(instruction, analyses).is_ok() && can_pin_rounding(instruction, analyses),
    };
    can_take_in(caller, helper)
        && helper.instructions().all(is_allowed)
        && !analyses.loops(helper).iter().any(|inner| inner.has_tag(DONE))
}

/// Whether the callee is small enough, is built like its caller, and has not asked to stay apart.
pub(super) fn can_take_in(caller: Function, callee: Function) -> bool {
    let is_alike = |key: &str| caller.setting(key) == callee.setting(key);
    let locals = || callee.instructions().filter(|local| local.is(Opcode::LLVMAlloca));
    callee != caller
        && !["noinline", "optnone", "optsize", "strictfp", "naked"]
            .iter()
            .any(|name| callee.has_attribute(name))
        && callee.section() == caller.section()
        && callee.instructions().count() <= MAX_INSTRUCTIONS
        && ["target-cpu", "target-features", "denormal-fp-math"].into_iter().all(is_alike)
        && locals()
            .all(|local| local.local_bytes() > 0 && local.block() == Some(callee.blocks()[0]))
        && locals().map(Value::local_bytes).sum::<u64>() <= MAX_LOCAL_BYTES
}
