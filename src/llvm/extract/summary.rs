//! Builds the [`Summary`] of a nest with a long body.
//!
//! The lanes run in step, so they must all take the same branches. A value is *uniform* if it depends neither on
//! the outermost counter nor on scratch memory, and every condition has to be.

use super::accesses::AccessesByInstruction;
use super::{Extractor, Guesses, IrMap};
use crate::isl::{Ctx, Dim, Map, PwAff};
use crate::llvm::bindings::{Block, Loop, Opcode, ScevKind, Value};
use crate::llvm::classify::effects::{Effect, complex_call, op_class};
use crate::llvm::detect::Region;
use crate::llvm::detect::control_flow::ControlFlow;
use crate::llvm::host::marks::COLUMNS;
use crate::llvm::preserve::contraction::{certainly_fused, must_be_rounded};
use crate::scev::InvariantId;
use crate::scop::{
    Access, AccessKind, ArrayId, Base, Op, OpClass, Operation, Reach, Reason, Rejection, Scalar,
    Scop, Spread, Statement, StatementId, Summary, Work, WorkKind,
};
use crate::transform::AccessPattern;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_INSTRUCTIONS: usize = 6000;
/// The guard compares each pair.
const MAX_OVERLAPS: usize = 400;
/// Stands for the trip count of an inner loop that is not a constant.
const USUAL_TRIPS: u32 = 16;

/// What emission needs to write a summarised region.
#[derive(Debug)]
pub struct LaneMap {
    /// The blocks of the outermost loop, its header first.
    pub body: Vec<Block>,
    /// All blocks of the region. Emission splits its first and its last, so they are kept here as they were.
    pub blocks: HashMap<Block, SourceBlock>,
    /// The inputs of their phis.
    pub incoming: HashMap<Value, Vec<(Block, Value)>>,
    /// The values of that loop that are not uniform.
    pub spreads: HashMap<Value, Spread>,
    /// The array of each load, store and `memset`, and how the lanes reach it.
    pub reaches: HashMap<Value, (ArrayId, Reach)>,
    /// The values from outside the region, and the loads that the guard makes.
    pub invariants: HashMap<Value, InvariantId>,
    /// What each phi of the header grows by in one iteration.
    pub steps: HashMap<Value, InvariantId>,
}

#[derive(Debug)]
pub struct SourceBlock {
    /// Without the terminator.
    pub instructions: Vec<Value>,
    /// The successors that the model follows.
    pub successors: Vec<Block>,
    /// What chooses between two of them.
    pub condition: Option<Value>,
}

/// Like [`extract`](super::extract), for a region of one nest.
pub fn summarise(
    flow: &ControlFlow,
    region: &Region,
    name: &str,
    ctx: &Ctx,
) -> Result<(Scop, IrMap), Rejection> {
    let mut extractor = Extractor::new(flow, region, name, ctx, Guesses::for_speed());
    let [outermost] = region.nests()[..] else { return Err(Reason::NotAdjacent.into()) };
    Reason::limit("instructions", region.instructions().count(), MAX_INSTRUCTIONS)?;
    if region.loops.iter().any(|inner| inner.has_tag(COLUMNS)) {
        return Err(Reason::TooComplex.into());
    }
    let (steps, results) = (extractor.header_steps(outermost)?, extractor.results()?);
    extractor.refuse_uses_of_errno()?;
    extractor.build_domains()?;
    extractor.order_errno_calls();
    let accesses = extractor.build_accesses()?;
    extractor.build_loops()?;
    extractor.build_summary(outermost, &accesses, steps, results)?;
    extractor.finish()?;
    Reason::limit(
        "pairs of arrays that may overlap",
        extractor.scop.may_overlap.len(),
        MAX_OVERLAPS,
    )?;
    Ok((extractor.scop, extractor.ir_map))
}

fn address_of(access: Value) -> Value {
    access.operand(u32::from(access.is(Opcode::LLVMStore)))
}

fn refusal(instruction: Value) -> Rejection {
    Reason::Instruction(instruction.kind_name()).at(instruction.location())
}

