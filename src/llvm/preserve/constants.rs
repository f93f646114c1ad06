//! Predicts which values LLVM's later passes may turn into constants.
//!
//! Inlining gives an argument its caller's constant, full unrolling gives a counter its values, and
//! a load may be replaced by what was stored. A wrong "yes" costs an optimisation, so the answer
//! leans that way.
//!
//! The answer matters because LLVM rounds differently once it knows an operand: see
//! [`super::contraction`].

use crate::llvm::bindings::{Analyses, Block, Function, Loop, Opcode, Value};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

/// LLVM's thresholds let it unroll a small loop fully up to about this many iterations.
const MAX_UNROLLED_TRIPS: u32 = 64;
/// It also unrolls a loop whose count is unknown but at most 8. A header may run once more than its body.
const MAX_UNROLLED_BOUND: u32 = 9;
/// How far a chain of operands is followed. Beyond it, a value counts as unknown at compile time.
const MAX_CHAIN: usize = 64;

/// Whether constants may still arrive through the function's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    MayInline,
    /// The inliner is done with the function, or is not going to take it.
    Settled,
}

pub struct Constants {
    function: Function,
    analyses: Analyses,
    callers: Callers,
    answers: RefCell<HashMap<Value, bool>>,
    /// For each function, the values that it stores into each object.
    stores: RefCell<HashMap<Function, HashMap<Value, Vec<Value>>>>,
    is_for_lto: OnceCell<bool>,
}

/// Whether LLVM may replace the loop by copies of its body.
pub fn may_be_unrolled(candidate: Loop, analyses: Analyses) -> bool {
    let evolution = analyses.evolution(candidate.header().function());
    (1..=MAX_UNROLLED_TRIPS).contains(&evolution.constant_trip_count(candidate))
        || (1..=MAX_UNROLLED_BOUND).contains(&evolution.max_trip_count(candidate))
}

/// Whether LLVM may copy the first or last iterations of a loop out of it. It does so to settle a variable
/// that is fixed after some iterations, or a comparison of the counter, as in `if (i == 0)`.
pub fn may_be_peeled(candidate: Loop, analyses: Analyses) -> bool {
    let (header, evolution) =
        (candidate.header(), analyses.evolution(candidate.header().function()));
    let is_inside =
        |value: Value| value.block().is_some_and(|block| analyses.contains(candidate, block));
    let settles = |phi: Value| {
        let mut next =
            phi.incoming().into_iter().filter(|(from, _)| analyses.contains(candidate, *from));
        next.any(|(_, value)| !is_inside(value))
    };
    let counts = |value: Value| {
        evolution
            .of(value, Some(candidate))
            .is_some_and(|scev| evolution.parts(scev).over == Some(candidate))
    };
    let leaves = |user: &Value| {
        user.is(Opcode::LLVMBr)
            && user.block().is_some_and(|block| {
                block.successors().iter().any(|next| !analyses.contains(candidate, *next))
            })
    };
    let compares_counter = |test: Value| {
        let compares = test.is(Opcode::LLVMICmp)
            || ["smin", "smax", "umin", "umax"].iter().any(|name| test.is_intrinsic(name));
        compares && test.arguments().into_iter().any(counts) && !test.users().iter().all(leaves)
    };
    header.phis().any(settles)
        || candidate.blocks().into_iter().flat_map(Block::instructions).any(compares_counter)
}

impl Constants {
    pub fn new(function: Function, analyses: Analyses, callers: Callers) -> Self {
        let (answers, stores) = (RefCell::default(), RefCell::default());
        Constants { function, analyses, callers, answers, stores, is_for_lto: OnceCell::new() }
    }

    pub fn may_become_constant(&self, value: Value) -> bool {
        self.folds(value, 0)
    }

    /// Whether a caller passes, by value or by reference, a number of trips that LLVM would unroll.
    pub fn receives_small_integer(&self) -> bool {
        let passed = self.function.parameters().into_iter().flat_map(passed_for);
        let mut values = passed.flat_map(|value| match value.is(Opcode::LLVMAlloca) {
            true => self.stored_in(value, value),
            false => vec![value],
        });
        values.any(|value| {
            value.integer().is_some_and(|number| (2..=MAX_UNROLLED_TRIPS.into()).contains(&number))
        })
    }

    /// Whether `value` may become a constant or, for a pointer, whether what it points to may.
    /// `chain` counts the operands that were followed to get here.
    fn folds(&self, value: Value, chain: usize) -> bool {
        if let Some(answer) = self.answers.borrow().get(&value) {
            return *answer;
        }
        if chain > MAX_CHAIN {
            return false;
        }
        // A provisional answer ends the recursion on a cycle, such as a counter's. It is "yes" for
        // a phi, so that the operands from outside the cycle decide.
        self.answers.borrow_mut().insert(value, value.is(Opcode::LLVMPHI));
        let folds = self.decide(value, &|operand| self.folds(operand, chain + 1));
        self.answers.borrow_mut().insert(value, folds);
        folds
    }

