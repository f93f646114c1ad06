//! Searches for the cheapest schedules at one workload, from the outermost loop in.
//!
//! A problem is first separated into clusters. A cluster that is a perfect nest gets a recipe. Any
//! other gets one more loop or tile around it, which leaves a smaller problem.

use super::build::build;
use super::model::{Candidate, Counts, Features, Kernel, Model};
use super::nest::{Allowed, Nest};
use super::problem::{Piece, Problem};
use super::recipe::{Recipe, recipes};
use super::schedule::Schedule;
use super::threads;
use super::view::{Home, Reference};
use super::volume::{Axis, Scope, Volume};
use crate::isl::{Ctx, Result};
use crate::scop::Base;
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

/// Perfect nests that are costed for one SCoP. After that, only the source's own loops are tried.
const FUEL: usize = 120;
/// The most statements that isl's scheduler is asked about.
const MAX_BAND_STATEMENTS: usize = 8;
/// The deepest nest that it is asked about. Each tile adds an isl parameter, which slows all that lies inside.
const MAX_BAND_DEPTH: usize = 4;
/// The size of a tile where no cache gains: enough independent iterations to hide a recurrence's latency.
const CHAINS: i64 = 24;
/// Under `force`, small enough for a test program to span several tiles.
const FORCED_TILE: i64 = 16;
/// Code takes time to build, and room in the instruction cache. For so many instructions, it must be 1% faster.
const INSTRUCTIONS_PER_PERCENT: f64 = 25.0;

pub struct Search<'a> {
    pub model: Model<'a>,
    pub options: &'a Options,
    ctx: &'a Ctx,
    fuel: Cell<usize>,
}

/// How a loop came to be where it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Source,
    Interchange,
    Fusion,
}

impl<'a> Search<'a> {
    pub fn new(model: Model<'a>, options: &'a Options, ctx: &'a Ctx) -> Self {
        Search { model, options, ctx, fuel: Cell::new(FUEL) }
    }

    pub fn has_fuel(&self) -> bool {
        self.fuel.get() > 0 && !self.is_short_of_budget()
    }

    /// The search narrows while there is still enough left to check and lower a plan.
    pub fn is_short_of_budget(&self) -> bool {
        self.ctx.budget().is_some_and(|all| self.ctx.spent() > all / 2)
    }

    /// The size of a tile along a statement's dimension, where the model would take `size`.
    fn tile_size(&self, dim: usize, size: i64) -> i64 {
        let given = self.options.tile_sizes.get(dim).or(self.options.tile_sizes.last()).copied();
        given.unwrap_or(if self.options.force { size.min(3 * FORCED_TILE) } else { size })
    }

    /// What candidates are ranked by.
    pub fn price(cycles: f64, instructions: f64) -> f64 {
        cycles * (1.0 + 0.01 * instructions / INSTRUCTIONS_PER_PERCENT)
    }

    pub fn cycles(&self, problem: &Problem<'_>, candidate: &Candidate) -> f64 {
        self.cycles_in(&problem.scope(), candidate)
    }

    /// With threads where they pay, so that no step is chosen that gains less than the threads which it rules out.
    pub fn cycles_in(&self, scope: &Scope, candidate: &Candidate) -> f64 {
        let alone = self.model.cycles(candidate, scope);
        let shared = self
            .options
            .parallel
            .then(|| threads::cycles_on_threads(self.model, candidate, scope, alone));
        shared.flatten().map_or(alone, |shared| shared.min(alone))
    }

    pub fn cheapest(&self, problem: &Problem<'_>, candidates: Vec<Candidate>) -> Option<Candidate> {
        let priced =
            candidates.into_iter().map(|candidate| (self.cycles(problem, &candidate), candidate));
        priced.min_by(|first, second| first.0.total_cmp(&second.0)).map(|(_, candidate)| candidate)
    }

