//! Counts the instructions of one step of a recipe's innermost loop.

use super::features::{Counts, Feature};
use super::misses::LINE_BYTES;
use crate::isl::Linear;
use crate::optimize::nest::{Member, Nest, Packed, has};
use crate::optimize::recipe::{Block, Recipe};
use crate::optimize::view::{Home, Reference};
use crate::scop::{ArrayId, Op, OpClass, Operation, ValueId, are_skipped_together};
use crate::target::Target;
use crate::transform::{AccessPattern, can_transpose};
use itertools::Itertools;

/// The general registers that are left for the pointers of an innermost loop.
const POINTER_REGISTERS: f64 = 12.0;
/// A load that overlaps a recent store only in part waits until all earlier stores have reached the cache. That takes
/// about as long as forwarding so many values.
const STALLED_FORWARDING: f64 = 10.0;

#[derive(Clone, Default)]
pub struct Step {
    pub always: Counts,
    /// What is done only behind a branch on data. Where the lanes of a vector may disagree, there is none, unless the
    /// block can [skip](are_skipped_together) its statements.
    pub conditional: Counts,
    /// How many such branches can go another way in every step.
    branches: f64,
    /// In a block that skips, the lanes of which any one may lead into the branch. Otherwise 0.
    voters: f64,
    /// Whether a step that takes none of its branches changes nothing, so that the next one need not wait for it.
    may_pass: bool,
    pub registers: f64,
    /// Vectors that are loaded before the inner loops, and stored after.
    pub promoted: f64,
}

impl Step {
    /// With vectors along `vector`, which are either the recipe's own or those that LLVM makes.
    pub fn new(
        nest: &Nest,
        recipe: &Recipe,
        vector: Option<Block>,
        packed: &[Packed],
        target: &Target,
    ) -> Step {
        Step::count(Tally::new(nest, recipe, vector, target), packed)
    }

    /// For the masked version of a register block, which runs one of these `columns` at a time.
    pub fn at_edge(
        nest: &Nest,
        recipe: &Recipe,
        columns: Option<Block>,
        packed: &[Packed],
        target: &Target,
    ) -> Step {
        Step::count(Tally { is_at_edge: true, ..Tally::new(nest, recipe, columns, target) }, packed)
    }

    fn count(mut tally: Tally<'_>, packed: &[Packed]) -> Step {
        let Tally { nest, recipe, vector, is_at_edge, .. } = tally;
        let has_own_vectors = recipe.vector.is_some() && !is_at_edge && recipe.skew == 0;
        let mut positions = 0..;
        tally.step.may_pass = true;
        for neighbours in nest
            .members
            .chunk_by(|first, next| !first.triggers.is_empty() && !next.triggers.is_empty())
        {
            let statements =
                neighbours.iter().map(|member| (&member.statement, &member.triggers[..]));
            let may_skip = has_own_vectors
                && !neighbours[0].triggers.is_empty()
                && are_skipped_together(&statements.collect_vec());
            for (member, position) in neighbours.iter().zip(&mut positions) {
                let is_packed = |index| {
                    packed.iter().any(|pack| (pack.member, pack.value) == (position, index))
                };
                let branching = match member.statement.condition() {
                    Some(test)
                        if vector
                            .is_none_or(|vector| !has(member.values[test].dims, vector.dim)) =>
                    {
                        Branching::EachRow
                    }
                    _ if may_skip => Branching::WholeBlock,
                    None if nest.is_source && vector.is_none() => Branching::EachRow,
                    _ => Branching::None,
                };
                tally.step.may_pass &= branching != Branching::None && !member.triggers.is_empty();
                tally.statement(member, branching, is_packed);
            }
        }
        let Tally { mut step, scalars, pointers, .. } = tally;
        // Beyond an operand and the operation that takes it, intermediate values need room too.
        step.registers += (scalars - 1.0).clamp(1.0, 3.0);
        step.always.add_instructions(Feature::Reload, (pointers - POINTER_REGISTERS).max(0.0));
        // The loop's own increment and branch.
        step.always[Feature::Instruction] += 2.0;
        step.always[Feature::Issue] += 2.0;
        step
    }

