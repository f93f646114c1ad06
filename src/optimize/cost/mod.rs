//! What a recipe costs, in cycles. Nothing here chooses or builds anything.

mod carried;
mod facts;
mod work;

use super::memory::Footprint;
use super::problem::Problem;
use super::recipe::{Distance, Recipe};
use super::view::{Home, Reference};
use crate::isl;
use crate::scop::Overhead;
use crate::target::Target;
use crate::transform::MAX_SHUFFLED_STRIDE;
use facts::{Fact, facts};
use itertools::Itertools;

/// A longer block gains nothing more, and its masked version takes LLVM long to compile.
const MAX_BLOCK_INSTRUCTIONS: f64 = 400.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub compute: f64,
    pub memory: f64,
}

impl Cost {
    /// Misses and work overlap in part.
    pub fn total(self) -> f64 {
        self.compute.max(self.memory) + 0.5 * self.compute.min(self.memory)
    }

    /// Whether it works about as much as `source`, so that it gains only where data would miss.
    pub fn only_saves_misses(self, source: Cost) -> bool {
        source.compute < 1.4 * self.compute
    }
}

impl std::ops::Add for Cost {
    type Output = Cost;
    fn add(self, other: Cost) -> Cost {
        Cost { compute: self.compute + other.compute, memory: self.memory + other.memory }
    }
}

/// A perfect nest, ready to be costed.
pub struct Nest<'a> {
    pub problem: &'a Problem<'a>,
    pub distances: Vec<Distance>,
    target: &'a Target,
    /// Whether some instances have subscripts or bounds of another form, as at a clamped border.
    has_borders: bool,
    /// For each piece and operation.
    facts: Vec<Vec<Fact>>,
}

/// A value that a recipe packs.
#[derive(Clone, Copy)]
pub struct Packed {
    pub piece: usize,
    pub value: usize,
    pub dims: u32,
    pub is_panel: bool,
}

pub fn has(dims: u32, dim: usize) -> bool {
    dims >> dim & 1 == 1
}

impl<'a> Nest<'a> {
    pub fn new(problem: &'a Problem<'a>, target: &'a Target) -> isl::Result<Self> {
        let facts =
            problem.pieces.iter().map(|piece| facts(problem, piece)).collect::<isl::Result<_>>()?;
        let mut regular = problem
            .pieces
            .iter()
            .map(|piece| piece.instances.is_subset(&problem.view(piece).regular));
        let has_borders = !regular.fold_ok(true, |all, next| all && next)?;
        Ok(Nest { has_borders, problem, distances: problem.distances()?, target, facts })
    }

