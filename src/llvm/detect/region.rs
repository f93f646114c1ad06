//! A part of a function with one entry and one normal exit, which may become a SCoP.

use super::control_flow::ControlFlow;
use crate::llvm::bindings::{Block, Loop, Value};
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
        let (mut seen, mut waiting) = (HashSet::from([self.last()]), vec![self.last()]);
        while let Some(block) = waiting.pop() {
            waiting.extend(block.successors().into_iter().filter(|next| seen.insert(*next)));
        }
        seen.contains(&other.first())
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
