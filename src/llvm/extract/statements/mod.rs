//! Makes one statement for each store, holding all that the stored value is computed from.
//!
//! A value is recomputed in each statement that uses it, wherever that gives the same result. Only
//! otherwise does it get a statement and a scalar of its own.

mod predicates;

use super::accesses::Sites;
use super::variables::{EDGE, Variables};
use super::{Extractor, Position};
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Block, Opcode, Value};
use crate::llvm::detect::effects::{Effect, associative_operator, complex_call, op_class};
use crate::llvm::preserve::contraction::{certainly_fused, must_be_rounded};
use crate::scop::{
    Access, AccessKind, Array, ArrayId, Base, Op, OpClass, Operation, Reason, Rejection, Statement,
};
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, HashSet};

pub(super) const MAX_STATEMENTS: usize = 48;
const MAX_OPERATIONS: usize = 400;

/// What a statement is for.
#[derive(Clone, Copy)]
enum Root {
    Instruction(Value),
    Assign(ArrayId, Value),
    /// Computes the value where the source does, into its own scalar.
    Define(ArrayId, Value),
}

struct Builder<'e, 'a> {
    extractor: &'e mut Extractor<'a>,
    sites: &'e Sites,
    variables: Variables,
    variable_arrays: HashMap<usize, ArrayId>,
    defined: HashMap<Value, ArrayId>,
    /// Calls that some statement makes wherever the source does.
    made: HashSet<Value>,
    /// Statements still to build. The last goes first, so that earlier ones share its scalars.
    waiting: BTreeMap<Position, Root>,
}

/// The statement being built.
struct Draft {
    at: Position,
    block: Block,
    statement: Statement,
    values: HashMap<Value, usize>,
    predicates: HashMap<Block, Option<usize>>,
    /// By operation, the values that it computes wherever the source does.
    made: HashMap<usize, Value>,
}

impl Extractor<'_> {
    pub(super) fn build_statements(&mut self, sites: &Sites) -> Result<(), Rejection> {
        let mut waiting: BTreeMap<_, _> = self
            .writers
            .iter()
            .map(|writer| (self.positions[writer], Root::Instruction(*writer)))
            .collect();
        for (index, result) in self.results()?.into_iter().enumerate() {
            let id = self.value_id(result);
            let array = self.add_scalar(result, "__out", Base::Result(id));
            waiting
                .insert((self.region.blocks.len() - 1, EDGE + index), Root::Assign(array, result));
        }
        let mut calls = self
            .region
            .instructions()
            .filter(|each| matches!(self.effect(*each), Effect::SetsErrno(_)))
            .collect_vec();
        let variables = self.find_variables();
        let mut builder = Builder {
            extractor: self,
            sites,
            variables,
            variable_arrays: HashMap::new(),
            defined: HashMap::new(),
            made: HashSet::new(),
            waiting,
        };
        let mut built = BTreeMap::new();
        loop {
            if let Some((at, root)) = builder.waiting.pop_last() {
                built.insert(at, builder.build(at, root)?);
                Reason::limit("statements", built.len(), MAX_STATEMENTS)?;
            } else if let Some(call) = calls.pop() {
                if !builder.made.contains(&call) {
                    builder.define(call);
                }
            } else {
                break;
            }
        }
        let mut names = HashSet::new();
        for statement in built.into_values() {
            if !statement.domain.is_empty()? {
                let stem =
                    statement.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
                let letters = ('b'..='z')
                    .map(|letter| format!("_{letter}"))
                    .chain((26..).map(|number| format!("_{number}")));
                let mut candidates = [String::new()]
                    .into_iter()
                    .chain(letters)
                    .map(|suffix| format!("Stmt_{stem}{suffix}"));
                let name = candidates.find(|name| names.insert(name.clone())).unwrap_or_default();
                self.scop.statements.push(statement.renamed(&self.scop.ctx, name));
            }
        }
        if self.scop.depth() == 0 {
            Err(Reason::NoEffect.into())
        } else {
            Ok(self.scop.drop_needless_guards()?)
        }
    }

    fn add_scalar(&mut self, value: Value, suffix: &str, base: Base) -> ArrayId {
        self.scop.arrays.push(Array {
            name: self.array_name(value, suffix),
            source_name: value.array_name(),
            base,
            type_name: value.ty().text(),
            element: self.module.scalar(value.ty()).bytes(),
            strides: vec![],
            hoisted: vec![],
        });
        ArrayId(self.scop.arrays.len() - 1)
    }
}