    fn reference(&self, piece: usize, index: usize) -> Option<&'a Reference> {
        let own = &self.problem.pieces[piece];
        Some(&self.problem.view(own).references[self.problem.scop[own.id].body[index].access()?])
    }

    /// The condition of a piece's effect with the dimensions that change it, if it can be known ahead.
    pub fn steady_condition(&self, piece: usize) -> Option<(usize, u32)> {
        let condition = self.problem.scop[self.problem.pieces[piece].id].condition()?;
        let Fact { dims, packable } = self.facts[piece][condition];
        packable.then_some((condition, dims))
    }

    /// The largest parts of the statements that one of the two blocked dimensions does not change.
    pub fn packed(&self, recipe: &Recipe) -> Vec<Packed> {
        let (Some(vector), Some(unrolled), Some(last), true) =
            (recipe.vector, recipe.unrolled, recipe.inner.last(), recipe.packs)
        else {
            return vec![];
        };
        let mut found = vec![];
        for (piece, facts) in self.facts.iter().enumerate() {
            let body = &self.problem.scop[self.problem.pieces[piece].id].body;
            let mut wanted = vec![false; body.len()];
            wanted[body.len() - 1] = true;
            for value in (0..body.len()).rev() {
                let Fact { dims, packable } = facts[value];
                let is_panel = has(dims, vector.dim);
                let shared = packable
                    && is_panel != has(dims, unrolled.dim)
                    && recipe.inner.iter().any(|dim| has(dims, *dim));
                // A row that is read in order is as good as its copy.
                let in_order = self
                    .reference(piece, value)
                    .is_some_and(|row| row.streams_along(*last, body[value].scalar.bytes() as f64));
                if wanted[value] && shared && (is_panel || !in_order) {
                    found.push(Packed { piece, value, dims, is_panel });
                } else if wanted[value] {
                    body[value].inputs().for_each(|input| wanted[input] = true);
                }
            }
        }
        found
    }

    /// `None` if the recipe needs more registers than there are, or too much code.
    pub fn cost(&self, recipe: &Recipe) -> Option<Cost> {
        self.cost_with(recipe, Overhead::default())
    }

    /// The cost of the user's own loops, with what a guard would take out of them.
    pub fn source_cost(&self, recipe: &Recipe) -> Cost {
        self.cost_with(recipe, self.source_overhead()).unwrap_or_default()
    }

    pub fn source_overhead(&self) -> Overhead {
        let (scop, piece) = (self.problem.scop, &self.problem.pieces[0]);
        scop[piece.id].loops.last().map_or(Overhead::default(), |own| scop[*own].overhead)
    }

    /// The cycles of vectors along `dim`, the first free one, with all other loops unrolled.
    pub fn unrolled_cycles(&self, dim: usize, width: i64) -> Option<f64> {
        let piece = &self.problem.pieces[0];
        if self.bends_along(dim) || self.scatters_along(dim) || !self.problem.suits_llvm() {
            return None;
        }
        let recipe = Recipe::plain(piece.free[1..].to_vec());
        let steps: f64 = recipe.inner.iter().map(|each| piece.extents[*each]).product();
        let work = self.work(&recipe, Some((dim, width, width)), &[]);
        // The processor overlaps the sums of neighbouring vectors, the less so the longer they are.
        let chain = self.latency(&recipe) * (steps * work.instructions() / 300.0).min(1.0);
        Some(work.unrolled_cycles().max(chain) / width as f64 * piece.count())
    }

    fn cost_with(&self, recipe: &Recipe, overhead: Overhead) -> Option<Cost> {
        let piece = &self.problem.pieces[0];
        let extent = |dim: usize| {
            recipe.tile(dim).map_or(piece.extents[dim], |size| piece.extents[dim].min(size as f64))
        };
        let steps: f64 = recipe.inner.iter().map(|dim| extent(*dim)).product();
        let trips = recipe.inner.last().map_or(1.0, |dim| extent(*dim));
        let packed = self.packed(recipe);
        let lanes: f64 = recipe.blocks().map(|block| block.count as f64).product();
        let mut carried = recipe.carried(&self.distances).peekable();
        let is_chain = carried.peek().is_some() && !recipe.cut;
        // Skewed lanes feed each other from one step to the next.
        let is_delayed =
            |last: &usize| recipe.skew == 0 && self.carries_only_sums_and_delays(*last);
        let only_sums = carried.all(|distance| !distance.ordered)
            || recipe.inner.last().is_some_and(is_delayed);
        let mut work = self.work(
            recipe,
            recipe.vector.map(|block| (block.dim, block.count, block.width)),
            &packed,
        );
        work.loads += overhead.reloads as f64;
        work.others += (overhead.reloads + 2 * overhead.checks) as f64;
        let is_too_long = work.instructions() + 2.0 * work.held > MAX_BLOCK_INSTRUCTIONS;
        if recipe.has_lanes()
            && (is_too_long || work.registers > self.target.vector_registers.into())
        {
            return None;
        }
        // The processor overlaps short chains by itself.
        let chain = if is_chain {
            self.latency(recipe) * (trips * work.instructions() / 150.0).min(1.0)
        } else {
            0.0
        };
        let mut cycles = work.cycles().max(chain) + 4.0 / trips;
        let width = self.problem.vector_width(self.target);
        if let Some(last) = recipe.inner.last().filter(|last| {
            recipe.vector.is_none()
                && !overhead.keeps_scalar()
                && (recipe.interior || !self.bends_along(**last))
                && !self.scatters_along(**last)
                && width > 1
                && self.problem.suits_llvm()
                && (!is_chain || only_sums)
        }) {
            let is_paired =
                is_chain && !recipe.has_lanes() && self.adds_neighbours(*last, &[1.0, 2.0]);
            let per_step = if is_paired { 2 * width } else { width };
            let vectorised =
                self.work(recipe, Some((*last, width, width)), &[]).cycles() / per_step as f64;
            // Short loops of constant length are unrolled, and then share one start and one final sum.
            // For long ones, those count for little either way.
            let fixed = recipe
                .inner
                .iter()
                .rev()
                .take_while(|dim| self.problem.view(piece).has_fixed_length(**dim));
            let run = fixed
                .filter(|_| !recipe.has_lanes())
                .map(|dim| extent(*dim))
                .product::<f64>()
                .max(trips);
            let sums = if is_chain { lanes } else { 1.0 };
            let leftover =
                if trips % width as f64 == 0.0 { 0.0 } else { (width as f64 / trips).min(1.0) };
            cycles = cycles.min(vectorised + leftover * cycles + 12.0 * sums / run);
        }
        if recipe.has_lanes() {
            cycles += (2.0 * work.held + if recipe.inner.is_empty() { 1.0 } else { 16.0 }) / steps;
            cycles += recipe
                .unrolled
                .map_or(0.0, |block| (recipe.skew * block.count) as f64 * lanes * 4.0 / trips);
        }
        // Blocks at an edge do all the work of a whole one, and somewhat more.
        let waste: f64 = recipe.blocks().map(|block| self.waste(block.dim, block.count)).product();
        // Where plain loops run at the edges instead, those cost what a scalar loop does.
        let plain_edges = match recipe.vector.zip(self.edge_cycles(recipe)) {
            Some((block, _)) if piece.extents[block.dim] < block.count as f64 => return None,
            Some((block, cycles)) => {
                let (count, strip) = (block.count as f64, piece.extents[block.dim]);
                let ends = 2.0 * count / self.problem.view(piece).extents[block.dim].min(1000.0);
                let ragged = piece.tiled[block.dim].as_ref().map_or(0.0, |_| strip % count / strip);
                cycles * (ends + ragged).min(1.0)
            }
            None => 0.0,
        };
        let per_instance = plain_edges
            + cycles / lanes * waste * (1.0 + lanes / 4000.0)
            + packed.iter().map(|each| self.filling(recipe, each)).sum::<f64>();
        Some(Cost {
            compute: per_instance * piece.count(),
            memory: self.misses(recipe, !packed.is_empty()),
        })
    }

    /// The cycles of an iteration outside the whole blocks, if those run one at a time.
    pub fn edge_cycles(&self, recipe: &Recipe) -> Option<f64> {
        let each_step =
            |access: &&Reference| recipe.inner.last().is_none_or(|last| access.moves_with(*last));
        let is_slow = || {
            self.has_borders
                || self.has_plain_edges(recipe)
                || self.masked_by_branches(recipe).iter().any(each_step)
        };
        (recipe.vector.is_some() && is_slow())
            .then(|| self.work(&Recipe::plain(recipe.inner.clone()), None, &[]).cycles())
    }

    fn references(&self) -> impl Iterator<Item = &'a Reference> + Clone {
        self.problem.pieces.iter().flat_map(|piece| &self.problem.view(piece).references)
    }

    pub fn bends_along(&self, dim: usize) -> bool {
        self.references().any(|each| has(each.bends, dim))
    }

    /// Whether a loop over `dim` stores to one row after another, which LLVM leaves scalar.
    fn scatters_along(&self, dim: usize) -> bool {
        self.references().any(|each| {
            each.writes
                && each.home == Home::Memory
                && each.moves_with(dim)
                && each.stride_along(dim, each.element).is_none()
        })
    }

    /// Whether the target would take a masked block apart into so many branches that plain loops
    /// serve better.
    pub fn has_plain_edges(&self, recipe: &Recipe) -> bool {
        let lanes: i64 = recipe.blocks().map(|block| block.count).product();
        self.masked_by_branches(recipe).len() as i64 * lanes > 100
    }

    /// The accesses that a partly filled block makes one lane at a time.
    fn masked_by_branches(&self, recipe: &Recipe) -> Vec<&'a Reference> {
        let (Some(vector), packed) = (recipe.vector, self.packed(recipe)) else { return vec![] };
        let operations = self.problem.pieces.iter().enumerate().flat_map(|(piece, own)| {
            self.problem.scop[own.id]
                .body
                .iter()
                .enumerate()
                .map(move |(index, operation)| (piece, index, operation))
        });
        let branching = operations.filter(|(piece, index, operation)| {
            let is_packed = packed.iter().any(|each| {
                each.piece == *piece
                    && self.problem.scop[self.problem.pieces[*piece].id]
                        .slice(each.value)
                        .contains(index)
            });
            let is_native = |access: &Reference| {
                let longest = if access.writes { 1.0 } else { MAX_SHUFFLED_STRIDE as f64 };
                operation.scalar.bits() >= self.target.masked_bits
                    && access
                        .stride_along(vector.dim, operation.scalar.bytes() as f64)
                        .is_some_and(|stride| stride <= longest)
            };
            !is_packed
                && self.reference(*piece, *index).is_some_and(|access| {
                    access.home != Home::Register
                        && access.moves_with(vector.dim)
                        && !is_native(access)
                })
        });
        branching.filter_map(|(piece, index, _)| self.reference(piece, index)).collect()
    }

    fn waste(&self, dim: usize, count: i64) -> f64 {
        let (piece, count) = (&self.problem.pieces[0], count as f64);
        let extent = piece.extents[dim];
        let is_exact = piece.tiled[dim].is_some()
            || extent < 64.0 && !self.problem.view(piece).is_slanted(dim);
        if is_exact && extent % count == 0.0 { 1.0 } else { 1.0 + 0.8 * count / extent.min(800.0) }
    }

    /// The cycles to fill a buffer, for each instance that reads it.
    fn filling(&self, recipe: &Recipe, packed: &Packed) -> f64 {
        let piece = &self.problem.pieces[packed.piece];
        let (Some(vector), Some(unrolled)) = (recipe.vector, recipe.unrolled) else { return 0.0 };
        let statement = &self.problem.scop[piece.id];
        let along = *recipe.inner.last().filter(|_| !packed.is_panel).unwrap_or(&vector.dim);
        let each = |index: usize| match self.reference(packed.piece, index) {
            Some(read)
                if !read.streams_along(along, statement.body[index].scalar.bytes() as f64) =>
            {
                1.0
            }
            _ => 1.0 / vector.width as f64,
        };
        let reuse =
            if packed.is_panel { piece.extents[unrolled.dim] } else { piece.extents[vector.dim] };
        (0.5 + statement.slice(packed.value).into_iter().map(each).sum::<f64>()) / reuse
    }

    fn misses(&self, recipe: &Recipe, is_packed: bool) -> f64 {
        let (problem, piece) = (self.problem, &self.problem.pieces[0]);
        let strips = recipe
            .tiles
            .iter()
            .copied()
            .chain(recipe.blocks().map(|block| (block.dim, block.count)));
        let loops = recipe
            .outer
            .iter()
            .map(|dim| (*dim, 1))
            .chain(strips)
            .chain(recipe.inner.iter().map(|dim| (*dim, 1)));
        let footprint = |extents: &[f64]| {
            Footprint::of(problem.pieces.iter().map(|each| (problem.view(each), extents)))
        };
        let (mut extents, mut runs, mut settled, mut cycles) =
            (piece.extents.clone(), piece.runs, problem.settled, 0.0);
        let mut whole = problem.footprint(true);
        for (position, (dim, size)) in loops.enumerate() {
            if settled == [true; 3] {
                break;
            }
            let trips = (extents[dim] / size as f64).max(1.0);
            extents[dim] = extents[dim].min(size as f64);
            let once = footprint(&extents);
            // Below the tiles, what is packed lies dense and in order.
            let dense = is_packed && position >= recipe.outer.len() + recipe.tiles.len();
            let (whole_here, once_here) =
                if dense { (whole.dense(), once.dense()) } else { (whole, once.clone()) };
            cycles += runs * whole_here.settle(&once_here, trips, &mut settled, self.target);
            (whole, runs) = (once, runs * trips);
        }
        cycles
    }
}