    /// `None` if no order was found, which can happen below loops that the source does not have.
    pub fn best(&self, problem: &Problem<'_>) -> Result<Option<Candidate>> {
        Ok(self.cheapest(problem, self.candidates(problem)?))
    }

    pub fn candidates(&self, problem: &Problem<'_>) -> Result<Vec<Candidate>> {
        let clusters = problem.clusters();
        if clusters.len() > 1 {
            return Ok(self.separate(problem, clusters)?.into_iter().collect());
        }
        // The user's own tiles stay, and what lies inside them is looked at.
        let hottest = problem.hottest();
        if hottest.free.iter().any(|dim| hottest.view.counts_tiles(*dim))
            && let Some(axis) = problem.common_dims().first().map(|dim| problem.source_axis(*dim))
            && problem.allows(&problem.indices(&axis))?
        {
            return Ok(self.inside_loop(problem, axis, Origin::Source)?.into_iter().collect());
        }
        let mut found = match problem.is_perfect() {
            true => self.perfect(problem)?.into_iter().collect(),
            false => self.source_loops(problem)?,
        };
        let mut references = hottest.view.references.iter();
        if problem.is_perfect()
            && problem.pieces.len() > 1
            && references.any(|access| problem.scop.holds_terms_of_chain(access.array))
        {
            found.extend(self.source_loops(problem)?);
        }
        // Tiles of a band keep all private copies alive at once. Only a factorisation gains enough to repay that.
        let needs_all_copies = problem.shares_unbounded_buffer() && !problem.feeds_itself()?;
        if (2..=MAX_BAND_DEPTH).contains(&hottest.free.len())
            && (!needs_all_copies || found.is_empty())
            && self.has_fuel()
            && !problem.edges.is_empty()
            && problem.pieces.len() <= MAX_BAND_STATEMENTS
        {
            let reordered = self.in_band(problem)?;
            let mut kernels = found.iter().flat_map(Schedule::nests);
            let is_tiled =
                kernels.any(|kernel| kernel.recipe.tiles.len() > 1) || problem.strips > 0;
            if self.options.force && !is_tiled && !reordered.is_empty() {
                found.clear();
            }
            found.extend(reordered);
        }
        Ok(found)
    }

    /// A plain loop over `axis` around the best schedule of one iteration.
    pub fn inside_loop(
        &self,
        problem: &Problem<'_>,
        axis: Axis,
        origin: Origin,
    ) -> Result<Option<Candidate>> {
        let mut inner = problem.iteration(&axis, &problem.indices(&axis))?;
        let threads = self.enter(problem, &axis, None, &mut inner)?;
        let is_interchanged = origin == Origin::Interchange;
        Ok(self.best(&inner)?.map(|body| Schedule::Loop {
            axis,
            is_interchanged,
            threads,
            body: Box::new(body),
        }))
    }