    pub fn instructions(&self) -> f64 {
        self.always[Feature::Instruction] + self.conditional[Feature::Instruction]
    }

    /// The share of steps that enter a branch, if conditions on data hold at this `rate`.
    fn entering(&self, rate: f64) -> f64 {
        if self.voters > 0.0 { 1.0 - (1.0 - rate).powf(self.voters) } else { rate }
    }

    /// The share of steps that the next one has to wait for, if there is a chain.
    pub fn in_chain(&self, rate: f64) -> f64 {
        if self.may_pass { self.entering(rate) } else { 1.0 }
    }

    /// One step, if conditions on data hold at this `rate`.
    pub fn at_rate(&self, rate: f64) -> Counts {
        let rate = self.entering(rate);
        let mut counts = self.always;
        counts.add(&self.conditional, rate);
        counts[Feature::Mispredict] += self.branches * rate.min(1.0 - rate);
        counts
    }
}

/// How the code gets past what a statement does only under a condition on data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Branching {
    /// By masks and choices.
    None,
    /// Each unrolled row has a branch of its own.
    EachRow,
    /// One branch is taken if the condition holds in any lane.
    WholeBlock,
}

/// How many instructions a block needs for one operation.
#[derive(Clone, Copy)]
struct Copies {
    /// One for each unrolled lane along which the value changes.
    rows: f64,
    /// The vectors, if the value changes along them.
    along: Option<Block>,
}

impl Copies {
    fn vectors(self) -> f64 {
        self.along.map_or(1.0, |block| (block.count / block.width) as f64)
    }

    fn width(self) -> f64 {
        self.along.map_or(1.0, |block| block.width as f64)
    }

    fn count(self) -> f64 {
        self.rows * self.vectors()
    }

    fn pick(self, scalar: Feature, vector: Feature) -> Feature {
        if self.along.is_some() { vector } else { scalar }
    }
}

struct Tally<'a> {
    nest: &'a Nest,
    recipe: &'a Recipe,
    target: &'a Target,
    vector: Option<Block>,
    is_at_edge: bool,
    step: Step,
    computed: Vec<ValueId>,
    accessed: Vec<(ArrayId, &'a [Linear])>,
    /// Values that need a register for a moment.
    scalars: f64,
    pointers: f64,
}

impl<'a> Tally<'a> {
    fn new(nest: &'a Nest, recipe: &'a Recipe, vector: Option<Block>, target: &'a Target) -> Self {
        let (step, computed, accessed) = (Step::default(), vec![], vec![]);
        Tally {
            recipe,
            target,
            is_at_edge: false,
            vector,
            nest,
            step,
            computed,
            accessed,
            scalars: 0.0,
            pointers: 0.0,
        }
    }

    fn statement(
        &mut self,
        member: &'a Member,
        branching: Branching,
        is_packed: impl Fn(usize) -> bool,
    ) {
        let (body, branches) = (&member.statement.body, branching != Branching::None);
        let mut wanted = vec![false; body.len()];
        wanted[body.len() - 1] = true;
        for (index, operation) in body.iter().enumerate().rev() {
            // What two statements both compute, LLVM computes once.
            let computes = matches!(operation.op, Op::Compute(_) | Op::Library(_))
                || matches!(operation.op, Op::Load(_)) && member.values[index].is_packable;
            if !wanted[index] || computes && self.computed.contains(&operation.value) {
                continue;
            }
            self.computed.extend(computes.then_some(operation.value));
            operation.inputs().for_each(|input| wanted[input] |= !is_packed(index));
            let (copies, mut counts) = (self.copies(member, index), Counts::default());
            let is_in_loop = match member.reference(index) {
                _ if is_packed(index) => {
                    counts.add_instructions(
                        copies.pick(Feature::ScalarLoad, Feature::VectorLoad),
                        copies.count(),
                    );
                    true
                }
                Some(reference) => self.access(member, index, reference, copies, &mut counts),
                // Such a choice stands for a phi, which takes no instruction where the code branches.
                None if matches!(operation.op, Op::Select) && branches && self.nest.is_source => {
                    false
                }
                None => self.computation(operation, member.values[index].dims, copies, &mut counts),
            };
            let value = member.values[index];
            match value.is_behind_branch && branches {
                true => self.step.conditional.add(&counts, 1.0),
                false => self.step.always.add(&counts, 1.0),
            }
            // Without a vector, a load from the arm of a choice needs a branch too.
            let is_guarded_load = matches!(operation.op, Op::Load(_))
                && operation.predicate.is_some()
                && self.vector.is_none();
            let test = member.triggers.last().map(|(test, _)| *test).or(operation.predicate);
            if is_in_loop && value.is_behind_branch && (branches || is_guarded_load) {
                self.count_branch(member, test, branching);
            }
            // A vector that all rows share holds a register for the whole step. A scalar is broadcast as it is used.
            let is_shared =
                self.recipe.unrolled.is_some() && copies.rows == 1.0 && copies.along.is_some();
            if is_in_loop && is_shared && (is_packed(index) || operation.access().is_some()) {
                self.step.registers += copies.vectors();
            }
            self.scalars +=
                f64::from(is_in_loop && !is_shared && !matches!(operation.op, Op::Store(_)));
            // Unless it is fused, the product in a multiply-add is a value of its own.
            let is_multiply_add = matches!(operation.op, Op::Compute(OpClass::Float))
                && operation.operands.len() == 3;
            self.scalars +=
                f64::from(is_in_loop && is_multiply_add && self.target.splits_multiply_adds());
        }
    }

