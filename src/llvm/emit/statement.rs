//! Writes one copy of a statement, for one instance or for a vector of them.
//!
//! It starts from the statement's effect, and writes each operation when its value is first needed. A
//! value that is the same in all lanes stays a scalar. A condition that differs between lanes becomes
//! a mask (if-conversion), and one that does not becomes a branch:
//!
//! ```text
//! if (B[j] > 0) A[j] = x * y;   =>   masked_store(A[j:4], splat(x * y), B[j:4] > 0);
//! ```

use super::register_block::UnrolledCopy;
use super::{Emitter, Key};
use crate::ast::{Place, Routine};
use crate::isl::AstExpr;
use crate::llvm::bindings::{Opcode, Value};
use crate::scop::{Literal, Op, Operation};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

/// The instance of a statement that one unrolled copy runs, or for a vector the first of them.
pub(super) struct Instance<'c> {
    pub counters: Vec<Value>,
    pub copy: &'c UnrolledCopy<'c>,
}

impl<'c> Instance<'c> {
    /// `counters` are those of the block's first lane.
    pub fn new(emitter: &Emitter<'_>, counters: &[Value], copy: &'c UnrolledCopy<'c>) -> Self {
        let moved = |(depth, counter): (usize, &Value)| {
            emitter.shifted(*counter, copy.offsets.get(depth).copied().unwrap_or(0))
        };
        let instance =
            Instance { counters: counters.iter().enumerate().map(moved).collect(), copy };
        match copy.column_start.zip(copy.vector) {
            Some((lanes, (_, direction))) => instance.moved_by(emitter, direction, lanes),
            None => instance,
        }
    }

    /// Like [`Instance::moved`], by a count that is known only at run time.
    pub fn moved_by(&self, emitter: &Emitter<'_>, direction: &[i64], count: Value) -> Self {
        let b = &emitter.b;
        let moved = |(counter, step): (&Value, &i64)| match step {
            0 => *counter,
            _ => b.exact(Opcode::LLVMAdd, *counter, b.exact(Opcode::LLVMMul, count, b.int(*step))),
        };
        Instance {
            counters: self.counters.iter().zip(direction).map(moved).collect(),
            copy: self.copy,
        }
    }

    /// The instance `count` steps away along `direction`.
    pub fn moved(&self, emitter: &Emitter<'_>, direction: &[i64], count: i64) -> Self {
        let counters = self.counters.iter().zip(direction);
        Instance {
            counters: counters
                .map(|(counter, step)| emitter.shifted(*counter, step * count))
                .collect(),
            copy: self.copy,
        }
    }

    /// The counters of one lane.
    pub fn lane(&self, emitter: &Emitter<'_>, lane: i64) -> Vec<Value> {
        let counters = self.counters.iter().enumerate();
        counters
            .map(|(depth, counter)| emitter.shifted(*counter, lane * self.step(depth)))
            .collect()
    }

    /// How many lanes it has, if it is a vector.
    pub fn width(&self) -> Option<i64> {
        self.copy.vector.map(|(width, _)| width)
    }

    /// How far a counter moves from one lane to the next.
    fn step(&self, depth: usize) -> i64 {
        self.copy.vector.map_or(0, |(_, direction)| direction[depth])
    }
}

/// Writes the operations of one copy of a statement. They are known by their index in its body.
pub(super) struct StatementWriter<'a, 'e> {
    pub emitter: &'a Emitter<'e>,
    pub routine: &'a Routine,
    pub instance: &'a Instance<'a>,
    /// The operation that the routine is to make: the statement's effect, or a value to pack or test.
    root: usize,
    /// The operations that have been written so far.
    values: RefCell<HashMap<usize, Value>>,
    /// The predicate of the statement's effect. It is applied once, around all operations.
    pub outermost_predicate: Option<usize>,
    /// The operations that may raise an exception, and that the source makes only under these conditions.
    pub conditional_hazards: BTreeMap<usize, Vec<Literal>>,
    /// All floating-point operations that the source makes only behind a branch, with its conditions.
    pub skippable: BTreeMap<usize, Vec<Literal>>,
}

impl Emitter<'_> {
    fn shifted(&self, value: Value, amount: i64) -> Value {
        if amount == 0 { value } else { self.b.exact(Opcode::LLVMAdd, value, self.b.int(amount)) }
    }

    /// Defines `i0`, `i1`, … as the counters of one lane.
    pub(super) fn enter_lane(&self, instance: &Instance<'_>, lane: i64) {
        for (depth, counter) in instance.lane(self, lane).into_iter().enumerate() {
            self.define_name(&AstExpr::counter(depth).to_string(), counter);
        }
    }

    /// The value of a counter: a vector if it differs between lanes.
    pub(super) fn counter(&self, instance: &Instance<'_>, depth: usize) -> Value {
        let (b, first, step) = (&self.b, instance.counters[depth], instance.step(depth));
        let steps =
            |width| b.constant_vector(&(0..width).map(|lane| b.int(lane * step)).collect_vec());
        instance
            .width()
            .filter(|_| step != 0)
            .map_or(first, |width| b.binary(Opcode::LLVMAdd, b.splat(first, width), steps(width)))
    }

    /// The conjunction of two masks, where `None` is all true. It is a `select`, since the second mask may
    /// be poison where the first is false.
    pub(super) fn and_masks(&self, first: Option<Value>, second: Option<Value>) -> Option<Value> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        let [first, second] = self.b.alike([first, second]);
        Some(self.b.select(first, second, second.ty().zero()))
    }

    /// Writes `action` under `mask`. A scalar mask becomes a branch around it, and a vector is passed to it.
    pub(super) fn masked(
        &self,
        mask: Option<Value>,
        action: impl FnOnce(Option<Value>) -> Option<Value>,
    ) -> Option<Value> {
        match mask {
            Some(uniform) if self.b.lanes_of(uniform).is_none() => {
                self.b.when(uniform, || action(None))
            }
            _ => action(mask),
        }
    }

    /// Writes the statement, or the part of it that `routine` packs or tests.
    pub(super) fn statement(&self, routine: &Routine, instance: &Instance<'_>) {
        let body = StatementWriter::new(self, routine, instance);
        self.masked(instance.copy.mask, |active| {
            let predicate =
                body.outermost_predicate.map(|predicate| body.predicate(predicate, active));
            let uniform = predicate.filter(|predicate| self.b.lanes_of(*predicate).is_none());
            let per_lane = predicate.filter(|_| uniform.is_none());
            // If all lanes are inactive, the condition comes from fillers. It then decides nothing, but
            // may be poison, on which no branch is allowed.
            let uniform =
                uniform.map(
                    |predicate| if active.is_some() { self.b.freeze(predicate) } else { predicate },
                );
            self.masked(uniform, |_| {
                body.write_root(self.and_masks(active, per_lane));
                None
            })
        });
    }
}

