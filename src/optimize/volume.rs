//! How many instances a part of a schedule runs. This is all that the model needs of isl's sets.

use super::model::{Counts, Footprint};
use super::nest::has;
use super::view::{Reference, View};
use crate::isl::Linear;
use crate::scop::StatementId;
use crate::target::Target;
use arrayvec::ArrayVec;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::rc::Rc;

/// More loops inside each other are refused.
pub const MAX_DEPTH: usize = 8;

/// One value for each of a statement's natural dimensions.
pub type PerDim<T> = ArrayVec<T, MAX_DEPTH>;

/// A loop's index for each statement, in natural dimensions.
pub type Axis = BTreeMap<StatementId, Linear>;

/// The instances of one statement below some loops, as a box.
#[derive(Clone)]
pub struct Volume {
    pub id: StatementId,
    pub view: Rc<View>,
    /// The dimensions that no loop around has fixed.
    pub free: PerDim<usize>,
    /// The trip count of each dimension in one run; 1 for those that are fixed.
    pub extents: PerDim<f64>,
    /// The same, outside all loops.
    pub whole: PerDim<f64>,
    /// How far a skewed tile slides along each dimension during one run. In a tile of `t + i`, 8 steps of `t`
    /// move the range of `i` by 8, so the run touches more than its extents say.
    pub drift: PerDim<f64>,
    /// A bit for each dimension that a loop around has tiled.
    tiled: u32,
    /// The same, where the tile's ends move with other dimensions.
    skewed: u32,
    /// How often the loops around get here.
    pub runs: f64,
}

impl Volume {
    pub fn new(id: StatementId, view: Rc<View>, extents: PerDim<f64>) -> Self {
        let (free, drift) = ((0..extents.len()).collect(), extents.iter().map(|_| 0.0).collect());
        Volume {
            id,
            view,
            free,
            whole: extents.clone(),
            extents,
            drift,
            tiled: 0,
            skewed: 0,
            runs: 1.0,
        }
    }

    /// The instances of all runs.
    pub fn count(&self) -> f64 {
        self.runs * self.extents.iter().product::<f64>()
    }

    /// The instances, weighted by the size of the statement.
    pub fn work(&self) -> f64 {
        self.count() * self.view.operations as f64
    }

    pub fn is_tiled(&self, dim: usize) -> bool {
        has(self.tiled, dim)
    }

    pub fn is_skewed(&self, dim: usize) -> bool {
        has(self.skewed, dim)
    }

    /// The points of the dimensions that have a bit in `dims`.
    pub fn extent_of(&self, dims: u32) -> f64 {
        self.free.iter().filter(|dim| has(dims, **dim)).map(|dim| self.extents[*dim]).product()
    }

    /// The deepest free dimension that `form` depends on.
    pub fn leading(&self, form: &Linear) -> Option<usize> {
        self.free.iter().copied().rfind(|dim| form.dims[*dim] != 0)
    }

    /// Narrows it to one iteration of a loop over `form`.
    pub fn enter_iteration(&mut self, form: &Linear) {
        if let Some(dim) = self.leading(form) {
            self.free.retain(|other| *other != dim);
            self.runs *= std::mem::replace(&mut self.extents[dim], 1.0);
            self.drift.fill(0.0);
        }
    }

    /// Narrows it to one strip of a loop over `form`.
    pub fn enter_strip(&mut self, form: &Linear, size: i64) {
        let Some(dim) = self.leading(form) else { return };
        let extent = self.extents[dim].min((size as f64 / form.dims[dim].abs() as f64).max(1.0));
        self.runs *= std::mem::replace(&mut self.extents[dim], extent) / extent;
        let others = self.free.iter().filter(|other| **other != dim);
        self.drift[dim] =
            others.map(|other| form.dims[*other].abs() as f64 * self.extents[*other]).sum();
        self.tiled |= 1 << dim;
        self.skewed |= u32::from(self.drift[dim] > 0.0) << dim;
    }

    /// Parts the volume along `dim` into the last `trips` iterations, which come second, and the others.
    pub fn split_off(&self, dim: usize, trips: f64) -> [Volume; 2] {
        let (mut bulk, mut rest) = (self.clone(), self.clone());
        rest.extents[dim] = trips.min(self.extents[dim]);
        let left = self.extents[dim] - rest.extents[dim];
        bulk.extents[dim] = left.max(1.0);
        bulk.runs *= left.min(1.0);
        [bulk, rest]
    }
}

