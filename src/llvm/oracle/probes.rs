//! Makes a program log what its SCoPs do, and reads that log.

use crate::llvm::Analysis;
use crate::llvm::bindings::{Opcode, Value};
use crate::llvm::detect::Region;
use crate::llvm::detect::effects::{Effect, effect};
use crate::llvm::driver::Model;
use crate::llvm::extract::InvariantSource;
use crate::scev::InvariantId;
use crate::scop::{Op, Scop, StatementId};
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, InstructionValue, IntValue};
use itertools::Itertools;
use std::collections::HashMap;
use std::mem::ManuallyDrop;

/// One use of a pointer by an instruction.
#[derive(Clone)]
pub struct Site {
    pub text: String,
    pub writes: bool,
    /// The accesses that stand for it, each by its statement and its index there.
    pub accesses: Vec<(StatementId, usize)>,
}

#[derive(Clone)]
pub struct Probed {
    pub sites: Vec<Site>,
    pub scop: Scop,
}

#[derive(Debug)]
pub struct Event {
    pub site: usize,
    pub sequence: i64,
    pub address: i64,
    pub size: i64,
    /// The pointer that the address is computed from, and where that was loaded, if it was.
    pub root: i64,
    pub slot: i64,
    pub counters: Vec<i64>,
}

/// One run of a SCoP.
#[derive(Default)]
pub struct Run {
    pub scop: usize,
    /// The first value that each invariant had.
    pub values: HashMap<InvariantId, i128>,
    /// The invariants that later had another.
    pub changed: Vec<InvariantId>,
    pub events: Vec<Event>,
    /// How often each site was reached, logged or not.
    pub counts: HashMap<usize, i64>,
    pub finished: bool,
}

pub fn read_log(text: &str) -> Vec<Run> {
    let mut runs: Vec<Run> = vec![];
    for line in text.lines() {
        let mut words = line.split(' ');
        let (kind, numbers) =
            (words.next().unwrap(), words.map(|word| word.parse::<i64>().unwrap()).collect_vec());
        if kind == "enter" {
            runs.push(Run::default());
        }
        let run = runs.last_mut().unwrap();
        match (kind, numbers.as_slice()) {
            ("enter", &[scop]) => run.scop = scop as usize,
            ("value", &[id, low, high]) => drop(run.values.insert(
                InvariantId(id as usize),
                i128::from(high) << 64 | i128::from(low.cast_unsigned()),
            )),
            ("changed", &[id]) => run.changed.push(InvariantId(id as usize)),
            ("count", &[site, count]) => drop(run.counts.insert(site as usize, count)),
            ("leave", []) => run.finished = true,
            ("access", &[site, sequence, address, size, root, slot, ref counters @ ..]) => {
                run.events.push(Event {
                    site: site as usize,
                    sequence,
                    address,
                    size,
                    root,
                    slot,
                    counters: counters.to_vec(),
                });
            }
            _ => panic!("the log has the line `{line}`"),
        }
    }
    runs
}

/// A call to add: before which instruction, to which function, with which number and which values.
type Probe = (Value, &'static str, usize, Vec<Value>);

/// Adds the calls of `log.c` to the canonical form of each function, which is what is modelled.
pub fn instrument<'c>(context: &'c Context, module: &Module<'c>) -> Vec<Probed> {
    let mut probed = vec![];
    for analysis in Analysis::of_module(module, None) {
        let mut probes = vec![];
        for (region, model) in analysis.models() {
            probes.extend(boundaries(&analysis, region, model, probed.len()));
            probed.push(Probed {
                sites: accesses(&analysis, region, model, &mut probes),
                scop: model.scop.clone(),
            });
        }
        if !probes.is_empty() {
            // SAFETY: the copy's module is live, and stays the copy's since this is never dropped.
            let scratch =
                ManuallyDrop::new(unsafe { Module::new(analysis.copy.function.module().0) });
            probes.iter().for_each(|probe| insert(context, &scratch, probe));
            analysis.copy.keep();
        }
    }
    probed
}

fn boundaries(
    analysis: &Analysis<'_>,
    region: &Region,
    model: &Model,
    number: usize,
) -> Vec<Probe> {
    let (start, evolution) =
        (region.first().terminator(), analysis.copy.analyses.evolution(analysis.copy.function));
    let mut probes = vec![(start, "oracle_enter", number, vec![])];
    for (index, source) in model.ir_map.invariants.iter().enumerate() {
        let (before, value) = match *source {
            InvariantSource::Outside(value) => (start, value),
            InvariantSource::Expression(scev) => (start, evolution.expand(scev, start)),
            InvariantSource::Inside(value) => (value.next().unwrap(), value),
        };
        if value.ty().is_pointer() && value.as_function().is_none()
            || value.ty().integer_width().is_some()
        {
            probes.push((before, "oracle_value", index, vec![value]));
        }
    }
    let end = region.last().instructions().into_iter().find(|each| !each.is(Opcode::LLVMPHI));
    probes.push((end.unwrap(), "oracle_leave", number, vec![]));
    probes
}

