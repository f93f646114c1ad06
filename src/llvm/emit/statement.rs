//! Writes one copy of a statement, for one instance or for a vector of them.
//!
//! A value that is the same in all lanes stays a scalar. So does a mask, which then is a branch.

use super::Emitter;
use super::floats::{Disguise, passes_nan_on};
use super::loops::Copy;
use crate::ast::Routine;
use crate::isl::AstExpr;
use crate::llvm::bindings::{
    Opcode,
    Predicate::{LLVMIntEQ, LLVMIntSLT},
    Type, Value,
};
use crate::llvm::detect::effects::complex_call;
use crate::scop::{Literal, Op, OpClass, Operation};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

/// The counters of a copy's first lane.
pub(super) struct Instance<'c> {
    counters: Vec<Value>,
    pub copy: &'c Copy<'c>,
}

impl<'c> Instance<'c> {
    pub fn new(emitter: &Emitter<'_>, counters: &[Value], copy: &'c Copy<'c>) -> Self {
        let moved = |(depth, counter): (usize, &Value)| {
            emitter.shifted(*counter, copy.offsets.get(depth).copied().unwrap_or(0))
        };
        Instance { counters: counters.iter().enumerate().map(moved).collect(), copy }
    }

    /// The instance `count` steps away.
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
    fn lane(&self, emitter: &Emitter<'_>, lane: i64) -> Vec<Value> {
        let counters = self.counters.iter().enumerate();
        counters
            .map(|(depth, counter)| emitter.shifted(*counter, lane * self.step(depth)))
            .collect()
    }

    pub fn width(&self) -> Option<i64> {
        self.copy.vector.map(|(width, _)| width)
    }

    fn step(&self, depth: usize) -> i64 {
        self.copy.vector.map_or(0, |(_, direction)| direction[depth])
    }
}

/// The operations of one copy that have been written so far.
struct Body<'a, 'e> {
    emitter: &'a Emitter<'e>,
    routine: &'a Routine,
    instance: &'a Instance<'a>,
    values: RefCell<HashMap<usize, Value>>,
    /// The guard of the statement's effect, which everything is under anyway.
    outermost_guard: Option<usize>,
    conditional_hazards: BTreeMap<usize, Vec<Literal>>,
}

impl Emitter<'_> {
    fn shifted(&self, value: Value, amount: i64) -> Value {
        if amount == 0 { value } else { self.b.exact(Opcode::LLVMAdd, value, self.b.int(amount)) }
    }

    /// Names the counters of one lane.
    pub(super) fn enter_lane(&self, instance: &Instance<'_>, lane: i64) {
        for (depth, counter) in instance.lane(self, lane).into_iter().enumerate() {
            self.name(&AstExpr::counter(depth).to_string(), counter);
        }
    }

    /// A counter in all lanes.
    fn counter(&self, instance: &Instance<'_>, depth: usize) -> Value {
        let (b, first, step) = (&self.b, instance.counters[depth], instance.step(depth));
        let steps =
            |width| b.constant_vector(&(0..width).map(|lane| b.int(lane * step)).collect_vec());
        instance
            .width()
            .filter(|_| step != 0)
            .map_or(first, |width| b.binary(Opcode::LLVMAdd, b.splat(first, width), steps(width)))
    }

    /// The conjunction of two masks. Where the first is false, the second may be poison.
    pub(super) fn both(&self, first: Option<Value>, second: Option<Value>) -> Option<Value> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        let [first, second] = self.b.alike([first, second]);
        Some(self.b.select(first, second, second.ty().zero()))
    }

    /// Branches on a scalar mask, and hands a vector one on.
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

    pub(super) fn run(&self, routine: &Routine, instance: &Instance<'_>) {
        let operations = &self.nest.scop[routine.statement].body;
        let root = routine.fills.as_ref().map(|(value, _)| *value).or(routine.tested);
        let root = root.unwrap_or(operations.len() - 1);
        let body = Body {
            emitter: self,
            routine,
            instance,
            values: RefCell::default(),
            outermost_guard: operations[root].guard.filter(|guard| Some(*guard) != routine.holding),
            conditional_hazards: self.nest.scop[routine.statement].conditional_hazards(root),
        };
        self.masked(instance.copy.mask, |active| {
            let guard = body.outermost_guard.map(|guard| body.guard(guard, active));
            let uniform = guard.filter(|guard| self.b.lanes_of(*guard).is_none());
            // A condition that came from inactive lanes' zeros decides nothing, but may be poison.
            self.masked(
                uniform.map(|guard| if active.is_some() { self.b.freeze(guard) } else { guard }),
                |_| {
                    let mask = self.both(active, guard.filter(|_| uniform.is_none()));
                    let value = body.value(root, mask);
                    if routine.tested.is_some() {
                        let (b, always) = (&self.b, self.get(&super::Key::Always));
                        let so_far = b.load(value.ty(), always, 1);
                        b.store(b.binary(Opcode::LLVMAnd, so_far, b.freeze(value)), always, 1);
                    }
                    if let Some((_, place)) = &routine.fills {
                        self.write(
                            place,
                            self.nest.ir_map.value(operations[root].value),
                            value,
                            instance,
                            mask,
                        );
                    }
                    None
                },
            )
        });
    }
}

