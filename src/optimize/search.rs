//! Searches for the cheapest order, from the outermost loop in.
//!
//! A problem is first separated into clusters. A cluster that is a perfect nest gets a recipe. Any
//! other gets one more loop or tile around it, which leaves a smaller problem.

use super::build::build;
use super::cost::{Cost, Nest};
use super::problem::{Axis, LEAST_SHARES, Piece, Problem};
use super::recipe::{Recipe, recipes};
use super::view::{Home, Reference};
use crate::isl::{Ctx, Result};
use crate::scop::{Scop, StatementId};
use crate::target::Target;
use crate::transform::{Node, Part};
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::cell::Cell;

/// Perfect nests that are costed for one SCoP. After that, only the source's own loops are tried.
const FUEL: usize = 120;
/// The most statements that isl's scheduler is asked about.
const MAX_BAND_STATEMENTS: usize = 8;
/// The most loops that it is asked about. Every tile adds a parameter to all later problems.
const MAX_BAND_DEPTH: usize = 4;
/// A tile that only serves to give a recurrence independent chains.
const CHAINS: i64 = 24;
/// Under `force`, small enough for a test program to span several tiles.
const FORCED_TILE: i64 = 16;

#[derive(Clone)]
pub struct Candidate {
    pub node: Node,
    pub cost: Cost,
    /// What was done, in the user's terms.
    pub steps: Vec<String>,
    /// The recipe of each statement.
    pub recipes: Vec<(StatementId, Recipe)>,
    /// The trip counts that some dimensions of statements need, apart from what their recipes do.
    pub least_trips: Vec<(StatementId, usize, i64)>,
    /// For the source's order: the trip counts from which no plan on one thread beats it.
    pub unbeaten_from: Vec<(StatementId, usize, i64)>,
}

pub struct Search<'a> {
    pub target: &'a Target,
    pub options: &'a Options,
    ctx: &'a Ctx,
    fuel: Cell<usize>,
}

pub fn cheapest(candidates: impl IntoIterator<Item = Candidate>) -> Option<Candidate> {
    candidates
        .into_iter()
        .min_by(|first, second| first.cost.total().total_cmp(&second.cost.total()))
}

impl Candidate {
    pub fn sequence(parts: Vec<(&Problem<'_>, Candidate)>) -> Candidate {
        let mut all = Candidate {
            node: Node::Sequence(vec![]),
            cost: Cost::default(),
            steps: vec![],
            recipes: vec![],
            least_trips: vec![],
            unbeaten_from: vec![],
        };
        let mut nodes = vec![];
        for (problem, part) in parts {
            nodes.push(Part { instances: problem.filter(), body: part.node });
            all.cost = all.cost + part.cost;
            all.steps.extend(part.steps);
            all.recipes.extend(part.recipes);
            all.least_trips.extend(part.least_trips);
            all.unbeaten_from.extend(part.unbeaten_from);
        }
        Candidate { node: Node::sequence(nodes), ..all }
    }

    pub fn uses_threads(&self) -> bool {
        self.node.any(&|each| matches!(each, Node::Loop(each) if each.threads || each.wavefront))
    }

    /// The size of its code, with each copy that a register block makes of a statement.
    pub fn operations(&self, scop: &Scop) -> i64 {
        let own = |(id, recipe): &(StatementId, Recipe)| {
            let copies: i64 = recipe.blocks().map(|block| block.count / block.width).product();
            copies * scop[*id].body.len() as i64
        };
        self.recipes.iter().map(own).sum()
    }

    #[must_use]
    pub fn after(mut self, step: String) -> Candidate {
        self.steps.insert(0, step);
        self
    }
}

impl<'a> Search<'a> {
    pub fn new(target: &'a Target, options: &'a Options, ctx: &'a Ctx) -> Self {
        Search { target, options, ctx, fuel: Cell::new(FUEL) }
    }