fn accesses(
    analysis: &Analysis<'_>,
    region: &Region,
    model: &Model,
    probes: &mut Vec<Probe>,
) -> Vec<Site> {
    let (analyses, function) = (analysis.copy.analyses, analysis.copy.function);
    let (evolution, module, mut sites) = (analyses.evolution(function), function.module(), vec![]);
    let long = module.integer(64);
    for instruction in region.instructions().collect_vec() {
        let size_of = |value: Value| long.constant(module.stored_size(value.ty()));
        let uses = match effect(instruction, analyses) {
            Ok(Effect::Load) => vec![(0, false, size_of(instruction))],
            Ok(Effect::Store) => vec![(1, true, size_of(instruction.operand(0)))],
            Ok(Effect::Bulk) if instruction.is_intrinsic("memset") => {
                vec![(0, true, instruction.operand(2))]
            }
            Ok(Effect::Bulk) => {
                vec![(1, false, instruction.operand(2)), (0, true, instruction.operand(2))]
            }
            _ => continue,
        };
        let own = analyses.loop_of(instruction.block().unwrap());
        let loops = own
            .iter()
            .flat_map(|own| own.ancestry())
            .take_while(|each| Some(*each) != region.parent)
            .collect_vec();
        let counters = loops
            .iter()
            .rev()
            .map(|each| evolution.expand(evolution.counter(*each, long), instruction))
            .collect_vec();
        for (operand, writes, size) in uses {
            let pointer = instruction.operand(operand);
            let root = evolution
                .parts(evolution.pointer_base(evolution.of(pointer, own).unwrap()))
                .leaf
                .unwrap();
            let slot = if root.is(Opcode::LLVMLoad) { root.operand(0) } else { long.zero() };
            let fields =
                [pointer, size, root, slot].into_iter().chain(counters.clone()).collect_vec();
            probes.push((instruction, "oracle_access", sites.len(), fields));
            let text = format!("the {} through {}", instruction.kind_name(), pointer.text());
            sites.push(Site { text, writes, accesses: modelled_as(model, instruction, writes) });
        }
    }
    sites
}

fn modelled_as(
    Model { scop, ir_map }: &Model,
    instruction: Value,
    writes: bool,
) -> Vec<(StatementId, usize)> {
    let all = scop
        .statement_ids()
        .flat_map(|id| (0..scop[id].accesses.len()).map(move |index| (id, index)));
    let stands_for_it = |(id, index): &(StatementId, usize)| {
        let (body, access) = (&scop[*id].body, &scop[*id].accesses[*index]);
        // An access with no load of its own belongs to the statement's effect.
        let load = body.iter().find(|each| matches!(each.op, Op::Load(own) if own == *index));
        scop[access.array].is_in_memory()
            && access.writes() == writes
            && ir_map.value(load.or(body.last()).unwrap().value) == instruction
    };
    all.filter(stands_for_it).collect()
}

fn insert<'c>(context: &'c Context, module: &Module<'c>, (before, name, number, values): &Probe) {
    let (builder, long) = (context.create_builder(), context.i64_type());
    // SAFETY: the instruction is live, since probes only add to the function.
    builder.position_before(&unsafe { InstructionValue::new(before.0) });
    let mut arguments = vec![long.const_int(*number as u64, false)];
    match (*name, values.as_slice()) {
        ("oracle_value", [value]) => {
            let wide = integer(context, &builder, *value, 128);
            let high = builder
                .build_right_shift(wide, wide.get_type().const_int(64, false), true, "")
                .unwrap();
            arguments.extend(
                [wide, high].map(|half| builder.build_int_truncate(half, long, "").unwrap()),
            );
        }
        _ => {
            arguments
                .extend((!values.is_empty()).then(|| long.const_int(values.len() as u64, false)));
            arguments.extend(values.iter().map(|value| integer(context, &builder, *value, 64)));
        }
    }
    let varies = *name == "oracle_access";
    let signature = context
        .void_type()
        .fn_type(&vec![long.into(); if varies { 2 } else { arguments.len() }], varies);
    let callee =
        module.get_function(name).unwrap_or_else(|| module.add_function(name, signature, None));
    builder
        .build_call(
            callee,
            &arguments.into_iter().map(BasicMetadataValueEnum::from).collect_vec(),
            "",
        )
        .unwrap();
}

fn integer<'c>(
    context: &'c Context,
    builder: &Builder<'c>,
    value: Value,
    bits: u32,
) -> IntValue<'c> {
    // SAFETY: the value is live, and an integer or a pointer.
    let own = match unsafe { BasicValueEnum::new(value.0) } {
        BasicValueEnum::PointerValue(pointer) => {
            builder.build_ptr_to_int(pointer, context.i64_type(), "").unwrap()
        }
        other => other.into_int_value(),
    };
    builder
        .build_int_cast_sign_flag(
            own,
            if bits == 64 { context.i64_type() } else { context.i128_type() },
            true,
            "",
        )
        .unwrap()
}