impl Body<'_, '_> {
    /// The value of a guard. Behind a branch on the plain condition, LLVM would know that a division's
    /// operand is the real one, and might later make that division ahead of the branch.
    fn guard(&self, index: usize, mask: Option<Value>) -> Value {
        let condition = self.value(index, mask);
        match self.conditional_hazards.is_empty() || self.emitter.b.lanes_of(condition).is_some() {
            true => condition,
            false => self.emitter.disguised(condition, Disguise::ForBranch),
        }
    }

    /// Gives a division, root or conversion a harmless last operand wherever the source does not make it.
    fn spare_hazard(&self, index: usize, operands: &mut [Value], mask: Option<Value>) {
        let (emitter, conditions) = (self.emitter, self.conditional_hazards.get(&index));
        let open = conditions
            .into_iter()
            .flatten()
            .filter(|(test, _)| Some(*test) != self.routine.holding);
        let Some(last) = operands.last_mut().filter(|last| !last.is_constant()) else { return };
        let needed = open.fold(None, |all, (test, wanted)| {
            let test = self.value(*test, mask);
            emitter.both(all, Some(if *wanted { test } else { emitter.b.not(test) }))
        });
        if let Some(needed) = needed {
            let needed = emitter.both(self.edge(), Some(needed)).unwrap_or(needed);
            *last = emitter.one_unless(*last, needed);
        }
    }

    /// Which lanes of the vector are active, if it lies at the edge of its block.
    fn edge(&self) -> Option<Value> {
        self.instance.copy.mask.filter(|mask| self.emitter.b.lanes_of(*mask).is_some())
    }

    fn value(&self, index: usize, mask: Option<Value>) -> Value {
        if let Some(known) = self.values.borrow().get(&index) {
            return *known;
        }
        let (emitter, operation) =
            (self.emitter, &self.emitter.nest.scop[self.routine.statement].body[index]);
        let model = emitter.nest.ir_map.value(operation.value);
        let value = if let Some(place) = self.routine.packed.get(&index) {
            emitter.read(place, model, self.instance, mask)
        } else {
            let mut operands =
                operation.operands.iter().map(|operand| self.value(*operand, mask)).collect_vec();
            self.spare_hazard(index, &mut operands, mask);
            let guard = operation
                .guard
                .filter(|guard| {
                    ![self.outermost_guard, self.routine.holding].contains(&Some(*guard))
                })
                .map(|guard| self.guard(guard, mask));
            if !model.debug_location().0.is_null() {
                emitter.b.locate(model.debug_location());
            }
            let guarded = emitter.masked(emitter.both(mask, guard), |mask| {
                Some(self.quiet_operation(index, operation, &operands, mask))
            });
            guarded.unwrap_or(emitter.b.truth(false))
        };
        self.values.borrow_mut().insert(index, value);
        value
    }

