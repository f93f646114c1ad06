//! Tells when a register block should branch around statements that change nothing in any of its lanes.
//!
//! A vector computes what lies under a condition in every lane. If that is slow and the condition seldom holds, as
//! for the forces within a cut-off, the source's branch would win. One test for the whole block gives that gain back.
//! The literature calls this a *branch on superword condition codes*.

use super::{Literal, Op, OpClass, Operation, Statement};

fn is_call(operation: &Operation) -> bool {
    matches!(operation.op, Op::Library(_))
}

fn is_slow(operation: &Operation) -> bool {
    operation.is_division()
        || is_call(operation)
        || matches!(operation.op, Op::Compute(OpClass::Serial))
}

impl Statement {
    /// Conditions on data of which one must hold for the statement to have any effect. Empty if there are none.
    ///
    /// `if (c) a[i] = x` has the condition `c`. So has `if (c) sum += x`, though its model stores
    /// `c ? sum + x : sum` every time. `is_same_element` compares two accesses.
    pub fn triggers(&self, is_same_element: impl Fn(usize, usize) -> bool) -> Vec<Literal> {
        let Some((store, written)) = self.store() else { return vec![] };
        if let Some(condition) = store.predicate {
            return vec![(condition, true)];
        }
        let is_old_value = |index: usize| match self.body[index] {
            Operation { op: Op::Load(read), predicate: None, .. } => is_same_element(read, written),
            _ => false,
        };
        let stored = &self.body[store.operands[0]];
        let choice = match (&stored.op, &stored.operands[..]) {
            (Op::Select, &[test, _, otherwise]) if is_old_value(otherwise) => (test, true),
            (Op::Select, &[test, then, _]) if is_old_value(then) => (test, false),
            _ => return vec![],
        };
        // A call may set `errno` even where its result is not chosen.
        let calls = self.body.iter().filter(|operation| is_call(operation));
        let calls = calls.map(|call| Some((call.predicate?, true)));
        calls.chain([Some(choice)]).collect::<Option<_>>().unwrap_or_default()
    }
}

/// Whether these neighbours, each with its [triggers](Statement::triggers), get one test ahead of them all.
///
/// The triggers are then computed before any of the stores, and once more after the test. So they must not read what
/// the statements write, nor make a call.
pub fn are_skipped_together(statements: &[(&Statement, &[Literal])]) -> bool {
    let is_written = |statement: &Statement, access: usize| {
        let mut writes = statements.iter().filter_map(|(other, _)| other.write());
        writes.any(|write| write.array == statement.accesses[access].array)
    };
    let mut saves_time = false;
    for (statement, triggers) in statements {
        let tested: Vec<_> = triggers.iter().flat_map(|(test, _)| statement.slice(*test)).collect();
        let is_repeatable = |index: &usize| {
            let operation = &statement.body[*index];
            !is_call(operation)
                && operation.access().is_none_or(|access| !is_written(statement, access))
        };
        if tested.is_empty() || !tested.iter().all(is_repeatable) {
            return false;
        }
        let mut others = (0..statement.body.len()).filter(|index| !tested.contains(index));
        saves_time |= others.any(|index| is_slow(&statement.body[index]));
    }
    saves_time
}
