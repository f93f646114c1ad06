//! Counts what a perfect nest does under a recipe.
//!
//! All that does not depend on sizes is worked out once, in [`Kernel::new`]. Counting for one workload is
//! then a little arithmetic, which lets selection try hundreds.

use super::features::{Counts, Feature, Features};
use super::misses::Footprint;
use super::step::Step;
use super::weights::Weights;
use super::{baseline, latency};
use crate::optimize::nest::{Nest, Packed};
use crate::optimize::recipe::{Block, Recipe};
use crate::optimize::volume::{Scope, Volume};
use crate::scop::Overhead;
use crate::target::Target;
use std::rc::Rc;

/// A longer block gains nothing more, and its masked version takes LLVM long to compile.
const MAX_BLOCK_INSTRUCTIONS: f64 = 400.0;
/// How many instructions a processor looks ahead. It overlaps the chains of loops shorter than this.
const LOOK_AHEAD: f64 = 150.0;

/// A perfect nest with its recipe.
#[derive(Clone)]
pub struct Kernel {
    pub nest: Rc<Nest>,
    pub recipe: Recipe,
    packed: Vec<Packed>,
    step: Step,
    /// The latency of one step, if each waits for the one before.
    chain: Counts,
    by_llvm: Option<Vectorised>,
    edges: Option<Edges>,
}

/// A loop as LLVM's vectoriser leaves it.
#[derive(Clone)]
struct Vectorised {
    /// The innermost dimension, or one around loops that LLVM unrolls fully.
    dim: usize,
    width: f64,
    /// For each instance of the nest.
    counts: Counts,
    /// For each entry of the loop.
    on_entry: Counts,
}

/// What runs where a block is not full.
#[derive(Clone)]
struct Edges {
    /// One instance in compact scalar loops.
    scalar: Step,
    /// One step of a masked block, and its vectors. With unrolled rows it has only one vector in each.
    masked: Step,
    columns: Option<Block>,
    /// Whether the scalar loops run in place of a masked block.
    are_plain: bool,
    /// The lanes that a masked block accesses one at a time: in each step, and once around its loops.
    lanes_per_step: f64,
    lanes_per_entry: f64,
}

impl Kernel {
    /// `None` if the recipe needs more registers than there are, or too much code.
    pub fn new(
        nest: &Rc<Nest>,
        recipe: Recipe,
        target: &Target,
        weights: &Weights,
    ) -> Option<Kernel> {
        let mut kernel = Kernel::scalar(nest, recipe, target);
        let Kernel { step, recipe, .. } = &kernel;
        let is_too_long = step.instructions() + 2.0 * step.promoted > MAX_BLOCK_INSTRUCTIONS;
        if recipe.has_lanes() && (is_too_long || step.registers > target.vector_registers.into()) {
            return None;
        }
        kernel.edges = recipe.has_lanes().then(|| Edges::new(nest, recipe, &kernel.packed, target));
        kernel.by_llvm = kernel.vectorised(target, weights);
        Some(kernel)
    }

    /// The source's own loops, with what a guard would take out of them. `overlaps` is the number of pairs
    /// of arrays that LLVM has to test before it may use vectors.
    pub fn of_source(
        nest: &Rc<Nest>,
        overhead: Overhead,
        overlaps: usize,
        target: &Target,
        weights: &Weights,
    ) -> Kernel {
        let mut kernel = Kernel::scalar(nest, Recipe::plain(nest.free.clone()), target);
        let always = &mut kernel.step.always;
        always.add_instructions(Feature::ScalarLoad, overhead.reloads as f64);
        always[Feature::SlowOperation] += overhead.calls as f64;
        always.add_instructions(
            Feature::ScalarOperation,
            (overhead.reloads + 2 * overhead.checks + 4 * usize::from(overhead.finds_column))
                as f64,
        );
        kernel.by_llvm = kernel
            .vectorised(target, weights)
            .filter(|_| !overhead.keeps_scalar() && !baseline::fails_overlap_test(nest));
        if let Some(vectorised) = &mut kernel.by_llvm {
            vectorised.on_entry[Feature::AliasTest] += overlaps as f64;
        }
        kernel
    }

    fn scalar(nest: &Rc<Nest>, recipe: Recipe, target: &Target) -> Kernel {
        let packed = nest.packed(&recipe);
        let step = Step::new(nest, &recipe, recipe.vector, &packed, target);
        let waits = !recipe.cut && recipe.carried(&nest.distances).next().is_some();
        let chain = if waits { latency::chain(nest, &recipe) } else { Counts::default() };
        Kernel { nest: nest.clone(), recipe, packed, step, chain, by_llvm: None, edges: None }
    }

