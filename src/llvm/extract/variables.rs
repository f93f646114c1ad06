//! Turns the phis that carry values around loops into scalar variables, as in a translation out of
//! SSA form.
//!
//! Such a phi becomes a read of a variable, and each of its incoming edges a write. The phis of one
//! accumulator in nested loops share a variable. No copy is then needed between the loops, so they
//! stay perfectly nested.
//!
//! ```text
//! for i: outer = phi(0, inner)                sum = 0
//!   for j: inner = phi(outer, next)     =>    for i:
//!     next = inner + a[i][j]                    for j: sum = sum + a[i][j]
//! ```
//!
//! A *join* is a phi that merges the arms of a branch, and is not in a loop's header.

use super::{Extractor, Position};
use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashMap;

/// Added to the position of a write on an edge, so that it comes after its block's instructions.
pub(super) const EDGE: usize = usize::MAX / 2;

/// A write of a variable.
#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub at: Position,
    pub value: Value,
    /// The variable holds the value already, so no statement is needed.
    pub redundant: bool,
}

#[derive(Clone)]
pub(super) struct Variable {
    /// The outermost of the phis that share the variable.
    pub phi: Value,
    pub writes: Vec<Assignment>,
}

/// The region's variables. Elsewhere, a variable is named by its index in `list`.
#[derive(Default)]
pub(super) struct Variables {
    pub list: Vec<Variable>,
    of_phi: HashMap<Value, usize>,
    /// Caches which variable holds each join. Without it the search would be exponential, since
    /// each link in a chain of joins doubles the paths. It is filled only once the other fields are
    /// final.
    of_join: RefCell<HashMap<Value, Option<usize>>>,
}

