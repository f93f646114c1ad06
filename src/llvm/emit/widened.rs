//! Writes a summarised region: its outermost loop on vectors, and then the source's own code for what is left.
//!
//! ```text
//! for (i = 0; i < n; i++)         for (i = 0; i + 4 < n; i += 4)
//!   for (k = 0; k < m; k++)  =>     for (k = 0; k < m; k++) t4[k] = <a[i][k], …, a[i + 3][k]> …;
//!     t[k] = a[i][k] …;           for (; i < n; i++)
//!                                   for (k = 0; k < m; k++) t[k] = a[i][k] …;
//! ```
//!
//! Every lane is in use, and makes exactly the operations that the source does. Element `e` of a scratch array has
//! its copies side by side, at `lanes * e` in a buffer.

use super::{Emitter, Key, Transfer};
use crate::ast::{Storage, Widened};
use crate::llvm::bindings::{Block, Opcode::*, Predicate::LLVMIntSLT, Value};
use crate::llvm::classify::effects::{is_hint, is_square_root, op_class};
use crate::llvm::extract::LaneMap;
use crate::scop::{ArrayId, OpClass, Reach, Scalar, Spread};
use itertools::Itertools;
use std::collections::HashMap;

/// A value of the source in all lanes.
#[derive(Clone)]
enum Lanes {
    Uniform(Value),
    Scalars(Vec<Value>),
    Vector(Value),
}

/// Copies blocks of the region, for one iteration at a time or for a vector of them.
struct Copier<'a, 'e> {
    emitter: &'a Emitter<'e>,
    map: &'a LaneMap,
    plan: &'a Widened,
    /// `None` for the scalar copy.
    width: Option<i64>,
    values: HashMap<Value, Lanes>,
    /// The edges that have been written: from which block of the source, to which, and the copy of the first.
    edges: Vec<(Block, Block, Block)>,
}

impl Emitter<'_> {
    pub(super) fn widened(&self, plan: &Widened) {
        let map = self.nest.ir_map.lanes.as_ref().expect("a summary has a map of its lanes");
        let values = map
            .invariants
            .iter()
            .map(|(value, id)| (*value, Lanes::Uniform(self.get(&Key::Invariant(*id)))));
        let mut copier = Copier {
            emitter: self,
            map,
            plan,
            width: None,
            values: values.collect(),
            edges: vec![],
        };
        copier.blocks(&self.nest.region.blocks, None);
    }
}

impl Copier<'_, '_> {
    fn header(&self) -> Block {
        self.map.body[0]
    }

    fn get(&self, value: Value) -> Lanes {
        if value.is_constant() { Lanes::Uniform(value) } else { self.values[&value].clone() }
    }

    fn lane(&self, value: Value, lane: i64) -> Value {
        match self.get(value) {
            Lanes::Uniform(all) => all,
            Lanes::Scalars(each) => each[lane as usize],
            Lanes::Vector(vector) => self.emitter.b.lane(vector, lane),
        }
    }

    fn lanes(&self) -> std::ops::Range<i64> {
        0..self.width.unwrap_or(1)
    }

    fn gathered(&self, each: &[Value]) -> Value {
        let b = &self.emitter.b;
        let empty = b.vector(each[0].ty(), each.len() as i64).zero();
        (0..).zip(each).fold(empty, |vector, (lane, value)| b.with_lane(vector, lane, *value))
    }

    fn vector(&self, value: Value) -> Value {
        match self.get(value) {
            Lanes::Uniform(all) => self.emitter.b.splat(all, self.lanes().end),
            Lanes::Scalars(each) => self.gathered(&each),
            Lanes::Vector(vector) => vector,
        }
    }

    fn spread(&self, value: Value) -> Spread {
        self.width.and(self.map.spreads.get(&value).copied()).unwrap_or(Spread::Uniform)
    }

    /// `value` in the form that its spread asks for, made by `scalar` for each lane.
    fn by_lane(&self, value: Value, scalar: impl Fn(i64) -> Value) -> Lanes {
        match self.spread(value) {
            Spread::Uniform => Lanes::Uniform(scalar(0)),
            Spread::Scalars => Lanes::Scalars(self.lanes().map(scalar).collect()),
            Spread::Vector => Lanes::Vector(self.gathered(&self.lanes().map(scalar).collect_vec())),
        }
    }

