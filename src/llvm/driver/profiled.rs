//! Brings in what is known of a program's runs: from `profile=FILE`, or else from LLVM's own profile data.

use crate::llvm::bindings::{Analyses, Block, Function, Loop, RemarkKind};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::{Region, code_of};
use crate::llvm::host::marks::{COLD, DONE};
use crate::scop::{Observed, ObservedCalls};
use itertools::Itertools;
use scoptile_formats::profile::{Calls, Copy, Profile};

/// No loop runs longer, and products of larger numbers could overflow the model's arithmetic.
const MAX_TRIPS: u64 = 1 << 32;

/// What a profile says of one function.
pub struct Profiled<'a> {
    copy: &'a PrivateCopy,
    profile: Option<&'a Profile>,
    hot: Vec<&'a Copy>,
    cold: &'a [String],
    /// Whether there is no file, and the function has counts from `-fprofile-use`.
    is_by_llvm: bool,
}

impl<'a> Profiled<'a> {
    pub fn new(copy: &'a PrivateCopy, profile: Option<&'a Profile>) -> Self {
        let name = profile.map(|_| copy.original.source_name()).unwrap_or_default();
        let hot = profile.iter().flat_map(|profile| profile.copies());
        Profiled {
            copy,
            profile,
            hot: hot.filter(|nest| nest.function == name).collect(),
            cold: profile.and_then(|profile| profile.cold.get(&name)).map_or(&[], Vec::as_slice),
            is_by_llvm: profile.is_none() && copy.original.has_profile_counts(),
        }
    }

    fn is_cold(&self, nest: Loop) -> bool {
        let PrivateCopy { analyses, original, .. } = *self.copy;
        if self.is_by_llvm {
            let most = nest.blocks().into_iter().map(|block| analyses.profile_count(block)).max();
            return original.module().is_cold_count(most.unwrap_or(0));
        }
        let code = code_of(nest, analyses);
        self.hot.iter().all(|hot| hot.code != code)
            && (self.cold.contains(&code) || nest.has_tag(COLD))
    }

    /// Keeps the later stages off the cold nests, and returns the outermost of those. A single loop stays, since
    /// it may prepare the arrays of a hot neighbour, and costs next to nothing alone.
    pub fn set_cold_nests_aside(&self) -> Vec<Loop> {
        let (analyses, mut cold) = (self.copy.analyses, vec![]);
        if self.profile.is_none() && !self.is_by_llvm {
            return cold;
        }
        let loops = analyses.loops(self.copy.function);
        for &nest in loops.iter().sorted_by_key(|nest| nest.ancestry().count()) {
            let inside =
                loops.iter().filter(|inner| inner.ancestry().contains(&nest)).collect_vec();
            // A cold part of a hot nest, such as the pivot search of a factorisation, is needed for its model.
            let may_be_part = || nest.ancestry().skip(1).any(|outer| self.may_be_modelled(outer));
            if inside.len() > 1 && !nest.has_tag(DONE) && self.is_cold(nest) && !may_be_part() {
                inside.into_iter().for_each(|inner| inner.add_tag(DONE));
                cold.push(nest);
            }
        }
        cold
    }

    fn may_be_modelled(&self, nest: Loop) -> bool {
        let code = code_of(nest, self.copy.analyses);
        let mut entries = self.hot.iter().filter(|hot| hot.code == code).peekable();
        entries.peek().is_none() || entries.any(|hot| hot.region.is_some())
    }

    /// Remarks on each nest that the profile does not know, if it knows other code in its place.
    pub fn remark_on_changes(&self) {
        if self.hot.is_empty() && self.cold.is_empty() || !self.copy.original.wants_remarks() {
            return;
        }
        let loops = self.copy.analyses.loops(self.copy.function);
        let codes = loops.iter().map(|inner| code_of(*inner, self.copy.analyses)).collect_vec();
        let known = self.hot.iter().map(|hot| &hot.code).chain(self.cold).collect_vec();
        for (nest, code) in loops.iter().zip(&codes) {
            let is_new = nest.parent().is_none()
                && !nest.has_tag(COLD)
                && !nest.has_tag(DONE)
                && !known.contains(&code);
            if is_new && known.iter().any(|old| !codes.contains(old)) {
                let text = "this loop nest has changed since the profile was recorded, so its entry is ignored; \
                            record the profile again with `scoptile try`";
                self.remark(*nest, text);
            }
        }
    }

    pub fn remark_on_schedule(&self, region: &Region, why: &str) {
        let text = format!("the profile's schedule for this loop nest is ignored: {why}");
        self.remark(region.loops[0], &text);
    }

    fn remark(&self, nest: Loop, text: &str) {
        self.copy.original.remark(
            RemarkKind::Missed,
            c"Profile",
            Some(nest.debug_location()),
            text,
        );
    }

    pub fn entry(&self, region: &Region) -> Option<&'a Copy> {
        let code = (!self.hot.is_empty()).then(|| region.code(self.copy.analyses))?;
        self.hot.iter().copied().find(|hot| hot.region.as_ref() == Some(&code))
    }

    pub fn observed(&self, region: &Region) -> Observed {
        if self.is_by_llvm {
            return from_block_counts(region, self.copy.analyses).unwrap_or_default();
        }
        let Some(entry) = self.entry(region) else { return Observed::default() };
        let fits = |class: &&Calls| class.trips.len() == region.loops.len() && class.iterations > 0;
        let classes = entry.calls.iter().filter(fits).sorted_by_key(|class| !class.iterations);
        let observed = classes.map(|class| ObservedCalls {
            trips: class.trips.iter().map(|trips| *trips.min(&MAX_TRIPS) as f64).collect(),
            iterations: class.iterations as f64,
        });
        Observed { calls: observed.collect(), rate: entry.rate }
    }
}

/// If the `cold` nests are all that a function has, tags them. Inlining changes a nest's code, so the profile would not
/// know them in a caller. Returns whether the function changed.
pub fn mark_if_cold(function: Function, analyses: Analyses, cold: usize) -> bool {
    let inner = analyses.loops(function).into_iter().filter(|inner| inner.parent().is_some());
    let nests = inner.filter_map(|inner| inner.ancestry().last()).unique().collect_vec();
    let is_marked = cold > 0 && cold == nests.len() && function.call_sites().next().is_some();
    nests.iter().filter(|_| is_marked).for_each(|nest| nest.add_tag(COLD));
    is_marked
}

/// LLVM's counts give only the mean trip count of each loop.
fn from_block_counts(region: &Region, analyses: Analyses) -> Option<Observed> {
    let count = |block: Block| analyses.profile_count(block) as f64;
    let (mut trips, mut iterations) = (vec![], 0.0);
    for inner in &region.loops {
        let (latches, before): (Vec<_>, Vec<_>) =
            inner.header().predecessors().partition(|from| analyses.contains(*inner, *from));
        let [rounds, entries] =
            [latches, before].map(|blocks| blocks.into_iter().map(count).sum::<f64>());
        trips.push((rounds / entries.max(1.0)).round().min(MAX_TRIPS as f64));
        iterations += rounds;
    }
    let condition = region.main_condition(analyses);
    let rate = condition.map(|[held, tested]| (count(held) / count(tested).max(1.0)).min(1.0));
    (iterations > 0.0).then(|| Observed { calls: vec![ObservedCalls { trips, iterations }], rate })
}
