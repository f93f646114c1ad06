//! Writes one operation of a statement, given its operands.
//!
//! Most operations are copies of the source's instruction, widened to a vector where an operand is one.
//! Those without a vector form are scalarised: they run once for each lane.

use super::Key;
use super::floats::passes_nan_on;
use super::statement::StatementWriter;
use crate::ast::Storage;
use crate::isl::AstExpr;
use crate::llvm::bindings::{
    Opcode,
    Predicate::{LLVMIntEQ, LLVMIntSLT},
    Type, Value,
};
use crate::llvm::classify::effects::complex_call;
use crate::scop::{Op, OpClass, Operation};
use itertools::Itertools;

impl StatementWriter<'_, '_> {
    /// Like [`Self::operation`], but idle lanes raise no exception, and hold NaNs in the result.
    pub(super) fn quiet_operation(
        &self,
        index: usize,
        operation: &Operation,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Value {
        let (emitter, original) = (self.emitter, self.emitter.nest.ir_map.value(operation.value));
        let computes = matches!(operation.op, Op::Compute(_) | Op::Library(_) | Op::Select);
        let Some(edge) = self.edge_mask().filter(|_| computes) else {
            return self.operation(index, operation, operands, mask);
        };
        let result = match operation.op {
            Op::Compute(OpClass::Float | OpClass::Simple | OpClass::Divide)
                if passes_nan_on(original) =>
            {
                let result = self.operation(index, operation, operands, mask);
                // The operands' NaNs carry over, unless the last operand has been replaced by 1.
                if !self.conditional_hazards.contains_key(&index) {
                    return result;
                }
                result
            }
            Op::Compute(OpClass::Float | OpClass::Simple) => {
                let zeroed = operands.iter().map(|operand| match operand.is_constant() {
                    true => *operand,
                    false => emitter.zero_where_idle(*operand, edge),
                });
                self.operation(index, operation, &zeroed.collect_vec(), mask)
            }
            _ => self.operation(index, operation, operands, mask),
        };
        emitter.nan_where_idle(result, edge)
    }

    /// Writes one operation. `mask` is a vector, if there is one.
    fn operation(
        &self,
        index: usize,
        operation: &Operation,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Value {
        let (emitter, b, instance) = (self.emitter, &self.emitter.b, self.instance);
        let original = emitter.nest.ir_map.value(operation.value);
        let place = operation.access().and_then(|access| self.routine.places.get(&access));
        match (&operation.op, place) {
            (Op::Invariant(id), _) => emitter.get(&Key::Invariant(*id)),
            (Op::Induction { depth, step }, _) => self.induction(operands[0], *depth, *step),
            (Op::Within(_), _) => {
                (0..instance.counters.len()).for_each(|depth| {
                    emitter.define_name(
                        &AstExpr::counter(depth).to_string(),
                        emitter.counter(instance, depth),
                    )
                });
                emitter.condition(&self.routine.tests[&index])
            }
            (Op::Load(_), Some(place)) => self.read(place, operation, mask),
            (Op::Store(_), Some(place)) if self.routine.combines_lanes => {
                let address = emitter.address(place, instance, 0, None);
                b.only_if(mask.map_or(b.truth(true), |mask| b.any(mask)), || {
                    _ = b.store(operands[0], address, 1)
                });
                b.truth(false)
            }
            (Op::Store(_), Some(place)) => {
                emitter.write(place, original, operands[0], instance, mask);
                b.truth(false)
            }
            (Op::Address(_), Some(place)) => emitter.address(place, instance, 0, None),
            (Op::Load(access) | Op::Store(access) | Op::Address(access), None) => {
                let array = emitter.nest.scop[self.routine.statement].accesses[*access].array;
                let copy = b.clone_instruction(original, operands, 0, true);
                emitter.annotate(copy, Some(Storage::Array(array)))
            }
            (Op::Select, _) => {
                let [condition, then, otherwise] = b.alike([operands[0], operands[1], operands[2]]);
                b.select(condition, then, otherwise)
            }
            (Op::Equal, _) => {
                let [left, right] = b.alike([operands[0], operands[1]]);
                b.compare(LLVMIntEQ, left, right)
            }
            (Op::Compute(_), _) if let Some(fused) = emitter.nest.ir_map.fused.get(&original) => {
                emitter.fused(fused, operands)
            }
            (Op::Compute(_), _)
                if self.routine.combines_lanes && self.routine.reordered == Some(index) =>
            {
                self.combined_step(operation, operands, mask)
            }
            (Op::Compute(class) | Op::Library(class), _) => {
                // Flags such as `nsw` hold for the source's order of a reduction only.
                let keep_flags = self.routine.reordered != Some(index);
                let result = self.compute(operation, *class, operands, mask, keep_flags);
                // A product that the plain build rounds must not be fused with its sum here.
                let is_rounded = emitter.nest.ir_map.rounded.contains(&original);
                if is_rounded { b.opaque(result) } else { result }
            }
        }
    }

    /// One step of a [scalar reduction](crate::scop::scalar_reduction), with the terms of all lanes in `mask`.
    fn combined_step(&self, step: &Operation, operands: &[Value], mask: Option<Value>) -> Value {
        let (b, statement) = (&self.emitter.b, &self.emitter.nest.scop[self.routine.statement]);
        let is_total = |index: usize| {
            let read =
                statement.body[index].access().map(|access| statement.accesses[access].array);
            read == statement.write().map(|write| write.array)
        };
        let (total, terms) = if is_total(step.operands[0]) {
            (operands[0], operands[1])
        } else {
            (operands[1], operands[0])
        };
        let operator = step.associative.expect("a reduction has an operator");
        let (name, neutral) = if operator.is_integer_extreme() {
            (operator.into(), total)
        } else {
            ("add", total.ty().zero())
        };
        let [terms, neutral] =
            [terms, neutral].map(|value| b.splat(value, self.instance.width().unwrap_or(1)));
        let combined = b.intrinsic(
            &format!("vector.reduce.{name}"),
            &[mask.map_or(terms, |mask| b.select(mask, terms, neutral))],
        );
        b.clone_instruction(
            self.emitter.nest.ir_map.value(step.value),
            &[total, combined],
            0,
            false,
        )
    }

    /// `start` plus `step` times the counter at `depth`, as a pointer or an integer like `start`.
    fn induction(&self, start: Value, depth: usize, step: i64) -> Value {
        let (b, counter) = (&self.emitter.b, self.emitter.counter(self.instance, depth));
        // At an edge without vectors, each row has a branch of its own to stay behind.
        let is_behind_branch = self.instance.copy.mask.is_some()
            && self.edge_mask().is_none()
            && self.emitter.nest.scop[self.routine.statement].has_hazard_on_counters();
        let anchor = is_behind_branch.then(|| self.emitter.anchor()).or(self.instance.copy.anchor);
        let counter = anchor.map_or(counter, |zero| {
            let [counter, zero] = b.alike([counter, b.resize(zero, b.word(), false)]);
            b.binary(Opcode::LLVMAdd, counter, zero)
        });
        if start.ty().is_pointer() {
            return b.offset(start, b.binary(Opcode::LLVMMul, counter, b.int(step)));
        }
        let [start, counter, step] = b.alike([start, counter, b.int(step)]);
        let [counter, step] = [counter, step].map(|factor| b.resize(factor, start.ty(), true));
        b.binary(Opcode::LLVMAdd, start, b.binary(Opcode::LLVMMul, counter, step))
    }

    /// Writes arithmetic or a call: as a scalar, as a vector, or lane by lane.
    fn compute(
        &self,
        operation: &Operation,
        class: OpClass,
        operands: &[Value],
        mask: Option<Value>,
        keep_flags: bool,
    ) -> Value {
        let (emitter, b) = (self.emitter, &self.emitter.b);
        let original = emitter.nest.ir_map.value(operation.value);
        let mask = self.needed_mask(original, class, operands, mask);
        if operation.is_library_root() {
            return emitter.square_root(operands[0], mask);
        }
        let is_vector = |operand: &Value| b.lanes_of(*operand).is_some();
        // A call whose position decides `errno` is made in each lane, even on equal operands.
        let differs_by_lane = emitter.nest.scop.errno_order.contains_key(&operation.value)
            || operands.iter().any(is_vector);
        let Some(width) = self.instance.width().filter(|_| differs_by_lane) else {
            let active = mask.map(|mask| b.any(mask));
            return self.compute_lane(operation, operands, keep_flags, active, 0);
        };
        if class == OpClass::Rare {
            let scalar = |operands: &[Value]| self.scalar_copy(original, operands, keep_flags);
            return self.in_cold_loop(mask, b.vector(original.ty(), width), operands, &scalar);
        }
        // The vector forms of some intrinsics, such as `powi`, still take a scalar for one operand.
        let is_call = original.is(Opcode::LLVMCall);
        let stays_scalar = |position: usize| is_call && original.stays_scalar(position);
        if class == OpClass::Serial || operands.iter().positions(is_vector).any(stays_scalar) {
            let mut vector = b.vector(original.ty(), width).zero();
            for lane in 0..width {
                let in_lane = |operand: &Value| {
                    if is_vector(operand) { b.lane(*operand, lane) } else { *operand }
                };
                let scalars = operands.iter().map(in_lane).collect_vec();
                let active = mask.map(|mask| b.lane(mask, lane));
                let result = self.compute_lane(operation, &scalars, keep_flags, active, lane);
                vector = b.with_lane(vector, lane, result);
            }
            return vector;
        }
        let widened = operands.iter().enumerate().map(|(position, operand)| {
            if stays_scalar(position) { *operand } else { b.splat(*operand, width) }
        });
        emitter.copy_of(original, &widened.collect_vec(), width, keep_flags)
    }

    /// The lanes that an operation must be confined to. One that is safe to speculate needs no mask,
    /// except that a function of the C library, such as `lround`, may signal on an idle lane's NaN.
    fn needed_mask(
        &self,
        original: Value,
        class: OpClass,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Option<Value> {
        let may_signal =
            class == OpClass::Serial && operands.iter().any(|operand| operand.ty().holds_floats());
        match complex_call(original).unwrap_or(original).is_speculatable() {
            true => self.edge_mask().filter(|_| may_signal),
            false => mask,
        }
    }

    /// A copy of `original` on scalar operands. One part of a complex result brings its call along.
    fn scalar_copy(&self, original: Value, operands: &[Value], keep_flags: bool) -> Value {
        let b = &self.emitter.b;
        match complex_call(original) {
            Some(call) => b.clone_instruction(
                original,
                &[b.clone_instruction(call, operands, 0, true)],
                0,
                true,
            ),
            None => self.emitter.copy_of(original, operands, 0, keep_flags),
        }
    }

    /// Writes the operation for one lane, behind a branch on `active`.
    fn compute_lane(
        &self,
        operation: &Operation,
        operands: &[Value],
        keep_flags: bool,
        active: Option<Value>,
        lane: i64,
    ) -> Value {
        let emitter = self.emitter;
        let original = emitter.nest.ir_map.value(operation.value);
        let result = emitter.masked(active, |_| {
            let result = self.scalar_copy(original, operands, keep_flags);
            if let Some(ranks) = emitter.nest.scop.errno_order.get(&operation.value) {
                emitter.keep_errno(ranks, &self.instance.lane(emitter, lane));
            }
            Some(result)
        });
        result.unwrap_or(emitter.b.truth(false))
    }

    /// Writes an operation that is hardly ever needed as a rolled loop over the lanes, behind an
    /// unlikely branch. If any lane needs it, all lanes run it, so it must be harmless.
    fn in_cold_loop(
        &self,
        mask: Option<Value>,
        ty: Type,
        operands: &[Value],
        scalar: &dyn Fn(&[Value]) -> Value,
    ) -> Value {
        let b = &self.emitter.b;
        let (needed, before) = (mask.map_or(b.truth(true), |mask| b.any(mask)), b.current());
        let vector = b.when(needed, || {
            let results = b.slot(b.module.allocated_size(ty), 16);
            let width = b.int(self.instance.width().unwrap_or(1));
            let body = |lane: Value| {
                let in_lane = |operand: &Value| {
                    b.lanes_of(*operand).map_or(*operand, |_| b.lane_at(*operand, lane))
                };
                let result = scalar(&operands.iter().map(in_lane).collect_vec());
                b.store(result, b.advance(results, ty.element(), lane), 1);
                b.binary(Opcode::LLVMAdd, lane, b.int(1))
            };
            let back_edge = b.repeat(b.int(0), |lane| b.compare(LLVMIntSLT, lane, width), body);
            b.keep_rolled(back_edge);
            Some(b.load(ty, results, 1))
        });
        b.expect(before, false);
        vector.expect("the lanes have values")
    }
}
