//! Finds the values that do not change while the region runs, including those that it loads.
//!
//! ```text
//! for (i = 0; i < v->size; i++)    =>    size = v->size; data = v->data;
//!   v->data[i] = 0;                      for (i = 0; i < size; i++) data[i] = 0;
//! ```
//!
//! A load counts as invariant when its address does. The guard's overlap check then shows that the
//! region never writes there. Instructions that compute the same value share one invariant, which
//! is found by value numbering. Each such instruction is a *site* of the invariant.

use super::assumptions::PendingAssumption;
use super::{Extractor, InvariantSource};
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Opcode, Scev, Type, Value};
use crate::llvm::classify::effects::Effect;
use crate::scev::{Invalid, InvariantId};
use crate::scop::{AssumptionKind, HoistCondition, Invariant, Op, Reason, Rejection};
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};

/// How deep the search follows the operands of an instruction.
const MAX_CHAIN: usize = 32;

#[derive(Default)]
pub(super) struct Invariants {
    by_value: HashMap<Value, Result<InvariantId, Invalid>>,
    by_expression: HashMap<Scev, InvariantId>,
    by_key: HashMap<ValueKey, InvariantId>,
    /// The instructions that compute each one.
    sites: HashMap<InvariantId, Vec<Value>>,
    /// How deep the search is at present.
    chain: usize,
}

/// How an invariant is computed from its operands.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Computation {
    /// By an instruction, for which this is LLVM's name of the opcode or of the callee.
    Instruction(String),
    /// By a load, ahead of the loop that swaps the value with another.
    LoadBeforeSwap,
    /// By a load from a table of rows, at `offset` in an entry. See
    /// [`RowLength`](crate::scop::RowLength) for the other fields.
    RowLength { width: u32, offset: i64, stride: i64, start: Option<i64> },
}

/// Instructions with the same key have the same value.
#[derive(PartialEq, Eq, Hash)]
struct ValueKey {
    kind: Computation,
    /// The type of the result, and the type that a `getelementptr` steps over.
    types: (Type, Option<Type>),
    operands: Vec<InvariantId>,
    /// The instruction itself, if the other fields do not determine its value, as with a comparison
    /// and its predicate. It then shares its invariant with no other.
    unique: Option<Value>,
}