impl<'a, 'e> StatementWriter<'a, 'e> {
    pub(super) fn new(
        emitter: &'a Emitter<'e>,
        routine: &'a Routine,
        instance: &'a Instance<'a>,
    ) -> Self {
        let statement = &emitter.nest.scop[routine.statement];
        let root = routine.fills.as_ref().map(|(value, _)| *value).or(routine.tested);
        let root = root.unwrap_or(statement.body.len() - 1);
        StatementWriter {
            emitter,
            routine,
            instance,
            root,
            values: RefCell::default(),
            outermost_predicate: statement.body[root]
                .predicate
                .filter(|predicate| Some(*predicate) != routine.known_true),
            conditional_hazards: statement.conditional_hazards(root),
            skippable: statement.skippable_computations(root),
        }
    }

    /// Writes the root. If the routine tests or packs its value, does that too.
    fn write_root(&self, mask: Option<Value>) {
        let (emitter, b, root) = (self.emitter, &self.emitter.b, self.root);
        let value = self.value(root, mask);
        if self.routine.tested.is_some() {
            let flag = emitter.get(&Key::ConditionHeld);
            let held_so_far = b.load(value.ty(), flag, 1);
            b.store(b.binary(Opcode::LLVMAnd, held_so_far, b.freeze(value)), flag, 1);
        }
        if let Some((_, place)) = &self.routine.fills {
            let operation = &emitter.nest.scop[self.routine.statement].body[root];
            let original = emitter.nest.ir_map.value(operation.value);
            emitter.write(place, original, value, self.instance, mask);
        }
    }

    /// Which lanes of the vector are active, if it lies at the edge of its block.
    pub(super) fn edge_mask(&self) -> Option<Value> {
        self.instance.copy.mask.filter(|mask| self.emitter.b.lanes_of(*mask).is_some())
    }

    /// Loads the value of `operation` from `place`.
    pub(super) fn read(&self, place: &Place, operation: &Operation, mask: Option<Value>) -> Value {
        let (emitter, original) = (self.emitter, self.emitter.nest.ir_map.value(operation.value));
        let is_certain = self.outermost_predicate.is_none()
            && operation.predicate.is_none_or(|test| Some(test) == self.routine.known_true);
        let shared = is_certain.then(|| emitter.read_shared(place, original, self.instance));
        shared.flatten().unwrap_or_else(|| emitter.read(place, original, self.instance, mask))
    }

    /// Whether the predicate of the operation at `index` is sure to hold wherever that is made.
    ///
    /// A needless branch would do harm. A skipped load gives 0, and LLVM may copy the later code for that case and
    /// hoist it, where it then divides by zero.
    fn is_implied(&self, predicate: usize, index: usize) -> bool {
        let statement = &self.emitter.nest.scop[self.routine.statement];
        let is_false = |operation: &Operation| {
            self.emitter.nest.ir_map.value(operation.value) == self.emitter.b.truth(false)
                && matches!(operation.op, Op::Invariant(_))
        };
        let implies = |test: usize| {
            test == predicate
                || statement.is_conjunct(predicate, test, &is_false)
                    && !statement.slice(test).contains(&index)
        };
        self.outermost_predicate.into_iter().chain(self.routine.known_true).any(implies)
    }

    /// The value of an operation. Writes it, after its operands, unless that has been done.
    pub(super) fn value(&self, index: usize, mask: Option<Value>) -> Value {
        if let Some(known) = self.values.borrow().get(&index) {
            return *known;
        }
        let (emitter, operation) =
            (self.emitter, &self.emitter.nest.scop[self.routine.statement].body[index]);
        let original = emitter.nest.ir_map.value(operation.value);
        let value = if let Some(place) = self.routine.packed.get(&index) {
            self.read(place, operation, mask)
        } else {
            let mut operands =
                operation.operands.iter().map(|operand| self.value(*operand, mask)).collect_vec();
            self.neutralise_hazard(index, &mut operands, mask);
            self.neutralise_arithmetic(index, &mut operands, mask);
            let predicate = operation
                .predicate
                .filter(|predicate| !self.is_implied(*predicate, index))
                .map(|predicate| self.predicate(predicate, mask));
            if !original.debug_location().0.is_null() {
                emitter.b.locate(original.debug_location());
            }
            let predicated = emitter.masked(emitter.and_masks(mask, predicate), |mask| {
                Some(self.quiet_operation(index, operation, &operands, mask))
            });
            predicated.unwrap_or(emitter.b.truth(false))
        };
        self.values.borrow_mut().insert(index, value);
        value
    }
}
