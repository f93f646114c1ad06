//! Hands the cells of a table from one anti-diagonal to the next in registers.
//!
//! ```text
//! h[i][j] = min(h[i - 1][j], h[i][j - 1], h[i - 1][j - 1]) + …
//! ```
//!
//! With lanes along `i`, each one step behind the one above, a lane's left neighbour is what it stored one step ago.
//! The upper one is what the lane before it stored then, and the diagonal one is a step older. So only the first
//! lane loads, from the row above the block. Every lane still stores, and the first steps load as usual.

use super::Emitter;
use super::register_block::UnrolledCopy;
use crate::ast::{AccessPattern, For, Place, Run, Tree};
use crate::isl::AstExpr;
use crate::llvm::bindings::{Opcode, Predicate::LLVMIntSGE, Type, Value};
use crate::scop::Op;
use itertools::Itertools;

/// The most steps, and the most lanes, by which a load may trail the store.
const MAX_AGE: usize = 3;
const MAX_SHIFT: i64 = 2;

/// The vectors that one store of a loop has made in its last steps.
pub(super) struct Diagonals {
    store: *const Place,
    /// Each load, with how many steps ago and how many lanes before its own its element was stored.
    loads: Vec<(*const Place, usize, i64)>,
    ty: Type,
    /// Stack slots, from this step's vector back.
    slots: Vec<Value>,
    /// The slot that counts the steps so far.
    steps: Value,
}

/// The value of a linear expression if only the names that `value` knows are not zero.
fn at(expr: &AstExpr, value: impl Fn(&str) -> Option<i128>) -> Option<i128> {
    expr.value(&|name| value(name).or(Some(0))).filter(|_| expr.is_linear())
}

/// How far each subscript moves when the counters move by `direction`.
fn steps_along(place: &Place, direction: &[i128]) -> Option<Vec<i128>> {
    let counter = |name: &str| {
        (0..direction.len()).find(|depth| AstExpr::counter(*depth).to_string() == name)
    };
    let step = |subscript| {
        Some(
            at(subscript, |name| counter(name).map(|depth| direction[depth]))?
                - at(subscript, |_| None)?,
        )
    };
    place.subscripts.iter().map(step).collect()
}

/// The constants by which the subscripts of `load` exceed those of `store`.
fn distance(load: &Place, store: &Place) -> Option<Vec<i128>> {
    let difference =
        |(load, store): (&AstExpr, &AstExpr)| match (load.clone() - store.clone()).collected() {
            AstExpr::Int(constant) => Some(constant),
            _ => None,
        };
    load.subscripts.iter().zip(&store.subscripts).map(difference).collect()
}

