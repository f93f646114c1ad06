//! Keeps the original loops from raising a floating-point exception that a plain build avoids.
//!
//! LLVM hoists an invariant division out of its loop, past the condition that guards it. If that condition is
//! invariant too, it is later unswitched, and the back end sinks the division behind it again. A loop that has
//! grown by a guard may no longer be unswitched. So the divisor is made harmless where the condition fails:
//!
//! ```text
//! for i: if (s != 0) a[i] *= t / s;   =>   for i: if (s != 0) a[i] *= t / (s != 0 ? s : 1);
//! ```
//!
//! The counter of a loop that LLVM unrolls counts as invariant, since each copy of the body has a constant for it.

use super::opaque::Purpose;
use crate::llvm::bindings::{Analyses, Block, Builder, Function, Loop, Opcode, Value};
use crate::llvm::classify::effects::looks_invariant_given;
use crate::llvm::detect::Region;
use crate::llvm::preserve::may_be_unrolled;
use itertools::Itertools;

/// An invariant division or square root under invariant conditions.
pub(super) struct HoistableHazard {
    operation: Value,
    /// Each branch that leads to it, and whether it does so if its condition is true.
    branches: Vec<(Value, bool)>,
}

pub(super) fn hoistable_hazards(
    function: Function,
    analyses: Analyses,
    replaced: &[&Region],
) -> Vec<HoistableHazard> {
    let is_hazard = |operation: &Value| {
        (operation.is(Opcode::LLVMFDiv) || operation.is_intrinsic("sqrt"))
            && !operation.has_relaxed_bits()
            && operation.arguments().last().is_some_and(|last| !last.is_constant())
    };
    let evolution = analyses.evolution(function);
    let with_branches = |operation: Value| {
        let home = operation.block()?;
        let is_unrolled = |around: &Loop| may_be_unrolled(*around, analyses);
        let inner = analyses.loop_of(home)?.ancestry().find(|around| !is_unrolled(around))?;
        let counts_copies = |phi: Value| {
            let around = phi.block().and_then(|block| analyses.loop_of(block)).filter(is_unrolled);
            phi.is(Opcode::LLVMPHI)
                && around.is_some_and(|around| evolution.constant_step(phi, around).is_some())
        };
        let is_invariant =
            |value: Value| looks_invariant_given(analyses, inner, value, counts_copies);
        let outermost = inner.ancestry().last().filter(|_| is_invariant(operation))?;
        let leads_here =
            |side: &Block| side.as_value().users().len() == 1 && analyses.dominates(*side, home);
        // The fast version of an earlier region does not pass that region's branches.
        let is_passed = |block: &Block| {
            let holds = |region: &Region, block: Block| {
                block != region.last() && region.blocks.contains(&block)
            };
            replaced.iter().all(|region| !holds(region, *block) || holds(region, home))
        };
        let branches = outermost.blocks().into_iter().filter(is_passed).filter_map(|block| {
            let (branch, sides) = (block.terminator(), block.successors());
            let side = sides.iter().position(leads_here)?;
            (branch.is(Opcode::LLVMBr) && sides.len() == 2 && is_invariant(branch.operand(0)))
                .then_some((branch, side == 0))
        });
        let branches = branches.collect_vec();
        (!branches.is_empty()).then_some(HoistableHazard { operation, branches })
    };
    function.instructions().filter(is_hazard).filter_map(with_branches).collect()
}

impl HoistableHazard {
    pub(super) fn neutralise(&self, b: &Builder) {
        let position = self.operation.arguments().len() as u32 - 1;
        for (branch, is_taken) in &self.branches {
            // Behind the branch, LLVM would replace the condition by a constant.
            b.insert_before(*branch);
            let holds = b.opaque_test(branch.operand(0));
            b.insert_before(self.operation);
            let needed = if *is_taken { holds } else { b.not(holds) };
            let harmless =
                b.filled_unless(self.operation.operand(position), needed, 1.0, Purpose::Runs);
            b.set_operand(self.operation, position, harmless);
        }
    }
}
