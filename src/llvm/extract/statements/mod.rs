//! Makes one statement for each store, which holds all that the stored value is computed from.
//!
//! ```text
//! t = a[i] * 2;
//! b[i] = t;          =>    S0: b[i] = a[i] * 2;
//! c[i] = t + 1;            S1: c[i] = a[i] * 2 + 1;
//! ```
//!
//! A value is recomputed in each statement that uses it, wherever that gives the same result, so
//! that no scalar ties the statements to each other. Otherwise it gets a statement and a scalar of
//! its own. `operands` makes that choice, `chains` adds the terms of ordered sums, and
//! `predicates` turns branches into predicates.

mod chains;
mod inputs;
mod operands;
mod predicates;

use super::accesses::AccessesByInstruction;
use super::variables::{EDGE, Variable, Variables};
use super::{Extractor, Position};
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Block, Opcode, Value};
use crate::llvm::classify::effects::associative_operator;

use crate::scop::{
    Access, AccessKind, Array, ArrayId, Base, Op, OpClass, Operation, Reason, Rejection, Statement,
};
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, HashSet};

pub(super) const MAX_STATEMENTS: usize = 48;

/// The one effect of a statement.
#[derive(Clone, Copy)]
enum Root {
    /// A store, or a call such as `memset`.
    Instruction(Value),
    /// Writes the value to the scalar of a variable or of a result.
    Assign(ArrayId, Value),
    /// Computes the value where the source does, into its own scalar.
    Define(ArrayId, Value),
}

/// Builds all statements of a region.
struct Builder<'e, 'a> {
    extractor: &'e mut Extractor<'a>,
    accesses: &'e AccessesByInstruction,
    variables: Variables,
    /// The scalar of each variable that some statement reads. Other variables need no writes.
    variable_arrays: HashMap<usize, ArrayId>,
    /// The scalars of the values that have a statement of their own.
    defined: HashMap<Value, ArrayId>,
    /// The costly terms of chains. Each gets its own statement, though its user could compute it.
    kept_apart: HashSet<Value>,
    /// The values that some statement computes whenever the source does. A call that may set
    /// `errno` needs a statement of its own unless it is among them.
    always_computed: HashSet<Value>,
    /// The statements still to build. The last is built first, so that the earlier ones can read
    /// the scalars that it turns out to need.
    waiting: BTreeMap<Position, Root>,
}

/// The statement being built.
struct Draft {
    at: Position,
    block: Block,
    statement: Statement,
    /// The operation that gives each value, by its index in the body.
    values: HashMap<Value, usize>,
    /// The operation that tells whether a block ran, or `None` if it always did.
    predicates: HashMap<Block, Option<usize>>,
    /// The operations that compute a value whenever the source does, each with that value.
    always_computed: HashMap<usize, Value>,
    /// The operations with several uses from blocks that may not run, each with its block's predicate.
    shared: BTreeMap<usize, usize>,
}

impl Extractor<'_> {
    pub(super) fn build_statements(
        &mut self,
        accesses: &AccessesByInstruction,
    ) -> Result<(), Rejection> {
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
        let mut calls = self.errno_calls().map(|(call, _)| call).collect_vec();
        let variables = self.find_variables();
        let mut builder = Builder {
            extractor: self,
            accesses,
            variables,
            variable_arrays: HashMap::new(),
            defined: HashMap::new(),
            kept_apart: HashSet::new(),
            always_computed: HashSet::new(),
            waiting,
        };
        let mut built = BTreeMap::new();
        loop {
            if let Some((at, root)) = builder.waiting.pop_last() {
                built.insert(at, builder.build(at, root)?);
                Reason::limit("statements", built.len(), MAX_STATEMENTS)?;
            } else if let Some(call) = calls.pop() {
                if !builder.always_computed.contains(&call) {
                    builder.define(call);
                }
            } else {
                break;
            }
        }
        let mut names = HashSet::new();
        for statement in built.into_values() {
            if !statement.domain.is_empty()? {
                let name = unique_name(&statement.name, &mut names);
                let statement = statement.renamed(&self.scop.ctx, name);
                if !self.flow.is_for_speed {
                    self.scop.scalar_inputs.extend(self.scalar_inputs(&statement));
                }
                self.scop.statements.push(statement);
            }
        }
        if self.scop.depth() == 0 {
            Err(Reason::NoEffect.into())
        } else {
            Ok(self.scop.drop_needless_predicates()?)
        }
    }

    pub(super) fn add_scalar(&mut self, value: Value, suffix: &str, base: Base) -> ArrayId {
        self.scop.arrays.push(Array {
            name: self.array_name(value, suffix),
            source_name: value.array_name(),
            declared_name: value.variable_name(),
            base,
            type_name: value.ty().text(),
            element_bytes: self.module.scalar(value.ty()).bytes(),
            strides: vec![],
            hoisted: vec![],
            data_offsets: vec![],
            flipped_bits: 0,
        });
        ArrayId(self.scop.arrays.len() - 1)
    }
}