impl Builder<'_, '_> {
    fn block_of(&self, value: Value) -> Block {
        self.extractor.region.blocks[self.extractor.positions[&value].0]
    }

    fn build(&mut self, at: Position, root: Root) -> Result<Statement, Rejection> {
        let block = self.extractor.region.blocks[at.0];
        let (Root::Instruction(value) | Root::Assign(_, value) | Root::Define(_, value)) = root;
        let origin =
            self.extractor.flow.origins.get(&value).filter(|_| value.block() == Some(block));
        let statement = Statement {
            name: origin.cloned().unwrap_or_else(|| block.label()),
            location: value.location().or(block.terminator().location()),
            loops: self
                .extractor
                .loops_around(block)
                .into_iter()
                .filter_map(|each| self.extractor.loop_id(each))
                .collect(),
            domain: self.extractor.domains.blocks[&block].domain.clone(),
            cases: self.extractor.cases(block)?,
            accesses: vec![],
            body: vec![],
        };
        let draft = &mut Draft {
            at,
            block,
            statement,
            values: HashMap::new(),
            predicates: HashMap::new(),
            made: HashMap::new(),
        };
        match root {
            Root::Instruction(writer) => self.write_memory(draft, writer)?,
            // Scalars are written even where a condition on data fails; nothing reads that value.
            Root::Assign(array, _) | Root::Define(array, _) => {
                let stored = if matches!(root, Root::Define(..)) {
                    self.compute(draft, value)?
                } else {
                    self.operand(draft, value)?
                };
                let access = self.scalar_access(draft, array, AccessKind::MustWrite, block)?;
                // Still, a loop that the source skips must cost nothing, and a division that it
                // skips must raise no exception.
                let guard = match draft.statement.has_hazard()
                    || draft.statement.skipped_from().is_some()
                {
                    true => self.guard(draft, block)?,
                    false => None,
                };
                self.push(draft, Op::Store(access), vec![stored], guard, value);
            }
        }
        // An operation that the effect does not need, such as the dead side of a phi, never runs.
        let running = draft.statement.slice(draft.statement.body.len() - 1);
        self.made.extend(running.iter().filter_map(|index| draft.made.get(index)));
        let place = |operation: &Operation| {
            self.extractor.positions.get(&self.extractor.ir_map.value(operation.value)).copied()
        };
        draft.statement.sort_reads_by(place);
        Ok(draft.statement.clone())
    }

    fn write_memory(&mut self, draft: &mut Draft, writer: Value) -> Result<(), Rejection> {
        let guard = self.guard(draft, draft.block)?;
        let sites = &self.sites[&writer];
        if writer.is(Opcode::LLVMStore) {
            let mut operands = vec![self.operand(draft, writer.operand(0))?];
            if sites[0].subscripts.is_none() {
                operands.push(self.operand(draft, writer.operand(1))?);
            }
            let access = self.memory_access(draft, &sites[0], draft.block)?;
            let index = self.push(draft, Op::Store(access), operands, guard, writer);
            draft.statement.body[index].scalar =
                self.extractor.module.scalar(writer.operand(0).ty());
            return Ok(());
        }
        let mut operands = vec![];
        for (index, argument) in writer.arguments().into_iter().enumerate() {
            let access = sites
                .get(index)
                .map(|site| self.memory_access(draft, site, draft.block))
                .transpose()?;
            operands.push(match access.filter(|_| sites[index].subscripts.is_some()) {
                Some(access) => self.push(draft, Op::Address(access), vec![], None, argument),
                None => self.operand(draft, argument)?,
            });
        }
        self.push(draft, Op::Compute(OpClass::Serial), operands, guard, writer);
        Ok(())
    }

