//! Gives a loop over an inclusive range, such as Rust's `a..=b`, a counter that always steps.
//!
//! Such a loop keeps its counter from overflowing by not stepping it in the last iteration, and
//! remembers in a flag that it is done. ScalarEvolution sees no recurrence in that.
//!
//! ```text
//! while (!done) {                  while (!done) {
//!   body(i);                         body(i);
//!   done = i >= b;           =>      done = i >= b;
//!   i = i < b ? i + 1 : i;           i = i + 1;
//! }                                }
//! ```
//!
//! The two differ only in the value of `i` after the last iteration, which nothing may use.

use crate::llvm::bindings::{
    Analyses, Block, Builder, Function, Loop, Opcode::*, Predicate::*, Value,
};
use itertools::Itertools;
use std::collections::HashSet;

/// A value, and whether its lowest bit is set.
type Fact = (Value, bool);

pub(super) fn straighten_counters(function: Function, analyses: Analyses) {
    let b = Builder::new(function);
    for candidate in analyses.loops(function) {
        straighten_counters_of(&b, candidate, analyses);
    }
}

fn straighten_counters_of(b: &Builder, of: Loop, analyses: Analyses) {
    let header = of.header();
    // The latch, and the value that the phi gets from it.
    let back_edge = |phi: Value| {
        let from_inside =
            phi.incoming().into_iter().filter(|(from, _)| analyses.contains(of, *from));
        from_inside.exactly_one().ok()
    };
    let Some((latch, _)) = header.phis().next().and_then(back_edge) else { return };
    // The header's phis that must have a certain value for the loop to go on.
    let flags: Vec<Fact> = (known_inside(of, header, analyses).into_iter())
        .filter(|(flag, _)| flag.block() == Some(header) && flag.is(LLVMPHI))
        .collect();
    // What holds in an iteration if the next one passes the header's test.
    let if_next_runs: Vec<Fact> = flags
        .iter()
        .filter_map(|(flag, bit)| Some(implied((back_edge(*flag)?.1, *bit))))
        .flatten()
        .collect();
    let at_latch = known_inside(of, latch, analyses);
    b.insert_before(latch.terminator());
    for phi in header.phis() {
        let Some((_, old)) = back_edge(phi) else { continue };
        let Some((condition, step)) = conditional_step(phi, old) else { continue };
        let steps_given =
            |facts: &[Fact]| facts.iter().any(|fact| is_same_comparison(*fact, condition));
        if steps_given(&at_latch)
            || steps_given(&if_next_runs) && is_unseen_at_exit(phi, of, analyses)
        {
            b.replace_operand(phi, old, b.binary(LLVMAdd, phi, phi.ty().constant(step)));
        }
    }
    // The body runs only while such a flag is clear, so its next value can use 0 in its place.
    for (flag, _) in flags.into_iter().filter(|(flag, bit)| !bit && is_boolean(*flag)) {
        if let Some((_, next)) = back_edge(flag).filter(|(_, next)| next.block() != Some(header)) {
            b.replace_operand(next, flag, flag.ty().zero());
        }
    }
}

/// Whether a phi only ever chooses among 0, 1 and itself.
fn is_boolean(flag: Value) -> bool {
    let plain = |value: Value| value == flag || matches!(value.integer(), Some(0 | 1));
    flag.incoming().into_iter().all(|(_, value)| match value.is(LLVMSelect) {
        true => plain(value.operand(1)) && plain(value.operand(2)),
        false => value != flag && plain(value),
    })
}

/// What holds when `block` does not leave the loop.
fn known_inside(of: Loop, block: Block, analyses: Analyses) -> Vec<Fact> {
    let stays: Vec<bool> = block.successors().iter().map(|to| analyses.contains(of, *to)).collect();
    match stays[..] {
        [first, second] if first != second && block.terminator().is(LLVMBr) => {
            implied((block.terminator().operand(0), first))
        }
        _ => vec![],
    }
}

