//! Moves the allocation of a pipeline's next image ahead of the stages before it, so that the stages are neighbours.
//!
//! ```text
//! a = new float[n];  for (…) a[…] = …;            a = new float[n];  b = new float[n];
//! b = new float[n];  for (…) b[…] = a[…];    =>   for (…) a[…] = …;  for (…) b[…] = a[…];
//! ```
//!
//! The earlier stages write only images that nothing else can see. So if the allocation fails, it makes no
//! difference that they have not run.

use super::PrivateCopy;
use crate::llvm::bindings::{Block, Builder, Loop, Opcode::*, Value};
use itertools::Itertools;
use std::collections::HashSet;

/// The most blocks that may lie between two stages.
const MAX_BLOCKS: usize = 40;

/// Some code with one way in and one way out, by the blocks in which it starts and ends.
#[derive(Clone, Copy)]
struct Stages {
    /// Only its branch belongs to the stages.
    before: Block,
    /// Only its phis do.
    after: Block,
}

impl PrivateCopy {
    /// Returns whether anything has moved.
    pub fn allocate_early(&self) -> bool {
        let analyses = self.analyses;
        let is_stage = |outer: &Loop| {
            outer.parent().is_none()
                && outer.blocks().into_iter().any(|block| analyses.loop_of(block) != Some(*outer))
        };
        let loops = analyses.loops(self.function).into_iter().filter(is_stage);
        let stages = loops.filter_map(stage_of).collect_vec();
        let Some((&first, rest)) = stages.split_first() else { return false };
        let (mut earlier, mut has_moved) = (first, false);
        for &next in rest {
            let between = blocks_between(earlier.after, next.before);
            let allocates = |block: &Block| block.instructions().into_iter().any(is_allocation);
            if !analyses.dominates(earlier.after, next.before) || between.len() > MAX_BLOCKS {
                earlier = next;
            } else if !between.iter().any(allocates) {
                earlier.after = next.after;
            } else if let Some(invariants) = self.can_exchange(earlier, &between, next.before) {
                earlier = Stages { before: self.exchange(earlier, next, &invariants), ..next };
                has_moved = true;
            } else {
                earlier = next;
            }
        }
        has_moved
    }

    /// `Some` if the `set_up`, which ends in the block `end`, may run before `earlier`. It holds the values of the
    /// stages that must then be computed before both, each after its operands.
    fn can_exchange(&self, earlier: Stages, set_up: &[Block], end: Block) -> Option<Vec<Value>> {
        let analyses = self.analyses;
        let mut blocks = blocks_between(earlier.before, earlier.after);
        blocks.retain(|block| *block != earlier.after);
        let stays_inside = |next: &Block| blocks.contains(next) || *next == earlier.after;
        let is_closed = blocks.iter().all(|block| {
            analyses.dominates(earlier.before, *block)
                && block.successors().iter().all(stays_inside)
        });
        let inner = blocks.iter().filter(|block| **block != earlier.before);
        let stages = inner.flat_map(|block| block.instructions()).chain(earlier.after.phis());
        let stages: HashSet<Value> = stages.collect();
        let set_up_code = set_up.iter().flat_map(|block| block.instructions());
        let set_up_code = set_up_code.filter(|code| !stages.contains(code)).collect_vec();
        // Once the two have changed places, the stages come before nothing but what follows `end`.
        let runs_later = |block: Block| block != end && analyses.dominates(end, block);
        let follows = |user: Value| stages.contains(&user) || user.block().is_some_and(runs_later);

        let mut images = HashSet::new();
        for writer in stages.iter().filter(|code| code.may_write() || !code.always_continues()) {
            images.extend(allocations_written(*writer)?);
        }
        let is_unseen = |image: &Value| {
            let Some(accesses) = accesses_to(*image) else { return false };
            accesses.into_iter().all(|access| {
                follows(access) || !access.is(LLVMLoad) && !set_up_code.contains(&access)
            })
        };
        let is_set_up = |code: &Value| match code.opcode() {
            _ if is_allocation(*code) => analyses.is_library_call(*code),
            _ if code.may_write() || !code.always_continues() => allocations_written(*code)
                .is_some_and(|written| written.iter().all(|fresh| set_up_code.contains(fresh))),
            _ => true,
        };
        // A program's own `operator new` may keep counts in variables.
        let reads_variable = |code: &Value| {
            let place = code.is(LLVMLoad).then(|| code.operand(0));
            place.is_some_and(|place| place.is_global_variable() && !place.is_constant_variable())
        };
        let repeats = end.reaches(None).contains(&end);
        if repeats || stages.iter().any(reads_variable) {
            return None;
        }
        if !is_closed || !images.iter().all(is_unseen) || !set_up_code.iter().all(is_set_up) {
            return None;
        }
        let is_used_early = |value: &Value| {
            value.users().into_iter().any(|user| match user.is(LLVMPHI) && !follows(user) {
                true => user
                    .incoming()
                    .iter()
                    .any(|(from, input)| input == value && *from != end && !runs_later(*from)),
                false => !follows(user),
            })
        };
        let mut invariants = vec![];
        let in_order = self.function.instructions().filter(|value| stages.contains(value));
        for value in in_order.filter(is_used_early) {
            add_invariant(value, &stages, &mut invariants)?;
        }
        Some(invariants)
    }