    /// Like [`Self::operation`], with NaNs in the idle lanes of the result and no exception there.
    fn quiet_operation(
        &self,
        index: usize,
        operation: &Operation,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Value {
        let (emitter, model) = (self.emitter, self.emitter.nest.ir_map.value(operation.value));
        let computes = matches!(operation.op, Op::Compute(_) | Op::Library(_) | Op::Select);
        let Some(edge) = self.edge().filter(|_| computes) else {
            return self.operation(index, operation, operands, mask);
        };
        let result = match operation.op {
            Op::Compute(OpClass::Float | OpClass::Simple | OpClass::Divide)
                if passes_nan_on(model) =>
            {
                let result = self.operation(index, operation, operands, mask);
                // A spared division has lost the NaNs of its last operand.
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

    /// `mask` is a vector, if there is one.
    fn operation(
        &self,
        index: usize,
        operation: &Operation,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Value {
        let (emitter, b, instance) = (self.emitter, &self.emitter.b, self.instance);
        let model = emitter.nest.ir_map.value(operation.value);
        let place = operation.access().and_then(|access| self.routine.places.get(&access));
        match (&operation.op, place) {
            (Op::Invariant(id), _) => emitter.get(&super::Key::Invariant(*id)),
            (Op::Induction { depth, step }, _) => {
                let counter = emitter.counter(instance, *depth);
                if operands[0].ty().is_pointer() {
                    return b.offset(operands[0], b.binary(Opcode::LLVMMul, counter, b.int(*step)));
                }
                let [start, counter, step] = b.alike([operands[0], counter, b.int(*step)]);
                b.binary(
                    Opcode::LLVMAdd,
                    start,
                    b.binary(
                        Opcode::LLVMMul,
                        b.resize(counter, start.ty(), true),
                        b.resize(step, start.ty(), true),
                    ),
                )
            }
            (Op::Within(_), _) => {
                (0..instance.counters.len()).for_each(|depth| {
                    emitter.name(
                        &AstExpr::counter(depth).to_string(),
                        emitter.counter(instance, depth),
                    )
                });
                emitter.condition(&self.routine.tests[&index])
            }
            (Op::Load(_), Some(place)) => emitter.read(place, model, instance, mask),
            (Op::Store(_), Some(place)) => {
                emitter.write(place, model, operands[0], instance, mask);
                b.truth(false)
            }
            (Op::Address(_), Some(place)) => emitter.address(place, instance, 0, None),
            (Op::Load(_) | Op::Store(_) | Op::Address(_), None) => b.like(model, operands, 0, true),
            (Op::Select, _) => {
                let [condition, then, otherwise] = b.alike([operands[0], operands[1], operands[2]]);
                b.select(condition, then, otherwise)
            }
            (Op::Equal, _) => {
                let [left, right] = b.alike([operands[0], operands[1]]);
                b.compare(LLVMIntEQ, left, right)
            }
            (Op::Compute(_), _) if let Some(fused) = emitter.nest.ir_map.fused.get(&model) => {
                emitter.fused(fused, operands)
            }
            (Op::Compute(cost) | Op::Library(cost), _) => {
                let keep_promises = self.routine.reordered != Some(index);
                let result = self.compute(operation, *cost, operands, mask, keep_promises);
                let is_rounded = emitter.nest.ir_map.rounded.contains(&model);
                if is_rounded { emitter.hidden(result) } else { result }
            }
        }
    }

    /// Does a harmless operation for one lane after another, off the usual path, if any lane needs it.
    fn rarely(
        &self,
        mask: Option<Value>,
        ty: Type,
        operands: &[Value],
        once: &dyn Fn(&[Value]) -> Value,
    ) -> Value {
        let b = &self.emitter.b;
        let (needed, before) = (mask.map_or(b.truth(true), |mask| b.any(mask)), b.current());
        let all = b.when(needed, || {
            let results = b.slot(b.module.allocated_size(ty), 16);
            let width = b.int(self.instance.width().unwrap_or(1));
            let one = |lane: Value| {
                let own = |operand: &Value| {
                    b.lanes_of(*operand).map_or(*operand, |_| b.lane_at(*operand, lane))
                };
                b.store(
                    once(&operands.iter().map(own).collect_vec()),
                    b.advance(results, ty.element(), lane),
                    1,
                );
                b.binary(Opcode::LLVMAdd, lane, b.int(1))
            };
            let back = b.repeat(b.int(0), |lane| b.compare(LLVMIntSLT, lane, width), one);
            b.keep_rolled(back);
            Some(b.load(ty, results, 1))
        });
        b.expect(before, false);
        all.expect("the lanes have values")
    }

    fn compute(
        &self,
        operation: &Operation,
        cost: OpClass,
        operands: &[Value],
        mask: Option<Value>,
        keep_promises: bool,
    ) -> Value {
        let b = &self.emitter.b;
        let model = self.emitter.nest.ir_map.value(operation.value);
        let call = complex_call(model);
        // A function of the C library, such as `lround`, may signal on an idle lane's NaN.
        let may_signal =
            cost == OpClass::Serial && operands.iter().any(|operand| operand.ty().holds_floats());
        let mask = match call.unwrap_or(model).is_speculatable() {
            true => self.edge().filter(|_| may_signal),
            false => mask,
        };
        if operation.is_library_root() {
            return self.emitter.square_root(operands[0], mask);
        }
        let once = |operands: &[Value]| match call {
            Some(call) => b.like(model, &[b.like(call, operands, 0, true)], 0, true),
            None => b.like(model, operands, 0, keep_promises),
        };
        let ranks = self.emitter.nest.scop.errno_order.get(&operation.value);
        let in_lane = |operands: &[Value], active: Option<Value>, lane: i64| {
            let made = self.emitter.masked(active, |_| {
                let result = once(operands);
                ranks.inspect(|ranks| {
                    self.emitter.keep_errno(ranks, &self.instance.lane(self.emitter, lane))
                });
                Some(result)
            });
            made.unwrap_or(b.truth(false))
        };
        let scalar = |operands: &[Value], active: Option<Value>| in_lane(operands, active, 0);
        let Some(width) = self.instance.width().filter(|_| {
            ranks.is_some() || operands.iter().any(|operand| b.lanes_of(*operand).is_some())
        }) else {
            return scalar(operands, mask.map(|mask| b.any(mask)));
        };
        if cost == OpClass::Rare {
            return self.rarely(mask, b.vector(model.ty(), width), operands, &once);
        }
        let is_call = model.is(Opcode::LLVMCall);
        let fixed = |position: usize| is_call && model.stays_scalar(position);
        if cost == OpClass::Serial
            || (0..operands.len())
                .any(|position| fixed(position) && b.lanes_of(operands[position]).is_some())
        {
            return (0..width).fold(b.vector(model.ty(), width).zero(), |vector, lane| {
                let own = operands.iter().map(|operand| {
                    if b.lanes_of(*operand).is_some() { b.lane(*operand, lane) } else { *operand }
                });
                b.with_lane(
                    vector,
                    lane,
                    in_lane(&own.collect_vec(), mask.map(|mask| b.lane(mask, lane)), lane),
                )
            });
        }
        let wide = operands.iter().enumerate().map(|(position, operand)| {
            if fixed(position) { *operand } else { b.splat(*operand, width) }
        });
        b.like(model, &wide.collect_vec(), width, keep_promises)
    }
}