    fn decide(&self, value: Value, folds: &dyn Fn(Value) -> bool) -> bool {
        let is_for_lto = *self.is_for_lto.get_or_init(|| self.function.module().is_for_lto());
        // Inlining brings constants by too many routes to follow: globals, structs, getters and
        // setters. Waiting for the inliner costs little, so until it is done, any number that is
        // not indexed by a variable counts as a possible constant.
        let may_inline = self.callers == Callers::MayInline;
        if is_tested_for_constant(value) {
            return true;
        }
        match value.opcode() {
            None if value.is_argument() => {
                (is_for_lto || may_inline) && !value.ty().is_pointer()
                    || may_inline && passed_for(value).into_iter().any(folds)
            }
            None if value.ty().is_pointer() => value.underlying_object().is_constant_variable(),
            None => true,
            Some(Opcode::LLVMAlloca) => self.stored_in(value, value).into_iter().any(folds),
            Some(Opcode::LLVMLoad) => {
                let (address, object) = (value.operand(0), value.operand(0).underlying_object());
                let mut indices = std::iter::successors(Some(address), |step| {
                    step.is(Opcode::LLVMGetElementPtr).then(|| step.operand(0))
                })
                .filter(|step| step.is(Opcode::LLVMGetElementPtr))
                .flat_map(|step| step.arguments().into_iter().skip(1));
                // Fortran passes its scalars by reference.
                let is_passed_later = is_for_lto && (object.is_argument() || object.is_constant());
                let is_single = may_inline && indices.clone().all(Value::is_constant);
                indices.all(folds)
                    && (is_passed_later
                        || is_single && !value.ty().is_pointer()
                        || folds(object)
                        || self.stored_in(object, value).into_iter().any(folds))
            }
            Some(Opcode::LLVMPHI) => {
                (may_inline || self.may_be_resolved(value))
                    && value.arguments().into_iter().all(folds)
            }
            Some(Opcode::LLVMCall) if value.callee().is_some_and(Function::is_declaration) => {
                let arguments = value.arguments();
                let takes_numbers = arguments.iter().all(|argument| !argument.ty().is_pointer());
                let is_mathematical = value.ty().holds_floats() && !arguments.is_empty();
                takes_numbers
                    && (is_mathematical || !value.touches_memory())
                    && arguments.into_iter().all(folds)
            }
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => may_inline && !value.ty().is_pointer(),
            Some(_) => value.arguments().into_iter().all(folds),
        }
    }

    /// Whether the choice that a phi makes may be made at compile time.
    fn may_be_resolved(&self, phi: Value) -> bool {
        // The analyses of a caller must not be asked for while its callee is worked on.
        let Some(block) = phi.block().filter(|block| block.function() == self.function) else {
            return false;
        };
        let headed = self.analyses.loop_of(block).filter(|found| found.header() == block);
        headed.is_none_or(|headed| may_be_unrolled(headed, self.analyses))
    }

    /// The values that the function around the instruction `place` stores into `object`. For a
    /// `memcpy`, that is its source pointer.
    fn stored_in(&self, object: Value, place: Value) -> Vec<Value> {
        let Some(function) = place.owner() else { return vec![] };
        let mut stores = self.stores.borrow_mut();
        let by_object = stores.entry(function).or_insert_with(|| {
            let mut by_object = HashMap::<Value, Vec<Value>>::new();
            for writer in function.instructions() {
                let (target, value) = match writer.opcode() {
                    Some(Opcode::LLVMStore) => (writer.operand(1), writer.operand(0)),
                    _ if writer.is_intrinsic("memcpy") => (writer.operand(0), writer.operand(1)),
                    _ => continue,
                };
                // Stores of zero are left out, since a factor of zero gives the same sum fused or
                // not.
                if !value.is_constant() || !value.is_null() {
                    by_object.entry(target.underlying_object()).or_default().push(value);
                }
            }
            by_object
        });
        by_object.get(&object).cloned().unwrap_or_default()
    }
}

/// Behind `if (x == 0.9)`, GVN replaces `x` by the constant. It never does so for a zero, which has two signs.
fn is_tested_for_constant(value: Value) -> bool {
    let is_test = |user: Value| {
        user.is(Opcode::LLVMFCmp)
            && user.tests_float_equality()
            && user.operand(1).float().is_some_and(|number| number != 0.0)
    };
    !value.is_constant() && value.ty().holds_floats() && value.users().into_iter().any(is_test)
}

/// What the calls that may be inlined pass for `argument`.
fn passed_for(argument: Value) -> Vec<Value> {
    let Some(callee) = argument.owner().filter(|callee| !callee.has_attribute("noinline")) else {
        return vec![];
    };
    let position = callee.parameters().iter().position(|parameter| *parameter == argument);
    let is_call = |user: &Value| {
        (user.is(Opcode::LLVMCall) || user.is(Opcode::LLVMInvoke)) && user.callee() == Some(callee)
    };
    let calls = callee.call_sites().filter(is_call);
    calls.filter_map(|call| call.arguments().get(position?).copied()).collect()
}
