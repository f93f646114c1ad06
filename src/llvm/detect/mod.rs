//! Finds the largest regions that can be modelled.
//!
//! A region is a run of *segments* in one loop's body, or in the function's. A segment leads from
//! one block to the next block that every normal path passes. When a run cannot be modelled, its
//! segments are tried alone, and then the loops inside them.
//!
//! ```text
//! for (i ...) a[i] = 0;            // These two nests are one region,
//! for (i ...) for (j ...) ...;     // with two segments.
//! for (t ...) {                    // This loop is rejected for its call,
//!   puts("step");
//!   for (i ...) for (j ...) ...;   // and so this nest is a region of its own.
//! }
//! ```

pub mod control_flow;
mod fingerprint;
mod flagged_calls;
mod region;

pub use fingerprint::code_of;
pub use region::Region;

use crate::llvm::bindings::{Analyses, Block, Function, Loop, Opcode, Value};
use crate::llvm::classify::{
    effects::effect,
    pragmas::{ASKS_FOR_VECTORS, must_stay},
};
use crate::llvm::host::marks::{COLUMNS, DONE};
use crate::scop::{Reason, Rejection};
use control_flow::{ControlFlow, general_version};
use itertools::Itertools;
use std::collections::{BTreeSet, HashSet};

const MAX_BLOCKS: usize = 400;
const MAX_DEPTH: usize = 8;
/// The time that LLVM's strength reduction takes for a fast version grows steeply with the loops around it.
const MAX_DEPTH_IN_FUNCTION: usize = 12;
/// Nests are joined into one region only up to this many loops.
const MAX_JOINED_LOOPS: usize = 16;

/// What became of a region, or of a nest that is in none.
pub enum Detected<T> {
    Modelled(Region, T),
    Rejected(Loop, Rejection),
}

/// Offers regions to `model`, the largest first, and returns the outcomes in source order.
pub fn detect<T>(
    flow: &ControlFlow,
    model: impl FnMut(&Region) -> Result<T, Rejection>,
) -> Vec<Detected<T>> {
    let mut search = Search { flow, model, found: vec![] };
    search.level(None, &flow.order);
    search.found
}

/// Like [`detect`], for the single nests inside a region that turned out too costly as a whole.
pub fn detect_inside<T>(
    flow: &ControlFlow,
    whole: &Region,
    mut model: impl FnMut(&Region) -> Result<T, Rejection>,
) -> Vec<Detected<T>> {
    let model_part = |region: &Region| match region.nests()[..] {
        [nest] if whole.loops.contains(&nest) && region.loops.len() < whole.loops.len() => {
            model(region)
        }
        _ => Err(Reason::Budget.into()),
    };
    let mut search = Search { flow, model: model_part, found: vec![] };
    search.level(whole.parent, &whole.blocks[..whole.blocks.len() - 1]);
    search.found
}

/// Whether every iteration of the loop, or of one inside it, makes a call that no region can hold.
/// Canonicalising neither removes nor merges a call that writes, so this can be asked before a
/// function is copied.
pub fn always_calls(function: Function, analyses: Analyses, outer: Loop) -> bool {
    let blocks = function.blocks().into_iter().filter(|block| analyses.contains(outer, *block));
    let blocks = blocks.collect_vec();
    let is_opaque = |call: Value| {
        call.may_write()
            && matches!(
                effect(call, analyses),
                Err(Reason::Call(_) | Reason::LibraryCall(_) | Reason::IndirectCall)
            )
            && !analyses.is_library_call(call)
    };
    let runs_in_every_iteration = |block: Block| {
        let header = analyses.loop_of(block).map(Loop::header);
        let mut latches = blocks.iter().filter(|candidate| {
            header.is_some_and(|header| {
                analyses.dominates(header, **candidate) && candidate.successors().contains(&header)
            })
        });
        latches.all(|latch| analyses.dominates(block, *latch))
    };
    blocks.iter().any(|block| {
        let calls =
            block.instructions().into_iter().filter(|candidate| candidate.is(Opcode::LLVMCall));
        calls.into_iter().any(is_opaque) && runs_in_every_iteration(*block)
    })
}