impl Emitter<'_> {
    /// Prepares the loop `this` of a register block, if it walks a table by diagonals.
    pub(super) fn diagonals(&self, this: &For, copies: &[UnrolledCopy<'_>]) -> Option<Diagonals> {
        let [UnrolledCopy { vector: Some((width, across)), mask: None, .. }] = copies else {
            return None;
        };
        let trees = if let Tree::Block(parts) = &this.body {
            parts.iter().collect()
        } else {
            vec![&this.body]
        };
        let runs =
            trees.into_iter().map(|tree| if let Tree::Run(run) = tree { Some(run) } else { None });
        let runs: Vec<&Run> = runs.collect::<Option<_>>().filter(|_| this.step == 1.into())?;
        let counters = runs.iter().map(|run| &run.counters).all_equal_value().ok()?;
        let step = |counter| {
            Some(at(counter, |name| (name == this.variable).then_some(1))? - at(counter, |_| None)?)
        };
        let along: Vec<i128> = counters.iter().map(step).collect::<Option<_>>()?;
        let across = across.iter().map(|step| i128::from(*step)).collect_vec();
        let accesses = runs.iter().flat_map(|run| {
            let body = self.nest.scop[run.routine.statement].body.iter();
            body.filter_map(|operation| {
                Some((operation, run.routine.places.get(&operation.access()?)))
            })
        });
        let accesses: Vec<_> =
            accesses.map(|(operation, place)| Some((operation, place?))).collect::<Option<_>>()?;
        let writes = accesses.iter().filter(|(operation, _)| !matches!(operation.op, Op::Load(_)));
        let (stored, store) =
            writes.clone().find(|(_, place)| place.pattern == AccessPattern::Scattered)?;
        let (by_step, by_lane) = (steps_along(store, &along)?, steps_along(store, &across)?);
        // Otherwise two lanes or two steps could store the same element.
        let is_plane = by_step
            .iter()
            .zip(&by_lane)
            .tuple_combinations()
            .any(|((a, b), (c, d))| a * d != b * c);
        if !is_plane
            || stored.predicate.is_some()
            || writes.filter(|(_, place)| place.storage == store.storage).count() > 1
        {
            return None;
        }
        let reads = accesses.iter().filter(|(read, place)| {
            matches!(read.op, Op::Load(_))
                && place.storage == store.storage
                && read.scalar == stored.scalar
        });
        let trailing = |(_, load): &(_, &Place)| {
            let distance = distance(load, store)?;
            let (age, shift) = (1..=MAX_AGE).cartesian_product(0..=MAX_SHIFT.min(width - 1)).find(
                |(age, shift)| {
                    let back = by_step
                        .iter()
                        .zip(&by_lane)
                        .map(|(step, lane)| -(*age as i128) * step - i128::from(*shift) * lane);
                    back.eq(distance.iter().copied())
                },
            )?;
            Some((std::ptr::from_ref(*load), age, shift))
        };
        let loads = reads.filter_map(trailing).collect_vec();
        let oldest = loads.iter().map(|(_, age, _)| *age).max()?;
        let b = &self.b;
        let original = self.nest.ir_map.value(stored.value);
        let ty = b.vector(
            if original.is(Opcode::LLVMStore) { original.operand(0).ty() } else { original.ty() },
            *width,
        );
        let (slots, steps) = (
            (0..=oldest).map(|_| b.slot(b.module.allocated_size(ty), 64)).collect_vec(),
            b.slot(8, 8),
        );
        slots.iter().for_each(|slot| _ = b.store(ty.zero(), *slot, 1));
        b.store(b.int(0), steps, 8);
        Some(Diagonals { store: std::ptr::from_ref(*store), loads, ty, slots, steps })
    }

    pub(super) fn keep_diagonal(&self, place: &Place, vector: Value) {
        if let Some(diagonals) =
            self.diagonals.borrow().as_ref().filter(|known| std::ptr::eq(known.store, place))
        {
            self.b.store(vector, diagonals.slots[0], 1);
        }
    }

    /// Ends a step of the loop.
    pub(super) fn age_diagonals(&self) {
        let b = &self.b;
        if let Some(Diagonals { ty, slots, steps, .. }) = &*self.diagonals.borrow() {
            slots
                .iter()
                .rev()
                .tuple_windows()
                .for_each(|(older, newer)| _ = b.store(b.load(*ty, *newer, 1), *older, 1));
            b.store(b.exact(Opcode::LLVMAdd, b.load(b.word(), *steps, 8), b.int(1)), *steps, 8);
        }
    }

    /// The vector at `place`, if an earlier step has stored most of it. `load_lane` loads one lane, and `load_all` all.
    pub(super) fn earlier_diagonal(
        &self,
        place: &Place,
        load_lane: impl Fn(i64) -> Value,
        load_all: impl Fn() -> Value,
    ) -> Option<Value> {
        let (b, diagonals) = (&self.b, self.diagonals.borrow());
        let Diagonals { loads, ty, slots, steps, .. } = diagonals.as_ref()?;
        let &(_, age, shift) = loads.iter().find(|(load, ..)| std::ptr::eq(*load, place))?;
        let earlier = b.load(*ty, slots[age], 1);
        let (result, before) = (b.variable(earlier), b.current());
        let shifted = || {
            let picks = (0..b.lanes_of(earlier).unwrap_or(1))
                .map(|lane| (lane - shift).max(0))
                .collect_vec();
            result.set((0..shift).fold(b.shuffle(earlier, &picks), |vector, lane| {
                b.with_lane(vector, lane, load_lane(lane))
            }));
        };
        self.if_else(
            b.compare(LLVMIntSGE, b.load(b.word(), *steps, 8), b.int(age as i64)),
            shifted,
            || result.set(load_all()),
        );
        b.expect(before, true);
        Some(result.get())
    }
}
