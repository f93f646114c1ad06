//! Gives the phis that carry values around loops a place to live.
//!
//! Such a phi is a read of a variable, and each of its incoming edges a write. The phis of one
//! accumulator in loops inside each other share a variable, which leaves those loops perfectly nested.

use super::{Extractor, Position};
use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashMap;

/// Writes on a block's outgoing edges come after all its instructions.
pub(super) const EDGE: usize = usize::MAX / 2;

#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub at: Position,
    pub value: Value,
    /// The variable holds the value already, so no statement is needed.
    pub redundant: bool,
}

#[derive(Default)]
pub(super) struct Variables {
    /// Each variable's first phi, and its writes.
    pub all: Vec<(Value, Vec<Assignment>)>,
    of_phi: HashMap<Value, usize>,
    /// The variable that holds each join that has been asked about. A chain of joins has twice the
    /// paths for each link. Nothing is asked before the other fields are final.
    of_join: RefCell<HashMap<Value, Option<usize>>>,
}

impl Extractor<'_> {
    pub(super) fn find_variables(&self) -> Variables {
        let mut variables = Variables::default();
        // From the inside out, so that an outer phi finds the inner one's variable.
        for phi in self
            .region
            .blocks
            .iter()
            .rev()
            .flat_map(|block| self.region.instructions_of(*block))
            .filter(|each| each.is(Opcode::LLVMPHI))
        {
            let incoming = self.incoming(phi);
            let from_deeper = |(from, _): &(Block, Value)| {
                phi.block().is_some_and(|block| self.depth(*from) > self.depth(block))
            };
            let carried = self.phi_inputs(phi).is_some() && self.induction_step(phi).is_none();
            if !(carried || incoming.len() > 1 && incoming.iter().any(from_deeper)) {
                continue;
            }
            // A phi that only copies another is written first, so that a delay line needs no temporary.
            let own = (self.positions[&phi].0 << 16) + self.positions[&phi].1;
            let rank = |value: Value| {
                own + if value.block() == phi.block() && value.is(Opcode::LLVMPHI) {
                    0
                } else {
                    1 << 28
                }
            };
            let assign = |(from, value): &(Block, Value)| Assignment {
                at: (self.block_index[from], EDGE + rank(*value)),
                value: *value,
                redundant: false,
            };
            let mut assignments =
                incoming.iter().map(assign).sorted_by_key(|assignment| assignment.at).collect_vec();
            match self.shared_variable(&variables, phi, &assignments) {
                Some(shared) => {
                    assignments[1].redundant = true;
                    variables.all[shared]
                        .1
                        .iter_mut()
                        .filter(|write| write.value == phi && !write.redundant)
                        .take(1)
                        .for_each(|write| write.redundant = true);
                    variables.all[shared].1.splice(0..0, assignments);
                    variables.all[shared].0 = phi;
                    variables.of_phi.insert(phi, shared);
                }
                None => {
                    variables.of_phi.insert(phi, variables.all.len());
                    variables.all.push((phi, assignments));
                }
            }
        }
        for (&phi, &variable) in &variables.of_phi {
            for write in variables.all[variable].1.iter_mut().filter(|write| !write.redundant) {
                *write = self.where_it_changes(phi, *write).unwrap_or(*write);
            }
        }
        variables
    }

    /// For `if (j != i) sum += …`, the write inside the branch. Its statement then has the condition in
    /// its domain, where one at the latch would have to test it in every instance.
    fn where_it_changes(&self, phi: Value, write: Assignment) -> Option<Assignment> {
        let join =
            Some(write.value).filter(|join| join.is(Opcode::LLVMPHI) && self.is_inside(*join))?;
        let (joined, written) = (join.block()?, self.region.blocks[write.at.0]);
        let own = self.flow.headed_by(phi.block()?)?;
        let is_own = |block: Block| self.analyses.loop_of(block) == Some(own);
        let incoming = self.incoming(join);
        let changing = incoming.iter().filter(|(_, value)| *value != phi);
        let &(from, value) = changing.exactly_one().ok()?;
        let can_move = joined != own.header()
            && self.domains.blocks[&joined].leader == self.domains.blocks[&written].leader
            && is_own(written)
            && is_own(from)
            && self.flow.exits(own).iter().all(|(exit, _)| *exit == own.header())
            && self.flow.normal_successors(from) == [joined];
        let moved = Assignment { at: (self.block_index[&from], write.at.1), value, ..write };
        let innermost = can_move.then(|| self.where_it_changes(phi, moved).unwrap_or(moved))?;
        self.domains.blocks[&self.region.blocks[innermost.at.0]].exact.then_some(innermost)
    }

    /// The inputs of a phi along the region's own edges.
    pub(super) fn incoming(&self, phi: Value) -> Vec<(Block, Value)> {
        let modelled = |from: &Block| {
            phi.block().is_some_and(|block| self.domains.edges.contains_key(&(*from, block)))
        };
        phi.incoming().into_iter().unique().filter(|(from, _)| modelled(from)).collect()
    }

    /// The variable of an inner loop that starts from `phi` and whose result is `phi`'s next value.
    fn shared_variable(
        &self,
        variables: &Variables,
        phi: Value,
        assignments: &[Assignment],
    ) -> Option<usize> {
        let own = self.flow.headed_by(phi.block()?)?;
        let [_, next] = assignments else { return None };
        let starts_from_phi = |index: &usize| {
            let (inner, writes) = &variables.all[*index];
            let nested = self.phi_inputs(*inner).is_some_and(|((from, start), _)| {
                start == phi && self.analyses.loop_of(from) == Some(own)
            });
            nested
                && writes[0].value == phi
                && self.domains.blocks[&self.region.blocks[writes[0].at.0]].exact
        };
        (0..variables.all.len()).filter(starts_from_phi).find(|index| {
            let (all, of_phi) = (variables.all.clone(), variables.of_phi.clone());
            let mut trial = Variables { all, of_phi, ..Variables::default() };
            trial.of_phi.insert(phi, *index);
            trial.all[*index].1[0].redundant = true;
            self.holder(&trial, next.value, next.at) == Some(*index)
        })
    }

    /// The variable that holds `value` at the place `at`.
    pub(super) fn holder(
        &self,
        variables: &Variables,
        value: Value,
        at: Position,
    ) -> Option<usize> {
        let (variable, since) =
            self.home(variables, value).or_else(|| self.latched(variables, value, at))?;
        let writes = variables.all[variable].1.iter().filter(|write| !write.redundant);
        writes.into_iter().all(|write| !self.intervenes(write.at, since, at)).then_some(variable)
    }

    /// The variable that holds a phi where it is defined.
    pub(super) fn home(&self, variables: &Variables, phi: Value) -> Option<(usize, Position)> {
        let since = *self.positions.get(&phi).filter(|_| phi.is(Opcode::LLVMPHI))?;
        if let Some(variable) = variables.of_phi.get(&phi) {
            return Some((*variable, since));
        }
        if let Some(known) = variables.of_join.borrow().get(&phi) {
            return known.map(|variable| (variable, since));
        }
        let is_join = self.phi_inputs(phi).is_none();
        let holder = |(from, value): (Block, Value)| {
            let exact = is_join && self.domains.blocks[&from].exact;
            exact
                .then(|| self.holder(variables, value, (self.block_index[&from], usize::MAX)))
                .flatten()
        };
        let variable = self.incoming(phi).into_iter().map(holder).all_equal_value().ok().flatten();
        variables.of_join.borrow_mut().insert(phi, variable);
        Some((variable?, since))
    }

    /// A loop that leaves from its latch has written the next value by then.
    fn latched(
        &self,
        variables: &Variables,
        value: Value,
        at: Position,
    ) -> Option<(usize, Position)> {
        variables.all.iter().enumerate().find_map(|(index, (_, writes))| {
            let write = writes.iter().find(|write| write.value == value && write.at < at)?;
            let latch = self.region.blocks[write.at.0];
            let own = self
                .analyses
                .loop_of(latch)
                .filter(|own| latch.successors().contains(&own.header()))?;
            let after =
                at.0 == write.at.0 || !self.analyses.contains(own, self.region.blocks[at.0]);
            (after && self.flow.exits(own).iter().all(|(from, _)| *from == latch))
                .then_some((index, write.at))
        })
    }

    /// Whether something at `write` may run after the latest run of `since` and before `at`.
    pub(super) fn intervenes(&self, write: Position, since: Position, at: Position) -> bool {
        // The usual case, and one that is asked for each pair of a value and a write.
        if since.0 == at.0 {
            return since < write && write < at;
        }
        let around = |position: Position| self.loops_around(self.region.blocks[position.0]);
        let (writing, first, last) = (around(write), around(since), around(at));
        if writing.iter().any(|each| last.contains(each) && !first.contains(each)) {
            return true;
        }
        // The last iteration of a loop that has ended did not get past its last exit.
        let skipped = |ended: &Loop| {
            self.flow.exits(*ended).iter().all(|(from, _)| self.block_index[from] < write.0)
        };
        since < write
            && write < at
            && !writing
                .iter()
                .filter(|each| first.contains(each) && !last.contains(each))
                .any(skipped)
    }
}
