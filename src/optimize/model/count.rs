//! Counts the features of a whole schedule, and of the guard in front of it.

use super::features::{Counts, Feature, Features};
use super::kernel::Kernel;
use super::misses::LINE_BYTES;
use super::weights::Weights;
use crate::isl::Linear;
use crate::optimize::nest::has;
use crate::optimize::schedule::Schedule;
use crate::optimize::view::Home;
use crate::optimize::volume::Scope;
use crate::scop::{Base, Scop};
use crate::target::Target;
use itertools::Itertools;
use std::rc::Rc;

/// A schedule whose perfect nests are ready to be counted.
pub type Candidate = Schedule<Rc<Kernel>>;

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub target: &'a Target,
    pub weights: &'a Weights,
}

impl<'a> Model<'a> {
    pub fn new(target: &'a Target) -> Self {
        Model { target, weights: Weights::nearest(target) }
    }

    /// On one thread, and without a guard.
    pub fn cycles(&self, candidate: &Candidate, scope: &Scope) -> f64 {
        self.weights.cycles(&self.features(candidate, scope))
    }

    pub fn features(&self, candidate: &Candidate, scope: &Scope) -> Features {
        let mut features = Features::default();
        self.count(candidate, scope, &mut features);
        features
    }

    fn count(&self, candidate: &Candidate, scope: &Scope, features: &mut Features) {
        let inner_scopes = candidate.inner_scopes(scope, self.target, &mut features.rest);
        match candidate {
            Schedule::Nest(kernel) => {
                kernel.count_work(scope, features);
                kernel.count_misses(scope, self.target, &mut features.rest);
                features.rest[Feature::FreshLine] += scope.fresh_bytes(self.target) / LINE_BYTES;
            }
            Schedule::Loop { .. } | Schedule::Tile { .. } => {
                features.rest[Feature::LoopEntry] += scope.hottest().runs;
            }
            Schedule::Distribute(_) => {
                features.rest[Feature::BufferStride] +=
                    self.strided_buffer_accesses(candidate, &inner_scopes);
            }
            Schedule::TestAhead { conditions, .. } => {
                for (volume, dims) in scope.volumes.iter().zip(conditions) {
                    // The scan ends with the row in which a condition first fails.
                    let along = volume.free.iter().filter(|dim| has(*dims, **dim));
                    let row = along.map(|dim| volume.extents[*dim]).fold(1.0, f64::max);
                    let tests = volume.extent_of(*dims).min(row + 1.0 / (1.0 - scope.rate));
                    features.rest[Feature::TestAhead] += volume.runs * tests;
                    features.rest[Feature::LoopEntry] += volume.runs * (1.0 + tests / row);
                }
            }
            Schedule::SplitBulk { .. } | Schedule::SplitGap(_) => {}
        }
        for (body, inner) in candidate.bodies().into_iter().zip(&inner_scopes) {
            if inner.hottest().runs > 0.0 {
                self.count(body, inner, features);
            }
        }
    }

    /// How often a team of threads is started.
    pub fn forks(&self, candidate: &Candidate, scope: &Scope) -> f64 {
        let volume = scope.hottest();
        let inner_scopes = candidate.inner_scopes(scope, self.target, &mut Counts::default());
        match candidate {
            Schedule::Nest(kernel) => kernel.recipe.threads.map_or(0.0, |position| {
                let around = kernel.recipe.loops().take(position);
                around
                    .map(|(dim, step)| (volume.extents[dim] / step as f64).ceil())
                    .product::<f64>()
                    * volume.runs
            }),
            Schedule::Loop { threads: true, .. } | Schedule::Tile { threads: true, .. } => {
                volume.runs
            }
            // Each diagonal has a team of its own, and there are about twice as many as rows of tiles.
            Schedule::Tile { wavefront: true, .. } => 2.0 * inner_scopes[0].hottest().runs,
            _ => candidate
                .bodies()
                .into_iter()
                .zip(&inner_scopes)
                .map(|(body, inner)| self.forks(body, inner))
                .sum(),
        }
    }