impl Extractor<'_> {
    /// Fails unless the loop carries nothing but induction variables.
    fn header_steps(&mut self, outermost: Loop) -> Result<HashMap<Value, InvariantId>, Rejection> {
        let step_of = |phi: Value| {
            let parts = self.evolution.parts(self.evolution.of(phi, Some(outermost))?);
            let &[_, step] = &parts.operands[..] else { return None };
            let is_induction = parts.kind == ScevKind::Recurrence
                && parts.over == Some(outermost)
                && self.evolution.is_ready_at(step, outermost, self.region.first().terminator());
            is_induction.then(|| (phi, self.invariant_expression(step)))
        };
        outermost
            .header()
            .phis()
            .map(step_of)
            .collect::<Option<_>>()
            .ok_or(Reason::TooComplex.into())
    }

    fn build_summary(
        &mut self,
        outermost: Loop,
        accesses: &AccessesByInstruction,
        steps: HashMap<Value, InvariantId>,
        results: Vec<Value>,
    ) -> Result<(), Rejection> {
        let header = &self.domains.blocks[&outermost.header()];
        let iterations =
            Some(header.domain.clone()).filter(|_| header.exact).ok_or(Reason::TooComplex)?;
        let phis = self.region.instructions().filter(|phi| phi.is(Opcode::LLVMPHI));
        let mut lanes = LaneMap {
            body: self.flow.blocks_of(outermost).to_vec(),
            blocks: self
                .region
                .blocks
                .iter()
                .map(|block| (*block, self.source_block(*block)))
                .collect(),
            incoming: phis.map(|phi| (phi, phi.incoming())).collect(),
            spreads: HashMap::new(),
            reaches: HashMap::new(),
            invariants: HashMap::new(),
            steps,
        };
        let scratch = self.scratch_arrays(&lanes.body, accesses)?;
        lanes.spreads = self.spreads(&lanes, accesses, &scratch);
        let mut work = vec![];
        for &block in &self.region.blocks {
            let statement = self.block_statement(block, accesses, &scratch, &mut lanes)?;
            if lanes.body.contains(&block) {
                work.extend(self.work_of(block, accesses, &scratch, &mut lanes)?);
            }
            self.scop.statements.push(statement);
        }
        for result in results {
            let id = self.value_id(result);
            self.add_scalar(result, "__out", Base::Result(id));
        }
        self.scop.summary = Some(Summary { iterations, scratch, work });
        self.ir_map.lanes = Some(lanes);
        Ok(())
    }

    fn source_block(&self, block: Block) -> SourceBlock {
        let (mut instructions, successors) =
            (self.region.instructions_of(block), self.flow.normal_successors(block));
        instructions.retain(|instruction| *instruction != block.terminator());
        let condition = (successors.len() > 1).then(|| block.terminator().operand(0));
        SourceBlock { instructions, successors, condition }
    }

    /// The arrays that the loop writes at addresses which do not depend on its counter.
    fn scratch_arrays(
        &self,
        body: &[Block],
        accesses: &AccessesByInstruction,
    ) -> Result<Vec<ArrayId>, Rejection> {
        let in_loop = body.iter().flat_map(|block| block.instructions());
        let in_loop = in_loop.flat_map(|instruction| accesses.get(&instruction)).flatten();
        let by_array = in_loop.into_group_map_by(|access| access.array);
        let stays = |access: &&Access| {
            let is_fixed = |subscript: &PwAff| subscript.involves_dims(Dim::In, 0, 1) == Ok(false);
            access.subscripts.as_ref().is_some_and(|subscripts| subscripts.iter().all(is_fixed))
        };
        let is_scratch = |array: &ArrayId| {
            by_array.get(array).is_some_and(|own| {
                own.iter().any(|access| access.writes()) && own.iter().all(stays)
            }) && matches!(self.scop[*array].base, Base::Pointer(_))
                && self.scop[*array].flipped_bits == 0
        };
        Ok(self.scop.array_ids().filter(is_scratch).collect())
    }

    /// Finds the values that differ between lanes, by iterating to a fixed point.
    fn spreads(
        &self,
        lanes: &LaneMap,
        accesses: &AccessesByInstruction,
        scratch: &[ArrayId],
    ) -> HashMap<Value, Spread> {
        let instructions = lanes.body.iter().flat_map(|block| block.instructions()).collect_vec();
        let mut spreads: HashMap<Value, Spread> =
            lanes.steps.keys().map(|phi| (*phi, Spread::Scalars)).collect();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for value in instructions.iter().filter(|value| !lanes.steps.contains_key(value)) {
                let of = |operand: &Value| spreads.get(operand).copied().unwrap_or(Spread::Uniform);
                let reads_scratch =
                    accesses.get(value).is_some_and(|own| scratch.contains(&own[0].array));
                let inputs = value.arguments().iter().map(of).max().unwrap_or(Spread::Uniform);
                let spread = match self.module.scalar(value.ty()) {
                    _ if inputs == Spread::Uniform && !reads_scratch => Spread::Uniform,
                    Scalar::Other(_) => Spread::Scalars,
                    Scalar::Integer(_) if !value.is(Opcode::LLVMLoad) => inputs,
                    _ => Spread::Vector,
                };
                if spread > of(value) {
                    spreads.insert(*value, spread);
                    has_changed = true;
                }
            }
        }
        spreads
    }

    /// The block's accesses, merged by array, and the invariants that it uses. A read of scratch that the block
    /// has written before is left out, so the statement can be taken to read first and to write last.
    fn block_statement(
        &mut self,
        block: Block,
        accesses: &AccessesByInstruction,
        scratch: &[ArrayId],
        lanes: &mut LaneMap,
    ) -> Result<Statement, Rejection> {
        let instructions = self.region.instructions_of(block);
        let (mut merged, mut seen) =
            (BTreeMap::<(ArrayId, bool, bool), Access>::new(), HashSet::new());
        for instruction in &instructions {
            for access in accesses.get(instruction).into_iter().flatten() {
                let address = self.evolution_at(address_of(*instruction), block)?;
                let moved = match instruction.is(Opcode::LLVMStore) {
                    true => instruction.operand(0),
                    false => *instruction,
                };
                if !instruction.is(Opcode::LLVMCall)
                    && !seen.insert((address, moved.ty(), access.writes()))
                {
                    continue;
                }
                let written = merged
                    .get(&(access.array, true, true))
                    .filter(|_| !access.writes() && scratch.contains(&access.array));
                let new: Map = written.map_or(access.relation.clone(), |write| {
                    access.relation.subtract(&write.relation)
                });
                merged
                    .entry((access.array, access.writes(), access.subscripts.is_some()))
                    .and_modify(|known| known.relation = known.relation.union(&new).coalesce())
                    .or_insert_with(|| Access { relation: new, ..access.clone() });
            }
        }
        let statement = Statement {
            name: format!("Stmt_block{}", self.scop.statements.len()),
            location: block.terminator().location(),
            loops: self
                .loops_around(block)
                .into_iter()
                .filter_map(|around| self.loop_id(around))
                .collect(),
            domain: self.domains.blocks[&block].domain.clone(),
            cases: self.cases(block)?,
            accesses: merged
                .into_values()
                .sorted_by_key(|access| access.kind == AccessKind::Read)
                .collect(),
            body: self.operations_to_prepare(&instructions, accesses, lanes)?,
        };
        let name = statement.name.clone();
        Ok(statement.renamed(&self.scop.ctx, name))
    }

    /// The operations that need something in front of the loops: invariants, and roots that may set `errno`.
    fn operations_to_prepare(
        &mut self,
        instructions: &[Value],
        accesses: &AccessesByInstruction,
        lanes: &mut LaneMap,
    ) -> Result<Vec<Operation>, Rejection> {
        let mut prepared = vec![];
        for &instruction in instructions {
            prepared.extend(
                lanes.steps.get(&instruction).map(|step| (Op::Invariant(*step), instruction)),
            );
            let inputs = match self.effect(instruction) {
                Effect::Ignored => vec![],
                Effect::Load if !accesses.contains_key(&instruction) => vec![instruction],
                Effect::SetsErrno(_) if op_class(instruction) != OpClass::Divide => {
                    return Err(refusal(instruction));
                }
                _ if instruction.is(Opcode::LLVMBr) => instruction
                    .arguments()
                    .into_iter()
                    .take(instruction.operand_count() as usize / 3)
                    .collect(),
                _ if instruction.is(Opcode::LLVMPHI) => {
                    let inside = instruction
                        .incoming()
                        .into_iter()
                        .filter(|(from, _)| self.block_index.contains_key(from));
                    inside.map(|(_, value)| value).collect()
                }
                // The fast version promises to keep no copy of its arrays' addresses.
                _ if matches!(
                    instruction.opcode(),
                    Some(Opcode::LLVMSwitch | Opcode::LLVMPtrToInt)
                ) || instruction.is(Opcode::LLVMStore)
                    && instruction.operand(0).ty().is_pointer()
                    || complex_call(instruction).is_some() =>
                {
                    return Err(refusal(instruction));
                }
                _ => instruction.arguments(),
            };
            if matches!(self.effect(instruction), Effect::SetsErrno(_)) {
                prepared.push((Op::Library(OpClass::Divide), instruction));
            }
            for input in inputs.into_iter().filter(|input| !input.is_constant()) {
                if (input == instruction && input.is(Opcode::LLVMLoad) || !self.is_inside(input))
                    && !lanes.invariants.contains_key(&input)
                {
                    let id = self.invariant(input)?;
                    lanes.invariants.insert(input, id);
                    let is_base =
                        self.scop.arrays.iter().any(|array| array.base.pointers().contains(&id));
                    prepared.extend((!is_base).then_some((Op::Invariant(id), input)));
                }
            }
            let fused = certainly_fused(instruction, self.analyses);
            self.ir_map.fused.extend(fused.map(|fused| (instruction, fused)));
            self.ir_map
                .rounded
                .extend(must_be_rounded(instruction, self.analyses).then_some(instruction));
        }
        let operation = |(op, value): (Op, Value)| Operation {
            op,
            operands: vec![],
            predicate: None,
            value: self.value_id(value),
            scalar: self.module.scalar(value.ty()),
            associative: None,
        };
        Ok(prepared.into_iter().map(operation).collect())
    }

    /// The instructions of a block in the loop. It fails on one that cannot run in lanes.
    fn work_of(
        &self,
        block: Block,
        accesses: &AccessesByInstruction,
        scratch: &[ArrayId],
        lanes: &mut LaneMap,
    ) -> Result<Vec<Work>, Rejection> {
        let trips = |inner: &Loop| {
            Some(self.evolution.constant_trip_count(*inner)).filter(|count| *count > 0)
        };
        let runs = self.loops_around(block)[1..]
            .iter()
            .map(|inner| f64::from(trips(inner).unwrap_or(USUAL_TRIPS)))
            .product();
        let (mut work, mut touched) = (vec![], HashSet::new());
        for instruction in block.instructions() {
            let spread_of =
                |value: Value| lanes.spreads.get(&value).copied().unwrap_or(Spread::Uniform);
            let moved = if instruction.is(Opcode::LLVMStore) {
                instruction.operand(0)
            } else {
                instruction
            };
            let kind =
                match (self.effect(instruction), accesses.get(&instruction).map(|own| &own[..])) {
                    _ if instruction == block.terminator() => {
                        let stay = lanes.blocks[&block]
                            .successors
                            .iter()
                            .filter(|next| lanes.body.contains(next));
                        if stay.count() > 1 && spread_of(instruction) != Spread::Uniform {
                            return Err(refusal(instruction));
                        }
                        continue;
                    }
                    (Effect::Ignored, _) | (Effect::Load, None) => continue,
                    _ if instruction.is(Opcode::LLVMPHI)
                        || instruction.is(Opcode::LLVMGetElementPtr) =>
                    {
                        continue;
                    }
                    (_, None) => WorkKind::Compute(op_class(instruction)),
                    (_, Some([access])) => {
                        let reach = self
                            .reach(instruction, access, scratch, lanes)
                            .ok_or_else(|| refusal(instruction))?;
                        lanes.reaches.insert(instruction, (access.array, reach));
                        if access.writes() { WorkKind::Store(reach) } else { WorkKind::Load(reach) }
                    }
                    (_, Some(_)) => return Err(refusal(instruction)),
                };
            let spread = lanes.spreads.get(&moved).copied().unwrap_or(Spread::Uniform);
            let statement = StatementId(self.scop.statements.len());
            let is_repeated = lanes.reaches.contains_key(&instruction)
                && !touched.insert((
                    self.evolution_at(address_of(instruction), block)?,
                    instruction.is(Opcode::LLVMLoad),
                ));
            work.push(Work {
                is_repeated,
                kind,
                spread,
                scalar: self.module.scalar(moved.ty()),
                statement,
                runs,
            });
        }
        Ok(work)
    }

    /// `None` for an access to scratch that cannot go to its copies, which are interleaved element by element.
    fn reach(
        &self,
        instruction: Value,
        access: &Access,
        scratch: &[ArrayId],
        lanes: &LaneMap,
    ) -> Option<Reach> {
        let array = &self.scop[access.array];
        let is_uniform = |value: &Value| !lanes.spreads.contains_key(value);
        if instruction.is(Opcode::LLVMCall) {
            return match scratch.contains(&access.array) {
                true => instruction.arguments().iter().all(is_uniform).then_some(Reach::Copies),
                false => Some(Reach::ByLane),
            };
        }
        let moved =
            if instruction.is(Opcode::LLVMStore) { instruction.operand(0) } else { instruction };
        let (scalar, stays) =
            (self.module.scalar(moved.ty()), is_uniform(&address_of(instruction)));
        let fills_vectors = !matches!(scalar, Scalar::Other(_)) && scalar.bits() >= 8;
        if scratch.contains(&access.array) {
            return (stays && fills_vectors && scalar.bytes() == array.element_bytes)
                .then_some(Reach::Copies);
        }
        let step = |subscript: &PwAff| Some(subscript.linear().ok()??.dims[0]);
        let steps =
            access.subscripts.as_ref().map(|subscripts| subscripts.iter().map(step).collect_vec());
        let is_contiguous = steps.is_some_and(|steps| {
            AccessPattern::of(&steps, scalar.bytes(), array.element_bytes)
                == AccessPattern::Forwards
        });
        Some(
            match is_contiguous
                && fills_vectors
                && array.flipped_bits == 0
                && !array.strides.is_empty()
            {
                _ if stays && !access.writes() => Reach::Shared,
                true => Reach::Contiguous,
                false => Reach::ByLane,
            },
        )
    }
}