    /// Writes `blocks`, starting at the builder's position. In the vector copy, the back edge leads to `latch`.
    fn blocks(&mut self, blocks: &[Block], latch: Option<Block>) {
        let (emitter, b, map) = (self.emitter, &self.emitter.b, self.map);
        let mut copies: HashMap<Block, Block> = HashMap::from([(blocks[0], b.current())]);
        let (mut phis, mut skipped) = (vec![], None);
        for (position, block) in blocks.iter().enumerate() {
            let Some(copy) = copies.get(block) else { continue };
            b.enter(*copy);
            let source = &map.blocks[block];
            for instruction in source.instructions.iter().copied() {
                if self.values.contains_key(&instruction) || is_hint(instruction) {
                    continue;
                }
                let copy = self.instruction(instruction);
                self.values.insert(instruction, copy);
                phis.extend(instruction.is(LLVMPHI).then_some(instruction));
            }
            self.store_results(&source.instructions);
            if *block == emitter.nest.region.last() {
                break;
            }
            if self.width.is_none() && source.successors == [self.header()] && skipped.is_none() {
                skipped = Some((*block, self.vector_loop(*block)));
            }
            let targets =
                source.successors.iter().filter(|target| blocks.contains(target)).collect_vec();
            let header = self.header();
            let mut copy_of = |target: &Block| match latch.filter(|_| *target == header) {
                Some(latch) => latch,
                None => *copies.entry(*target).or_insert_with(|| b.block()),
            };
            self.edges.extend(targets.iter().map(|target| (*block, **target, b.current())));
            let end = match (&targets[..], source.condition) {
                ([then, otherwise], Some(condition)) => {
                    b.branch(self.lane(condition, 0), copy_of(then), copy_of(otherwise))
                }
                _ => b.jump(copy_of(targets[0])),
            };
            if self.width.is_none()
                && targets.iter().any(|target| blocks[..=position].contains(target))
            {
                b.keep_rolled(end);
            }
        }
        let end = b.current();
        phis.into_iter().for_each(|phi| self.connect(phi, skipped));
        b.enter(latch.unwrap_or(end));
    }

    /// Gives the copy of `phi` its inputs. `skipped` has the preheader, and how many iterations ran on vectors.
    fn connect(&self, phi: Value, skipped: Option<(Block, Value)>) {
        let (b, incoming) = (&self.emitter.b, &self.map.incoming[&phi]);
        for (from, _, copy) in self.edges.iter().filter(|(_, to, _)| Some(*to) == phi.block()) {
            let (_, input) =
                *incoming.iter().find(|(source, _)| source == from).expect("an edge has an input");
            b.insert_before(copy.terminator());
            match (self.get(phi), skipped.filter(|(preheader, _)| preheader == from)) {
                (Lanes::Uniform(new), Some((_, done))) => {
                    b.add_incoming(new, self.induction(phi, input, done), *copy)
                }
                (Lanes::Uniform(new), None) => b.add_incoming(new, self.lane(input, 0), *copy),
                (Lanes::Vector(new), _) => b.add_incoming(new, self.vector(input), *copy),
                (Lanes::Scalars(each), _) => {
                    (0..)
                        .zip(each)
                        .for_each(|(lane, new)| b.add_incoming(new, self.lane(input, lane), *copy));
                }
            }
        }
    }

    /// The value of a phi of the header that began at `start`, after `count` iterations.
    fn induction(&self, phi: Value, start: Value, count: Value) -> Value {
        let (b, start) = (&self.emitter.b, self.lane(start, 0));
        let step = self.emitter.get(&Key::Invariant(self.map.steps[&phi]));
        let progress = b.binary(LLVMMul, b.resize(count, step.ty(), true), step);
        if start.ty().is_pointer() {
            b.offset(start, progress)
        } else {
            b.binary(LLVMAdd, start, progress)
        }
    }

    /// Writes the loop on vectors at the end of the preheader, and returns how many iterations it takes.
    fn vector_loop(&self, preheader: Block) -> Value {
        let (b, width) = (&self.emitter.b, self.plan.lanes);
        let whole = b.intrinsic("smax", &[self.emitter.integer(&self.plan.iterations), b.int(0)]);
        let done = b.binary(LLVMSub, whole, b.binary(LLVMURem, whole, b.int(width)));
        let body = |first: Value| {
            let mut copier =
                Copier { width: Some(width), values: self.values.clone(), edges: vec![], ..*self };
            for phi in self.header().phis() {
                let (_, start) = self.map.incoming[&phi]
                    .iter()
                    .copied()
                    .find(|(from, _)| *from == preheader)
                    .expect("it has a start");
                let in_lane =
                    |lane| self.induction(phi, start, b.exact(LLVMAdd, first, b.int(lane)));
                copier.values.insert(phi, Lanes::Scalars((0..width).map(in_lane).collect()));
            }
            copier.blocks(&self.map.body, Some(b.block()));
            b.exact(LLVMAdd, first, b.int(width))
        };
        b.keep_rolled(b.repeat(b.int(0), |first| b.compare(LLVMIntSLT, first, done), body));
        done
    }

    /// The scalar copy runs last, so the values that it defines last are the region's results.
    fn store_results(&self, defined: &[Value]) {
        let (emitter, b) = (self.emitter, &self.emitter.b);
        for (array, result) in emitter.results().into_iter().filter(|_| self.width.is_none()) {
            if defined.contains(&result) {
                b.store(
                    Transfer::in_memory(result).send(b, self.lane(result, 0)),
                    emitter.get(&Key::Scalar(array)),
                    1,
                );
            }
        }
    }