    fn count_branch(&mut self, member: &Member, test: Option<usize>, branching: Branching) {
        let changes_along = |dim: usize| test.is_none_or(|test| has(member.values[test].dims, dim));
        let changes = self.recipe.fastest().is_none_or(changes_along)
            || self.recipe.inner.last().is_some_and(|last| changes_along(*last));
        let copies =
            test.map_or(Copies { rows: 1.0, along: None }, |test| self.copies(member, test));
        let branches = if branching == Branching::WholeBlock {
            self.step.voters = copies.count() * copies.width();
            1.0
        } else {
            copies.rows
        };
        self.step.branches = self.step.branches.max(f64::from(changes) * branches);
    }

    /// The dimension of the innermost loop, if the vector's lanes trail each other along it.
    fn diagonal(&self) -> Option<usize> {
        self.recipe
            .inner
            .last()
            .copied()
            .filter(|_| self.recipe.skew != 0 && self.recipe.vector.is_some())
    }

    fn copies(&self, member: &Member, index: usize) -> Copies {
        let dims = member.values[index].dims;
        // What lies under a branch of its own row cannot be shared with the others.
        let branch =
            member.statement.condition().map_or(0, |predicate| member.values[predicate].dims);
        let rows = self
            .recipe
            .unrolled
            .filter(|rows| has(dims | branch, rows.dim) || self.recipe.skew != 0);
        Copies {
            rows: rows.map_or(1.0, |rows| rows.count as f64),
            along: self.vector.filter(|vector| {
                has(dims, vector.dim) || self.diagonal().is_some_and(|along| has(dims, along))
            }),
        }
    }

    /// Returns whether it stays in the innermost loop.
    fn computation(
        &self,
        operation: &Operation,
        dims: u32,
        copies: Copies,
        counts: &mut Counts,
    ) -> bool {
        use Feature::*;
        let changes = self.recipe.inner.last().is_none_or(|last| has(dims, *last));
        let kind = match operation.op {
            Op::Invariant(_) => return false,
            _ if !changes => return false,
            Op::Compute(OpClass::Float | OpClass::Multiply) => {
                copies.pick(ScalarFloat, VectorFloat)
            }
            _ if operation.is_division() && copies.along.is_some() => {
                let bits = copies.width() * f64::from(operation.scalar.bits());
                counts[VectorDivide] += copies.count() * self.target.divider_pieces(bits) / 2.0;
                VectorOperation
            }
            _ if operation.is_division() => ScalarDivide,
            Op::Compute(OpClass::Serial) | Op::Library(_) => {
                counts[SlowOperation] += copies.count() * copies.width();
                counts[LaneMove] += 2.0 * copies.count() * (copies.width() - 1.0);
                return true;
            }
            _ => copies.pick(ScalarOperation, VectorOperation),
        };
        counts.add_instructions(kind, copies.count());
        true
    }