/// All that runs at one node of a schedule, under one workload.
#[derive(Clone)]
pub struct Scope {
    pub volumes: Vec<Volume>,
    /// The levels of cache whose misses a loop around has already accounted for.
    pub settled: [bool; 3],
    /// How often a condition on data holds, from 0 to 1.
    pub rate: f64,
    /// A bit for each of the first 64 arrays that a loop around folds.
    pub folded: u64,
}

impl Scope {
    /// For a whole SCoP. Data that fits a cache is taken to be there already, from the last call or from
    /// whatever made it.
    pub fn new(volumes: Vec<Volume>, rate: f64, target: &Target) -> Self {
        let scope = Scope { volumes, settled: [false; 3], rate, folded: 0 };
        Scope { settled: scope.footprint(false).fits(target), ..scope }
    }

    pub fn hottest(&self) -> &Volume {
        let hottest =
            self.volumes.iter().max_by(|first, second| first.work().total_cmp(&second.work()));
        hottest.expect("a scope has statements")
    }

    /// The first of the statements with the most instances. In a perfect nest it gives the loops their trip counts,
    /// where another may run only under `if (j == 0)`.
    pub fn largest(&self) -> &Volume {
        let volumes = self.volumes.iter().rev();
        volumes
            .max_by(|first, second| first.count().total_cmp(&second.count()))
            .expect("a scope has statements")
    }

    #[must_use]
    pub fn only(&self, chosen: &[usize]) -> Scope {
        Scope {
            volumes: chosen.iter().sorted().map(|index| self.volumes[*index].clone()).collect(),
            ..*self
        }
    }

    /// The same, run only this `share` of the times.
    #[must_use]
    pub fn sometimes(&self, share: f64) -> Scope {
        let mut scope = self.clone();
        scope.volumes.iter_mut().for_each(|volume| volume.runs *= share);
        scope
    }

    /// One iteration of a loop over `axis`, or over its strips of some `size`. Counts the loop's misses.
    #[must_use]
    pub fn inside(
        &self,
        axis: &Axis,
        size: Option<i64>,
        target: &Target,
        counts: &mut Counts,
    ) -> Scope {
        let mut inner = self.clone();
        for volume in &mut inner.volumes {
            match size {
                Some(size) => volume.enter_strip(&axis[&volume.id], size),
                None => volume.enter_iteration(&axis[&volume.id]),
            }
        }
        if self.settled != [true; 3] {
            let hot = self.hottest();
            let within = inner.volumes.iter().find(|volume| volume.id == hot.id);
            let trips = within.map_or(1.0, |volume| volume.runs / hot.runs);
            let iteration = inner.footprint(true);
            self.footprint(true).settle(
                &iteration,
                (hot.runs, trips),
                &mut inner.settled,
                target,
                counts,
            );
        }
        inner
    }

    /// Notes that the transient arrays are folded which nothing uses but these statements.
    pub fn fold(&mut self) {
        let references = self.volumes.iter().flat_map(|volume| &volume.view.references);
        let counts = references.clone().counts_by(|access| access.array);
        let confined =
            references.filter(|access| access.transient_accesses == Some(counts[&access.array]));
        self.folded = confined
            .fold(self.folded, |bits, access| bits | 1_u64.unbounded_shl(access.array.0 as u32));
    }

    /// The bytes of transient arrays that these statements write, unless they are folded or small.
    pub fn fresh_bytes(&self, target: &Target) -> f64 {
        let written = |volume: &Volume| {
            let is_fresh = |write: &&Reference| {
                write.writes
                    && write.transient_accesses.is_some()
                    && self.folded.unbounded_shr(write.array.0 as u32) & 1 == 0
            };
            let write = volume.view.references.iter().find(is_fresh)?;
            let moving = volume.whole.iter().enumerate().filter(|(dim, _)| write.moves_with(*dim));
            let bytes = write.element * moving.map(|(_, trips)| trips).product::<f64>();
            (bytes > target.caches[1])
                .then(|| bytes * volume.count() / volume.whole.iter().product::<f64>())
        };
        self.volumes.iter().filter_map(written).sum()
    }

    /// What one run touches.
    pub fn footprint(&self, with_drift: bool) -> Footprint {
        let mut footprint = Footprint::default();
        for volume in &self.volumes {
            let reach = volume.extents.iter().zip(&volume.drift);
            let reach: PerDim<f64> =
                reach.map(|(extent, drift)| extent + drift * f64::from(with_drift)).collect();
            footprint.add(&volume.view, &reach, &volume.whole);
        }
        footprint
    }
}