    fn vectorised(&self, target: &Target, weights: &Weights) -> Option<Vectorised> {
        let Kernel { nest, recipe, .. } = self;
        let dim = *recipe.inner.last().filter(|_| recipe.vector.is_none())?;
        let width = baseline::vector_width(nest, dim, recipe.interior, target)
            .filter(|_| baseline::takes_carried_values(nest, recipe))?;
        let step = Step::new(nest, recipe, Some(Block { dim, count: width, width }), &[], target);
        let sums = !recipe.cut && recipe.carried(&nest.distances).next().is_some();
        let is_paired = sums && !recipe.has_lanes() && baseline::adds_neighbours(nest, dim);
        let width = width as f64 * if is_paired { 2.0 } else { 1.0 };
        let mut counts = step.at_rate(1.0);
        // LLVM interleaves a plain loop, so that several vectors share one increment and branch.
        for overhead in
            [Feature::Instruction, Feature::Issue].into_iter().filter(|_| !recipe.has_lanes())
        {
            counts[overhead] -= 1.5;
        }
        let counts = counts.times(1.0 / width / self.lanes());
        let mut on_entry = Counts::default();
        on_entry[Feature::VectorLoopEntry] = if sums { self.lanes() } else { 1.0 };
        // LLVM compares costs too, and takes a condition to hold half of the time.
        let mut scalar = self.step.at_rate(0.5);
        scalar.add(&self.chain, 1.0);
        let pays = weights.computing(&counts) * self.lanes() < weights.computing(&scalar);
        pays.then_some(Vectorised { dim, width, counts, on_entry })
    }

    /// What one instance of `nest`, which holds one statement, costs in vectors along its first dimension
    /// once LLVM has unrolled all the others into `steps` copies.
    pub fn unrolled_counts(nest: &Nest, width: i64, steps: f64, target: &Target) -> Counts {
        let recipe = Recipe::plain(nest.free[1..].to_vec());
        let step = Step::new(
            nest,
            &recipe,
            Some(Block { dim: nest.free[0], count: width, width }),
            &[],
            target,
        );
        let mut counts = step.at_rate(1.0);
        // In straight code each load walks along a row of its own.
        counts[Feature::RowJump] = 0.0;
        counts.add(
            &latency::chain(nest, &recipe),
            (steps * step.instructions() / LOOK_AHEAD / 2.0).min(1.0),
        );
        counts.times(1.0 / width as f64)
    }

    /// Takes LLVM to unroll the nest's loops, and to make vectors of `width` along `dim` around them.
    pub fn vectorise_around(&mut self, dim: usize, width: i64, counts: Counts) {
        self.by_llvm =
            Some(Vectorised { dim, width: width as f64, counts, on_entry: Counts::default() });
    }

    /// The dimension along which LLVM is predicted to make vectors.
    pub fn llvm_vectorises(&self) -> Option<usize> {
        self.by_llvm.as_ref().map(|vectorised| vectorised.dim)
    }

    pub fn has_plain_edges(&self) -> bool {
        self.edges.as_ref().is_some_and(|edges| edges.are_plain)
    }

    /// The size of its code.
    pub fn instructions(&self) -> f64 {
        self.step.instructions() + 2.0 * self.step.promoted
    }

    fn lanes(&self) -> f64 {
        self.recipe.blocks().map(|block| block.count as f64).product()
    }

    /// The trips of the loop over `dim` that lies inside the recipe's tiles.
    fn trips(&self, volume: &Volume, dim: usize) -> f64 {
        let extent = volume.extents[dim];
        self.recipe.tile(dim).map_or(extent, |size| extent / (extent / size as f64).ceil())
    }

    /// The share of the innermost loop's runs that happen at all. A branch around it may skip the others.
    fn entered(&self, scope: &Scope) -> f64 {
        if self.nest.is_skipped_along(&self.recipe) { scope.rate } else { 1.0 }
    }

    /// One `step` of the innermost loop, with its wait for the step before and its share of the loop's start.
    fn in_loop(&self, step: &Step, scope: &Scope) -> Counts {
        let trips = self.recipe.inner.last().map_or(1.0, |dim| self.trips(scope.largest(), *dim));
        let mut counts = step.at_rate(scope.rate);
        let exposed = (trips * step.instructions() / LOOK_AHEAD).min(1.0);
        counts.add(&self.chain, self.entered(scope).min(step.in_chain(scope.rate)) * exposed);
        counts[Feature::LoopEntry] += f64::from(!self.recipe.inner.is_empty()) / trips;
        counts
    }