/// Names the statements of one block `Stmt_body`, `Stmt_body_b`, `Stmt_body_c` and so on.
fn unique_name(block: &str, taken: &mut HashSet<String>) -> String {
    let stem = block.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let letters = ('b'..='z').map(|letter| format!("_{letter}"));
    let numbers = (26..).map(|number| format!("_{number}"));
    let suffixes = std::iter::once(String::new()).chain(letters).chain(numbers);
    let mut candidates = suffixes.map(|suffix| format!("Stmt_{stem}{suffix}"));
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

impl Builder<'_, '_> {
    fn block_of(&self, value: Value) -> Block {
        self.extractor.region.blocks[self.extractor.positions[&value].0]
    }

    fn build(&mut self, at: Position, root: Root) -> Result<Statement, Rejection> {
        let block = self.extractor.region.blocks[at.0];
        self.kept_apart.extend(self.costly_terms(root));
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
                .filter_map(|around| self.extractor.loop_id(around))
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
            always_computed: HashMap::new(),
            shared: BTreeMap::new(),
        };
        match root {
            Root::Instruction(writer) => self.write_memory(draft, writer)?,
            // A scalar is written even where a condition on data fails, since nothing reads it
            // then.
            Root::Assign(array, _) | Root::Define(array, _) => {
                let stored = if matches!(root, Root::Define(..)) {
                    self.compute(draft, value)?
                } else {
                    self.operand(draft, value)?
                };
                let access = self.scalar_access(draft, array, AccessKind::MustWrite, block)?;
                // The write gets a predicate all the same if it is in a loop that the source may skip,
                // which must then cost nothing, or if it could raise a floating-point exception.
                let predicate = match draft.statement.has_hazard()
                    || draft.statement.skipped_from().is_some()
                {
                    true => self.predicate(draft, block)?,
                    false => None,
                };
                self.push(draft, Op::Store(access), vec![stored], predicate, value);
            }
        }
        draft.statement.predicate_where_uses_differ(&draft.shared);
        // An operation that the effect does not need, such as the dead side of a phi, never runs.
        let running = draft.statement.slice(draft.statement.body.len() - 1);
        self.always_computed
            .extend(running.iter().filter_map(|index| draft.always_computed.get(index)));
        let place = |operation: &Operation| {
            self.extractor.positions.get(&self.extractor.ir_map.value(operation.value)).copied()
        };
        draft.statement.sort_accesses_by(place);
        Ok(draft.statement.clone())
    }

    fn write_memory(&mut self, draft: &mut Draft, writer: Value) -> Result<(), Rejection> {
        let predicate = self.predicate(draft, draft.block)?;
        let accesses = &self.accesses[&writer];
        if writer.is(Opcode::LLVMStore) {
            let mut operands = vec![self.operand(draft, writer.operand(0))?];
            if accesses[0].subscripts.is_none() {
                operands.push(self.operand(draft, writer.operand(1))?);
            }
            let access = self.memory_access(draft, &accesses[0], draft.block)?;
            let index = self.push(draft, Op::Store(access), operands, predicate, writer);
            draft.statement.body[index].scalar =
                self.extractor.module.scalar(writer.operand(0).ty());
            return Ok(());
        }
        // This is a call such as `memcpy`, whose first arguments are the pointers of its accesses.
        let mut operands = vec![];
        for (index, argument) in writer.arguments().into_iter().enumerate() {
            let access = accesses
                .get(index)
                .map(|access| self.memory_access(draft, access, draft.block))
                .transpose()?;
            operands.push(match access.filter(|_| accesses[index].subscripts.is_some()) {
                Some(access) => self.push(draft, Op::Address(access), vec![], None, argument),
                None => self.operand(draft, argument)?,
            });
        }
        self.push(draft, Op::Compute(OpClass::Serial), operands, predicate, writer);
        Ok(())
    }

    /// Appends an operation that stands for `value` to the body, and returns its index.
    fn push(
        &mut self,
        draft: &mut Draft,
        op: Op,
        operands: Vec<usize>,
        predicate: Option<usize>,
        value: Value,
    ) -> usize {
        let associative = associative_operator(value).filter(|_| matches!(op, Op::Compute(_)));
        let scalar = self.extractor.module.scalar(value.ty());
        draft.statement.body.push(Operation {
            op,
            operands,
            predicate,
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
        let is_shared = |outer: &&_| self.extractor.analyses.contains(**outer, draft.block);
        let shared = around.iter().take_while(is_shared).count();
        let ran = &self.extractor.domains.blocks[&block].domain;
        let ran = ran.project_out(Dim::Out, shared, around.len() - shared);
        Ok(domain.intersect(&Extractor::lift(&ran, draft.statement.depth())?))
    }

    /// Adds an access to a scalar, in the instances in which `block` may have run. Returns its
    /// index.
    fn scalar_access(
        &self,
        draft: &mut Draft,
        array: ArrayId,
        kind: AccessKind,
        block: Block,
    ) -> Result<usize, Rejection> {
        let name = self.extractor.scop.ctx.id(&self.extractor.scop[array].name);
        let relation = self.reach(draft, block)?.as_domain().set_tuple_id(Dim::Out, &name);
        draft.statement.accesses.push(Access {
            array,
            kind,
            subscripts: Some(vec![]),
            relation,
            is_hoisted: false,
        });
        Ok(draft.statement.accesses.len() - 1)
    }

    /// Adds the access of an instruction in `block`, and returns its index. The statement may lie
    /// in more loops than the instruction does.
    fn memory_access(
        &self,
        draft: &mut Draft,
        access: &Access,
        block: Block,
    ) -> Result<usize, Rejection> {
        let deeper = draft.statement.depth() - self.extractor.depth(block);
        let subscripts = access.subscripts.as_ref().map(|subscripts| {
            subscripts.iter().map(|subscript| subscript.add_dims(Dim::In, deeper)).collect()
        });
        let relation = match block == draft.block {
            true => access.relation.clone(),
            false => access
                .relation
                .add_dims(Dim::In, deeper)
                .intersect_domain(&draft.statement.domain)
                .coalesce(),
        };
        draft.statement.accesses.push(Access {
            subscripts,
            relation,
            is_hoisted: deeper > 0,
            ..access.clone()
        });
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

    /// The first read of a variable also creates its scalar, and queues the statements that write
    /// it.
    fn read_variable(
        &mut self,
        draft: &mut Draft,
        variable: usize,
        value: Value,
    ) -> Result<usize, Rejection> {
        if !self.variable_arrays.contains_key(&variable) {
            let Variable { phi, writes } = &self.variables.list[variable];
            let array = self.extractor.add_scalar(*phi, "__phi", Base::Scalar);
            self.variable_arrays.insert(variable, array);
            for write in writes.iter().filter(|write| !write.redundant) {
                self.waiting.insert(write.at, Root::Assign(array, write.value));
            }
        }
        self.read_scalar(draft, self.variable_arrays[&variable], value)
    }

    /// The scalar of `value`. The first call queues the statement that computes it.
    fn define(&mut self, value: Value) -> ArrayId {
        *self.defined.entry(value).or_insert_with(|| {
            let array = self.extractor.add_scalar(value, "", Base::Scalar);
            self.waiting.insert(self.extractor.positions[&value], Root::Define(array, value));
            self.extractor
                .scop
                .terms_of_chains
                .extend(self.kept_apart.contains(&value).then_some(array));
            array
        })
    }
}
