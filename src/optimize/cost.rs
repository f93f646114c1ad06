//! What a recipe costs, in cycles. Nothing here chooses or builds anything.

use super::memory::Footprint;
use super::problem::{Piece, Problem};
use super::recipe::{Distance, Recipe};
use super::target::Target;
use super::view::{Home, Reference};
use crate::isl::{self, Dim};
use crate::scop::{ArrayId, Cost as Kind, Op, Overhead, Scalar};
use crate::transform::{MAX_SHUFFLED_STRIDE, can_transpose};
use itertools::Itertools;
use std::collections::HashMap;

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
}

impl std::ops::Add for Cost {
    type Output = Cost;
    fn add(self, other: Cost) -> Cost {
        Cost { compute: self.compute + other.compute, memory: self.memory + other.memory }
    }
}

/// What the cost of an operation depends on.
#[derive(Clone, Copy, Default)]
struct Fact {
    /// A bit for each dimension along which its value changes.
    dims: u32,
    /// Whether its value may be computed ahead of the nest.
    packable: bool,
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

/// The work of one step of the innermost loop.
#[derive(Default)]
struct Work {
    loads: f64,
    stores: f64,
    floats: f64,
    others: f64,
    /// Cycles of units that are not pipelined.
    serial: f64,
    /// Cycles that nothing else hides.
    stalls: f64,
    registers: f64,
    /// Pointers that scalar lanes keep.
    pointers: f64,
    /// Vectors that are loaded before the inner loops, and stored after.
    held: f64,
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
        let (scop, piece) = (self.problem.scop, &self.problem.pieces[0]);
        let innermost = scop[piece.id].loops.last();
        self.cost_with(recipe, innermost.map_or(Overhead::default(), |own| scop[*own].overhead))
            .unwrap_or_default()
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
        let only_sums = carried.all(|distance| !distance.ordered);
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
                && overhead.reloads == 0
                && (recipe.interior || !self.bends_along(**last))
                && !self.scatters_along(**last)
                && width > 1
                && self.problem.suits_llvm()
                && (!is_chain || only_sums)
        }) {
            let vectorised =
                self.work(recipe, Some((*last, width, width)), &[]).cycles() / width as f64;
            let leftover =
                if trips % width as f64 == 0.0 { 0.0 } else { (width as f64 / trips).min(1.0) };
            cycles = cycles.min(vectorised + leftover * cycles + 12.0 / trips);
        }
        if recipe.has_lanes() {
            cycles += (2.0 * work.held + if recipe.inner.is_empty() { 1.0 } else { 16.0 }) / steps;
            cycles += recipe
                .unrolled
                .map_or(0.0, |block| (recipe.skew * block.count) as f64 * lanes * 4.0 / trips);
        }
        // Blocks at an edge do all the work of a whole one, and somewhat more.
        let waste: f64 = recipe.blocks().map(|block| self.waste(block.dim, block.count)).product();
        // Where plain loops run at the edges instead, those cost what the source does.
        let plain_edges = recipe
            .vector
            .filter(|_| self.has_plain_edges(recipe) || self.has_borders)
            .map_or(0.0, |block| {
                self.work(&Recipe::plain(recipe.inner.clone()), None, &[]).cycles()
                    * (2.0 * block.count as f64
                        / self.problem.view(piece).extents[block.dim].min(1000.0))
                    .min(1.0)
            });
        let per_instance = plain_edges
            + cycles / lanes * waste * (1.0 + lanes / 4000.0)
            + packed.iter().map(|each| self.filling(recipe, each)).sum::<f64>();
        Some(Cost {
            compute: per_instance * piece.count(),
            memory: self.misses(recipe, !packed.is_empty()),
        })
    }

    fn references(&self) -> impl Iterator<Item = &'a Reference> {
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
        let (Some(vector), packed) = (recipe.vector, self.packed(recipe)) else { return false };
        let rows = recipe.unrolled.map_or(1, |block| block.count);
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
        branching.count() as i64 * rows * vector.count > 100
    }

    fn waste(&self, dim: usize, count: i64) -> f64 {
        let (piece, count) = (&self.problem.pieces[0], count as f64);
        let extent = piece.extents[dim];
        let is_exact = piece.tiled[dim].is_some() || extent < 64.0;
        if is_exact && extent % count == 0.0 { 1.0 } else { 1.0 + 0.8 * count / extent.min(800.0) }
    }

    /// The cycles to fill a buffer, for each instance that reads it.
    fn filling(&self, recipe: &Recipe, packed: &Packed) -> f64 {
        let piece = &self.problem.pieces[packed.piece];
        let (Some(vector), Some(unrolled)) = (recipe.vector, recipe.unrolled) else { return 0.0 };
        let statement = &self.problem.scop[piece.id];
        let each = |index: usize| match self.reference(packed.piece, index) {
            Some(read)
                if packed.is_panel
                    && !read
                        .streams_along(vector.dim, statement.body[index].scalar.bytes() as f64) =>
            {
                1.0
            }
            _ => 1.0 / vector.width as f64,
        };
        let reuse =
            if packed.is_panel { piece.extents[unrolled.dim] } else { piece.extents[vector.dim] };
        (0.5 + statement.slice(packed.value).into_iter().map(each).sum::<f64>()) / reuse
    }

    /// `vector` is the dimension that vectors run along, its lanes in all, and those of one vector.
    fn work(&self, recipe: &Recipe, vector: Option<(usize, i64, i64)>, packed: &[Packed]) -> Work {
        let mut work = Work::default();
        let (mut broadcasts, mut computed) = (0.0_f64, vec![]);
        let mut counted: Vec<(ArrayId, &[isl::Linear])> = vec![];
        for (piece, facts) in self.facts.iter().enumerate() {
            let body = &self.problem.scop[self.problem.pieces[piece].id].body;
            // An element that is only touched under a condition cannot be loaded ahead.
            let is_certain = |element: &Reference| {
                let same = |index: usize| {
                    self.reference(piece, index).is_some_and(|other| {
                        other.array == element.array && other.subscripts == element.subscripts
                    })
                };
                body.iter()
                    .enumerate()
                    .any(|(index, operation)| operation.guard.is_none() && same(index))
            };
            let mut wanted = vec![false; body.len()];
            wanted[body.len() - 1] = true;
            for (index, operation) in body.iter().enumerate().rev() {
                // What two statements both compute, LLVM computes once.
                let is_shared = matches!(operation.op, Op::Compute(_) | Op::Library(_))
                    && computed.contains(&operation.value);
                if !wanted[index] || is_shared {
                    continue;
                }
                computed.extend(operation.access().is_none().then_some(operation.value));
                let (dims, is_packed) = (
                    facts[index].dims,
                    packed.iter().any(|each| (each.piece, each.value) == (piece, index)),
                );
                operation.inputs().for_each(|input| wanted[input] |= !is_packed);
                // What lies under a branch of its own row cannot be shared with the others.
                let branches = body[body.len() - 1].guard.map_or(0, |guard| facts[guard].dims);
                let rows = recipe
                    .unrolled
                    .filter(|block| has(dims | branches, block.dim) || recipe.skew != 0)
                    .map_or(1.0, |block| block.count as f64);
                let along = vector.filter(|(dim, ..)| has(dims, *dim));
                let (vectors, width) = along
                    .map_or((1.0, 1.0), |(_, count, width)| ((count / width) as f64, width as f64));
                let (copies, changes) =
                    (rows * vectors, recipe.inner.last().is_none_or(|last| has(dims, *last)));
                match (self.reference(piece, index), &operation.op) {
                    _ if is_packed => work.loads += copies,
                    (Some(scalar), _)
                        if scalar.home == Home::Register && scalar.subscripts.len() > 1 =>
                    {
                        continue;
                    }
                    (Some(held), _)
                        if is_certain(held)
                            && recipe.inner.last().is_some_and(|last| !held.moves_with(*last)) =>
                    {
                        let is_new = !counted.contains(&(held.array, &held.subscripts));
                        counted.push((held.array, &held.subscripts));
                        let gathered = along.is_some_and(|(dim, ..)| {
                            !held.streams_along(dim, operation.scalar.bytes() as f64)
                        });
                        let copies = copies * f64::from(is_new);
                        work.held += copies * if gathered { width } else { 1.0 };
                        // A value that is only read can be loaded again, where an accumulator must stay.
                        work.registers += if held.writes { copies } else { 0.0 };
                        work.loads +=
                            if held.writes || !recipe.has_lanes() { 0.0 } else { copies / 2.0 };
                        continue;
                    }
                    (Some(scalar), _) if scalar.home == Home::Register => continue,
                    (Some(moving), _) => {
                        let bytes = operation.scalar.bytes() as f64;
                        let stride =
                            along.map_or(Some(1.0), |(dim, ..)| moving.stride_along(dim, bytes));
                        // Values that lie close are loaded together, and picked out by shuffles.
                        let stride = stride.filter(|stride| {
                            *stride == 1.0
                                || !moving.writes && *stride <= MAX_SHUFFLED_STRIDE as f64
                        });
                        let transposed = recipe.unrolled.filter(|rows| {
                            let forwards = moving
                                .subscripts
                                .last()
                                .is_some_and(|last| last.dims[rows.dim] > 0);
                            stride.is_none()
                                && recipe.vector.is_some()
                                && facts[index].packable
                                && forwards
                                && moving.home == Home::Memory
                                && body[body.len() - 1].guard.is_none()
                                && moving.streams_along(rows.dim, bytes)
                                && can_transpose(rows.count, width as i64)
                        });
                        let pieces = transposed.map(|rows| width / rows.count as f64);
                        work.others +=
                            transposed.map_or(0.0, |rows| copies * f64::from(rows.count.ilog2()));
                        let stride = stride.or(pieces);
                        let (gathered, accesses) =
                            (stride.is_none(), copies * stride.unwrap_or(width));
                        work.others += if stride > Some(1.0) { accesses } else { 0.0 };
                        let last = recipe.inner.last().filter(|_| along.is_none());
                        if let Some(last) = last.filter(|_| moving.home == Home::Memory) {
                            work.others += if has(moving.bends, *last)
                                && !recipe.interior
                                && !recipe.has_lanes()
                            {
                                3.0
                            } else {
                                0.0
                            };
                        }
                        let masked = if operation
                            .guard
                            .zip(along)
                            .is_some_and(|(guard, (dim, ..))| has(facts[guard].dims, dim))
                            && moving.writes
                        {
                            8.0
                        } else {
                            1.0
                        };
                        *(if moving.writes { &mut work.stores } else { &mut work.loads }) +=
                            accesses * masked;
                        // Each step lands on another page, and often in the same set of the cache.
                        let jumps = recipe.inner.last().is_some_and(|last| {
                            along.is_some_and(|(dim, ..)| dim != *last)
                                && !gathered
                                && transposed.is_none()
                        });
                        work.stalls +=
                            if jumps && moving.home == Home::Memory { 0.5 * copies } else { 0.0 };
                        work.others += if gathered { accesses * 1.5 } else { 0.0 };
                        let is_new = !counted.iter().any(|(array, _)| *array == moving.array);
                        counted.push((moving.array, &moving.subscripts));
                        work.pointers +=
                            f64::from(is_new) * rows * if gathered { vectors * width } else { 1.0 };
                    }
                    (None, Op::Invariant(_)) => continue,
                    _ if !changes => continue,
                    (None, Op::Compute(Kind::Float)) => work.floats += copies,
                    (None, Op::Compute(Kind::Multiply)) => work.floats += copies,
                    (None, Op::Compute(Kind::Divide) | Op::Library(Kind::Divide)) => {
                        work.serial += 5.0 * copies
                    }
                    (None, Op::Compute(Kind::Serial) | Op::Library(_)) => {
                        work.serial += copies * (15.0 * width + 2.0 * (width - 1.0))
                    }
                    (None, _) => work.others += copies,
                }
                // A vector that all rows share stays in a register; a scalar is spread just in time.
                let is_shared = recipe.unrolled.is_some() && rows == 1.0 && along.is_some();
                work.registers += if is_shared && (is_packed || operation.access().is_some()) {
                    vectors
                } else {
                    0.0
                };
                broadcasts += f64::from(!is_shared && !matches!(operation.op, Op::Store(_)));
            }
        }
        // Beyond an operand and the operation that takes it, intermediate values need room too.
        work.registers += (broadcasts - 1.0).clamp(1.0, 3.0);
        work.loads += (work.pointers - 12.0).max(0.0);
        work
    }

    /// The longest chain from what one step of the innermost loop stores to what the next one stores.
    fn latency(&self, recipe: &Recipe) -> f64 {
        let (Some(last), problem) = (recipe.inner.last(), self.problem) else { return 0.0 };
        let writes = problem
            .pieces
            .iter()
            .flat_map(|piece| &problem.view(piece).references)
            .filter(|each| each.writes)
            .collect_vec();
        let follows = |read: &Reference, write: &&Reference| {
            let steps = read
                .subscripts
                .iter()
                .zip(&write.subscripts)
                .map(|(own, other)| (other.plus(-1, own), own.dims[*last]));
            let mut steps = steps.map(|(gap, step)| {
                gap.dims.iter().all(|factor| *factor == 0) && gap.constant == step
            });
            read.array == write.array && steps.all(|one_step| one_step)
        };
        let (mut longest, mut stored) = (0.0_f64, HashMap::<ArrayId, f64>::new());
        for (piece, own) in problem.pieces.iter().enumerate() {
            let mut ready: Vec<f64> = vec![];
            for (index, operation) in problem.scop[own.id].body.iter().enumerate() {
                let inputs =
                    operation.inputs().map(|input| ready[input]).fold(f64::NEG_INFINITY, f64::max);
                ready.push(match (&operation.op, self.reference(piece, index)) {
                    (Op::Load(_), Some(read))
                        if writes.iter().any(|write| follows(read, write)) =>
                    {
                        5.0 * f64::from(recipe.has_lanes() && read.moves_with(*last))
                    }
                    (Op::Load(_), Some(read)) if read.home == Home::Register => {
                        stored.get(&read.array).copied().unwrap_or(inputs)
                    }
                    (Op::Store(_), Some(write)) => {
                        *stored.entry(write.array).insert_entry(inputs).get()
                    }
                    (Op::Compute(Kind::Float), _) => inputs + self.target.float_latency,
                    (Op::Compute(Kind::Multiply), _) => inputs + 3.0,
                    // On the one chain of a loop, LLVM turns it into a branch, which data makes hard to predict.
                    (Op::Compute(Kind::Choice), _) if !recipe.has_lanes() => inputs + 2.5,
                    (Op::Compute(Kind::Divide | Kind::Serial) | Op::Library(_), _) => inputs + 14.0,
                    _ => {
                        inputs
                            + if matches!(operation.scalar, Scalar::Float(_)) { 2.0 } else { 1.0 }
                    }
                });
            }
            longest = longest.max(ready[ready.len() - 1]);
        }
        longest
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

impl Work {
    fn instructions(&self) -> f64 {
        self.loads + self.stores + self.floats + self.others + 2.0
    }

    fn cycles(&self) -> f64 {
        let limits = [
            self.loads / 2.0,
            self.stores,
            self.floats / 2.0,
            (self.floats + self.others) / 3.0,
            self.serial,
            self.instructions() / 5.0,
        ];
        // No unit is ever kept quite full while the others are busy too.
        limits.into_iter().fold(0.0, f64::max)
            + 0.05 * self.instructions()
            + 0.1 * self.loads
            + self.stalls
    }
}

fn facts(problem: &Problem<'_>, piece: &Piece) -> isl::Result<Vec<Fact>> {
    let (statement, view) = (&problem.scop[piece.id], problem.view(piece));
    let mask = |moves: &dyn Fn(usize) -> bool| {
        piece.free.iter().filter(|dim| moves(**dim)).map(|dim| 1 << dim).sum::<u32>()
    };
    let mut facts: Vec<Fact> = vec![];
    for operation in &statement.body {
        let inputs = operation.inputs().map(|input| facts[input]);
        let mut fact = Fact {
            dims: inputs.clone().fold(0, |all, input| all | input.dims),
            packable: operation.guard.is_none() && inputs.clone().all(|input| input.packable),
        };
        match &operation.op {
            Op::Load(access) | Op::Store(access) | Op::Address(access) => {
                let (reference, read) = (
                    &view.references[*access],
                    statement.accesses[*access].relation.intersect_domain(&piece.instances).range(),
                );
                fact.dims |= mask(&|dim| reference.moves_with(dim));
                let mut is_steady = matches!(operation.op, Op::Load(_))
                    && reference.irregular == 0
                    && reference.home != Home::Register;
                for subscript in statement.accesses[*access].subscripts.iter().flatten() {
                    fact.packable &= subscript.piece_count()? == 1;
                }
                for other in &problem.pieces {
                    if let Some(write) = problem.scop[other.id]
                        .write()
                        .filter(|write| write.array == reference.array)
                    {
                        is_steady = is_steady
                            && write
                                .relation
                                .intersect_domain(&other.instances)
                                .range()
                                .is_disjoint(&read)?;
                    }
                }
                fact.packable &= is_steady;
                // What the nest itself writes changes in every step, even at a fixed address.
                if !is_steady && reference.home != Home::Register || reference.subscripts.is_empty()
                {
                    fact.dims |= mask(&|dim| {
                        problem.pieces.iter().all(|each| {
                            problem.view(each).references.iter().all(|write| {
                                !write.writes
                                    || write.array != reference.array
                                    || !write.moves_with(dim)
                            })
                        })
                    });
                }
            }
            Op::Induction { depth, .. } => {
                fact = Fact {
                    dims: fact.dims | mask(&|dim| view.direction(dim)[*depth] != 0),
                    packable: false,
                }
            }
            Op::Within(set) => {
                fact = Fact {
                    dims: mask(&|dim| set.involves_dims(Dim::Out, dim, 1) != Ok(false)),
                    packable: false,
                }
            }
            Op::Library(_) => fact.packable = false,
            Op::Invariant(_) | Op::Select | Op::Equal | Op::Compute(_) => {}
        }
        facts.push(fact);
    }
    Ok(facts)
}
