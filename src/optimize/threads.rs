//! Decides which loop goes to threads: the outermost that carries no dependence and has enough to share.

use super::nest::Nest;
use super::recipe::Recipe;
use super::volume::Volume;
use scoptile_formats::options::Options;

/// The iterations that a loop needs before threads can share it evenly.
const LEAST_ITERATIONS: f64 = 4.0;
/// A loop with fewer instances in one run cannot repay waking the threads. For a larger one, selection weighs the
/// gain against that cost.
const LEAST_INSTANCES: f64 = 50_000.0;
/// The speed-up that selection expects of threads, since their number is not known at compile time.
pub const SPEED_UP: f64 = 1.8;

/// Whether a parallel loop of so many `iterations` and `instances` is worth sharing.
pub fn has_enough_to_share(iterations: f64, instances: f64, options: &Options) -> bool {
    iterations >= LEAST_ITERATIONS && (options.force || instances >= LEAST_INSTANCES)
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
