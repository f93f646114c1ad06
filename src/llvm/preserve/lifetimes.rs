//! Keeps the lifetimes of local arrays right around a fast version.
//!
//! The back end gives one stack slot to locals that are never live together, and AddressSanitizer
//! reports a use outside a lifetime. A fast version passes none of its region's lifetime markers, so
//! its call gets markers of its own:
//!
//! ```text
//! start(scratch); done = fast(scratch, ...); end(scratch);
//! if (!done) for (...) { start(scratch); ...; end(scratch); }
//! ```

use crate::llvm::bindings::{Block, Function, Value};
use crate::llvm::detect::Region;
use crate::scop::Reason;
use itertools::Itertools;
use std::collections::HashMap;

/// A frame may grow by this much, so that small temporaries in several scopes do not split a region.
const TOLERATED_GROWTH: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Dead,
    Live,
    /// It depends on the path taken.
    Either,
}

/// A local with a lifetime marker inside a region.
pub struct ScopedLocal {
    pub local: Value,
    pub at_entry: Liveness,
    pub at_exit: Liveness,
    /// All its markers in the function.
    pub markers: Vec<Value>,
    /// Its state at the start of each reachable block.
    states: HashMap<Block, Liveness>,
}

/// The local whose lifetime the instruction starts or ends.
fn marked_local(instruction: Value) -> Option<Value> {
    let pointer = instruction.is_intrinsic("lifetime").then(|| instruction.arguments().pop())?;
    pointer.map(Value::underlying_object)
}

pub fn is_start(marker: Value) -> bool {
    marker.is_intrinsic("lifetime.start")
}

pub fn scoped_locals(region: &Region) -> Vec<ScopedLocal> {
    let locals = region.instructions().filter_map(marked_local).unique().collect_vec();
    let function = region.first().function();
    locals.into_iter().map(|local| ScopedLocal::new(function, region, local)).collect()
}

/// Refuses a region whose fast version would keep arrays live together that now share a slot. The
/// loops inside it, each with its own array, are then tried alone.
pub fn keeps_frame(region: &Region) -> Result<(), Reason> {
    let mut scoped = scoped_locals(region);
    scoped.sort_by_key(|scoped| scoped.local.local_bytes());
    let shares_slot = |(index, small): &(usize, &ScopedLocal)| {
        scoped[index + 1..]
            .iter()
            .any(|large| !small.is_live_at_start_of(large) && !large.is_live_at_start_of(small))
    };
    let sharing = scoped.iter().enumerate().filter(shares_slot);
    let growth: u64 = sharing.map(|(_, small)| small.local.local_bytes()).sum();
    if growth > TOLERATED_GROWTH { Err(Reason::ScopedArrays) } else { Ok(()) }
}

impl ScopedLocal {
    pub fn is_marker_of(instruction: Value, locals: &[Value]) -> bool {
        marked_local(instruction).is_some_and(|local| locals.contains(&local))
    }

    /// Finds the local's state in each block, by a forward dataflow analysis.
    fn new(function: Function, region: &Region, local: Value) -> Self {
        let markers = function.instructions().filter(|marker| marked_local(*marker) == Some(local));
        let (entry, dead) = (function.blocks()[0], Liveness::Dead);
        let mut scoped = ScopedLocal {
            local,
            at_entry: dead,
            at_exit: dead,
            markers: markers.collect(),
            states: HashMap::from([(entry, dead)]),
        };
        let mut waiting = vec![entry];
        while let Some(block) = waiting.pop() {
            let leaving = scoped.state_before(block.terminator());
            for next in block.successors() {
                let known = scoped.states.get(&next).copied();
                let merged = if known.is_none_or(|known| known == leaving) {
                    leaving
                } else {
                    Liveness::Either
                };
                if scoped.states.insert(next, merged) != Some(merged) {
                    waiting.push(next);
                }
            }
        }
        scoped.at_entry = scoped.state_before(region.first().terminator());
        scoped.at_exit = scoped.states[&region.last()];
        scoped
    }

    fn state_before(&self, instruction: Value) -> Liveness {
        let block = instruction.block().expect("an instruction has a block");
        let at_start = self.states.get(&block).copied().unwrap_or(Liveness::Dead);
        if self.markers.iter().all(|marker| marker.block() != Some(block)) {
            return at_start;
        }
        let earlier = block
            .instructions()
            .into_iter()
            .take_while(|earlier_instruction| *earlier_instruction != instruction);
        let last =
            earlier.filter(|earlier_instruction| self.markers.contains(earlier_instruction)).last();
        last.map_or(
            at_start,
            |marker| if is_start(marker) { Liveness::Live } else { Liveness::Dead },
        )
    }

    /// Whether this local may be live where the other's lifetime starts.
    fn is_live_at_start_of(&self, other: &ScopedLocal) -> bool {
        let mut starts = other.markers.iter().filter(|marker| is_start(**marker));
        starts.any(|start| self.state_before(*start) != Liveness::Dead)
    }
}
