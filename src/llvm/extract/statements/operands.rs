//! Brings a value into a statement: as an invariant, as a read of a variable or of a scalar, or by
//! computing it again from its operands.

use super::{Builder, Draft};
use crate::isl::Dim;
use crate::llvm::bindings::{Opcode, Value};
use crate::llvm::classify::effects::{Effect, complex_call, op_class};
use crate::llvm::extract::Position;
use crate::llvm::preserve::contraction::{certainly_fused, must_be_rounded};
use crate::scop::{Op, OpClass, Reason, Rejection};
use itertools::Itertools;
use std::collections::HashSet;

const MAX_OPERATIONS: usize = 400;

impl Builder<'_, '_> {
    /// Whether `value` comes from outside the region, or is a load or a call that the guard makes.
    fn is_invariant(&self, value: Value) -> bool {
        !self.extractor.is_inside(value)
            || self.extractor.hoisted_calls.contains_key(&value)
            || value.is(Opcode::LLVMLoad) && !self.accesses.contains_key(&value)
    }

    /// The operation that gives `value` in the statement.
    pub(super) fn operand(&mut self, draft: &mut Draft, value: Value) -> Result<usize, Rejection> {
        if let Some(known) = draft.values.get(&value) {
            return Ok(*known);
        }
        Reason::limit(
            "operations in a statement",
            draft.statement.body.len().max(draft.values.len()),
            MAX_OPERATIONS,
        )?;
        let index = if self.is_invariant(value) {
            let id = self.extractor.invariant(value)?;
            self.push(draft, Op::Invariant(id), vec![], None, value)
        } else if let Some(variable) =
            self.extractor.variable_holding(&self.variables, value, draft.at)
        {
            self.read_variable(draft, variable, value)?
        } else if self.defined.contains_key(&value)
            || self.kept_apart.contains(&value)
            || !self.can_recompute(draft, value)?
        {
            let array = self.define(value);
            self.read_scalar(draft, array, value)?
        } else {
            self.compute_noting_block(draft, value)?
        };
        draft.values.insert(value, index);
        Ok(index)
    }

    /// Whether computing `value` again in the statement gives the same result, at a fair price.
    ///
    /// It does not if a loop around the value has ended, or if a variable or an element that it
    /// reads has been written since. Nor is a division or a costly call moved into a deeper loop.
    fn can_recompute(&self, draft: &Draft, value: Value) -> Result<bool, Rejection> {
        let extractor = &*self.extractor;
        let (since, block) = (extractor.positions[&value], self.block_of(value));
        if !extractor
            .loops_around(block)
            .iter()
            .all(|around| extractor.analyses.contains(*around, draft.block))
        {
            return Ok(false);
        }
        let deeper = extractor.depth(block) < draft.statement.depth();
        let (mut seen, mut waiting) = (HashSet::from([value]), vec![value]);
        while let Some(part) = waiting.pop() {
            Reason::limit("operations in a statement", seen.len(), MAX_OPERATIONS)?;
            if self.is_invariant(part) || part != value && self.defined.contains_key(&part) {
                continue;
            }
            if let Some((variable, _)) = extractor.variable_of_phi(&self.variables, part) {
                let mut writes =
                    self.variables.list[variable].writes.iter().filter(|write| !write.redundant);
                if part == value
                    || writes.any(|write| extractor.intervenes(write.at, since, draft.at))
                {
                    return Ok(false);
                }
                continue;
            }
            let costly =
                part == value && matches!(op_class(part), OpClass::Divide | OpClass::Serial);
            if costly && deeper {
                return Ok(false);
            }
            let inputs = match (part.opcode(), extractor.phi_inputs(part)) {
                (Some(Opcode::LLVMLoad), _) if self.is_clobbered(part, since, draft.at)? => {
                    return Ok(false);
                }
                (Some(Opcode::LLVMLoad), _) if self.accesses[&part][0].subscripts.is_some() => {
                    extractor.choices.get(&part).into_iter().copied().collect()
                }
                (_, Some(((_, start), _))) => vec![start],
                _ => part.arguments(),
            };
            waiting.extend(inputs.into_iter().filter(|input| seen.insert(*input)));
        }
        Ok(true)
    }

