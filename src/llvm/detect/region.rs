//! A part of a function with one entry and one normal exit, which may become a SCoP.

use super::control_flow::ControlFlow;
use crate::llvm::bindings::{Analyses, Block, Loop, Opcode, Value};
use crate::scop::{Reason, Rejection};
use itertools::Itertools;
use std::collections::HashSet;

/// A run of blocks. It starts at the terminator of its first block, and ends after the phis of its
/// last.
#[derive(Clone, Debug)]
pub struct Region {
    /// In the order of [`ControlFlow::order`].
    pub blocks: Vec<Block>,
    /// The loop around it.
    pub parent: Option<Loop>,
    /// Its loops, in the order of their headers.
    pub loops: Vec<Loop>,
}

impl Region {
    pub fn first(&self) -> Block {
        self.blocks[0]
    }

    pub fn last(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    pub fn instructions_of(&self, block: Block) -> Vec<Value> {
        match block {
            _ if block == self.first() => vec![block.terminator()],
            _ if block == self.last() => block.phis().collect(),
            _ => block.instructions(),
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| self.instructions_of(*block))
    }

    /// The outermost loops.
    pub fn nests(&self) -> Vec<Loop> {
        self.loops.iter().copied().filter(|inner| inner.parent() == self.parent).collect()
    }

    pub fn depth_of(&self, inner: Loop) -> usize {
        inner.ancestry().take_while(|around| Some(*around) != self.parent).count()
    }

    pub fn depth(&self) -> usize {
        self.loops.iter().map(|inner| self.depth_of(*inner)).max().unwrap_or(0)
    }

    /// Refuses an irreducible cycle. LLVM sees no loop in one, so [`Region::depth`] misses it.
    pub fn require_reducible(&self, flow: &ControlFlow) -> Result<(), Rejection> {
        let closes_cycle = |block: &&Block| {
            let back = |next: &Block| {
                flow.position(*next).is_some_and(|next| Some(next) <= flow.position(**block))
            };
            block.successors().iter().any(|next| back(next) && flow.headed_by(*next).is_none())
        };
        match self.blocks[..self.blocks.len() - 1].iter().find(closes_cycle) {
            Some(block) => Err(Reason::Irreducible.at(block.terminator().location())),
            None => Ok(()),
        }
    }

    /// Whether one call of the function can run both regions, this one first.
    pub fn leads_to(&self, other: &Region) -> bool {
        self.last() == other.first() || self.last().reaches(None).contains(&other.first())
    }

    /// Of the blocks that a branch on data may skip, the one that leads to the most work. It comes with a block that
    /// runs each time that the branch does.
    pub fn main_condition(&self, analyses: Analyses) -> Option<[Block; 2]> {
        let skipped = self.blocks.iter().filter_map(|block| {
            let around = analyses.loop_of(*block).filter(|around| self.loops.contains(around))?;
            let from = block.predecessors().exactly_one().ok()?;
            let latch =
                around.header().predecessors().find(|latch| analyses.contains(around, *latch))?;
            let is_skipped = analyses.contains(around, from) && !analyses.dominates(*block, latch);
            (is_skipped && self.loads_for(from.terminator())).then_some([*block, latch])
        });
        let work = |[first, _]: &[Block; 2]| {
            let below = self.blocks.iter().filter(|block| analyses.dominates(*first, **block));
            let weighted = below.map(|block| {
                let depth = analyses.loop_of(*block).map_or(0, |inner| self.depth_of(inner));
                block.instructions().len() as f64 * 16_f64.powi(depth as i32)
            });
            weighted.sum::<f64>() as u64
        };
        skipped.max_by_key(work)
    }

    /// Whether the value is computed from a load whose address changes within the region.
    fn loads_for(&self, value: Value) -> bool {
        let is_inside =
            |value: &Value| value.block().is_some_and(|block| self.blocks[1..].contains(&block));
        let (mut seen, mut waiting) = (HashSet::new(), vec![value]);
        while let Some(next) = waiting.pop() {
            if next.is(Opcode::LLVMLoad) && is_inside(&next.operand(0)) {
                return true;
            }
            let operands = next.arguments().into_iter().filter(|_| !next.is(Opcode::LLVMPHI));
            waiting.extend(operands.filter(|operand| is_inside(operand) && seen.insert(*operand)));
        }
        false
    }

    /// Joins regions of which each starts at the last block of the one before.
    pub(super) fn joined(parts: &[Region]) -> Region {
        Region {
            blocks: parts.iter().flat_map(|part| &part.blocks).copied().dedup().collect(),
            parent: parts[0].parent,
            loops: parts.iter().flat_map(|part| &part.loops).copied().collect(),
        }
    }
}