    /// Returns whether it stays in the innermost loop.
    fn access(
        &mut self,
        member: &Member,
        index: usize,
        reference: &'a Reference,
        copies: Copies,
        counts: &mut Counts,
    ) -> bool {
        let is_register = reference.home == Home::Register;
        if is_register && reference.subscripts.len() > 1 {
            return false;
        }
        let pattern = copies.along.map(|vector| {
            match self.diagonal().filter(|along| reference.moves_with(*along)) {
                Some(_) if reference.moves_with(vector.dim) => AccessPattern::Scattered,
                Some(along) if member.pattern(index, reference, along).is_contiguous() => {
                    AccessPattern::Backwards
                }
                Some(_) => AccessPattern::Scattered,
                None => member.pattern(index, reference, vector.dim),
            }
        });
        let stays = self.recipe.inner.last().is_some_and(|last| !reference.moves_with(*last));
        // An element that is only touched under a condition cannot be loaded ahead.
        // LLVM gathers a vector ahead of the loop only if no mask is on it, and the loop stores nothing to that array.
        let is_stored = |write: &Reference| write.writes && write.array == reference.array;
        let is_kept = is_register
            || !self.is_at_edge && !self.nest.references().any(is_stored)
            || pattern.is_none_or(AccessPattern::is_contiguous)
            || member.writes_to(reference);
        if stays && is_kept && member.always_touches(reference) {
            self.promoted(reference, pattern, copies, counts);
            return false;
        }
        if is_register {
            return false;
        }
        // Where all rows update one element, LLVM hands the value from row to row in a register. It cannot if
        // the rows also read other elements of that array, as in a factorisation: those might be the same.
        let is_elsewhere = |other: &Reference| {
            other.array == reference.array && other.subscripts != reference.subscripts
        };
        let may_alias = reference.home == Home::Memory
            && member.writes_to(reference)
            && (0..member.statement.body.len())
                .filter_map(|at| member.reference(at))
                .any(is_elsewhere);
        let is_handed_on = !may_alias
            && self.recipe.unrolled.is_some_and(|rows| !reference.moves_with(rows.dim))
            && self.recipe.skew == 0
            && member.statement.condition().is_none();
        let copies = if is_handed_on { Copies { rows: 1.0, ..copies } } else { copies };
        let is_gathered = match (pattern, copies.along) {
            (Some(pattern), Some(vector)) => {
                self.vector_access(member, index, reference, pattern, (copies, vector), counts)
            }
            _ => {
                self.scalar_access(reference, copies, counts);
                false
            }
        };
        if self.accessed.iter().all(|(array, _)| *array != reference.array) {
            self.pointers +=
                if is_gathered { copies.count() * copies.width() } else { copies.rows };
        }
        self.accessed.push((reference.array, &reference.subscripts));
        true
    }

    fn promoted(
        &mut self,
        reference: &'a Reference,
        pattern: Option<AccessPattern>,
        copies: Copies,
        counts: &mut Counts,
    ) {
        let element = (reference.array, &reference.subscripts[..]);
        if self.accessed.contains(&element) {
            return;
        }
        self.accessed.push(element);
        let is_gathered = pattern.is_some_and(|pattern| !pattern.is_contiguous());
        self.step.promoted += copies.count() * if is_gathered { copies.width() } else { 1.0 };
        if reference.writes {
            self.step.registers += copies.count();
        } else if self.recipe.vector.is_some() {
            // An accumulator must stay in its register, while a value that is only read may be loaded again.
            counts.add_instructions(Feature::Reload, copies.count() / 2.0);
        }
    }

    fn scalar_access(&self, reference: &Reference, copies: Copies, counts: &mut Counts) {
        let kind = if reference.writes { Feature::ScalarStore } else { Feature::ScalarLoad };
        counts.add_instructions(kind, copies.count());
        let meets_border =
            self.recipe.inner.last().is_some_and(|last| has(reference.border_dims, *last));
        if meets_border
            && reference.home == Home::Memory
            && !self.recipe.interior
            && !self.recipe.has_lanes()
        {
            // A comparison, a choice and a new address.
            counts.add_instructions(Feature::ScalarOperation, 3.0);
        }
    }