impl Extractor<'_> {
    fn add_invariant(
        &mut self,
        source: InvariantSource,
        operands: Vec<InvariantId>,
    ) -> InvariantId {
        self.ir_map.invariants.push(source);
        let source_name = match source {
            InvariantSource::Outside(value) | InvariantSource::Inside(value) => {
                value.variable_name()
            }
            InvariantSource::Expression(_) => None,
        };
        let field = match source {
            InvariantSource::Outside(load) | InvariantSource::Inside(load)
                if load.is(Opcode::LLVMLoad) =>
            {
                Some(load.operand(0).without_constant_offsets(self.module).1)
            }
            _ => None,
        };
        let is_false = matches!(source, InvariantSource::Outside(value) if value == self.module.integer(1).zero());
        self.scop.invariants.push(Invariant {
            is_false,
            source_name,
            operands,
            field,
            ..Invariant::default()
        });
        InvariantId(self.scop.invariants.len() - 1)
    }

    /// The invariant for an expression over values from outside the region.
    pub(super) fn invariant_expression(&mut self, scev: Scev) -> InvariantId {
        if let Some(known) = self.invariants.by_expression.get(&scev) {
            return *known;
        }
        let id = self.add_invariant(InvariantSource::Expression(scev), vec![]);
        self.invariants.by_expression.insert(scev, id);
        id
    }

    /// The invariant that `value` is, or the reason why it may vary.
    pub(super) fn invariant(&mut self, value: Value) -> Result<InvariantId, Invalid> {
        if let Some(known) = self.invariants.by_value.get(&value) {
            return known.clone();
        }
        let found = match self.is_inside(value) {
            false => Ok(self.add_invariant(InvariantSource::Outside(value), vec![])),
            true if self.invariants.chain == MAX_CHAIN => Err(Invalid::TooComplex),
            true => {
                self.invariants.chain += 1;
                let found = self
                    .invariant_instruction(value)
                    .or_else(|why| self.row_length_of(value).ok_or(why));
                self.invariants.chain -= 1;
                found
            }
        };
        self.invariants.by_value.insert(value, found.clone());
        found
    }

    fn invariant_instruction(&mut self, instruction: Value) -> Result<InvariantId, Invalid> {
        use Opcode::*;
        let varying = match self.effect(instruction) {
            _ if instruction.is(LLVMPHI) => return Err(Invalid::Carried),
            Effect::Load if self.is_overwritten(instruction) => return Err(Invalid::Loaded),
            Effect::Load => match self.loaded_at_start(instruction) {
                Some(earlier) => return self.invariant(earlier),
                None => Invalid::Loaded,
            },
            Effect::Pure => Invalid::Operation(instruction.kind_name()),
            _ => return Err(Invalid::Operation(instruction.kind_name())),
        };
        let cause = |why| if why == Invalid::Loaded { why } else { varying.clone() };
        let operands = instruction
            .arguments()
            .into_iter()
            .map(|operand| self.invariant(operand).map_err(cause));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let is_unique = matches!(
            instruction.opcode(),
            Some(
                LLVMICmp
                    | LLVMFCmp
                    | LLVMExtractValue
                    | LLVMInsertValue
                    | LLVMShuffleVector
                    | LLVMFreeze
            )
        );
        let key = ValueKey {
            kind: Computation::Instruction(instruction.kind_name()),
            types: (instruction.ty(), instruction.stepped_type()),
            operands,
            unique: is_unique.then_some(instruction),
        };
        // The guard may compute what can trap only if it can tell when the original does. Under a
        // branch on data it cannot.
        let is_exact = |block| self.domains.blocks.get(&block).is_some_and(|facts| facts.exact);
        let is_new = !self.invariants.by_key.contains_key(&key);
        if is_new && self.may_trap(instruction) && !instruction.block().is_some_and(is_exact) {
            return Err(varying);
        }
        Ok(self.invariant_of(key, instruction))
    }

    /// Makes a call that may set `errno` an invariant, if its operands are, and it runs in every iteration.
    pub(super) fn invariant_call(&mut self, call: Value) -> Option<InvariantId> {
        call.block().filter(|block| self.domains.blocks[block].exact && self.depth(*block) > 0)?;
        let operands = call.arguments().into_iter().map(|operand| self.invariant(operand).ok());
        let operands = operands.collect::<Option<Vec<_>>>()?;
        // In `a[i] = 0; b[i] = exp(*p);` the store might change `*p`. The guard would then call `exp` on a
        // value that the original never passes.
        let follows_store =
            self.writers.iter().any(|writer| self.positions[writer] < self.positions[&call]);
        if follows_store
            && operands
                .iter()
                .any(|operand| self.is_load(*operand) || self.depends_on_load(*operand))
        {
            return None;
        }
        let id = self.shared_invariant(Computation::Instruction(call.kind_name()), call, operands);
        self.invariants.by_value.insert(call, Ok(id));
        self.scop.invariants[id.0].may_set_errno = true;
        Some(id)
    }

    /// One invariant for all instructions of one `kind` with these operands.
    pub(super) fn shared_invariant(
        &mut self,
        kind: Computation,
        site: Value,
        operands: Vec<InvariantId>,
    ) -> InvariantId {
        let key = ValueKey { kind, types: (site.ty(), None), operands, unique: None };
        self.invariant_of(key, site)
    }

    fn invariant_of(&mut self, key: ValueKey, site: Value) -> InvariantId {
        let known = self.invariants.by_key.get(&key).copied();
        let id = known.unwrap_or_else(|| {
            self.add_invariant(InvariantSource::Inside(site), key.operands.clone())
        });
        self.invariants.by_key.insert(key, id);
        self.invariants.sites.entry(id).or_default().push(site);
        id
    }

    pub(super) fn sites_of(&self, id: InvariantId) -> &[Value] {
        &self.invariants.sites[&id]
    }

    /// A load of the same address just before the region, with no write in between. As two
    /// invariants, two loads of one pointer would give two arrays that overlap.
    fn loaded_at_start(&self, load: Value) -> Option<Value> {
        let place = |instruction: Value| {
            Some((self.evolution.of(instruction.operand(0), None)?, instruction.ty()))
        };
        let before = self
            .region
            .first()
            .instructions()
            .into_iter()
            .rev()
            .filter(|instruction| instruction.touches_memory());
        let is_plain = |instruction: &Value| {
            instruction.is(Opcode::LLVMLoad)
                && !instruction.is_volatile()
                && !instruction.is_atomic()
        };
        let is_fixed =
            load.operand(0).block().is_none_or(|block| !self.block_index.contains_key(&block));
        before
            .take_while(is_plain)
            .find(|instruction| is_fixed && place(*instruction) == place(load))
    }

    /// Whether a write to the same object may change what `load` reads. If so, the guard's overlap
    /// check would probably fail.
    fn is_overwritten(&self, load: Value) -> bool {
        let object = load.operand(0).underlying_object();
        let target = |writer: Value| {
            writer.operand(u32::from(writer.is(Opcode::LLVMStore))).underlying_object()
        };
        self.writers
            .iter()
            .any(|writer| target(*writer) == object && self.analyses.may_clobber(*writer, load))
    }

    fn may_trap(&self, instruction: Value) -> bool {
        !instruction.is_speculatable() && !self.was_loaded_before(instruction)
    }

    /// Whether `load` reads through a `noalias readonly` argument, which the function has already
    /// read before the region. That memory cannot have been freed since, so the load cannot trap.
    fn was_loaded_before(&self, load: Value) -> bool {
        if !load.is(Opcode::LLVMLoad) || !load.operand(0).is_argument() {
            return false;
        }
        let lasting = |(index, argument): (usize, &Value)| {
            *argument == load.operand(0)
                && ["noalias", "readonly"]
                    .iter()
                    .all(|name| self.function.parameter_has_attribute(index, name))
        };
        let earlier = |user: Value| {
            let before = user
                .block()
                .is_some_and(|block| self.analyses.dominates(block, self.region.first()));
            before && user.is(Opcode::LLVMLoad) && user.ty() == load.ty()
        };
        self.function.parameters().iter().enumerate().any(lasting)
            && load.operand(0).users().into_iter().any(earlier)
    }

    /// The invariants in the parameters and in `roots`, with all that they are computed from.
    pub(super) fn used_invariants(
        &self,
        roots: impl IntoIterator<Item = InvariantId>,
    ) -> BTreeSet<InvariantId> {
        let parameters =
            self.translator.parameters.iter().flat_map(|parameter| parameter.expr.invariants());
        let mut waiting: Vec<InvariantId> = parameters.chain(roots).collect();
        let mut used = BTreeSet::new();
        while let Some(id) = waiting.pop() {
            if used.insert(id) {
                waiting.extend(&self.scop.invariants[id.0].operands);
            }
        }
        used
    }

    /// The invariant that `value` is already known to be.
    pub(super) fn known_invariant(&self, value: Value) -> Option<InvariantId> {
        self.invariants.by_value.get(&value)?.clone().ok()
    }

    /// Says, for each invariant that may trap, when the original computes it.
    pub(super) fn finish_invariants(&mut self) -> Result<(), Rejection> {
        let bases = self.scop.arrays.iter().flat_map(|array| array.base.pointers());
        let operations = self.scop.statements.iter().flat_map(|statement| &statement.body);
        let operands = operations.filter_map(|operation| {
            if let Op::Invariant(id) = operation.op { Some(id) } else { None }
        });
        let mut loads: Vec<Value> = vec![];
        for id in self.used_invariants(bases.chain(operands)) {
            let InvariantSource::Inside(instruction) = self.source(id) else { continue };
            let is_length = self.scop.invariants[id.0].length.is_some();
            if is_length || self.may_trap(instruction) {
                self.scop.invariants[id.0].risk = Some(self.risk(id, instruction, &loads)?);
            }
            if instruction.is(Opcode::LLVMLoad) {
                loads.push(instruction);
            }
        }
        Ok(())
    }

    fn is_load(&self, id: InvariantId) -> bool {
        matches!(self.source(id), InvariantSource::Inside(value) if value.is(Opcode::LLVMLoad))
    }

    /// Whether an invariant is computed from a load inside the region, directly or not.
    fn depends_on_load(&self, id: InvariantId) -> bool {
        let operands_of = |id: &InvariantId| self.scop.invariants[id.0].operands.clone();
        let mut operands = operands_of(&id);
        while !operands.is_empty() && !operands.iter().any(|operand| self.is_load(*operand)) {
            operands = operands.iter().flat_map(operands_of).unique().collect();
        }
        !operands.is_empty()
    }

    /// Works out for which parameters the original computes `instruction`, which may trap.
    /// `earlier` are the hoisted loads that its operands, or the branches that lead to it, may
    /// depend on.
    fn risk(
        &self,
        id: InvariantId,
        instruction: Value,
        earlier: &[Value],
    ) -> Result<HoistCondition, Rejection> {
        let clobbers =
            |writer: &&Value| earlier.iter().any(|load| self.analyses.may_clobber(**writer, *load));
        let first_clobber = self.writers.iter().find(clobbers).map(|writer| self.positions[writer]);
        let depends_on_load = self.depends_on_load(id);
        let (sites, is_length) = (self.sites_of(id), self.scop.invariants[id.0].length.is_some());
        let mut risk = HoistCondition {
            computed: vec![],
            needed: self.scop.context.space().empty(),
            after: vec![],
        };
        for site in sites {
            let facts = &self.domains.blocks[&self.region.blocks[self.positions[site].0]];
            risk.needed = risk.needed.union(&facts.domain.params()).coalesce();
            // A store may change a loaded operand. Only a site that comes before every such store,
            // in the first iteration, certainly sees the value that the guard loads.
            let follows_clobber =
                depends_on_load && first_clobber.is_some_and(|first| first < self.positions[site]);
            // The guard reads the length of rows where the first site reads it in the first
            // iteration.
            if facts.exact && !follows_clobber && (!is_length || *site == instruction) {
                let fixed_counters = if is_length || first_clobber.is_some() && depends_on_load {
                    facts.domain.dim(Dim::Out)?
                } else {
                    0
                };
                let certain = (0..fixed_counters)
                    .fold(facts.domain.clone(), |set: Set, position| {
                        set.fix(Dim::Out, position, 0)
                    });
                risk.computed.push(certain.params().coalesce());
            }
        }
        if risk.computed.is_empty() {
            return Err(Reason::UnsafeHoist.at(instruction.location()));
        }
        let first = sites.iter().map(|site| self.positions[site].0).min();
        let precedes = |pending: &&PendingAssumption| {
            pending.kind == AssumptionKind::CheckPasses
                && Some(self.block_index[&pending.block]) < first
        };
        risk.after =
            self.pending.iter().filter(precedes).filter_map(|pending| pending.recorded).collect();
        Ok(risk)
    }
}