    /// A loop over strips of `axis` around what `inside` makes of one strip.
    pub fn inside_tile(
        &self,
        problem: &Problem<'_>,
        (axis, size): (&Axis, i64),
        origin: Origin,
        inside: impl FnOnce(&Problem<'_>) -> Result<Option<Candidate>>,
    ) -> Result<Option<Candidate>> {
        let (hottest, axis) = (problem.hottest(), problem.in_step_with_lanes(axis));
        let size = self.tile_size(hottest.leading(&axis[&hottest.id]).unwrap_or(0), size);
        let (mut inner, _) = problem.strip(&axis, &problem.indices(&axis), size)?;
        let (threads, fuses) =
            (self.enter(problem, &axis, Some(size), &mut inner)?, origin == Origin::Fusion);
        let tile = |body| Schedule::Tile {
            axis,
            size,
            fuses,
            threads,
            wavefront: false,
            body: Box::new(body),
        };
        Ok(inside(&inner)?.map(tile))
    }

    /// Tells `inner` what its new loop has taken care of: some caches, and perhaps threads. Returns whether
    /// the loop goes to threads.
    fn enter(
        &self,
        problem: &Problem<'_>,
        axis: &Axis,
        size: Option<i64>,
        inner: &mut Problem<'_>,
    ) -> Result<bool> {
        inner.settled =
            problem.scope().inside(axis, size, self.model.target, &mut Counts::default()).settled;
        let (outside, inside) = (problem.hottest(), inner.hottest());
        let threads = problem.can_use_threads()
            && threads::has_enough_to_share(
                inside.runs / outside.runs,
                outside.count() / outside.runs,
                self.options,
            )
            && problem.is_parallel(&problem.indices(axis))?;
        inner.may_thread &= !threads;
        Ok(threads)
    }

    /// The next loop around all pieces, as it is or in tiles.
    fn source_loops(&self, problem: &Problem<'_>) -> Result<Vec<Candidate>> {
        let (common, hottest) = (problem.common_dims(), problem.hottest());
        let mut found = vec![];
        if let Some(&dim) = common.iter().find(|dim| !hottest.is_tiled(**dim))
            && let axis = problem.source_axis(dim)
            && problem.allows(&problem.indices(&axis))?
        {
            // Tiles bound the buffers of private copies, and so let their users be separated.
            let tiled = common.iter().filter(|dim| hottest.is_tiled(**dim)).count();
            let size = self
                .private_tile(problem, dim)
                .filter(|_| tiled < 2 && self.has_fuel() && !problem.is_remainder);
            if let Some(size) = size {
                found.extend(self.inside_tile(
                    problem,
                    (&axis, size),
                    Origin::Source,
                    |inner| self.best(inner),
                )?);
            }
            let has_deeper = common.iter().any(|other| *other > dim && !hottest.is_tiled(*other));
            // Tiles of a loop that carries a cycle may separate nothing.
            let is_sequential =
                || problem.is_parallel(&problem.indices(&axis)).map(|parallel| !parallel);
            if found.is_empty()
                || self.has_fuel()
                    && !self.options.force
                    && (has_deeper || size == Some(CHAINS) || is_sequential()?)
            {
                found.extend(self.inside_loop(problem, axis, Origin::Source)?);
            }
        }
        if let Some(&dim) = common.first().filter(|dim| found.is_empty() && hottest.is_tiled(**dim))
            && let axis = problem.source_axis(dim)
            && problem.allows(&problem.indices(&axis))?
        {
            found.extend(self.inside_loop(problem, axis, Origin::Source)?);
        }
        Ok(found)
    }

    /// A size for tiles of `dim` that bound the private copies along it, if it has any.
    fn private_tile(&self, problem: &Problem<'_>, dim: usize) -> Option<i64> {
        let (hottest, target) = (problem.hottest(), self.model.target);
        let buffers = problem.pieces.iter().flat_map(|piece| {
            let copies = piece
                .view
                .references
                .iter()
                .filter(|access| access.home == Home::Buffer && access.moves_with(dim));
            copies.map(move |buffer| (piece, buffer))
        });
        buffers.clone().next()?;
        let mut in_memory =
            hottest.view.references.iter().filter(|access| access.home == Home::Memory);
        let is_large = |access: &&Reference| {
            let moving = hottest.free.iter().filter(|other| access.moves_with(**other));
            moving.map(|other| hottest.extents[*other]).product::<f64>() > 500.0
        };
        let is_reused = in_memory.clone().filter(is_large).any(|access| !access.moves_with(dim));
        let streams = in_memory.any(|access| access.streams_along(dim, access.element));
        // Of the statements that share a work array, the hottest may touch only that and a running total.
        let streams_beside = |(piece, buffer): (&Piece, &Reference)| {
            let mut in_memory =
                piece.view.references.iter().filter(|access| access.home == Home::Memory);
            matches!(problem.scop[buffer.array].base, Base::Private { of, .. } if problem.scop[of].is_in_memory())
                && piece.free == hottest.free
                && in_memory.any(|access| access.streams_along(dim, access.element))
        };
        let is_total = |access: &Reference| {
            access.writes && access.home == Home::Memory && !access.moves_with(dim)
        };
        let sums = hottest.view.references.iter().any(is_total);
        let streams = streams || sums && !is_reused && buffers.clone().any(streams_beside);
        // Every count of unrolled lanes divides these.
        let size = match (is_reused, streams) {
            (true, _) | (_, true) if !target.can_map_memory => 48,
            (true, false) if problem.may_thread => 96,
            (true, false) => 192,
            (true, true) => 384,
            (false, true) if problem.may_thread => 288,
            (false, true) => 1536,
            (false, false) => CHAINS,
        };
        let common = problem.common_dims();
        // With another dimension tiled already, the buffer may still be too large for the last cache.
        let overflows = |(piece, buffer): (&Piece, &Reference)| {
            let is_kept = |other: &&usize| piece.is_tiled(**other) || !common.contains(other);
            let mut others =
                piece.free.iter().filter(|other| buffer.moves_with(**other)).filter(is_kept);
            let copies = piece.extents[dim].min(size as f64)
                * others.clone().map(|other| piece.extents[*other]).product::<f64>();
            others.any(|other| piece.is_tiled(*other)) && copies * buffer.element > target.caches[2]
        };
        let is_deepest = common.iter().all(|other| *other <= dim);
        let is_useful = size != CHAINS || is_deepest && hottest.free.len() < 4;
        (is_useful && !buffers.into_iter().any(overflows)).then_some(size)
    }

    pub fn perfect(&self, problem: &Problem<'_>) -> Result<Option<Candidate>> {
        let Some(sides) = problem.sides_of_gap()? else { return self.convex(problem) };
        let whole = self.convex(&Problem { is_remainder: true, ..problem.clone() })?;
        let split = match sides.each_ref().map(|side| self.convex(side)) {
            [Ok(Some(first)), Ok(Some(second))] => {
                Some(Schedule::SplitGap(Box::new([first, second])))
            }
            [first, second] => first.and(second).map(|_| None)?,
        };
        Ok(self.cheapest(problem, whole.into_iter().chain(split).collect()))
    }

    /// The best recipe for a perfect nest whose instances are convex, apart from borders.
    fn convex(&self, problem: &Problem<'_>) -> Result<Option<Candidate>> {
        self.fuel.set(self.fuel.get().saturating_sub(1));
        let first = &problem.pieces[0];
        if first.free.iter().any(|dim| first.view.counts_tiles(*dim)) {
            return Ok(None);
        }
        let nest = Nest::new(problem)?;
        if let Some(found) = self.tested_ahead(problem, &nest)? {
            return Ok(Some(found));
        }
        let nest = Rc::new(Nest { allows: allowed(problem, &nest)?, ..nest });
        for kernel in self.ranked(&nest, &problem.scope()) {
            if !kernel.recipe.has_lanes() || build(problem, &kernel)?.is_some() {
                return Ok(Some(Schedule::Nest(kernel)));
            }
        }
        Ok(None)
    }

    /// The best legal recipe for each choice of blocked and inner dimensions, the cheapest first.
    pub fn ranked(&self, nest: &Rc<Nest>, scope: &Scope) -> Vec<Rc<Kernel>> {
        let (Model { target, weights }, volume) = (self.model, scope.largest());
        let mut priced = vec![];
        let mut least = f64::MAX;
        for recipe in
            recipes(nest, volume, target).into_iter().filter(|recipe| self.is_legal(nest, recipe))
        {
            let Some(kernel) = Kernel::new(nest, recipe, target, weights) else { continue };
            let mut features = Features::default();
            kernel.count_work(scope, &mut features);
            // Misses take the longest to count, and cannot save a recipe that works too much.
            if !kernel.recipe.has_lanes() || weights.cycles(&features) < 2.0 * least {
                kernel.count_misses(scope, target, &mut features.rest);
                let price = Self::price(weights.cycles(&features), kernel.instructions());
                // The source's order comes first, and another has to beat it by more than rounding does.
                priced.push((if priced.is_empty() { 0.98 * price } else { price }, kernel));
                least = least.min(price);
            }
        }
        priced.sort_by(|first, second| first.0.total_cmp(&second.0));
        // A block with plain edges cannot be built on a triangle, so it does not displace a narrower one with masks.
        let mut taken = HashSet::new();
        let distinct = priced.into_iter().filter(|(_, kernel)| {
            let blocked = kernel.recipe.blocks().map(|block| block.dim).collect_vec();
            let kind =
                |has_plain_edges| (blocked.clone(), kernel.recipe.inner.clone(), has_plain_edges);
            !taken.contains(&kind(false)) && taken.insert(kind(kernel.has_plain_edges()))
        });
        let completed = distinct.filter_map(|(price, kernel)| {
            log::trace!("{:.3} cycles for {}", price / volume.count(), kernel.recipe);
            let mut recipe = self.with_given_tiles(nest, volume, kernel.recipe);
            let with_threads = |recipe: Recipe| {
                let threads = Some(threads::in_recipe(nest, &recipe, volume, self.options)?);
                Some(Recipe {
                    threads,
                    stretches: recipe.stretches && threads == Some(0),
                    ..recipe
                })
            };
            let tiled = threads::with_outer_tile(nest, &recipe, volume)
                .filter(|tiled| self.is_legal(nest, tiled));
            let shared = [recipe.clone()].into_iter().chain(tiled).find_map(with_threads);
            recipe = shared.unwrap_or(recipe);
            Kernel::new(nest, recipe, target, weights).map(Rc::new)
        });
        completed.collect()
    }

    fn is_legal(&self, nest: &Nest, recipe: &Recipe) -> bool {
        nest.distances.iter().all(|distance| recipe.respects(distance))
            && (self.options.force || nest.keeps_skip(recipe))
    }

    /// Under `force` or `tile-sizes`, the recipe with every loop tiled that can be.
    fn with_given_tiles(&self, nest: &Nest, volume: &Volume, mut recipe: Recipe) -> Recipe {
        let is_directed = self.options.force || !self.options.tile_sizes.is_empty();
        if is_directed && !recipe.has_lanes() && !recipe.cut && nest.allows.tiles {
            let order = [recipe.outer.clone(), recipe.inner.clone()].concat();
            let tiled_from = |first: usize| {
                let (outer, inner) = (order[..first].to_vec(), order[first..].to_vec());
                let tiles = inner
                    .iter()
                    .filter(|dim| !volume.is_tiled(**dim))
                    .map(|dim| (*dim, FORCED_TILE));
                Recipe { outer, tiles: tiles.sorted().collect(), inner, ..Recipe::default() }
            };
            recipe = (0..order.len())
                .map(tiled_from)
                .find(|tiled| self.is_legal(nest, tiled))
                .unwrap_or(recipe);
        }
        recipe.tiles.iter_mut().for_each(|(dim, size)| *size = self.tile_size(*dim, *size));
        recipe
    }
}

fn allowed(problem: &Problem<'_>, nest: &Nest) -> Result<Allowed> {
    let is_uniform = !problem.is_remainder && problem.has_one_domain()?;
    let source = Recipe::plain(nest.free.clone());
    let cut = match source.inner.last() {
        Some(last) if source.carried(&nest.distances).next().is_some() => {
            problem.cut_frees(*last)?
        }
        _ => false,
    };
    Ok(Allowed {
        tiles: !problem.is_remainder,
        blocks: is_uniform && !problem.is_light(),
        interior: is_uniform,
        cut,
        threads: problem.can_use_threads(),
    })
}