    pub fn has_fuel(&self) -> bool {
        self.fuel.get() > 0 && !self.is_short_of_budget()
    }

    /// The search narrows while there is still enough left to check and lower a plan.
    pub fn is_short_of_budget(&self) -> bool {
        self.ctx.budget().is_some_and(|all| self.ctx.spent() > all / 2)
    }

    /// The size of a tile along a statement's dimension, where the model would take `size`.
    pub fn tile_size(&self, dim: usize, size: i64) -> i64 {
        let given = self.options.tile_sizes.get(dim).or(self.options.tile_sizes.last()).copied();
        given.unwrap_or(if self.options.force && size > 2 * FORCED_TILE {
            size.min(3 * FORCED_TILE)
        } else {
            size
        })
    }

    /// `None` if no order was found, which can happen below loops that the source does not have.
    pub fn best(&self, problem: &Problem<'_>) -> Result<Option<Candidate>> {
        Ok(cheapest(self.candidates(problem)?))
    }

    pub fn candidates(&self, problem: &Problem<'_>) -> Result<Vec<Candidate>> {
        let clusters = problem.clusters();
        if clusters.len() > 1 {
            return Ok(self.separate(problem, clusters)?.into_iter().collect());
        }
        // The user's own tiles stay, and what lies inside them is looked at.
        let hottest = problem.hottest();
        if hottest.free.iter().any(|dim| problem.view(hottest).counts_tiles(*dim))
            && let Some(axis) = problem.common_dims().first().map(|dim| problem.source_axis(*dim))
            && problem.allows(&problem.indices(&axis))?
        {
            return Ok(self
                .inside_loop(problem, &axis, |inner| self.best(inner))?
                .into_iter()
                .collect());
        }
        let mut found = vec![];
        if problem.is_perfect() {
            found.extend(self.perfect(problem)?);
        } else {
            found.extend(self.source_loops(problem)?);
        }
        let is_deep = (2..=MAX_BAND_DEPTH).contains(&problem.hottest().free.len());
        // The scheduler's loops would need every private copy at once, which only a factorisation repays.
        let is_tied = problem.has_ties() && !problem.feeds_itself()?;
        if is_deep
            && (!is_tied || found.is_empty())
            && self.has_fuel()
            && !problem.edges.is_empty()
            && problem.pieces.len() <= MAX_BAND_STATEMENTS
        {
            let reordered = self.in_band(problem)?;
            let is_tiled = found
                .iter()
                .flat_map(|candidate| &candidate.recipes)
                .any(|(_, recipe)| recipe.tiles.len() > 1)
                || problem.strips > 0;
            if self.options.force && !is_tiled && !reordered.is_empty() {
                found.clear();
            }
            found.extend(reordered);
        }
        Ok(found)
    }