    /// Returns the block in front of the stages afterwards.
    fn exchange(&self, earlier: Stages, next: Stages, invariants: &[Value]) -> Block {
        let b = Builder::new(self.function);
        for &value in invariants {
            b.insert_before(earlier.before.terminator());
            b.replace(value, b.clone_instruction(value, &value.arguments(), 0, false));
        }
        let next_start = b.split_before(next.before.terminator());
        let stages_start = b.split_before(earlier.before.terminator());
        let set_up_start =
            b.split_before(earlier.after.instructions()[earlier.after.phis().count()]);
        let set_up_end = if next.before == earlier.after { set_up_start } else { next.before };
        for (from, to) in [
            (earlier.before, set_up_start),
            (set_up_end, stages_start),
            (earlier.after, next_start),
        ] {
            b.set_operand(from.terminator(), 0, to.as_value());
        }
        drop(b);
        self.analyses.invalidate(self.function);
        stages_start
    }
}

/// `None` for a nest with several ways in or out.
fn stage_of(nest: Loop) -> Option<Stages> {
    let blocks = nest.blocks();
    let is_outside = |block: &Block| !blocks.contains(block);
    let before = nest.header().predecessors().filter(is_outside).exactly_one().ok()?;
    let after = blocks.iter().flat_map(|block| block.successors()).filter(is_outside);
    let after = after.exactly_one().ok()?;
    (after.predecessors().count() == 1).then_some(Stages { before, after })
}

/// The blocks from which `last` is reached without passing `first` again, with those two.
fn blocks_between(first: Block, last: Block) -> Vec<Block> {
    let (mut seen, mut found, mut next) = (HashSet::from([last]), vec![last], 0);
    while let Some(&block) = found.get(next) {
        found
            .extend(block.predecessors().filter(|earlier| block != first && seen.insert(*earlier)));
        next += 1;
    }
    found
}

fn is_allocation(call: Value) -> bool {
    let callee = matches!(call.opcode(), Some(LLVMCall | LLVMInvoke)).then(|| call.callee());
    let name = callee.flatten().map(|callee| callee.name()).unwrap_or_default();
    ["malloc", "calloc", "_Znwm", "_Znam"].contains(&name.as_str())
}

/// What a store or a `memset` may write to, if that is nothing but allocations.
fn allocations_written(writer: Value) -> Option<Vec<Value>> {
    let address = match writer.opcode()? {
        LLVMStore if !writer.is_volatile() && !writer.is_atomic() => writer.operand(1),
        _ if writer.is_intrinsic("memset") && writer.operand(3).is_null() => writer.operand(0),
        _ => return None,
    };
    let (mut seen, mut waiting, mut found) = (HashSet::new(), vec![address], vec![]);
    while let Some(object) = waiting.pop().map(Value::underlying_object) {
        match object.opcode() {
            _ if !seen.insert(object) || object.is_constant() && object.is_null() => {}
            Some(LLVMPHI | LLVMSelect) => {
                waiting.extend(object.arguments().iter().filter(|input| input.ty().is_pointer()))
            }
            _ => found.push(Some(object).filter(|object| is_allocation(*object))?),
        }
    }
    Some(found)
}

/// All that reads, writes or frees the allocation. `None` if its address may escape.
fn accesses_to(allocation: Value) -> Option<Vec<Value>> {
    let (mut seen, mut waiting, mut found) = (HashSet::new(), vec![allocation], vec![]);
    while let Some(address) = waiting.pop() {
        for user in address.users() {
            let name = user.callee_name();
            match user.opcode()? {
                LLVMGetElementPtr | LLVMPHI | LLVMSelect | LLVMPtrToInt => {
                    waiting.extend(seen.insert(user).then_some(user))
                }
                // A vector finds its length by subtracting two addresses.
                LLVMSub if user.arguments().iter().all(|end| end.is(LLVMPtrToInt)) => {}
                LLVMICmp => {}
                LLVMLoad => found.push(user),
                LLVMStore if user.operand(0) != address => found.push(user),
                _ if user.is_intrinsic("memset") || name == "free" || name.starts_with("_Zd") => {
                    found.push(user)
                }
                _ => return None,
            }
        }
    }
    Some(found)
}

/// Appends `value` after those of its operands that lie in the `stages`. `None` if it is not plain arithmetic on
/// integers that the stages leave alone.
fn add_invariant(value: Value, stages: &HashSet<Value>, found: &mut Vec<Value>) -> Option<()> {
    if !stages.contains(&value) || found.contains(&value) {
        return Some(());
    }
    let is_plain = value.is_speculatable() && !value.is(LLVMPHI) && !value.touches_memory();
    (is_plain && !value.ty().holds_floats()).then_some(())?;
    value.arguments().into_iter().try_for_each(|operand| add_invariant(operand, stages, found))?;
    found.push(value);
    Some(())
}