/// For a script: the regions that hold these outermost loops and as few other loops as possible.
/// The one that starts earliest comes first.
pub fn regions_of(flow: &ControlFlow, nests: &[Loop]) -> Vec<Result<Region, Rejection>> {
    let search = Search { flow, model: |_: &Region| Ok(()), found: vec![] };
    let from = |start: &Block| {
        let first = search
            .segment(None, *start)
            .filter(|first| nests.iter().any(|nest| first.loops.contains(nest)))?;
        let mut run = vec![first];
        while !nests.iter().all(|nest| run.iter().any(|part| part.loops.contains(nest))) {
            run.push(search.segment(None, run[run.len() - 1].last())?);
        }
        Some(Region::joined(&run))
    };
    let starts = flow.order.iter().filter(|block| flow.analyses.loop_of(**block).is_none());
    let regions = starts.filter_map(from).min_set_by_key(|region| region.loops.len());
    match nests {
        [only] if regions.is_empty() => vec![Err(search.why_no_segment(*only))],
        _ => regions.into_iter().map(|region| search.screen(&region).map(|()| region)).collect(),
    }
}

struct Search<'a, T, F> {
    flow: &'a ControlFlow,
    model: F,
    found: Vec<Detected<T>>,
}

impl<T, F: FnMut(&Region) -> Result<T, Rejection>> Search<'_, T, F> {
    /// Searches `blocks`, which lie in the loop `level` or at the top of the function. A loop that
    /// ends up in no region is reported, and then searched in turn.
    fn level(&mut self, level: Option<Loop>, blocks: &[Block]) {
        let mut covered = HashSet::new();
        // The segments before this position have failed as part of a longer run, so each of them is
        // now tried alone.
        let mut alone_until = 0;
        // The first loop of the region that failed last, and the reason.
        let mut refusal = None;
        for &block in blocks {
            if let Some(general) = general_version(block) {
                covered.extend(
                    blocks.iter().filter(|inside| self.flow.analyses.dominates(general, **inside)),
                );
            }
            if covered.contains(&block) {
                continue;
            }
            if self.flow.analyses.loop_of(block) != level {
                if let Some(inner) =
                    self.flow.headed_by(block).filter(|inner| inner.parent() == level)
                {
                    if !inner.has_tag(DONE) {
                        let why =
                            refusal.take().filter(|(nest, _)| *nest == inner).map(|(_, why)| why);
                        self.found.push(Detected::Rejected(
                            inner,
                            why.unwrap_or_else(|| self.why_no_segment(inner)),
                        ));
                    }
                    self.level(Some(inner), self.flow.blocks_of(inner));
                }
                continue;
            }
            let mut run =
                self.run_from(level, block, self.flow.position(block) < Some(alone_until));
            while !run.is_empty() {
                let region = Region::joined(&run);
                match self.screen(&region).and_then(|()| (self.model)(&region)) {
                    Ok(modelled) => {
                        covered.extend(
                            region.blocks.iter().copied().filter(|inside| *inside != region.last()),
                        );
                        self.found.push(Detected::Modelled(region, modelled));
                        break;
                    }
                    Err(why) => {
                        log::debug!("{} loops are no region: {why}", region.loops.len());
                        // One segment may hold a whole run, as after `if (!memory) return`.
                        if run.len() > 1 || !self.flow.is_for_speed {
                            alone_until =
                                alone_until.max(self.flow.position(region.last()).unwrap_or(0));
                        }
                        refusal = Some((region.loops[0], why));
                        // After a run of several segments, try the first alone. After that, give
                        // up.
                        run.truncate(usize::from(run.len() > 1));
                    }
                }
            }
        }
    }

    /// Why no segment holds the loop.
    fn why_no_segment(&self, of: Loop) -> Rejection {
        let body = self.flow.blocks_of(of).iter().flat_map(|block| block.instructions());
        let shape =
            if self.flow.exits(of).is_empty() { Reason::Endless } else { Reason::Irreducible };
        self.supported(body).err().unwrap_or(shape.at(of.debug_location().location()))
    }

    /// The code around the call of a fast version depends on the options, so only that call is blamed.
    fn supported(&self, mut code: impl Iterator<Item = Value>) -> Result<(), Rejection> {
        let refused = |instruction: Value| {
            Some((instruction, effect(instruction, self.flow.analyses).err()?))
        };
        let Some((first, reason)) = code.find_map(refused) else { return Ok(()) };
        match [first]
            .into_iter()
            .chain(code)
            .find(|call| call.callee_name().contains(".scoptile.fast"))
        {
            Some(call) => Err(Reason::HoldsFastVersion.at(call.location())),
            None => Err(reason.at(first.location())),
        }
    }

    /// The cheap tests, which need no isl: size, instructions and pragmas.
    fn screen(&self, region: &Region) -> Result<(), Rejection> {
        Reason::limit("blocks", region.blocks.len(), MAX_BLOCKS)?;
        Reason::limit("loops inside each other", region.depth(), MAX_DEPTH)?;
        let depth = region.parent.map_or(0, |around| around.ancestry().count()) + region.depth();
        Reason::limit("levels of loops, with those around it", depth, MAX_DEPTH_IN_FUNCTION)?;
        self.supported(region.instructions())?;
        let stays = |inner: &&Loop| {
            must_stay(self.flow.analyses, **inner)
                || !self.flow.is_for_speed && inner.has_tag(ASKS_FOR_VECTORS)
        };
        match region.loops.iter().find(stays) {
            Some(tagged) => Err(Reason::Pragma.at(tagged.debug_location().location())),
            None => Ok(()),
        }
    }

    /// The longest run of segments from `start` whose first and last segments hold a loop. With
    /// `alone`, it is only the first segment.
    ///
    /// The run ends where another path joins it, as after `if (scale != 1) for (...)`. The guard stands at
    /// `start`, so that path would reach the later nests without a test.
    fn run_from(&self, level: Option<Loop>, start: Block, alone: bool) -> Vec<Region> {
        let Some(first) = self.segment(level, start).filter(|first| !first.loops.is_empty()) else {
            return vec![];
        };
        let mut run = vec![first];
        let mut kept = 1;
        while let Some(next) = self
            .segment(level, run[run.len() - 1].last())
            .filter(|_| !alone && run.len() < 4 * MAX_JOINED_LOOPS)
            .filter(|next| {
                !self.flow.is_for_speed || self.flow.analyses.dominates(start, next.first())
            })
        {
            run.push(next);
            let joined = Region::joined(&run);
            // A flag that is set must not cost the neighbours of its nest their fast version.
            let has_flag =
                joined.blocks.iter().any(|block| self.flow.leads_to_flagged_call(*block));
            if joined.loops.len() > MAX_JOINED_LOOPS || has_flag || self.screen(&joined).is_err() {
                break;
            }
            if !run[run.len() - 1].loops.is_empty() {
                kept = run.len();
            }
        }
        run.truncate(kept);
        run
    }

    /// The blocks from `start` to the next block that every normal path passes. They are visited in
    /// order, while `open` holds the positions of those that an edge has reached and that are still
    /// to come. The segment ends at a block that leaves none open.
    fn segment(&self, level: Option<Loop>, start: Block) -> Option<Region> {
        let flow = self.flow;
        let (mut blocks, mut open, mut node) = (vec![start], BTreeSet::new(), start);
        // `after_nest` holds the nodes that the latest nest leads to. A nest that is not among them
        // lies on another branch, and such alternatives each get a region of their own.
        let (mut after_nest, mut nests) = (HashSet::new(), 0);
        loop {
            let next = flow.successors_at(level, node);
            let forward = |target: &Block| {
                flow.level_of(*target) == level && flow.position(*target) > flow.position(node)
            };
            if next.is_empty() || !next.iter().all(forward) || blocks.len() > 4 * MAX_BLOCKS {
                return None;
            }
            if after_nest.contains(&node) {
                after_nest.extend(&next);
            }
            open.extend(next.iter().filter_map(|target| flow.position(*target)));
            node = flow.order[open.pop_first()?];
            match flow.headed_by(node) {
                Some(_) if nests > 0 && !after_nest.contains(&node) => return None,
                Some(inner) => {
                    blocks.extend(flow.blocks_of(inner));
                    (after_nest, nests) = (HashSet::from([node]), nests + 1);
                }
                None => {
                    blocks.push(node);
                    if open.is_empty() {
                        break;
                    }
                }
            }
        }
        let loops = blocks[1..].iter().filter_map(|block| flow.headed_by(*block)).collect_vec();
        // Only the test that guards a rotated loop is worth having inside the region. The one for the whole
        // rows of a flat loop is not: it fails in most iterations, and the size test would run each time.
        let is_split = loops.iter().any(|inner| inner.has_tag(COLUMNS));
        let end = start.terminator();
        let guards = end.is(Opcode::LLVMBr)
            && (end.operand_count() == 1 || !is_split && compares_integers(end.operand(0)));
        (guards || loops.is_empty()).then_some(Region { blocks, parent: level, loops })
    }
}

/// Whether a condition compares integers, as the entry test of a loop does.
fn compares_integers(condition: Value) -> bool {
    match condition.opcode() {
        Some(Opcode::LLVMAnd | Opcode::LLVMOr) => condition.operand(0).is(Opcode::LLVMICmp),
        other => other == Some(Opcode::LLVMICmp),
    }
}