    fn push(
        &mut self,
        draft: &mut Draft,
        op: Op,
        operands: Vec<usize>,
        guard: Option<usize>,
        value: Value,
    ) -> usize {
        let associative = associative_operator(value).filter(|_| matches!(op, Op::Compute(_)));
        let scalar = self.extractor.module.scalar(value.ty());
        draft.statement.body.push(Operation {
            op,
            operands,
            guard,
            value: self.extractor.value_id(value),
            scalar,
            associative,
        });
        draft.statement.body.len() - 1
    }

    /// The statement's instances in which `block` may have run.
    fn reach(&self, draft: &Draft, block: Block) -> Result<Set, Rejection> {
        let domain = &draft.statement.domain;
        if self.extractor.analyses.dominates(block, draft.block) {
            return Ok(domain.clone());
        }
        let around = self.extractor.loops_around(block);
        let is_shared = |each: &&_| self.extractor.analyses.contains(**each, draft.block);
        let shared = around.iter().take_while(is_shared).count();
        let ran = &self.extractor.domains.blocks[&block].domain;
        let ran = ran.project_out(Dim::Out, shared, around.len() - shared);
        Ok(domain.intersect(&Extractor::lift(&ran, draft.statement.depth())?))
    }

    fn scalar_access(
        &self,
        draft: &mut Draft,
        array: ArrayId,
        kind: AccessKind,
        block: Block,
    ) -> Result<usize, Rejection> {
        let name = self.extractor.scop.ctx.id(&self.extractor.scop[array].name);
        let relation = self.reach(draft, block)?.as_domain().set_tuple_id(Dim::Out, &name);
        draft.statement.accesses.push(Access { array, kind, subscripts: Some(vec![]), relation });
        Ok(draft.statement.accesses.len() - 1)
    }

    fn memory_access(
        &self,
        draft: &mut Draft,
        site: &Access,
        block: Block,
    ) -> Result<usize, Rejection> {
        let deeper = draft.statement.depth() - self.extractor.depth(block);
        let subscripts = site
            .subscripts
            .as_ref()
            .map(|all| all.iter().map(|each| each.add_dims(Dim::In, deeper)).collect());
        let relation = match block == draft.block {
            true => site.relation.clone(),
            false => site
                .relation
                .add_dims(Dim::In, deeper)
                .intersect_domain(&draft.statement.domain)
                .coalesce(),
        };
        draft.statement.accesses.push(Access { subscripts, relation, ..site.clone() });
        Ok(draft.statement.accesses.len() - 1)
    }

    fn read_scalar(
        &mut self,
        draft: &mut Draft,
        array: ArrayId,
        value: Value,
    ) -> Result<usize, Rejection> {
        let access = self.scalar_access(draft, array, AccessKind::Read, self.block_of(value))?;
        Ok(self.push(draft, Op::Load(access), vec![], None, value))
    }

    fn read_variable(
        &mut self,
        draft: &mut Draft,
        variable: usize,
        value: Value,
    ) -> Result<usize, Rejection> {
        if !self.variable_arrays.contains_key(&variable) {
            let (phi, writes) = &self.variables.all[variable];
            let array = self.extractor.add_scalar(*phi, "__phi", Base::Scalar);
            self.variable_arrays.insert(variable, array);
            for write in writes.iter().filter(|write| !write.redundant) {
                self.waiting.insert(write.at, Root::Assign(array, write.value));
            }
        }
        self.read_scalar(draft, self.variable_arrays[&variable], value)
    }

    fn define(&mut self, value: Value) -> ArrayId {
        *self.defined.entry(value).or_insert_with(|| {
            let array = self.extractor.add_scalar(value, "", Base::Scalar);
            self.waiting.insert(self.extractor.positions[&value], Root::Define(array, value));
            array
        })
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.extractor.is_inside(value)
            || value.is(Opcode::LLVMLoad) && !self.sites.contains_key(&value)
    }

