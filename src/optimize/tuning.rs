//! The schedules that `scoptile tune` times, and the plans for schedules that come from a profile.

use super::apply::Misfit;
use super::ranking::Ranking;
use super::recipe::{Block, Recipe};
use super::schedule::Schedule;
use super::select::product_reaches;
use crate::transform::{Plan, Trial};
use itertools::Itertools;

/// A schedule that the model takes to be this many times slower than the best is not worth a timing.
const HOPELESS: f64 = 1.6;
const MAX_TILE: i64 = 1 << 20;
const MAX_LANES: i64 = 512;
const MAX_FACTOR: i64 = 64;
const MAX_STEPS_DEEP: usize = 14;
/// A tuned schedule has won a timing, so a trial only looks for sizes at which it loses.
const PATIENCE: i64 = 100;

impl Ranking<'_> {
    /// Schedules that may beat `best`, or else the model's first choice. The other orders of the ranking take
    /// turns with other sizes for the tiles and blocks of the best, and the likeliest of each kind come first.
    pub fn challengers(&self, best: Option<&Schedule>) -> Vec<Schedule> {
        let ranked = self.schedules();
        let Some(best) = best.or(ranked.first()) else { return vec![] };
        let most = HOPELESS * self.best_cycles().0;
        let priced = resized(best).into_iter().filter_map(|schedule| {
            Some((self.cycles_of(&schedule).filter(|cycles| *cycles < most)?, schedule))
        });
        let resized = priced.sorted_by(|first, second| first.0.total_cmp(&second.0));
        let others = ranked
            .iter()
            .filter(|other| self.cycles_of(other).is_some_and(|cycles| cycles < 2.0 * most));
        others.cloned().interleave(resized.map(|(_, schedule)| schedule)).collect()
    }

    fn cycles_of(&self, schedule: &Schedule) -> Option<f64> {
        let candidate = self.is_reasonable(schedule).then(|| self.adopt(schedule).ok())??;
        Some(self.model.cycles(&candidate, &self.typical))
    }

    /// The plan for a schedule from outside, for calls that are not much smaller than those of the profile.
    pub fn apply_tuned(&self, schedule: &Schedule, may_try: bool) -> Result<Plan, Misfit> {
        self.is_reasonable(schedule).then_some(()).ok_or(Misfit::Shape)?;
        let (mut plan, work) = (self.apply(schedule)?, self.work());
        let works = self
            .sizes
            .observed()
            .map(|workload| work.iter().map(|size| workload.values[*size]).product());
        let least = works.min_by(f64::total_cmp).map_or(1.0, |least| least / 4.0);
        plan.worthwhile = vec![product_reaches(&self.trips(&work), least.clamp(1.0, 1e9) as i64)];
        plan.trial = may_try.then(|| Trial { trips: self.trips(&work), patience: PATIENCE.into() });
        plan.steps.insert(0, "took the schedule that `scoptile tune` found".to_owned());
        Ok(plan)
    }

    /// The checker proves a plan's order. This tests what it takes for granted: numbers of a sane size, vectors that
    /// the target has, and threads only on request.
    fn is_reasonable(&self, schedule: &Schedule) -> bool {
        let widest = i64::from(self.model.target.vector_bits) / 8;
        let is_tile = |size: &i64| (1..=MAX_TILE).contains(size);
        let is_block = |block: Block, widest: i64| {
            (1..=MAX_LANES).contains(&block.count)
                && (1..=widest).contains(&block.width)
                && block.width.count_ones() == 1
                && block.count % block.width == 0
        };
        let is_term = |(name, factor): (&String, &i64)| {
            self.has_parameter(name) && (-MAX_FACTOR..=MAX_FACTOR).contains(factor)
        };
        let is_odd = |step: &Schedule| match step {
            Schedule::Nest(recipe) => {
                !(recipe.tiles.iter().all(|(_, size)| is_tile(size))
                    && recipe.vector.is_none_or(|block| is_block(block, widest))
                    && recipe.unrolled.is_none_or(|block| is_block(block, 1))
                    && (-MAX_FACTOR..=MAX_FACTOR).contains(&recipe.skew))
            }
            Schedule::Tile { size, .. } | Schedule::SplitBulk { trips: size, .. }
                if !is_tile(size) =>
            {
                true
            }
            Schedule::Tile { axis, .. } | Schedule::Loop { axis, .. } => {
                axis.values().any(|form| {
                    !form.parameters.iter().all(is_term)
                        || form
                            .dims
                            .iter()
                            .chain([&form.constant])
                            .any(|factor| !(-MAX_FACTOR..=MAX_FACTOR).contains(factor))
                })
            }
            _ => false,
        };
        depth(schedule) <= MAX_STEPS_DEEP
            && !schedule.any(&is_odd)
            && (self.options.parallel || !schedule.uses_threads())
    }
}

