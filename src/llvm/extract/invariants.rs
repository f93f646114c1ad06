//! Values that do not change while the region runs, loads among them.
//!
//! A load counts as invariant when its address does. That the region never writes there is left to
//! the guard's overlap check.

use super::{Extractor, InvariantSource};
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Opcode, Scev, Type, Value};
use crate::llvm::detect::effects::Effect;
use crate::scev::{Invalid, InvariantId};
use crate::scop::{AssumptionKind, Invariant, Op, Reason, Rejection, Risk};
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};

const MAX_CHAIN: usize = 32;

#[derive(Default)]
pub(super) struct Invariants {
    by_value: HashMap<Value, Result<InvariantId, Invalid>>,
    by_expression: HashMap<Scev, InvariantId>,
    by_shape: HashMap<Shape, InvariantId>,
    /// The instructions that compute each one.
    sites: HashMap<InvariantId, Vec<Value>>,
    chain: usize,
}

/// Instructions of one shape have one value.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    kind: String,
    types: (Type, Option<Type>),
    operands: Vec<InvariantId>,
    /// For the kinds whose meaning has more parts, such as a predicate: the instruction itself.
    only: Option<Value>,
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
        self.scop.invariants.push(Invariant { source_name, operands, ..Invariant::default() });
        InvariantId(self.scop.invariants.len() - 1)
    }

    pub(super) fn expression(&mut self, scev: Scev) -> InvariantId {
        if let Some(known) = self.invariants.by_expression.get(&scev) {
            return *known;
        }
        let id = self.add_invariant(InvariantSource::Expression(scev), vec![]);
        self.invariants.by_expression.insert(scev, id);
        id
    }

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
        let special = matches!(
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
        let shape = Shape {
            kind: instruction.kind_name(),
            types: (instruction.ty(), instruction.stepped_type()),
            operands,
            only: special.then_some(instruction),
        };
        let is_exact = |block| self.domains.blocks.get(&block).is_some_and(|facts| facts.exact);
        let is_new = !self.invariants.by_shape.contains_key(&shape);
        if is_new && self.may_trap(instruction) && !instruction.block().is_some_and(is_exact) {
            return Err(varying);
        }
        Ok(self.invariant_of(shape, instruction))
    }

    /// One invariant for all instructions of one `kind` with these operands.
    pub(super) fn shared_invariant(
        &mut self,
        kind: String,
        site: Value,
        operands: Vec<InvariantId>,
    ) -> InvariantId {
        let shape = Shape { kind, types: (site.ty(), None), operands, only: None };
        self.invariant_of(shape, site)
    }

    fn invariant_of(&mut self, shape: Shape, site: Value) -> InvariantId {
        let known = self.invariants.by_shape.get(&shape).copied();
        let id = known.unwrap_or_else(|| {
            self.add_invariant(InvariantSource::Inside(site), shape.operands.clone())
        });
        self.invariants.by_shape.insert(shape, id);
        self.invariants.sites.entry(id).or_default().push(site);
        id
    }

    pub(super) fn sites_of(&self, id: InvariantId) -> &[Value] {
        &self.invariants.sites[&id]
    }

    /// A load of the same place just before the region. Taken apart, two loads of one pointer would
    /// be two arrays that overlap.
    fn loaded_at_start(&self, load: Value) -> Option<Value> {
        let place = |each: Value| Some((self.evolution.of(each.operand(0), None)?, each.ty()));
        let before = self
            .region
            .first()
            .instructions()
            .into_iter()
            .rev()
            .filter(|each| each.touches_memory());
        let is_plain =
            |each: &Value| each.is(Opcode::LLVMLoad) && !each.is_volatile() && !each.is_atomic();
        let is_fixed =
            load.operand(0).block().is_none_or(|block| !self.block_index.contains_key(&block));
        before.take_while(is_plain).find(|each| is_fixed && place(*each) == place(load))
    }

    /// Whether the guard would be likely to find the load's address written.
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

    /// Whether the function has already read this place of an argument that cannot be freed.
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

    /// The invariants that parameters and bases are computed from.
    pub(super) fn used_invariants(
        &self,
        more: impl IntoIterator<Item = InvariantId>,
    ) -> BTreeSet<InvariantId> {
        let parameters =
            self.translator.parameters.iter().flat_map(|parameter| parameter.expr.invariants());
        let mut waiting: Vec<InvariantId> = parameters.chain(more).collect();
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

    /// `earlier` are the hoisted loads on which reaching `instruction`, or its operands, may depend.
    fn risk(
        &self,
        id: InvariantId,
        instruction: Value,
        earlier: &[Value],
    ) -> Result<Risk, Rejection> {
        let clobbers =
            |writer: &&Value| earlier.iter().any(|load| self.analyses.may_clobber(**writer, *load));
        let first_clobber = self.writers.iter().find(clobbers).map(|writer| self.positions[writer]);
        let is_load = |operand: &InvariantId| matches!(self.source(*operand), InvariantSource::Inside(value) if value.is(Opcode::LLVMLoad));
        let mut from = self.scop.invariants[id.0].operands.clone();
        while !from.is_empty() && !from.iter().any(is_load) {
            from = from
                .iter()
                .flat_map(|operand| self.scop.invariants[operand.0].operands.clone())
                .unique()
                .collect();
        }
        let (sites, is_length) = (self.sites_of(id), self.scop.invariants[id.0].length.is_some());
        let mut risk =
            Risk { computed: vec![], needed: self.scop.context.space().empty(), after: vec![] };
        for site in sites {
            let facts = &self.domains.blocks[&self.region.blocks[self.positions[site].0]];
            risk.needed = risk.needed.union(&facts.domain.params()).coalesce();
            // If a store may change what was loaded, only what precedes every such store is certain.
            let overtaken =
                !from.is_empty() && first_clobber.is_some_and(|first| first < self.positions[site]);
            // A length is read where its first site reads it in the first iteration.
            if facts.exact && !overtaken && (!is_length || *site == instruction) {
                let depth = if is_length || first_clobber.is_some() && !from.is_empty() {
                    facts.domain.dim(Dim::Out)?
                } else {
                    0
                };
                let certain = (0..depth).fold(facts.domain.clone(), |set: Set, position| {
                    set.fix(Dim::Out, position, 0)
                });
                risk.computed.push(certain.params().coalesce());
            }
        }
        if risk.computed.is_empty() {
            return Err(Reason::UnsafeHoist.at(instruction.location()));
        }
        let first = sites.iter().map(|site| self.positions[site].0).min();
        let precedes = |pending: &&super::assumptions::Pending| {
            pending.kind == AssumptionKind::CheckPasses
                && Some(self.block_index[&pending.block]) < first
        };
        risk.after =
            self.pending.iter().filter(precedes).filter_map(|pending| pending.recorded).collect();
        Ok(risk)
    }
}