    /// The operation that gives `value` in the statement.
    fn operand(&mut self, draft: &mut Draft, value: Value) -> Result<usize, Rejection> {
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
        } else if let Some(variable) = self.extractor.holder(&self.variables, value, draft.at) {
            self.read_variable(draft, variable, value)?
        } else if self.defined.contains_key(&value) || !self.can_recompute(draft, value)? {
            let array = self.define(value);
            self.read_scalar(draft, array, value)?
        } else {
            self.compute(draft, value)?
        };
        draft.values.insert(value, index);
        Ok(index)
    }

    /// Whether computing `value` in the statement gives the same result, at a fair price.
    fn can_recompute(&self, draft: &Draft, value: Value) -> Result<bool, Rejection> {
        let extractor = &*self.extractor;
        let (since, block) = (extractor.positions[&value], self.block_of(value));
        if !extractor
            .loops_around(block)
            .iter()
            .all(|each| extractor.analyses.contains(*each, draft.block))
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
            if let Some((variable, _)) = extractor.home(&self.variables, part) {
                let mut writes =
                    self.variables.all[variable].1.iter().filter(|write| !write.redundant);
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
                (Some(Opcode::LLVMLoad), _) if self.sites[&part][0].subscripts.is_some() => vec![],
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
        let (read, around) = (&self.sites[&load][0], extractor.loops_around(self.block_of(load)));
        for writer in extractor
            .writers
            .iter()
            .filter(|writer| extractor.intervenes(extractor.positions[*writer], since, at))
        {
            let write = &self.sites[writer][0];
            if write.array == read.array {
                let shared = extractor
                    .loops_around(self.block_of(*writer))
                    .iter()
                    .zip(&around)
                    .take_while(|(one, other)| one == other)
                    .count();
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

    /// Does in the statement what the instruction `value` does.
    fn compute(&mut self, draft: &mut Draft, value: Value) -> Result<usize, Rejection> {
        let block = self.block_of(value);
        if value.is(Opcode::LLVMPHI) {
            return self.compute_phi(draft, value);
        }
        let doer = complex_call(value).unwrap_or(value);
        let guard = if doer.is_speculatable() && !value.is(Opcode::LLVMLoad) {
            None
        } else {
            self.guard(draft, block)?
        };
        if let Some(site) = self.sites.get(&value).map(|sites| &sites[0]) {
            let address = site
                .subscripts
                .is_none()
                .then(|| self.operand(draft, value.operand(0)))
                .transpose()?;
            let access = self.memory_access(draft, site, block)?;
            return Ok(self.push(
                draft,
                Op::Load(access),
                address.into_iter().collect(),
                guard,
                value,
            ));
        }
        let fused = certainly_fused(value, self.extractor.analyses);
        self.extractor.ir_map.fused.extend(fused.map(|fused| (value, fused)));
        if must_be_rounded(value, self.extractor.analyses) {
            self.extractor.ir_map.rounded.insert(value);
        }
        let operands = fused
            .map_or_else(|| doer.arguments(), |fused| fused.operands.to_vec())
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
        let (own, user) =
            (&self.extractor.domains.blocks[&block], &self.extractor.domains.blocks[&draft.block]);
        let is_beside = matches!(op, Op::Library(_))
            && user.exact
            && self.extractor.loops_around(block) == self.extractor.loops_around(draft.block);
        if own.leader == user.leader || is_beside && own.domain.is_subset(&user.domain)? {
            draft.made.insert(draft.statement.body.len(), value);
        }
        Ok(self.push(draft, op, operands, guard, value))
    }

    fn compute_phi(&mut self, draft: &mut Draft, phi: Value) -> Result<usize, Rejection> {
        let block = self.block_of(phi);
        if let Some((variable, _)) = self.extractor.home(&self.variables, phi) {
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