    /// The cycles that threads can divide among them. Lines that miss a core's own caches are left out, since all
    /// cores draw on the same last cache and memory.
    pub fn shared_cycles(&self, candidate: &Candidate, scope: &Scope) -> f64 {
        let within_caches = || {
            let mut features = self.features(candidate, scope);
            for miss in [Feature::Line2, Feature::DirtyLine2, Feature::Line3, Feature::DirtyLine3] {
                features.rest[miss] = 0.0;
            }
            self.weights.cycles(&features)
        };
        match candidate {
            Schedule::Nest(kernel) if kernel.recipe.threads.is_some() => within_caches(),
            Schedule::Loop { threads: true, .. }
            | Schedule::Tile { threads: true, .. }
            | Schedule::Tile { wavefront: true, .. } => within_caches(),
            _ => {
                let inner_scopes =
                    candidate.inner_scopes(scope, self.target, &mut Counts::default());
                let bodies = candidate.bodies().into_iter().zip(&inner_scopes);
                bodies.map(|(body, inner)| self.shared_cycles(body, inner)).sum()
            }
        }
    }

    /// Each part of a sequence is counted as if a buffer were laid out for it, but only the heaviest user
    /// gets that. Counts the accesses of other parts that walk the buffer another way.
    fn strided_buffer_accesses(&self, sequence: &Candidate, scopes: &[Scope]) -> f64 {
        let mut walks = vec![];
        for (part, (body, scope)) in sequence.bodies().into_iter().zip(scopes).enumerate() {
            for volume in &scope.volumes {
                let buffers =
                    volume.view.references.iter().filter(|access| access.home == Home::Buffer);
                for buffer in buffers.dedup_by(|first, second| first.array == second.array) {
                    let Some(kernel) =
                        body.nests().into_iter().rfind(|kernel| kernel.nest.holds(volume.id))
                    else {
                        continue;
                    };
                    let recipe = &kernel.recipe;
                    let moves =
                        |form: &Linear| recipe.fastest().is_some_and(|dim| form.dims[dim] != 0);
                    let promoted =
                        recipe.inner.iter().rev().take_while(|dim| !buffer.moves_with(**dim));
                    let accesses =
                        volume.count() / promoted.map(|dim| volume.extents[*dim]).product::<f64>();
                    let weight = (volume.whole.iter().product::<f64>() as u128, volume.id);
                    let along = buffer.subscripts.iter().rposition(moves);
                    walks.extend(along.map(|along| (buffer.array, part, along, weight, accesses)));
                }
            }
        }
        let strided = walks.iter().filter(|(array, part, along, ..)| {
            let users = walks.iter().filter(|(other, ..)| other == array);
            let served = users.max_by_key(|(.., weight, _)| *weight);
            served.is_some_and(|(_, other, layout, ..)| other != part && layout != along)
        });
        strided.map(|(.., accesses)| accesses).sum()
    }

    /// The work of the guard. `scope` is that of the whole SCoP.
    pub fn count_guard(scop: &Scop, scope: &Scope, counts: &mut Counts) {
        counts[Feature::GuardCall] += 1.0;
        counts[Feature::GuardPair] += scop.may_overlap.len() as f64;
        let offsets = scop.arrays.iter().flat_map(|array| &array.data_offsets);
        for table in
            offsets.flat_map(|access| access.offset.tables()).map(|table| table.array).unique()
        {
            let entries = scope.volumes.iter().flat_map(|volume| {
                let reads =
                    volume.view.references.iter().filter(move |access| access.array == table);
                reads.map(|read| {
                    let moving =
                        volume.extents.iter().enumerate().filter(|(dim, _)| read.moves_with(*dim));
                    moving.map(|(_, extent)| extent).product()
                })
            });
            counts[Feature::TestAhead] += entries.fold(1.0, f64::max);
        }
        let (mut rows, mut is_written) = (0.0, false);
        for table in scop.array_ids().filter(|array| matches!(scop[*array].base, Base::Rows { .. }))
        {
            let picked = scope.volumes.iter().flat_map(|volume| {
                let accesses =
                    volume.view.references.iter().filter(move |access| access.array == table);
                accesses.filter_map(|access| access.subscripts.first()).map(|row| {
                    row.dims
                        .iter()
                        .zip(&volume.extents)
                        .filter(|(factor, _)| **factor != 0)
                        .map(|(_, extent)| extent)
                        .sum()
                })
            });
            rows += picked.fold(1.0, f64::max);
            is_written |= scop.is_written(table);
        }
        counts[Feature::GuardRow] += rows;
        // Rows that are only read need not be told apart from each other.
        if is_written {
            counts[Feature::GuardSortStep] += rows * rows.log2();
        }
    }
}