    /// Puts a plain loop over `axis` around what `inside` makes of one iteration.
    pub fn inside_loop<T: Wraps>(
        &self,
        problem: &Problem<'_>,
        axis: &Axis,
        inside: impl FnOnce(&Problem<'_>) -> Result<T>,
    ) -> Result<T> {
        let indices = problem.indices(axis);
        let mut inner = problem.iteration(axis, &indices)?;
        let threads = self.shares(problem, &inner, &indices)?;
        inner.may_thread &= !threads;
        let memory = problem.settle(&mut inner, self.target);
        Ok(inside(&inner)?
            .wrapped(&|node| node.inside(indices.clone(), None).on_threads(threads), memory))
    }

    /// Puts a loop over strips of `axis` around what `inside` makes of one strip.
    pub fn inside_tile(
        &self,
        problem: &Problem<'_>,
        axis: &Axis,
        size: i64,
        inside: impl FnOnce(&Problem<'_>) -> Result<Option<Candidate>>,
    ) -> Result<Option<Candidate>> {
        let (hottest, axis) = (problem.hottest(), &problem.in_step_with_lanes(axis));
        let indices = problem.indices(axis);
        let dim = hottest.leading(&axis[&hottest.id]).unwrap_or(0);
        let size = self.tile_size(dim, size);
        let (mut inner, strip) = problem.strip(axis, &indices, size)?;
        let threads = self.shares(problem, &inner, &indices)?;
        inner.may_thread &= !threads;
        let memory = problem.settle(&mut inner, self.target);
        let skewed = if axis[&hottest.id].dims.iter().filter(|factor| **factor != 0).count() > 1 {
            "skewed and "
        } else {
            ""
        };
        let step = format!("{skewed}tiled {} by {size}", problem.loop_name(hottest, dim));
        Ok(inside(&inner)?
            .wrapped(
                &|node| node.inside(indices.clone(), Some(strip.clone())).on_threads(threads),
                memory,
            )
            .map(|found| found.after(step)))
    }

    /// Whether the loop whose iteration is `inner` should go to threads.
    fn shares(
        &self,
        problem: &Problem<'_>,
        inner: &Problem<'_>,
        indices: &crate::transform::Indices,
    ) -> Result<bool> {
        let (outside, inside) = (problem.hottest(), inner.hottest());
        Ok(problem.can_use_threads()
            && inside.runs >= LEAST_SHARES * outside.runs
            && inside.count() / inside.runs >= 1000.0
            && problem.is_parallel(indices)?)
    }

    /// The next loop around all pieces, as it is or in tiles.
    fn source_loops(&self, problem: &Problem<'_>) -> Result<Vec<Candidate>> {
        let (common, hottest) = (problem.common_dims(), problem.hottest());
        let mut found = vec![];
        if let Some(&dim) = common.iter().find(|dim| hottest.tiled[**dim].is_none()) {
            let axis = problem.source_axis(dim);
            if problem.allows(&problem.indices(&axis))? {
                // Tiles bound the buffers of private copies, and so let their users be separated.
                let tiled = common.iter().filter(|dim| hottest.tiled[**dim].is_some()).count();
                let size = self
                    .private_tile(problem, hottest, dim)
                    .filter(|_| tiled < 2 && self.has_fuel() && !problem.is_remainder);
                found.extend(
                    size.map(|size| {
                        self.inside_tile(problem, &axis, size, |inner| self.best(inner))
                    })
                    .transpose()?
                    .flatten(),
                );
                let has_deeper =
                    common.iter().any(|other| *other > dim && hottest.tiled[*other].is_none());
                // Tiles of a loop that carries a cycle may separate nothing.
                let is_sequential =
                    || problem.is_parallel(&problem.indices(&axis)).map(|parallel| !parallel);
                if found.is_empty()
                    || self.has_fuel()
                        && !self.options.force
                        && (has_deeper || size == Some(CHAINS) || is_sequential()?)
                {
                    found.extend(self.inside_loop(problem, &axis, |inner| self.best(inner))?);
                }
            }
        }
        if let Some(axis) = common
            .first()
            .filter(|dim| found.is_empty() && hottest.tiled[**dim].is_some())
            .map(|dim| problem.source_axis(*dim))
            && problem.allows(&problem.indices(&axis))?
        {
            found.extend(self.inside_loop(problem, &axis, |inner| self.best(inner))?);
        }
        Ok(found)
    }

    fn private_tile(&self, problem: &Problem<'_>, hottest: &Piece, dim: usize) -> Option<i64> {
        let buffers = problem.pieces.iter().flat_map(|piece| {
            let own = problem.view(piece).references.iter();
            own.filter(|each| each.home == Home::Buffer && each.moves_with(dim))
                .map(move |each| (piece, each))
        });
        buffers.clone().next()?;
        let in_memory =
            problem.view(hottest).references.iter().filter(|each| each.home == Home::Memory);
        let is_large = |each: &&Reference| {
            hottest
                .free
                .iter()
                .filter(|other| each.moves_with(**other))
                .map(|other| hottest.extents[*other])
                .product::<f64>()
                > 500.0
        };
        let is_reused = in_memory.clone().filter(is_large).any(|each| !each.moves_with(dim));
        let streams = in_memory.clone().any(|each| each.streams_along(dim, each.element));
        // Multiples of every block's count.
        let size = match (is_reused, streams) {
            (true, _) | (_, true) if !self.target.lends_memory => 48,
            (true, false) if problem.may_thread => 96,
            (true, false) => 192,
            (true, true) => 384,
            (false, true) => 1536,
            (false, false) => CHAINS,
        };
        let common = problem.common_dims();
        let deeper = common.iter().filter(|other| **other > dim).count();
        // Below two tiles, copies of a whole row would fill more than any cache.
        let overflows = |(piece, buffer): (&Piece, &Reference)| {
            let is_kept =
                |other: &&usize| piece.tiled[**other].is_some() || !common.contains(other);
            let others =
                piece.free.iter().filter(|other| buffer.moves_with(**other)).filter(is_kept);
            let copies = piece.extents[dim].min(size as f64)
                * others.clone().map(|other| piece.extents[*other]).product::<f64>();
            others.into_iter().any(|other| piece.tiled[*other].is_some())
                && copies * buffer.element > self.target.caches[2]
        };
        if buffers.into_iter().any(overflows) {
            return None;
        }
        Some(size).filter(|size| *size != CHAINS || deeper == 0 && hottest.free.len() < 4)
    }

    pub fn perfect(&self, problem: &Problem<'_>) -> Result<Option<Candidate>> {
        let Some(halves) = problem.halves()? else { return self.convex(problem) };
        let whole = self.convex(&Problem { is_remainder: true, ..problem.clone() })?;
        Ok(cheapest(whole.into_iter().chain(self.by_halves(problem, halves)?)))
    }

    /// The best recipe for a perfect nest whose instances are convex, apart from borders.
    pub fn convex(&self, problem: &Problem<'_>) -> Result<Option<Candidate>> {
        self.fuel.set(self.fuel.get().saturating_sub(1));
        let nest = Nest::new(problem, self.target)?;
        let first = &problem.pieces[0];
        if first.free.iter().any(|dim| problem.view(first).counts_tiles(*dim)) {
            return Ok(None);
        }
        if let Some(found) = self.unswitched(&nest)? {
            return Ok(Some(found));
        }
        let is_legal = |recipe: &Recipe| {
            nest.distances.iter().all(|distance| recipe.respects(distance))
                && (self.options.force || problem.keeps_skip(recipe))
        };
        let mut all = recipes(problem, &nest.distances, self.target)?
            .into_iter()
            .filter(is_legal)
            .collect_vec();
        if let Some(source) = all.first().filter(|source| !source.has_lanes()).cloned()
            && let Some(last) =
                source.inner.last().filter(|_| source.carried(&nest.distances).next().is_some())
            && problem.cut_frees(*last)?
        {
            all.push(Recipe { cut: true, ..source });
        }
        let bent = all.iter().filter(|recipe| {
            !recipe.has_lanes()
                && !recipe.cut
                && recipe.inner.last().is_some_and(|last| nest.bends_along(*last))
                && recipe.carried(&nest.distances).next().is_none()
        });
        let bent = bent.map(|recipe| Recipe { interior: true, ..recipe.clone() }).collect_vec();
        if !bent.is_empty() && !problem.is_remainder && problem.has_one_domain()? {
            all.extend(bent);
        }
        // A later recipe has to be clearly better, so that equal ones leave the source as it is.
        let rank = |(position, (recipe, cost)): &(usize, (Recipe, Cost))| {
            cost.total()
                * if *position == 0 {
                    0.95
                } else if recipe.vector.is_some() {
                    1.05
                } else if recipe.has_lanes() {
                    1.15
                } else {
                    1.0
                }
        };
        let costed = all
            .into_iter()
            .filter_map(|recipe| nest.cost(&recipe).map(|cost| (recipe, cost)))
            .enumerate();
        let ranked = costed
            .sorted_by(|first, second| rank(first).total_cmp(&rank(second)))
            .map(|(_, costed)| costed)
            .collect_vec();
        let ranked = ranked
            .into_iter()
            .unique_by(|(recipe, _)| {
                (recipe.blocks().map(|block| block.dim).collect_vec(), recipe.inner.clone())
            })
            .collect_vec();
        let piece = &problem.pieces[0];
        log::trace!(
            "{} with {:?} x {:.0}",
            problem.pieces.iter().map(|each| &problem.scop[each.id].name).format(" "),
            piece.extents,
            piece.runs
        );
        for (recipe, cost) in ranked.iter().take(4) {
            log::trace!(
                "  {:.3} + {:.3} for {recipe}",
                cost.compute / piece.count(),
                cost.memory / piece.count()
            );
        }
        for (recipe, cost) in ranked {
            let forced = self.with_given_tiles(problem, recipe.clone(), &is_legal);
            if let Some(found) = self.follow(&nest, &forced, cost)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Under `force` or `tile-sizes`, the recipe with every loop tiled that can be.
    fn with_given_tiles(
        &self,
        problem: &Problem<'_>,
        mut recipe: Recipe,
        is_legal: &impl Fn(&Recipe) -> bool,
    ) -> Recipe {
        let piece = &problem.pieces[0];
        let directed = self.options.force || !self.options.tile_sizes.is_empty();
        if directed && !recipe.has_lanes() && !recipe.cut && !problem.is_remainder {
            let order = [recipe.outer.clone(), recipe.inner.clone()].concat();
            let tiled = |first: usize| {
                let tiles = order[first..]
                    .iter()
                    .filter(|dim| piece.tiled[**dim].is_none())
                    .map(|dim| (*dim, FORCED_TILE))
                    .sorted()
                    .collect();
                Recipe {
                    outer: order[..first].to_vec(),
                    tiles,
                    inner: order[first..].to_vec(),
                    ..Recipe::default()
                }
            };
            recipe = (0..order.len()).map(tiled).find(is_legal).unwrap_or(recipe);
        }
        recipe.tiles.iter_mut().for_each(|(dim, size)| *size = self.tile_size(*dim, *size));
        recipe
    }

    pub fn follow(
        &self,
        nest: &Nest<'_>,
        recipe: &Recipe,
        cost: Cost,
    ) -> Result<Option<Candidate>> {
        let followed = Recipe {
            masks: !nest.has_plain_edges(recipe),
            edge_cycles: nest.edge_cycles(recipe).map(|all| all / nest.problem.pieces.len() as f64),
            ..recipe.clone()
        };
        let recipes =
            nest.problem.pieces.iter().map(|piece| (piece.id, followed.clone())).collect();
        Ok(build(nest, recipe)?.map(|node| Candidate {
            node,
            cost,
            steps: super::explain::steps(nest, recipe),
            recipes,
            least_trips: vec![],
            unbeaten_from: vec![],
        }))
    }
}

/// A candidate, or the lack of one.
pub trait Wraps {
    /// Inside the loop that `wrap` makes, whose misses cost `memory`.
    #[must_use]
    fn wrapped(self, wrap: &dyn Fn(Node) -> Node, memory: f64) -> Self;
}

impl Wraps for Candidate {
    fn wrapped(self, wrap: &dyn Fn(Node) -> Node, memory: f64) -> Self {
        Candidate { node: wrap(self.node), cost: self.cost + Cost { compute: 0.0, memory }, ..self }
    }
}

impl Wraps for Option<Candidate> {
    fn wrapped(self, wrap: &dyn Fn(Node) -> Node, memory: f64) -> Self {
        self.map(|found| found.wrapped(wrap, memory))
    }
}
