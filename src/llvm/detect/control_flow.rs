//! A function's control flow as the model sees it: one acyclic graph for each loop's body.
//!
//! An edge is either *normal* or a *failure*: a failed check, a throw, a jump out of several
//! loops, or the way to a call under a flag. The model follows normal edges only, and assumes
//! that no other is taken.

use super::flagged_calls::blocks_to_set_aside;
use crate::llvm::bindings::{Analyses, Block, Loop, Opcode, Value};
use crate::llvm::canonical::PrivateCopy;
use itertools::Itertools;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

pub struct ControlFlow {
    pub analyses: Analyses,
    /// See [`PrivateCopy::is_for_speed`].
    pub is_for_speed: bool,
    /// The names that statements take, for the instructions whose block in the input is known.
    pub origins: HashMap<Value, String>,
    /// The reachable blocks in reverse post-order, with each loop's blocks together. Where there is
    /// a choice, the source's order decides.
    pub order: Vec<Block>,
    position: HashMap<Block, usize>,
    /// The blocks from which every path ends in `unreachable` or a throw, without passing a loop.
    dead_ends: HashSet<Block>,
    /// The blocks of calls under a flag. They are not in `order`, so they belong to no region.
    set_aside: HashSet<Block>,
    /// Where each loop continues when it has run to its end.
    main_exit: HashMap<Loop, Block>,
    /// See [`ControlFlow::text_of`].
    numbers: OnceCell<HashMap<Value, usize>>,
}

/// Successors, without the landing pad of an invoke.
fn targets(block: Block) -> Vec<Block> {
    let count = if block.terminator().is(Opcode::LLVMInvoke) { 1 } else { usize::MAX };
    block.successors().into_iter().take(count).unique().collect()
}

/// flang writes a loop twice: for contiguous arrays, and for any stride. If `block` chooses between
/// the two, this returns the start of the second. The model assumes that it is not taken.
pub fn general_version(block: Block) -> Option<Block> {
    /// Where a Fortran descriptor keeps the stride of its first dimension.
    const FIRST_STRIDE: i128 = 40;
    fn tests_strides(test: Value, seen: &mut HashSet<Value>) -> bool {
        let is_field = |address: Value| {
            address.is(Opcode::LLVMGetElementPtr)
                && address.operand(1).integer() == Some(FIRST_STRIDE)
        };
        let is_stride = |load: Value| {
            load.is(Opcode::LLVMLoad)
                && load.ty().integer_width() == Some(64)
                && is_field(load.operand(0))
        };
        match test.opcode() {
            Some(Opcode::LLVMAnd) => (test.arguments().into_iter())
                .all(|part| !seen.insert(part) || tests_strides(part, seen)),
            Some(Opcode::LLVMICmp) => {
                let is_size = matches!(test.operand(1).integer(), Some(2 | 4 | 8 | 16));
                test.predicate() == llvm_sys::LLVMIntPredicate::LLVMIntEQ
                    && is_size
                    && is_stride(test.operand(0))
            }
            _ => false,
        }
    }
    let (end, successors) = (block.terminator(), block.successors());
    let is_choice = end.is(Opcode::LLVMBr)
        && successors.len() == 2
        && tests_strides(end.operand(0), &mut HashSet::new());
    is_choice.then(|| successors[1]).filter(|general| general.as_value().users().len() == 1)
}

impl ControlFlow {
    /// [`Value::text`], without a walk through the function for each value.
    pub fn text_of(&self, value: Value) -> String {
        let function = self.order[0].function();
        let numbers = self.numbers.get_or_init(|| function.numbered_values().zip(0..).collect());
        numbers.get(&value).map_or_else(|| value.text(), |number| format!("%{number}"))
    }

    pub fn of(copy: &PrivateCopy) -> Self {
        let (function, analyses, origins) = (copy.function, copy.analyses, copy.origins.clone());
        let mut flow = ControlFlow {
            analyses,
            is_for_speed: copy.is_for_speed,
            origins,
            order: vec![],
            position: HashMap::new(),
            dead_ends: HashSet::new(),
            set_aside: HashSet::new(),
            main_exit: HashMap::new(),
            numbers: OnceCell::new(),
        };
        let blocks = function.blocks();
        let mut exits = HashMap::<Loop, Vec<Block>>::new();
        for (block, target) in blocks
            .iter()
            .flat_map(|block| block.successors().into_iter().map(|target| (*block, target)))
        {
            let around = analyses.loop_of(block).into_iter().flat_map(Loop::ancestry);
            around
                .take_while(|enclosing| !analyses.contains(*enclosing, target))
                .for_each(|left| exits.entry(left).or_default().push(target));
        }
        let layout: HashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
        flow.append_level(None, blocks[0], &exits, &layout);
        flow.position = flow.order.iter().copied().zip(0..).collect();
        for block in flow.order.iter().rev() {
            if !block.terminator().is(Opcode::LLVMRet)
                && targets(*block).iter().all(|next| flow.dead_ends.contains(next))
            {
                flow.dead_ends.insert(*block);
            }
        }
        let loops = analyses.loops(function);
        if flow.is_for_speed {
            flow.set_aside = blocks_to_set_aside(&flow, &loops);
        }
        flow.order.retain(|block| !flow.set_aside.contains(block));
        flow.position = flow.order.iter().copied().zip(0..).collect();
        flow.main_exit =
            loops.into_iter().filter_map(|of| Some((of, flow.choose_main_exit(of)?))).collect();
        flow
    }

