//! Decides which loop goes to threads: the outermost that carries no dependence and has enough to share.

use super::model::{Candidate, Feature, Model};
use super::nest::Nest;
use super::recipe::Recipe;
use super::view::Home;
use super::volume::{Scope, Volume};
use scoptile_formats::options::Options;

/// The iterations that a loop needs before threads can share it evenly.
const LEAST_ITERATIONS: f64 = 4.0;
/// A loop with fewer instances in one run cannot repay waking the threads. For a larger one, selection weighs the
/// gain against that cost.
const LEAST_INSTANCES: f64 = 50_000.0;
/// The length of a tile that is made only for threads. Every count of lanes divides it.
const SHARED_TILE: i64 = 288;
/// The speed-up that selection expects of threads, since their number is not known at compile time.
const SPEED_UP: f64 = 1.8;

/// Whether a parallel loop of so many `iterations` and `instances` is worth sharing.
pub fn has_enough_to_share(iterations: f64, instances: f64, options: &Options) -> bool {
    iterations >= LEAST_ITERATIONS && (options.force || instances >= LEAST_INSTANCES)
}

/// The cycles of a candidate on several threads, given those on one. `None` if it has no loop for them.
pub fn cycles_on_threads(
    model: Model<'_>,
    candidate: &Candidate,
    scope: &Scope,
    alone: f64,
) -> Option<f64> {
    let forks = Some(model.forks(candidate, scope)).filter(|forks| *forks > 0.0)?;
    let shared = model.shared_cycles(candidate, scope).min(alone);
    Some(alone - shared + shared / SPEED_UP + forks * model.weights.of(Feature::Fork))
}

/// The recipe inside a loop over tiles of each dimension in turn, for a nest whose parallel loop is an inner one. So
/// threads share out the columns of a sweep down the rows.
pub fn with_outer_tile(
    nest: &Nest,
    recipe: &Recipe,
    volume: &Volume,
) -> impl Iterator<Item = Recipe> {
    let can_tile = nest.allows.threads
        && nest.allows.tiles
        && !recipe.cut
        && recipe.skew == 0
        && (recipe.outer.is_empty() || !recipe.has_lanes() && recipe.tiles.is_empty());
    let whole = nest
        .free
        .iter()
        .filter(move |dim| can_tile && recipe.tile(**dim).is_none() && !volume.is_tiled(**dim));
    let stretches = !recipe.packs && nest.references().all(|access| access.home != Home::Buffer);
    whole.map(move |dim| Recipe {
        stretches,
        outer: vec![],
        tiles: [&[(*dim, SHARED_TILE)], &recipe.tiles[..]].concat(),
        inner: [&recipe.outer[..], &recipe.inner].concat(),
        ..recipe.clone()
    })
}

/// The position in [`Recipe::loops`] of the loop that goes to threads.
pub fn in_recipe(
    nest: &Nest,
    recipe: &Recipe,
    volume: &Volume,
    options: &Options,
) -> Option<usize> {
    // The outer loop over a block's strips may go to threads too, unless the recipe packs. A pack is filled
    // outside that loop, so the other threads would have to wait for it.
    let strips = usize::from(recipe.has_lanes() && !recipe.packs);
    let mut instances = volume.count() / volume.runs;
    let mut loops =
        recipe.loops().take(recipe.outer.len() + recipe.tiles.len() + strips).enumerate();
    let shared = loops.find(|(position, (dim, step))| {
        let iterations = (volume.extents[*dim] / *step as f64).max(1.0);
        let fixed = || recipe.outer.iter().copied().take(*position);
        let is_parallel =
            nest.distances.iter().all(|distance| !distance.is_carried_by(*dim, fixed()));
        let is_enough = has_enough_to_share(iterations, instances, options);
        instances /= iterations;
        is_parallel && is_enough
    });
    shared.map(|(position, _)| position).filter(|_| nest.allows.threads)
}
