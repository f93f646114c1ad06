//! Finds the conditional writes that a read can rely on because it has the same condition, or *mask*.
//!
//! ```text
//! for k: if (sea[k]) t[k] = …;
//! for k: if (sea[k]) … = t[k];      the read is made only if the write was
//! ```
//!
//! The two branches are different ones, so their conditions are compared operation by operation. Two loads
//! are equal in those pairs of instances in which they read one element, and nothing writes it in between.

use super::source_order;
use crate::isl::Map;
use crate::scop::{Access, Op, OpClass, Scop, Statement, StatementId};
use itertools::Itertools;
use std::collections::BTreeSet;

/// The pairs of an instance of `reader` and an earlier one of `writer` in which the condition of the write holds
/// if `read` is made. `None` if there are none.
pub(super) fn implied_writes(
    scop: &Scop,
    reader: StatementId,
    read: &Access,
    writer: StatementId,
) -> Option<Map> {
    let guards = guards(&scop[reader], read).into_iter();
    let known =
        guards.flat_map(|guard| conjuncts(scop, &scop[reader], guard)).unique().collect_vec();
    let comparison = Comparison { scop, reader, writer };
    let follows = |needed: usize| {
        let equal = known.iter().filter_map(|known| comparison.where_equal(*known, needed));
        equal.reduce(|union, pairs| union.union(&pairs))
    };
    let needed = conjuncts(scop, &scop[writer], scop[writer].condition()?).into_iter();
    needed.map(follows).reduce(|all, next| Some(all?.intersect(&next?))).flatten()
}

/// The operations that are true wherever the statement makes `read`, which is one of its own accesses.
fn guards(statement: &Statement, read: &Access) -> Vec<usize> {
    let Some(load) = statement.body.iter().position(|operation| {
        operation.access().is_some_and(|access| std::ptr::eq(&statement.accesses[access], read))
    }) else {
        return vec![];
    };
    let around = statement.condition().filter(|test| !statement.slice(*test).contains(&load));
    statement.body[load].predicate.into_iter().chain(around).collect()
}

/// The operations that must all be true for `test` to be. "And" is written `a ? b : false`.
fn conjuncts(scop: &Scop, statement: &Statement, test: usize) -> BTreeSet<usize> {
    let is_false = |index: usize| matches!(statement.body[index].op, Op::Invariant(id) if scop.invariants[id.0].is_false);
    let (mut parts, mut found) = (BTreeSet::from([test]), BTreeSet::new());
    while let Some(part) = parts.pop_last() {
        match (&statement.body[part].op, &statement.body[part].operands[..]) {
            (Op::Select | Op::Compute(OpClass::Choice), &[first, second, otherwise])
                if is_false(otherwise) =>
            {
                parts.extend([first, second])
            }
            _ => found.extend([part]),
        }
    }
    found
}

/// Compares operations of a reader with those of a writer. Its maps lead from the reader to the writer.
struct Comparison<'a> {
    scop: &'a Scop,
    reader: StatementId,
    writer: StatementId,
}

impl Comparison<'_> {
    /// The pairs of instances in which the reader's operation `later` has the value of the writer's `earlier`.
    fn where_equal(&self, later: usize, earlier: usize) -> Option<Map> {
        let (reader, writer) = (&self.scop[self.reader], &self.scop[self.writer]);
        let mut pairs = source_order(self.scop, self.writer, self.reader).reverse();
        for (later, earlier) in self.counterparts(later, earlier)? {
            match (&reader.body[later].op, &writer.body[earlier].op) {
                (Op::Load(later), Op::Load(earlier)) => {
                    pairs = self.same_contents(
                        pairs,
                        &reader.accesses[*later],
                        &writer.accesses[*earlier],
                    )
                }
                (Op::Induction { depth: later, .. }, Op::Induction { depth: earlier, .. }) => {
                    pairs =
                        pairs.intersect(&reader.counter(*later).eq_map(&writer.counter(*earlier)))
                }
                _ => {}
            }
        }
        Some(pairs)
    }

    /// If the two operations are computed in the same way: all pairs of their parts that correspond.
    fn counterparts(&self, later: usize, earlier: usize) -> Option<Vec<(usize, usize)>> {
        let (reader, writer) = (&self.scop[self.reader], &self.scop[self.writer]);
        let (mut waiting, mut found) = (BTreeSet::from([(later, earlier)]), vec![]);
        // Operands come before their users, so no pair is met again once it has been the greatest.
        while let Some(pair) = waiting.pop_last() {
            let (later, earlier) = (&reader.body[pair.0], &writer.body[pair.1]);
            let is_alike = match (&later.op, &earlier.op) {
                (Op::Invariant(first), Op::Invariant(second)) => first == second,
                (Op::Induction { step: first, .. }, Op::Induction { step: second, .. }) => {
                    first == second
                }
                (Op::Load(first), Op::Load(second)) => {
                    let (first, second) = (&reader.accesses[*first], &writer.accesses[*second]);
                    first.array == second.array
                        && first.subscripts.is_some()
                        && second.subscripts.is_some()
                }
                (Op::Select, Op::Select) | (Op::Equal, Op::Equal) => true,
                (Op::Compute(_), Op::Compute(_)) => {
                    let [first, second] =
                        [later, earlier].map(|operation| self.scop.operators.get(&operation.value));
                    first.is_some() && first == second
                }
                _ => false,
            };
            if !is_alike
                || later.scalar != earlier.scalar
                || later.operands.len() != earlier.operands.len()
            {
                return None;
            }
            waiting.extend(later.operands.iter().copied().zip(earlier.operands.iter().copied()));
            found.push(pair);
        }
        Some(found)
    }

    /// Those of `pairs` in which both accesses read one element, and nothing may have changed it in between.
    fn same_contents(&self, pairs: Map, later: &Access, earlier: &Access) -> Map {
        let scop = self.scop;
        let made = pairs
            .intersect_domain(&later.relation.domain())
            .intersect_range(&earlier.relation.domain());
        let subscripts = later.subscripts.iter().flatten().zip(earlier.subscripts.iter().flatten());
        let same_element = subscripts
            .fold(made, |pairs, (later, earlier)| pairs.intersect(&later.eq_map(earlier)));
        let writes = scop.accesses_to(earlier.array).filter(|(_, access)| access.writes());
        writes.fold(same_element, |pairs, (changer, write)| {
            let changes = earlier.relation.apply_range(&write.relation.reverse());
            let afterwards = changes.subtract(&source_order(scop, changer, self.writer).reverse());
            pairs.subtract(
                &afterwards.apply_range(&source_order(scop, changer, self.reader)).reverse(),
            )
        })
    }
}