impl Extractor<'_> {
    pub(super) fn find_variables(&self) -> Variables {
        let mut variables = Variables::default();
        // The blocks are taken backwards, so that an outer phi finds the inner one's variable.
        let blocks = self.region.blocks.iter().rev();
        let instructions = blocks.flat_map(|block| self.region.instructions_of(*block));
        for phi in
            instructions.filter(|value| value.is(Opcode::LLVMPHI) && self.needs_variable(*value))
        {
            let mut writes = self.edge_writes(phi);
            match self.shared_variable(&variables, phi, &writes) {
                Some(shared) => {
                    // The copies from the inner phi to the outer one, and back, are now needless.
                    let variable = &mut variables.list[shared];
                    writes[1].redundant = true;
                    let copies_phi =
                        |write: &&mut Assignment| write.value == phi && !write.redundant;
                    if let Some(copy) = variable.writes.iter_mut().find(copies_phi) {
                        copy.redundant = true;
                    }
                    variable.writes.splice(0..0, writes);
                    variable.phi = phi;
                    variables.of_phi.insert(phi, shared);
                }
                None => {
                    variables.of_phi.insert(phi, variables.list.len());
                    variables.list.push(Variable { phi, writes });
                }
            }
        }
        for (&phi, &variable) in &variables.of_phi {
            for write in variables.list[variable].writes.iter_mut().filter(|write| !write.redundant)
            {
                *write = self.moved_into_branch(phi, *write).unwrap_or(*write);
            }
        }
        variables
    }

    /// Whether `phi` carries a value around its loop and is no induction variable, or merges values of
    /// which one comes out of a loop. Any other phi can be computed where it is used.
    fn needs_variable(&self, phi: Value) -> bool {
        let incoming = self.incoming(phi);
        let from_deeper = |(from, _): &(Block, Value)| {
            phi.block().is_some_and(|block| self.depth(*from) > self.depth(block))
        };
        let carried = self.phi_inputs(phi).is_some() && self.induction_step(phi).is_none();
        carried || incoming.len() > 1 && incoming.iter().any(from_deeper)
    }

    /// One write for each incoming edge of `phi`, in source order.
    ///
    /// The writes of several phis on one edge keep the order of those phis, except that plain copies of
    /// another phi come first. So `older = old; old = new;` needs no temporary.
    fn edge_writes(&self, phi: Value) -> Vec<Assignment> {
        let (block, index) = self.positions[&phi];
        let write = |(from, value): (Block, Value)| {
            let is_copy = value.block() == phi.block() && value.is(Opcode::LLVMPHI);
            let rank = (block << 16) + index + if is_copy { 0 } else { 1 << 28 };
            Assignment { at: (self.block_index[&from], EDGE + rank), value, redundant: false }
        };
        self.incoming(phi).into_iter().map(write).sorted_by_key(|write| write.at).collect()
    }

    /// Moves a write from the latch into the only arm that changes the value, as in
    /// `if (j != i) sum += x`. The condition then is part of the statement's domain. At the latch,
    /// every instance would have to test it.
    fn moved_into_branch(&self, phi: Value, write: Assignment) -> Option<Assignment> {
        let join =
            Some(write.value).filter(|join| join.is(Opcode::LLVMPHI) && self.is_inside(*join))?;
        let (join_block, write_block) = (join.block()?, self.region.blocks[write.at.0]);
        let phi_loop = self.flow.headed_by(phi.block()?)?;
        let is_in_body = |block: Block| self.analyses.loop_of(block) == Some(phi_loop);
        let incoming = self.incoming(join);
        let changing = incoming.iter().filter(|(_, value)| *value != phi);
        let &(from, value) = changing.exactly_one().ok()?;
        let can_move = join_block != phi_loop.header()
            && self.domains.blocks[&join_block].leader == self.domains.blocks[&write_block].leader
            && is_in_body(write_block)
            && is_in_body(from)
            && self.flow.exits(phi_loop).iter().all(|(exit, _)| *exit == phi_loop.header())
            && self.flow.normal_successors(from) == [join_block];
        let moved = Assignment { at: (self.block_index[&from], write.at.1), value, ..write };
        let innermost = can_move.then(|| self.moved_into_branch(phi, moved).unwrap_or(moved))?;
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
        let phi_loop = self.flow.headed_by(phi.block()?)?;
        let [_, next] = assignments else { return None };
        let starts_from_phi = |index: &usize| {
            let Variable { phi: inner, writes } = &variables.list[*index];
            let nested = self.phi_inputs(*inner).is_some_and(|((from, start), _)| {
                start == phi && self.analyses.loop_of(from) == Some(phi_loop)
            });
            nested
                && writes[0].value == phi
                && self.domains.blocks[&self.region.blocks[writes[0].at.0]].exact
        };
        (0..variables.list.len()).filter(starts_from_phi).find(|index| {
            // Pretend that the two share it, and see whether it then holds `phi`'s next value.
            let (list, of_phi) = (variables.list.clone(), variables.of_phi.clone());
            let mut trial = Variables { list, of_phi, ..Variables::default() };
            trial.of_phi.insert(phi, *index);
            trial.list[*index].writes[0].redundant = true;
            self.variable_holding(&trial, next.value, next.at) == Some(*index)
        })
    }

    /// The variable that holds `value` at the position `at`, if no write has replaced it by then.
    pub(super) fn variable_holding(
        &self,
        variables: &Variables,
        value: Value,
        at: Position,
    ) -> Option<usize> {
        let (variable, since) = self
            .variable_of_phi(variables, value)
            .or_else(|| self.written_at_latch(variables, value, at))?;
        let writes = variables.list[variable].writes.iter().filter(|write| !write.redundant);
        writes.into_iter().all(|write| !self.intervenes(write.at, since, at)).then_some(variable)
    }

    /// The variable that holds `phi` at its own position, and that position. A join has one if the
    /// same variable holds its input on every incoming edge.
    pub(super) fn variable_of_phi(
        &self,
        variables: &Variables,
        phi: Value,
    ) -> Option<(usize, Position)> {
        let since = *self.positions.get(&phi).filter(|_| phi.is(Opcode::LLVMPHI))?;
        if let Some(variable) = variables.of_phi.get(&phi) {
            return Some((*variable, since));
        }
        if let Some(known) = variables.of_join.borrow().get(&phi) {
            return known.map(|variable| (variable, since));
        }
        let is_join = self.phi_inputs(phi).is_none();
        let input_variable = |(from, value): (Block, Value)| {
            let exact = is_join && self.domains.blocks[&from].exact;
            exact
                .then(|| {
                    self.variable_holding(variables, value, (self.block_index[&from], usize::MAX))
                })
                .flatten()
        };
        let variable =
            self.incoming(phi).into_iter().map(input_variable).all_equal_value().ok().flatten();
        variables.of_join.borrow_mut().insert(phi, variable);
        Some((variable?, since))
    }

    /// The variable that a loop's latch has written `value` to, and the position of that write. If
    /// the loop leaves only from its latch, the variable still holds the value after the loop.
    fn written_at_latch(
        &self,
        variables: &Variables,
        value: Value,
        at: Position,
    ) -> Option<(usize, Position)> {
        variables.list.iter().enumerate().find_map(|(index, Variable { writes, .. })| {
            let write = writes.iter().find(|write| write.value == value && write.at < at)?;
            let latch = self.region.blocks[write.at.0];
            let ended = self
                .analyses
                .loop_of(latch)
                .filter(|ended| latch.successors().contains(&ended.header()))?;
            let after =
                at.0 == write.at.0 || !self.analyses.contains(ended, self.region.blocks[at.0]);
            (after && self.flow.exits(ended).iter().all(|(from, _)| *from == latch))
                .then_some((index, write.at))
        })
    }

    /// Whether something at `write` may run after the latest run of `since` and before `at`.
    pub(super) fn intervenes(&self, write: Position, since: Position, at: Position) -> bool {
        // This is the usual case. It must be fast, since it comes up for each pair of a value and a
        // write.
        if since.0 == at.0 {
            return since < write && write < at;
        }
        let around = |position: Position| self.loops_around(self.region.blocks[position.0]);
        let (write_loops, since_loops, at_loops) = (around(write), around(since), around(at));
        // A loop that starts after `since` may have made the write in an earlier iteration.
        if write_loops.iter().any(|inner| at_loops.contains(inner) && !since_loops.contains(inner))
        {
            return true;
        }
        // The last iteration of a loop that has ended did not get past its last exit.
        let has_ended = |inner: &&Loop| since_loops.contains(inner) && !at_loops.contains(inner);
        let exits_before_write = |ended: &Loop| {
            self.flow.exits(*ended).iter().all(|(from, _)| self.block_index[from] < write.0)
        };
        since < write && write < at && !write_loops.iter().filter(has_ended).any(exits_before_write)
    }
}
