//! Makes a program log what its SCoPs do, and reads that log. A *probe* is a call of one of the
//! functions in `log.c`.

use crate::llvm::Analysis;
use crate::llvm::bindings::{Opcode, Value};
use crate::llvm::classify::effects::{Effect, effect};
use crate::llvm::detect::Region;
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

/// A SCoP, with the sites that its probes report on.
#[derive(Clone)]
pub struct Probed {
    pub sites: Vec<Site>,
    pub scop: Scop,
}

/// One logged access.
#[derive(Debug)]
pub struct Event {
    pub site: usize,
    /// Grows with each access, and so gives their order in time.
    pub sequence: i64,
    pub address: i64,
    pub size: i64,
    /// The pointer that the address is computed from.
    pub root: i64,
    /// The address that `root` was loaded from, or 0.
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

/// The functions of `log.c`.
#[derive(Clone, Copy, PartialEq)]
enum Logger {
    Enter,
    Value,
    Access,
    Leave,
}

impl Logger {
    fn symbol(self) -> &'static str {
        match self {
            Logger::Enter => "oracle_enter",
            Logger::Value => "oracle_value",
            Logger::Access => "oracle_access",
            Logger::Leave => "oracle_leave",
        }
    }
}

/// A call to add.
struct Probe {
    before: Value,
    logger: Logger,
    /// The index of the SCoP, the invariant or the site.
    number: usize,
    values: Vec<Value>,
}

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
            analysis.copy.replace_original();
        }
    }
    probed
}

/// The probes for the start and the end of SCoP `number`, and for the values of its invariants.
fn boundaries(
    analysis: &Analysis<'_>,
    region: &Region,
    model: &Model,
    number: usize,
) -> Vec<Probe> {
    let (start, evolution) =
        (region.first().terminator(), analysis.copy.analyses.evolution(analysis.copy.function));
    let mut probes = vec![Probe { before: start, logger: Logger::Enter, number, values: vec![] }];
    for (index, source) in model.ir_map.invariants.iter().enumerate() {
        let (before, value) = match *source {
            InvariantSource::Outside(value) => (start, value),
            InvariantSource::Expression(scev) => (start, evolution.expand(scev, start)),
            InvariantSource::Inside(value) => (value.next().unwrap(), value),
        };
        if value.ty().is_pointer() && value.as_function().is_none()
            || value.ty().integer_width().is_some()
        {
            probes.push(Probe {
                before,
                logger: Logger::Value,
                number: index,
                values: vec![value],
            });
        }
    }
    let end = region
        .last()
        .instructions()
        .into_iter()
        .find(|instruction| !instruction.is(Opcode::LLVMPHI));
    probes.push(Probe { before: end.unwrap(), logger: Logger::Leave, number, values: vec![] });
    probes
}

/// Adds a probe for each use of a pointer in the region, and returns those uses.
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
        let innermost = analyses.loop_of(instruction.block().unwrap());
        let loops = innermost
            .iter()
            .flat_map(|innermost| innermost.ancestry())
            .take_while(|around| Some(*around) != region.parent)
            .collect_vec();
        let counters = loops
            .iter()
            .rev()
            .map(|around| evolution.expand(evolution.counter(*around, long), instruction))
            .collect_vec();
        for (operand, writes, size) in uses {
            let pointer = instruction.operand(operand);
            let root = evolution
                .parts(evolution.pointer_base(evolution.of(pointer, innermost).unwrap()))
                .leaf
                .unwrap();
            let slot = if root.is(Opcode::LLVMLoad) { root.operand(0) } else { long.zero() };
            let fields =
                [pointer, size, root, slot].into_iter().chain(counters.clone()).collect_vec();
            probes.push(Probe {
                before: instruction,
                logger: Logger::Access,
                number: sites.len(),
                values: fields,
            });
            let text = format!("the {} through {}", instruction.kind_name(), pointer.text());
            sites.push(Site { text, writes, accesses: modelled_as(model, instruction, writes) });
        }
    }
    sites
}

/// The accesses of the model that stand for the read or the write of `instruction`.
fn modelled_as(
    Model { scop, ir_map }: &Model,
    instruction: Value,
    writes: bool,
) -> Vec<(StatementId, usize)> {
    let accesses = scop
        .statement_ids()
        .flat_map(|id| (0..scop[id].accesses.len()).map(move |index| (id, index)));
    let stands_for_it = |(id, index): &(StatementId, usize)| {
        let (body, access) = (&scop[*id].body, &scop[*id].accesses[*index]);
        // An access with no load of its own belongs to the statement's effect.
        let load = body
            .iter()
            .find(|operation| matches!(operation.op, Op::Load(loaded) if loaded == *index));
        scop[access.array].is_in_memory()
            && access.writes() == writes
            && ir_map.value(load.or(body.last()).unwrap().value) == instruction
    };
    accesses.filter(stands_for_it).collect()
}

fn insert<'c>(context: &'c Context, module: &Module<'c>, probe: &Probe) {
    let Probe { before, logger, number, values } = probe;
    let (builder, long) = (context.create_builder(), context.i64_type());
    // SAFETY: the instruction is live, since probes only add to the function.
    builder.position_before(&unsafe { InstructionValue::new(before.0) });
    let mut arguments = vec![long.const_int(*number as u64, false)];
    match (logger, values.as_slice()) {
        (Logger::Value, [value]) => {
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
    let (name, is_variadic) = (logger.symbol(), *logger == Logger::Access);
    let signature = context
        .void_type()
        .fn_type(&vec![long.into(); if is_variadic { 2 } else { arguments.len() }], is_variadic);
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

/// Converts an integer or a pointer to a signed integer of 64 or 128 bits.
fn integer<'c>(
    context: &'c Context,
    builder: &Builder<'c>,
    value: Value,
    bits: u32,
) -> IntValue<'c> {
    // SAFETY: the value is live, and an integer or a pointer.
    let integer = match unsafe { BasicValueEnum::new(value.0) } {
        BasicValueEnum::PointerValue(pointer) => {
            builder.build_ptr_to_int(pointer, context.i64_type(), "").unwrap()
        }
        number => number.into_int_value(),
    };
    builder
        .build_int_cast_sign_flag(
            integer,
            if bits == 64 { context.i64_type() } else { context.i128_type() },
            true,
            "",
        )
        .unwrap()
}