/// The most loops and tiles that lie inside each other. isl's time grows steeply with them.
fn depth(schedule: &Schedule) -> usize {
    match schedule {
        Schedule::Nest(recipe) => recipe.outer.len() + recipe.tiles.len() + recipe.inner.len(),
        Schedule::Distribute(_) => schedule.bodies().into_iter().map(depth).max().unwrap_or(0),
        _ => 1 + schedule.bodies().into_iter().map(depth).max().unwrap_or(0),
    }
}

/// The schedule with one size changed: that of a tile at one depth, or the lanes of its blocks. Nests that
/// stand side by side change together, since they are mostly alike.
fn resized(schedule: &Schedule) -> Vec<Schedule> {
    let mut found = vec![];
    for scale in
        [|size: i64| size * 2, |size: i64| size / 2, |size: i64| size * 4, |size: i64| size / 4]
    {
        for depth in 0..3 {
            found.push(with_tile_scaled(schedule, depth, scale));
            found.push(schedule.map(&mut |recipe| {
                let mut recipe = recipe.clone();
                recipe
                    .tiles
                    .iter_mut()
                    .skip(depth)
                    .take(1)
                    .for_each(|(_, size)| *size = scale(*size));
                recipe
            }));
        }
    }
    for (vectors, rows) in (-1..=1).cartesian_product([-2, -1, 0, 1, 2]) {
        found.push(schedule.map(&mut |recipe| with_lanes(recipe, vectors, rows)));
    }
    found.push(schedule.map(&mut |recipe| Recipe {
        packs: !recipe.packs && recipe.has_lanes(),
        ..recipe.clone()
    }));
    found.retain(|other| other != schedule);
    found
}

fn with_tile_scaled(schedule: &Schedule, depth: usize, scale: fn(i64) -> i64) -> Schedule {
    let mut changed = schedule.clone();
    match &mut changed {
        Schedule::Tile { size, .. } if depth == 0 => *size = scale(*size),
        Schedule::Tile { body, .. } => **body = with_tile_scaled(body, depth - 1, scale),
        Schedule::Loop { body, .. } | Schedule::SplitBulk { body, .. } => {
            **body = with_tile_scaled(body, depth, scale)
        }
        Schedule::Distribute(parts) => {
            parts.iter_mut().for_each(|(_, body)| *body = with_tile_scaled(body, depth, scale))
        }
        _ => {}
    }
    changed
}

/// The recipe with so many more vectors and rows in its block. Its tiles stay whole numbers of blocks.
fn with_lanes(recipe: &Recipe, vectors: i64, rows: i64) -> Recipe {
    let grown = |block: Block, more: i64| Block {
        count: (block.count + more * block.width).max(block.width),
        ..block
    };
    let mut recipe = Recipe {
        vector: recipe.vector.map(|block| grown(block, vectors)),
        unrolled: recipe.unrolled.map(|block| grown(block, rows)),
        ..recipe.clone()
    };
    for block in recipe.blocks().collect_vec() {
        let tiles = recipe.tiles.iter_mut().filter(|(dim, _)| *dim == block.dim);
        tiles.for_each(|(_, size)| *size = (*size / block.count).max(1) * block.count);
    }
    recipe
}