    /// Counts all but the misses.
    pub fn count_work(&self, scope: &Scope, features: &mut Features) {
        let (volume, entered) = (scope.largest(), self.entered(scope));
        let mut blocks = volume.count() / self.lanes();
        if let Some(edges) = &self.edges {
            blocks = self.count_blocks(edges, scope, features);
        }
        if let Some(vectorised) = &self.by_llvm {
            let share = self.count_vectorised(vectorised, volume, blocks * entered, features);
            blocks *= 1.0 - share;
        }
        features.loops.push(self.in_loop(&self.step, scope).times(blocks));
        self.packed
            .iter()
            .for_each(|packed| self.count_filling(packed, volume, &mut features.rest));
    }

    /// Returns the share of the `steps` that run in LLVM's vectors. The rest is left for its scalar loop.
    fn count_vectorised(
        &self,
        vectorised: &Vectorised,
        volume: &Volume,
        steps: f64,
        features: &mut Features,
    ) -> f64 {
        let Vectorised { dim, width, counts, on_entry } = vectorised;
        let (view, is_innermost) = (&volume.view, self.recipe.inner.last() == Some(dim));
        let trips = if is_innermost { self.trips(volume, *dim) } else { volume.whole[*dim] };
        let left_over = if view.is_triangular(*dim) || volume.is_skewed(*dim) {
            (width - 1.0) / 2.0
        } else {
            trips.round() % width
        };
        let share = (1.0 - left_over / trips).max(0.0);
        let mut all = counts.times(steps * self.lanes() * share);
        // Short loops of constant length are unrolled, and then share one start and one final sum.
        let fixed = self.recipe.inner.iter().rev().take_while(|dim| view.has_fixed_length(**dim));
        let fixed: f64 = fixed
            .filter(|_| !self.recipe.has_lanes())
            .map(|dim| self.trips(volume, *dim))
            .product();
        let entries = steps / fixed.max(trips);
        all.add(on_entry, entries * f64::from(share > 0.0));
        all[Feature::LoopEntry] += entries * share;
        features.loops.push(all);
        share
    }

    /// For one dimension of a block: the lanes in full strips and in partial ones, each over the trip count.
    fn strips(&self, volume: &Volume, block: Block) -> (f64, f64) {
        let (count, extent) = (block.count as f64, volume.extents[block.dim]);
        // Tiles that hold whole strips leave a partial one only at the very end.
        let is_aligned = extent % count == 0.0 && !volume.is_skewed(block.dim);
        let length = if is_aligned { volume.whole[block.dim].max(extent) } else { extent };
        let (full, partial) = if volume.is_skewed(block.dim) {
            // A skewed tile starts anywhere in a strip, and so has a partial one at each end.
            let full = ((length + 1.0) / count - 1.0).max(0.0);
            (full, (length - 1.0) / count + 1.0 - full)
        } else if volume.view.is_triangular(block.dim) || length.fract() != 0.0 {
            ((length / count - 0.5).max(0.0), 1.0)
        } else {
            ((length / count).floor(), f64::from(length % count != 0.0))
        };
        (full * count / length, partial * count / length)
    }

    /// The share of instances whose blocks meet a border or the slope of a triangle, and so run as plain loops.
    fn irregular_share(&self, volume: &Volume) -> f64 {
        let (view, recipe) = (&volume.view, &self.recipe);
        let at_borders = recipe.blocks().filter(|_| self.nest.has_borders);
        let at_borders: f64 =
            at_borders.map(|block| 1.5 * block.count as f64 / volume.whole[block.dim]).sum();
        let sloped = recipe.blocks().next().zip(recipe.inner.first());
        let sloped = sloped.filter(|(block, dim)| view.are_bounded_together(block.dim, **dim));
        let on_slope =
            sloped.map_or(0.0, |(block, dim)| block.count as f64 / 2.0 / volume.whole[*dim]);
        (at_borders + on_slope).min(1.0)
    }

    /// Counts what a register block needs besides its steps, and returns how many steps it makes.
    fn count_blocks(&self, edges: &Edges, scope: &Scope, features: &mut Features) -> f64 {
        use Feature::*;
        let (volume, recipe) = (scope.largest(), &self.recipe);
        let full: f64 = recipe.blocks().map(|block| self.strips(volume, block).0).product();
        let at_edges = edges.columns.into_iter().chain(recipe.unrolled);
        let strips = at_edges.clone().map(|block| self.strips(volume, block));
        let started: f64 = strips.map(|(whole, partial)| whole + partial).product();
        let regular = 1.0 - self.irregular_share(volume);
        let (masked, in_blocks) = match edges.are_plain {
            true => (0.0, regular * full),
            false => (regular * (started - full).max(0.0), regular),
        };
        let masked_lanes: f64 = at_edges.map(|block| block.count as f64).product();
        let masked = masked * volume.count() / masked_lanes;
        let steps = regular * full * volume.count() / self.lanes();
        let inner: f64 = recipe.inner.iter().map(|dim| self.trips(volume, *dim)).product();
        let rest = &mut features.rest;
        rest[if recipe.inner.is_empty() { BareBlock } else { BlockEntry }] += steps / inner;
        rest[MaskedEntry] += masked / inner;
        rest[PromotedRegister] +=
            (self.step.promoted * steps + edges.masked.promoted * masked) / inner;
        rest[MaskedInstruction] += edges.masked.instructions() * masked;
        rest[MaskedLane] += (edges.lanes_per_step + edges.lanes_per_entry / inner) * masked;
        if let Some((rows, last)) = recipe.skewed().zip(recipe.inner.last()) {
            rest[RampInstance] += (recipe.skew * rows.count) as f64 * volume.count() * in_blocks
                / self.trips(volume, *last);
        }
        let mut plain = edges.scalar.at_rate(scope.rate);
        plain[EdgeInstruction] += edges.scalar.instructions();
        features.loops.push(plain.times(volume.count() * (1.0 - in_blocks).max(0.0)));
        features.loops.push(self.in_loop(&edges.masked, scope).times(masked));
        steps
    }