    fn instruction(&self, original: Value) -> Lanes {
        let b = &self.emitter.b;
        if !original.debug_location().0.is_null() {
            b.locate(original.debug_location());
        }
        let stays_scalar =
            |position: usize| original.is(LLVMCall) && original.stays_scalar(position);
        let is_vector = self.spread(original) == Spread::Vector;
        match self.map.reaches.get(&original).filter(|_| self.width.is_some()) {
            Some((array, reach)) => self.access(original, *array, *reach),
            None if original.is(LLVMPHI) && is_vector => {
                Lanes::Vector(b.phi(b.vector(original.ty(), self.lanes().end)))
            }
            None if original.is(LLVMPHI) => self.by_lane(original, |_| b.phi(original.ty())),
            None if is_vector
                && self.has_vector_form(original)
                && !(0..original.arguments().len()).any(stays_scalar) =>
            {
                Lanes::Vector(
                    self.compute(original, self.lanes().end, |operand| self.vector(operand)),
                )
            }
            None => self.by_lane(original, |lane| {
                self.compute(original, 0, |operand| self.lane(operand, lane))
            }),
        }
    }

    fn has_vector_form(&self, original: Value) -> bool {
        let is_element = |operand: &Value| {
            !matches!(self.emitter.b.module.scalar(operand.ty()), Scalar::Other(_))
        };
        !matches!(op_class(original), OpClass::Serial | OpClass::Rare)
            && original.arguments().iter().all(is_element)
    }

    /// A copy of `original` that rounds as it does. It is on vectors unless `width` is 0.
    fn compute(&self, original: Value, width: i64, operand: impl Fn(Value) -> Value) -> Value {
        let (emitter, b, ir_map) = (self.emitter, &self.emitter.b, self.emitter.nest.ir_map);
        if let Some(fused) = ir_map.fused.get(&original) {
            return emitter.fused(fused, &fused.operands.map(operand));
        }
        let operands = original.arguments().into_iter().map(operand).collect_vec();
        if original.is(LLVMCall) && original.touches_memory() && is_square_root(original) {
            return emitter.square_root(operands[0], None);
        }
        let copy = emitter.copy_of(original, &operands, width, true);
        if ir_map.rounded.contains(&original) { b.opaque(copy) } else { copy }
    }

    /// A load, a store or a `memset` in the vector copy.
    fn access(&self, original: Value, array: ArrayId, reach: Reach) -> Lanes {
        let (emitter, b, width) = (self.emitter, &self.emitter.b, self.lanes().end);
        let in_lane = |lane| {
            emitter.annotate(
                self.compute(original, 0, |operand| self.lane(operand, lane)),
                Some(Storage::Array(array)),
            )
        };
        let address = self.lane(original.operand(u32::from(original.is(LLVMStore))), 0);
        let (address, storage) = match reach {
            Reach::Shared => return Lanes::Uniform(in_lane(0)),
            Reach::ByLane if original.is(LLVMLoad) => return self.by_lane(original, in_lane),
            Reach::ByLane => return Lanes::Scalars(self.lanes().map(in_lane).collect()),
            Reach::Contiguous => (address, Storage::Array(array)),
            Reach::Copies => self.in_copies(array, address),
        };
        let access = match original.opcode() {
            Some(LLVMLoad) => b.load(b.vector(original.ty(), width), address, 1),
            Some(LLVMStore) => b.store(self.vector(original.operand(0)), address, 1),
            _ => {
                let mut operands = original
                    .arguments()
                    .into_iter()
                    .map(|operand| self.lane(operand, 0))
                    .collect_vec();
                (operands[0], operands[2]) =
                    (address, b.binary(LLVMMul, operands[2], operands[2].ty().constant(width)));
                b.memset(operands[0], operands[1], operands[2])
            }
        };
        Lanes::Vector(emitter.annotate(access, Some(storage)))
    }

    /// Where the copies of the element at `address` of a scratch array lie.
    fn in_copies(&self, array: ArrayId, address: Value) -> (Value, Storage) {
        let (emitter, b) = (self.emitter, &self.emitter.b);
        let (index, (_, start)) = self
            .plan
            .copies
            .iter()
            .find_position(|(copied, _)| *copied == array)
            .expect("it is scratch");
        let base = emitter.get(&Key::Invariant(emitter.nest.scop[array].base.pointers()[0]));
        let bytes =
            b.resize(b.binary(LLVMSub, b.address_of(address), b.address_of(base)), b.word(), true);
        let offset = b.binary(
            LLVMMul,
            b.binary(LLVMSub, bytes, emitter.integer(start)),
            b.int(self.plan.lanes),
        );
        (b.offset(emitter.get(&Key::Buffer(index)), offset), Storage::Buffer(index))
    }
}
