//! Gives harmless operands to the operations that the source skips under a condition.
//!
//! A vector makes an operation in all its lanes, and LLVM may move a scalar one ahead of its branch.
//! Neither may raise a floating-point exception where the condition is false:
//!
//! ```text
//! if (x != 0) y = a / x;         =>   a / (x != 0 ? x : 1)
//! if (x < BIG) y = x * x + a;    =>   (x < BIG ? x : NaN) * x + a
//! ```

use super::Key;
use super::floats::{is_sum_or_product, passes_nan_on};
use super::opaque::Purpose;
use super::statement::StatementWriter;
use crate::llvm::bindings::Value;
use crate::scop::{Literal, Op, OpClass, Operation, Scalar};
use itertools::Itertools;

impl StatementWriter<'_, '_> {
    fn body(&self) -> &[Operation] {
        &self.emitter.nest.scop[self.routine.statement].body
    }

    fn original(&self, index: usize) -> Value {
        self.emitter.nest.ir_map.value(self.body()[index].value)
    }

    /// The value of a predicate. It is made opaque if it becomes a branch around an operation with a
    /// replaced operand. Behind a branch on the plain condition, LLVM would know that the operand is the
    /// real one, and might later move the operation ahead of the branch.
    pub(super) fn predicate(&self, index: usize, mask: Option<Value>) -> Value {
        let condition = self.value(index, mask);
        let replaces_operands = !self.conditional_hazards.is_empty()
            || self.instance.width().is_none()
                && self.skippable.keys().any(|index| self.is_silenced(*index));
        match replaces_operands && self.emitter.b.lanes_of(condition).is_none() {
            true => self.emitter.b.opaque_condition(condition, Purpose::Branch),
            false => condition,
        }
    }

    /// Tells the select on an operand of this operation from those that feed it. Given one condition for
    /// both, LLVM would turn `c ? 1 / (c ? x : 1) : NaN` into `c ? 1 / x : NaN`.
    fn purpose(&self, index: usize) -> Purpose {
        let slice = self.emitter.nest.scop[self.routine.statement].slice(index);
        let may_be_filled = |each: &&usize| {
            **each != index
                && (self.skippable.contains_key(each)
                    || self.conditional_hazards.contains_key(each))
        };
        Purpose::Operand(slice.iter().filter(may_be_filled).count())
    }

    /// The active lanes in which all of the `conditions` hold. An idle lane may hold real operands, while its
    /// conditions come from fillers. `None` if no condition is left to test.
    fn active_and_all_hold(&self, conditions: &[Literal], mask: Option<Value>) -> Option<Value> {
        let undecided =
            conditions.iter().filter(|(test, _)| Some(*test) != self.routine.known_true);
        let all_hold = undecided.fold(None, |so_far, (test, wanted)| {
            let test = self.value(*test, mask);
            self.emitter
                .and_masks(so_far, Some(if *wanted { test } else { self.emitter.b.not(test) }))
        })?;
        self.emitter.and_masks(self.edge_mask(), Some(all_hold))
    }

    /// Replaces the last operand of a division, root or conversion by 1 wherever the source does not
    /// make that operation.
    pub(super) fn neutralise_hazard(
        &self,
        index: usize,
        operands: &mut [Value],
        mask: Option<Value>,
    ) {
        let emitter = self.emitter;
        let lanes = operands.iter().find_map(|operand| emitter.b.lanes_of(*operand));
        let Some(last) = operands.last_mut().filter(|last| !last.is_constant()) else { return };
        let id = self.routine.statement;
        if emitter.nest.program.runs.contains_key(&id)
            && emitter.nest.scop[id].hazards_on_invariants().contains(&index)
        {
            *last = emitter.b.filled_unless(*last, emitter.get(&Key::Runs(id)), 1.0, Purpose::Runs);
        }
        let conditions = self.conditional_hazards.get(&index);
        if let Some(needed) = conditions.and_then(|all| self.active_and_all_hold(all, mask)) {
            // In `a[i] / x`, one lane that needs `x` must not hand it to all others, which might then make 0 / 0.
            let wide = lanes.map_or(*last, |lanes| emitter.b.splat(*last, lanes));
            *last = emitter.b.filled_unless(wide, needed, 1.0, self.purpose(index));
        }
    }