    /// Appends the blocks of the loop `level`, or of the function, to `order`. The depth-first
    /// search treats an inner loop as one node, whose successors are its `exits`.
    fn append_level(
        &mut self,
        level: Option<Loop>,
        entry: Block,
        exits: &HashMap<Loop, Vec<Block>>,
        layout: &HashMap<Block, usize>,
    ) {
        let analyses = self.analyses;
        let inner_loop =
            |block: Block| analyses.loop_of(block).filter(|around| Some(*around) != level);
        let next = |block: Block| {
            let successors = inner_loop(block)
                .map_or(block.successors(), |inner| exits.get(&inner).cloned().unwrap_or_default());
            let inside = successors
                .into_iter()
                .filter(|target| level.is_none_or(|around| analyses.contains(around, *target)));
            inside.sorted_by_key(|target| layout[target]).collect_vec()
        };
        let (mut seen, mut stack, mut finished) =
            (HashSet::from([entry]), vec![(entry, next(entry))], vec![]);
        while let Some((block, waiting)) = stack.last_mut() {
            match waiting.pop() {
                Some(target) if seen.insert(target) => stack.push((target, next(target))),
                Some(_) => {}
                None => {
                    finished.push(*block);
                    stack.pop();
                }
            }
        }
        for block in finished.into_iter().rev() {
            match inner_loop(block) {
                Some(inner) => self.append_level(Some(inner), block, exits, layout),
                None => self.order.push(block),
            }
        }
    }

    /// Of the exits into the enclosing loop, prefers one that is no dead end, then one from a
    /// latch, and then the first.
    fn choose_main_exit(&self, of: Loop) -> Option<Block> {
        let direct_blocks =
            self.blocks_of(of).iter().filter(|block| self.analyses.loop_of(**block) == Some(of));
        let edges = direct_blocks
            .flat_map(|block| targets(*block).into_iter().map(|target| (*block, target)));
        let leaving = edges.filter(|(_, target)| {
            !self.analyses.contains(of, *target) && self.level_of(*target) == of.parent()
        });
        let rank = |(block, target): &(Block, Block)| {
            let is_latch = targets(*block).contains(&of.header());
            (self.dead_ends.contains(target), !is_latch, self.position[block])
        };
        leaving.min_by_key(rank).map(|(_, target)| target)
    }

    pub fn position(&self, block: Block) -> Option<usize> {
        self.position.get(&block).copied()
    }

    pub fn leads_to_flagged_call(&self, block: Block) -> bool {
        block.successors().iter().any(|next| self.set_aside.contains(next))
    }

    pub fn is_dead_end(&self, block: Block) -> bool {
        self.dead_ends.contains(&block)
    }

    pub fn blocks_of(&self, of: Loop) -> &[Block] {
        let rest = self.position(of.header()).map_or(&[][..], |first| &self.order[first..]);
        &rest[..rest.partition_point(|block| self.analyses.contains(of, *block))]
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.analyses.loop_of(block).filter(|innermost| innermost.header() == block)
    }

    /// The loop in whose body the block is a node. A header stands for its loop, one level out.
    pub fn level_of(&self, block: Block) -> Option<Loop> {
        self.headed_by(block).map_or(self.analyses.loop_of(block), Loop::parent)
    }

    /// The successors that the model follows. Edges to the others are failures.
    pub fn normal_successors(&self, block: Block) -> Vec<Block> {
        let innermost = self.analyses.loop_of(block);
        let successors = targets(block);
        if general_version(block).is_some() {
            return vec![successors[0]];
        }
        let can_go_on = successors.iter().any(|target| !self.dead_ends.contains(target));
        let normal = |target: &Block| match innermost {
            _ if self.set_aside.contains(target) => false,
            None => !can_go_on || !self.dead_ends.contains(target),
            Some(innermost) if self.analyses.contains(innermost, *target) => true,
            // A `break` leads into the enclosing loop, and is normal. In an outermost loop it
            // cannot be told from a `return`, so only the main exit is normal there.
            Some(innermost) => {
                self.main_exit.get(&innermost) == Some(target)
                    || innermost.parent().is_some() && self.level_of(*target) == innermost.parent()
            }
        };
        successors.iter().copied().filter(normal).collect()
    }

    /// The normal edges that leave a loop.
    pub fn exits(&self, of: Loop) -> Vec<(Block, Block)> {
        let edges = self.blocks_of(of).iter().flat_map(|block| {
            self.normal_successors(*block).into_iter().map(|target| (*block, target))
        });
        edges.filter(|(_, target)| !self.analyses.contains(of, *target)).collect()
    }

    /// The successors of a node of `level`'s body, an inner loop counting as one node.
    pub fn successors_at(&self, level: Option<Loop>, node: Block) -> Vec<Block> {
        match self.analyses.loop_of(node).filter(|innermost| Some(*innermost) != level) {
            Some(inner) => {
                self.exits(inner).into_iter().map(|(_, target)| target).unique().collect()
            }
            None => self.normal_successors(node),
        }
    }
}