/// The fact, and those about its operands that follow from it.
fn implied(fact: Fact) -> Vec<Fact> {
    const MAX_FACTS: usize = 16;
    let (mut facts, mut done) = (vec![fact], 0);
    while let Some(&(value, bit)) = facts.get(done).filter(|_| done < MAX_FACTS) {
        let operand = |index: u32| value.operand(index);
        let is = |index, bit: bool| operand(index).integer().is_some_and(|n| (n & 1 == 1) == bit);
        facts.extend(match value.opcode() {
            Some(LLVMTrunc | LLVMZExt) => vec![(operand(0), bit)],
            Some(LLVMXor) if is(1, true) => vec![(operand(0), !bit)],
            Some(LLVMAnd) if bit => vec![(operand(0), bit), (operand(1), bit)],
            Some(LLVMOr) if !bit => vec![(operand(0), bit), (operand(1), bit)],
            Some(LLVMSelect) if is(2, !bit) => vec![(operand(0), true), (operand(1), bit)],
            Some(LLVMSelect) if is(1, !bit) => vec![(operand(0), false), (operand(2), bit)],
            _ => vec![],
        });
        done += 1;
    }
    facts
}

/// Whether two facts are the same, perhaps as opposite comparisons.
fn is_same_comparison((known, bit): Fact, (needed, needed_bit): Fact) -> bool {
    let opposites = [
        (LLVMIntEQ, LLVMIntNE),
        (LLVMIntULT, LLVMIntUGE),
        (LLVMIntUGT, LLVMIntULE),
        (LLVMIntSLT, LLVMIntSGE),
        (LLVMIntSGT, LLVMIntSLE),
    ];
    if !known.is(LLVMICmp) || !needed.is(LLVMICmp) || known.arguments() != needed.arguments() {
        return false;
    }
    let (one, other) = (known.predicate(), needed.predicate());
    match bit == needed_bit {
        true => one == other,
        false => opposites.contains(&(one, other)) || opposites.contains(&(other, one)),
    }
}

/// The constant that `next` adds to `phi`, and the condition under which it does.
fn conditional_step(phi: Value, next: Value) -> Option<(Fact, i64)> {
    let step = |sum: Value| {
        let added = (sum.is(LLVMAdd) && sum.operand(0) == phi).then(|| sum.operand(1).integer());
        i64::try_from(added??).ok()
    };
    let operands = next.opcode().map(|_| next.arguments())?;
    match (next.opcode()?, &operands[..]) {
        (LLVMSelect, &[test, then, otherwise]) if otherwise == phi => {
            Some(((test, true), step(then)?))
        }
        (LLVMSelect, &[test, then, otherwise]) if then == phi => {
            Some(((test, false), step(otherwise)?))
        }
        (LLVMAdd, &[left, right]) if left == phi || right == phi => {
            let bit = if left == phi { right } else { left };
            let step =
                [(LLVMZExt, 1), (LLVMSExt, -1)].into_iter().find(|(cast, _)| bit.is(*cast))?;
            Some(((bit.operand(0), true), step.1))
        }
        _ => None,
    }
}

/// Whether `value` has no effect when the header leaves the loop: only the body uses it, or
/// instructions of the header that have no side effects.
fn is_unseen_at_exit(value: Value, of: Loop, analyses: Analyses) -> bool {
    let is_body = |next: &Block| *next != of.header() && analyses.contains(of, *next);
    let body = of.header().successors().into_iter().find(is_body);
    let (mut seen, mut waiting) = (HashSet::new(), value.users());
    while let Some(user) = waiting.pop() {
        match user.block().filter(|block| *block != of.header()) {
            Some(block) if body.is_some_and(|body| analyses.dominates(body, block)) => {}
            Some(_) => return false,
            None if user.is(LLVMPHI) || user.is(LLVMBr) || !seen.insert(user) => {}
            None if user.is_speculatable() => waiting.extend(user.users()),
            None => return false,
        }
    }
    true
}
