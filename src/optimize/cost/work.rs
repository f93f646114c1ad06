//! What one step of a recipe's innermost loop asks of the processor's units, and how long it waits.

use super::{Nest, Packed, has};
use crate::isl;
use crate::optimize::recipe::Recipe;
use crate::optimize::view::{Home, Reference};
use crate::scop::{ArrayId, Op, OpClass as Kind, Scalar};
use crate::transform::{MAX_SHUFFLED_STRIDE, can_transpose};
use itertools::Itertools;
use std::collections::HashMap;

/// The work of one step of the innermost loop.
#[derive(Default)]
pub struct Work {
    pub loads: f64,
    stores: f64,
    floats: f64,
    pub others: f64,
    /// Cycles of units that are not pipelined.
    serial: f64,
    /// Cycles that nothing else hides.
    stalls: f64,
    pub registers: f64,
    /// Pointers that scalar lanes keep.
    pointers: f64,
    /// Vectors that are loaded before the inner loops, and stored after.
    pub held: f64,
}

impl Work {
    pub fn instructions(&self) -> f64 {
        self.loads + self.stores + self.floats + self.others + 2.0
    }

    /// As straight code, in which each load walks along a row of its own and so never jumps.
    pub fn unrolled_cycles(&self) -> f64 {
        Work { stalls: 0.0, ..*self }.cycles()
    }

    pub fn cycles(&self) -> f64 {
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

impl Nest<'_> {
    /// `vector` is the dimension that vectors run along, its lanes in all, and those of one vector.
    pub(super) fn work(
        &self,
        recipe: &Recipe,
        vector: Option<(usize, i64, i64)>,
        packed: &[Packed],
    ) -> Work {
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
    pub(super) fn latency(&self, recipe: &Recipe) -> f64 {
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
                    // A change of an integer's width is free, or LLVM removes it.
                    (Op::Compute(Kind::Simple), _)
                        if matches!(operation.scalar, Scalar::Integer(_))
                            && operation.operands.len() == 1 =>
                    {
                        inputs
                    }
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
}
