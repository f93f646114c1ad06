//! The order in which a function's regions get their turn at its budget.

use super::decide::Decision;
use super::model::{Model, Regions};
use crate::llvm::bindings::{Evolution, Loop};
use crate::llvm::budget::{Account, inner_nests};
use crate::llvm::detect::{Detected, Region};
use crate::scop::{Reason, Rejection};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// Stands for a trip count that is not a constant.
const USUAL_TRIPS: u32 = 1000;

/// A region or a refused nest, with what the optimiser made of it if it has a model.
pub(super) type Decided = (Detected<Option<Model>>, Option<Result<Decision, Rejection>>);

/// Decides on each modelled region, starting with the one that runs the most iterations, and
/// returns all in source order. The last argument of `decide` tells how many regions may need the
/// budget afterwards.
///
/// A region of several nests that runs out of budget is replaced by the parts that `split` finds in
/// it. Otherwise one more nest could cost all its neighbours their fast versions. A run of
/// neighbouring nests is split without a try if, at the average cost of a nest so far, the account
/// could not pay for it.
pub(super) fn heaviest_first(
    found: Regions,
    evolution: Evolution,
    account: &Account,
    decide: impl Fn(&Region, &Model, usize) -> Result<Decision, Rejection>,
    split: impl Fn(&Region) -> Regions,
) -> Vec<Decided> {
    let mut agenda = Agenda { evolution, entries: BTreeMap::new(), waiting: BinaryHeap::new() };
    agenda.add(&[], found);
    let (mut spent, mut nests_decided) = (0, 0);
    while let Some((_, Reverse(place))) = agenda.waiting.pop() {
        let Some((Detected::Modelled(region, Some(model)), outcome)) =
            agenda.entries.get_mut(&place)
        else {
            continue;
        };
        let (nests, before) = (inner_nests(&region.loops).len() as u64, account.left());
        let has_parts = nests > 1;
        let looks_too_costly = region.nests().len() > 1 && spent * nests > before * nests_decided;
        let decision = match has_parts && looks_too_costly {
            true => Err(Reason::Budget.into()),
            false => decide(region, model, agenda.waiting.len().max(has_parts.into())),
        };
        if decision.is_ok() {
            (spent, nests_decided) = (spent + before - account.left(), nests_decided + nests);
        }
        match decision {
            Err(Rejection { reason: Reason::Budget, .. }) if has_parts => {
                let parts = split(region);
                agenda.entries.remove(&place);
                agenda.add(&place, parts);
            }
            decision => *outcome = Some(decision),
        }
    }
    agenda.entries.into_values().collect()
}

/// Where an entry stands in source order. `[2]` is the third region, and `[2, 0]` the first part
/// that it was split into.
type Place = Vec<usize>;

struct Agenda {
    evolution: Evolution,
    entries: BTreeMap<Place, Decided>,
    /// The modelled regions that have not had their turn, by their work: as a profile has seen it, and then as
    /// guessed. Ties go in source order.
    waiting: BinaryHeap<((u128, u128), Reverse<Place>)>,
}

impl Agenda {
    fn add(&mut self, whole: &[usize], found: Regions) {
        for (number, entry) in found.into_iter().enumerate() {
            let place = [whole, &[number]].concat();
            if let Detected::Modelled(region, Some(model)) = &entry {
                let work = (model.scop.observed.iterations() as u128, self.work(region));
                self.waiting.push((work, Reverse(place.clone())));
            }
            self.entries.insert(place, (entry, None));
        }
    }

    /// A guess at how often the region's busiest loop goes round in one call of the function.
    fn work(&self, region: &Region) -> u128 {
        let trips = |around: Loop| match self.evolution.constant_trip_count(around) {
            0 => u128::from(USUAL_TRIPS),
            count => u128::from(count),
        };
        let iterations = |inner: &Loop| inner.ancestry().map(trips).fold(1, u128::saturating_mul);
        region.loops.iter().map(iterations).max().unwrap_or(0)
    }
}