    /// Whether the operation is a sum or product that gives a NaN wherever the source skips it. Relaxed
    /// arithmetic is left as it is, since LLVM would no longer recognise a reduction in it.
    fn is_silenced(&self, index: usize) -> bool {
        let original = self.original(index);
        self.skippable.contains_key(&index)
            && matches!(self.body()[index].op, Op::Compute(OpClass::Float))
            && is_sum_or_product(original)
            && !original.has_relaxed_bits()
    }

    /// Gives a sum or product a NaN wherever the source skips it. The NaN passes through the arithmetic
    /// that follows, so only the first operation of a chain costs an instruction more. Other operations
    /// get a [harmless operand](Self::harmless_operand).
    pub(super) fn neutralise_arithmetic(
        &self,
        index: usize,
        operands: &mut [Value],
        mask: Option<Value>,
    ) {
        let Some(conditions) = self.skippable.get(&index) else { return };
        let (b, operation) = (&self.emitter.b, &self.body()[index]);
        // An operation's own predicate is merged into a mask, if there is one.
        let own_predicate = operation.predicate.filter(|_| mask.is_none());
        // LLVM vectorises no loop that has vectors already, so there a branch stays one.
        let stays_a_branch = |(test, _): &Literal| {
            self.instance.width().is_some()
                && [own_predicate, self.outermost_predicate].contains(&Some(*test))
                && b.lanes_of(self.value(*test, mask)).is_none()
        };
        let needed = || {
            let others = conditions.iter().copied().filter(|literal| !stays_a_branch(literal));
            self.active_and_all_hold(&others.collect_vec(), mask)
        };
        let lanes = operands.iter().find_map(|operand| b.lanes_of(*operand));
        let fill = |operand: &mut Value, filler: f64| {
            if let Some(needed) = needed() {
                let wide = lanes.map_or(*operand, |lanes| b.splat(*operand, lanes));
                *operand = b.filled_unless(wide, needed, filler, self.purpose(index));
            }
        };
        if self.is_silenced(index) {
            if let Some(position) = self.operand_to_silence(index, operands) {
                fill(&mut operands[position], f64::NAN);
            }
        } else if let Some(filler) = self.harmless_operand(index) {
            for (operand, source) in operands.iter_mut().zip(&operation.operands) {
                if matches!(self.body()[*source].scalar, Scalar::Float(_)) && !operand.is_constant()
                {
                    fill(operand, filler);
                }
            }
        }
    }

    /// What the floating-point operands of an operation must be where the source skips it, if it is no sum or
    /// product. `None` if it raises nothing, or is not made there.
    fn harmless_operand(&self, index: usize) -> Option<f64> {
        let (operation, original) = (&self.body()[index], self.original(index));
        match operation.op {
            // Any operand may be a NaN: one that was put there, one from the data, or an old one in a buffer.
            Op::Compute(OpClass::Float | OpClass::Simple) if !passes_nan_on(original) => Some(1.0),
            // Without `errno`, a function such as `exp` is called in every lane.
            Op::Compute(OpClass::Serial) if original.is_speculatable() => {
                Some(if matches!(operation.scalar, Scalar::Float(_)) { f64::NAN } else { 1.0 })
            }
            _ => None,
        }
    }

    /// Which operand of a sum or product should become a NaN. `None` if one is a NaN already.
    fn operand_to_silence(&self, index: usize, operands: &[Value]) -> Option<usize> {
        let (b, sources) = (&self.emitter.b, &self.body()[index].operands);
        let is_vector = |position: usize| b.lanes_of(operands[position]).is_some();
        let has_vector = (0..operands.len()).any(is_vector);
        // In a multiply-add it must be a factor, since the product alone may overflow.
        let positions = 0..operands.len().min(2);
        let is_nan = |position: usize| {
            self.is_silenced(sources[position])
                && self.skippable.get(&sources[position]) == self.skippable.get(&index)
                && is_vector(position) == has_vector
        };
        if positions.clone().any(is_nan) {
            return None;
        }
        // In `s += x`, replacing `s` would lengthen the chain of sums.
        let statement = &self.emitter.nest.scop[self.routine.statement];
        let array = |operation: &Operation| Some(statement.accesses[operation.access()?].array);
        let written = self.body().last().and_then(array);
        positions.min_by_key(|position| {
            let is_accumulator = array(&self.body()[sources[*position]]) == written;
            (is_accumulator, operands[*position].is_constant(), !is_vector(*position))
        })
    }
}