    fn count_filling(&self, packed: &Packed, volume: &Volume, counts: &mut Counts) {
        let (Some(vector), Some(unrolled)) = (self.recipe.vector, self.recipe.unrolled) else {
            return;
        };
        let member = &self.nest.members[packed.member];
        let along = *self.recipe.inner.last().filter(|_| !packed.is_panel).unwrap_or(&vector.dim);
        let instructions = |index: usize| {
            let bytes = member.statement.body[index].scalar.bytes() as f64;
            let is_gathered =
                member.reference(index).is_some_and(|read| !read.streams_along(along, bytes));
            if is_gathered { 1.0 } else { 1.0 / vector.width as f64 }
        };
        // A panel is reused by all rows. Packed rows are reused only within one tile of columns.
        let reuse = if packed.is_panel {
            volume.extents[unrolled.dim]
        } else {
            self.trips(volume, vector.dim)
        };
        let values = volume.count() / reuse;
        counts[Feature::PackEntry] +=
            volume.runs * self.recipe.outer.iter().map(|dim| volume.extents[*dim]).product::<f64>();
        counts[Feature::PackedValue] += values;
        counts[Feature::PackInstruction] += values
            * member.statement.slice(packed.value).into_iter().map(instructions).sum::<f64>();
    }

    pub fn count_misses(&self, scope: &Scope, target: &Target, counts: &mut Counts) {
        let (recipe, volume) = (&self.recipe, scope.largest());
        let (mut extents, mut entries, mut settled) =
            (volume.extents.clone(), volume.runs * self.entered(scope), scope.settled);
        let mut whole = None;
        for (position, (dim, step)) in recipe.loops().enumerate() {
            if settled == [true; 3] {
                break;
            }
            let trips = (extents[dim] / step as f64).max(1.0);
            extents[dim] = extents[dim].min(step as f64);
            let mut once = Footprint::default();
            self.nest
                .members
                .iter()
                .for_each(|member| once.add(&member.view, &extents, &volume.whole));
            let all = whole.take().unwrap_or_else(|| scope.footprint(true));
            // Below the tiles, what is packed lies dense and in order.
            if !self.packed.is_empty() && position >= recipe.outer.len() + recipe.tiles.len() {
                all.packed().settle(&once.packed(), (entries, trips), &mut settled, target, counts);
            } else {
                all.settle(&once, (entries, trips), &mut settled, target, counts);
            }
            (whole, entries) = (Some(once), entries * trips);
        }
    }
}

impl Edges {
    fn new(nest: &Nest, recipe: &Recipe, packed: &[Packed], target: &Target) -> Self {
        let by_lane = nest.masked_by_lane(recipe, packed, target);
        let lanes: f64 = recipe.blocks().map(|block| block.count as f64).product();
        let narrowed = |block: Block| Block {
            count: recipe.unrolled.map_or(block.count, |_| block.width),
            ..block
        };
        let columns = recipe.vector.map(narrowed);
        let (mut lanes_per_step, mut lanes_per_entry) = (0.0, 0.0);
        for access in &by_lane {
            let moving = columns
                .into_iter()
                .chain(recipe.unrolled)
                .filter(|block| access.moves_with(block.dim));
            let moves = recipe.inner.last().is_none_or(|last| access.moves_with(*last));
            *(if moves { &mut lanes_per_step } else { &mut lanes_per_entry }) +=
                moving.map(|block| block.count as f64).product::<f64>();
        }
        Edges {
            scalar: Step::new(nest, &Recipe::plain(vec![]), None, &[], target),
            masked: Step::at_edge(nest, recipe, columns, packed, target),
            columns,
            are_plain: by_lane.len() as f64 * lanes > Nest::MAX_MASKED_LANES,
            lanes_per_step,
            lanes_per_entry,
        }
    }
}