    /// Whether a store between `since` and `at` may change what `load` read.
    fn is_clobbered(&self, load: Value, since: Position, at: Position) -> Result<bool, Rejection> {
        let extractor = &*self.extractor;
        let around = extractor.loops_around(self.block_of(load));
        let between =
            |writer: &&Value| extractor.intervenes(extractor.positions[*writer], since, at);
        let writers = extractor.writers.iter().filter(between);
        for (writer, read) in writers.cartesian_product(&self.accesses[&load]) {
            let write = &self.accesses[writer][0];
            if write.array == read.array {
                let writer_loops = extractor.loops_around(self.block_of(*writer));
                let shared = writer_loops
                    .iter()
                    .zip(&around)
                    .take_while(|(left, right)| left == right)
                    .count();
                // Only a write in the same iteration of the shared loops lies in between.
                let pairs = read.relation.apply_range(&write.relation.reverse());
                if !(0..shared)
                    .fold(pairs, |pairs, depth| pairs.equate(Dim::In, depth, Dim::Out, depth))
                    .is_empty()?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Like [`Self::compute`]. For a value with several uses, it fills in [`Draft::shared`].
    fn compute_noting_block(
        &mut self,
        draft: &mut Draft,
        value: Value,
    ) -> Result<usize, Rejection> {
        let block = self.block_of(value);
        let leader = |block| self.extractor.domains.blocks[&block].leader;
        let is_shared = value.users().len() > 1 && leader(block) != leader(draft.block);
        let ran = if is_shared { self.predicate(draft, block)? } else { None };
        let index = self.compute(draft, value)?;
        draft.shared.extend(ran.filter(|ran| *ran < index).map(|ran| (index, ran)));
        Ok(index)
    }

    /// Does in the statement what the instruction `value` does.
    pub(super) fn compute(&mut self, draft: &mut Draft, value: Value) -> Result<usize, Rejection> {
        let block = self.block_of(value);
        if value.is(Opcode::LLVMPHI) {
            return self.compute_phi(draft, value);
        }
        let instruction = complex_call(value).unwrap_or(value);
        let predicate = if instruction.is_speculatable() && !value.is(Opcode::LLVMLoad) {
            None
        } else {
            self.predicate(draft, block)?
        };
        if let Some(&condition) = self.extractor.choices.get(&value) {
            return self.chosen_load(draft, value, condition, predicate);
        }
        if let Some(access) = self.accesses.get(&value).map(|accesses| &accesses[0]) {
            let address = access
                .subscripts
                .is_none()
                .then(|| self.operand(draft, value.operand(0)))
                .transpose()?;
            let access = self.memory_access(draft, access, block)?;
            return Ok(self.push(
                draft,
                Op::Load(access),
                address.into_iter().collect(),
                predicate,
                value,
            ));
        }
        let fused = certainly_fused(value, self.extractor.analyses);
        self.extractor.ir_map.fused.extend(fused.map(|fused| (value, fused)));
        if must_be_rounded(value, self.extractor.analyses) {
            self.extractor.ir_map.rounded.insert(value);
        }
        let operands = fused
            .map_or_else(|| instruction.arguments(), |fused| fused.operands.to_vec())
            .into_iter()
            .map(|operand| self.operand(draft, operand))
            .collect::<Result<_, _>>()?;
        let op = match self.extractor.effect(value) {
            Effect::SetsErrno(_) if !self.extractor.scop.errno_order.is_empty() => {
                Op::Library(OpClass::Serial)
            }
            Effect::SetsErrno(_) => Op::Library(op_class(value)),
            _ => Op::Compute(op_class(value)),
        };
        // The statement computes the value whenever the source does if both blocks always run
        // together. For a library call, the domains are compared too, since that may save it a
        // statement of its own.
        let (source_facts, statement_facts) =
            (&self.extractor.domains.blocks[&block], &self.extractor.domains.blocks[&draft.block]);
        let is_call_in_same_loop = matches!(op, Op::Library(_))
            && statement_facts.exact
            && self.extractor.loops_around(block) == self.extractor.loops_around(draft.block);
        if source_facts.leader == statement_facts.leader
            || is_call_in_same_loop && source_facts.domain.is_subset(&statement_facts.domain)?
        {
            draft.always_computed.insert(draft.statement.body.len(), value);
        }
        Ok(self.push(draft, op, operands, predicate, value))
    }

    /// Makes the first access of `load` where `condition` is true, and the second elsewhere.
    fn chosen_load(
        &mut self,
        draft: &mut Draft,
        load: Value,
        condition: Value,
        predicate: Option<usize>,
    ) -> Result<usize, Rejection> {
        let holds = self.operand(draft, condition)?;
        let (fails, mut operands) = (self.negation(draft, holds)?, vec![holds]);
        for (access, is_chosen) in self.accesses[&load].iter().zip([holds, fails]) {
            let access = self.memory_access(draft, access, self.block_of(load))?;
            let predicate = self.both(draft, predicate, Some(is_chosen))?;
            operands.push(self.push(draft, Op::Load(access), vec![], predicate, load));
        }
        Ok(self.push(draft, Op::Select, operands, None, load))
    }

    /// A phi is a read of its variable, an induction variable, or a chain of selects on the edges
    /// that lead to it.
    fn compute_phi(&mut self, draft: &mut Draft, phi: Value) -> Result<usize, Rejection> {
        let block = self.block_of(phi);
        if let Some((variable, _)) = self.extractor.variable_of_phi(&self.variables, phi) {
            return self.read_variable(draft, variable, phi);
        }
        if let Some((((_, start), _), step)) =
            self.extractor.phi_inputs(phi).zip(self.extractor.induction_step(phi))
        {
            let start = self.operand(draft, start)?;
            return Ok(self.push(
                draft,
                Op::Induction { depth: self.extractor.depth(block) - 1, step },
                vec![start],
                None,
                phi,
            ));
        }
        let mut chosen = None;
        for (from, value) in self.extractor.incoming(phi) {
            let next = self.operand(draft, value)?;
            chosen = Some(match chosen {
                Some(otherwise) => match self.edge_predicate(draft, from, block)? {
                    Some(taken) => {
                        self.push(draft, Op::Select, vec![taken, next, otherwise], None, phi)
                    }
                    None => next,
                },
                None => next,
            });
        }
        chosen.ok_or(Reason::Irreducible.at(phi.location()))
    }
}