    /// Returns whether its lanes are taken one at a time.
    fn vector_access(
        &self,
        member: &Member,
        index: usize,
        reference: &Reference,
        pattern: AccessPattern,
        (copies, vector): (Copies, Block),
        counts: &mut Counts,
    ) -> bool {
        use Feature::*;
        let (count, operation) = (copies.count(), &member.statement.body[index]);
        let is_masked = operation
            .predicate
            .is_some_and(|predicate| has(member.values[predicate].dims, vector.dim));
        let whole = match reference.writes {
            true if is_masked => MaskedStore,
            true => VectorStore,
            false => VectorLoad,
        };
        let is_stored = |write: &Reference| write.writes && write.array == reference.array;
        match pattern {
            // An earlier step has most of its lanes in a register. Under a mask, they still cost a branch each.
            AccessPattern::Scattered
                if self.diagonal().is_some()
                    && !reference.writes
                    && !is_masked
                    && member.view.references.iter().any(is_stored) =>
            {
                let is_shifted = f64::from(member.view.references.iter().all(|write| {
                    !is_stored(write) || write.subscripts.first() != reference.subscripts.first()
                }));
                [ScalarLoad, VectorOperation, VectorOperation]
                    .into_iter()
                    .for_each(|kind| counts.add_instructions(kind, is_shifted));
                return false;
            }
            AccessPattern::Strided(stride) if !reference.writes => {
                counts.add_instructions(VectorLoad, count * stride as f64);
                counts.add_instructions(Shuffle, count * stride as f64);
            }
            _ if pattern.is_contiguous() => {
                counts.add_instructions(whole, count);
                // On a diagonal, this load straddles the vector that the step before has stored.
                let stalls = self.diagonal().is_some_and(|along| reference.moves_with(along))
                    && !reference.writes
                    && self.nest.references().any(is_stored);
                counts[ForwardLatency] += STALLED_FORWARDING * f64::from(stalls);
                let lines = (copies.width() - 1.0) * operation.scalar.bytes() as f64 / LINE_BYTES;
                counts[if reference.writes { SplitStore } else { SplitLoad }] +=
                    count * lines * f64::from(reference.home == Home::Memory);
                counts.add_instructions(
                    Shuffle,
                    count * f64::from(pattern == AccessPattern::Backwards),
                );
            }
            _ if let Some(rows) = self.transposed_rows(member, index, reference, vector) => {
                // Each lane loads the piece of its row that the unrolled lanes cover.
                let pieces = (vector.width / rows.count) as f64;
                counts.add_instructions(VectorLoad, count * pieces);
                let joins = if pieces > 1.0 { pieces } else { 0.0 };
                counts.add_instructions(Shuffle, count * (f64::from(rows.count.ilog2()) + joins));
                return false;
            }
            _ => {
                let lanes = count * copies.width();
                counts.add_instructions(
                    if reference.writes { ScalarStore } else { ScalarLoad },
                    lanes,
                );
                counts.add_instructions(LaneMove, lanes);
                counts[MaskedLane] += lanes * f64::from(is_masked);
                return true;
            }
        }
        // Each step lands on another page, and often in the same set of the cache.
        let jumps = self.recipe.inner.last().is_some_and(|last| *last != vector.dim);
        counts[RowJump] += count * f64::from(jumps && reference.home == Home::Memory);
        false
    }

    /// The unrolled lanes, if they run along the rows that the vector's lanes run across.
    fn transposed_rows(
        &self,
        member: &Member,
        index: usize,
        reference: &Reference,
        vector: Block,
    ) -> Option<Block> {
        let bytes = member.statement.body[index].scalar.bytes();
        self.recipe.unrolled.filter(|rows| {
            self.recipe.vector.is_some()
                && member.values[index].is_packable
                && member.statement.condition().is_none()
                && reference.home == Home::Memory
                && reference.pattern(rows.dim, bytes) == AccessPattern::Forwards
                && can_transpose(rows.count, vector.width)
        })
    }
}
