//! Copies the models of a function, and what the analyses find in them, into the structs for C.

use super::arena::{Arena, List};
use super::structs as c;
use crate::analysis::{
    DependenceKind, Parallelism, dependences, direct_dependences, parallelism, private_arrays,
};
use crate::llvm::bindings::{Loop, Value};
use crate::llvm::budget::{budget, budgeted};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::{Detected, Region};
use crate::llvm::driver::{Model, Regions};
use crate::llvm::extract::{InvariantSource, IrMap};
use crate::scev::{Expr, InvariantId, Kind};
use crate::scop::{Access, AccessKind, ArrayId, Base, Location, Op, Rejection, Scop, Statement};
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::ptr::{null, null_mut};

const NO_VALUE: Value = Value(null_mut());

pub fn regions(
    regions: &Regions,
    copy: &PrivateCopy,
    options: &Options,
    arena: &Arena,
) -> (List<c::Scop>, List<c::Rejection>) {
    let (mut scops, mut rejections) = (vec![], vec![]);
    let rejection = |nest: Loop, why: &Rejection| c::Rejection {
        header: header_of(copy, nest),
        name: arena.text(why.reason.name()),
        message: arena.text(&why.reason),
        line: line(&why.location),
    };
    for found in regions {
        match found {
            Detected::Rejected(nest, why) => rejections.push(rejection(*nest, why)),
            Detected::Modelled(_, None) => {}
            Detected::Modelled(region, Some(Model { scop, ir_map })) => {
                let (arrays, loops, statements) = Default::default();
                let mut writer = Writer { scop, ir_map, copy, arena, arrays, loops, statements };
                match budgeted(&scop.ctx, budget(options), || writer.model(region)) {
                    Ok(model) => scops.push(writer.with_findings(model, options)),
                    Err(why) => rejections.push(rejection(region.loops[0], &why)),
                }
            }
        }
    }
    (arena.list(scops), arena.list(rejections))
}

fn header_of(copy: &PrivateCopy, of: Loop) -> Value {
    copy.original_header(of).map_or(NO_VALUE, |header| header.as_value())
}

fn line(location: &Option<Location>) -> u32 {
    location.as_ref().map_or(0, |at| at.line)
}

/// Describes one SCoP.
struct Writer<'a> {
    scop: &'a Scop,
    ir_map: &'a IrMap,
    copy: &'a PrivateCopy,
    arena: &'a Arena,
    /// These three are indexed by the SCoP's ids.
    arrays: Vec<*const c::Array>,
    loops: Vec<*const c::Loop>,
    statements: Vec<*const c::Statement>,
}

impl Writer<'_> {
    fn model(&mut self, region: &Region) -> Result<c::Scop, Rejection> {
        let (scop, arena, space) = (self.scop, self.arena, self.scop.context.space());
        self.arrays = scop.array_ids().map(|id| arena.keep(self.array(id))).collect();
        for (model, source) in scop.loops.iter().zip(&region.loops) {
            self.loops.push(arena.keep(c::Loop {
                name: arena.text(&model.name),
                header: header_of(self.copy, *source),
                parent: model.parent.map_or(null(), |parent| self.loops[parent.0]),
                line: line(&model.location),
            }));
        }
        for (statement, schedule) in scop.statements.iter().zip(scop.source_schedules()?) {
            let accesses = statement.accesses.iter().enumerate();
            let accesses = accesses
                .map(|(index, access)| self.access(access, self.instruction(statement, index)));
            self.statements.push(arena.keep(c::Statement {
                name: arena.text(&statement.name),
                domain: arena.text(scop.simplified(&statement.domain)),
                schedule: arena.text(schedule.align_params(&space)),
                innermost: statement.loops.last().map_or(null(), |id| self.loops[id.0]),
                line: line(&statement.location),
                accesses: arena.list(accesses),
            }));
        }
        let parameters = scop.parameters.iter().map(|parameter| c::Parameter {
            name: arena.text(&parameter.name),
            expression: arena.text(&parameter.expr),
            value: self.value_of(&parameter.expr).unwrap_or(NO_VALUE),
        });
        let assumptions = scop.assumptions.iter().map(|assumption| c::Assumption {
            reason: arena.text(assumption.kind.reason()),
            fails_for: arena.text_or_null(assumption.avoided()),
            text: arena.text(scop.claim_text(&assumption.claim)),
            line: line(&assumption.location),
        });
        let hoisted = scop.arrays.iter().flat_map(|array| &array.hoisted);
        Ok(c::Scop {
            context: arena.text(&scop.context),
            invalid_context: arena.text(scop.invalid_context().align_params(&space)),
            parameters: arena.list(parameters),
            assumptions: arena.list(assumptions),
            arrays: arena.pointers(self.arrays.clone()),
            loops: arena.pointers(self.loops.clone()),
            statements: arena.pointers(self.statements.clone()),
            invariant_loads: arena.list(hoisted.map(|access| self.access(access, NO_VALUE))),
            error: null(),
            findings: c::Findings::default(),
        })
    }

    fn with_findings(&self, model: c::Scop, options: &Options) -> c::Scop {
        let scop = self.scop;
        match budgeted(&scop.ctx, budget(options), || self.findings(&scop.under_assumptions()?)) {
            Ok(findings) => c::Scop { findings, ..model },
            Err(why) => c::Scop { error: self.arena.text(why.reason), ..model },
        }
    }

    /// `scop` is the SCoP for the parameters that its assumptions allow.
    fn findings(&self, scop: &Scop) -> Result<c::Findings, Rejection> {
        let arena = self.arena;
        let direct = direct_dependences(scop)?.into_iter().map(|dependence| c::Dependence {
            kind: match dependence.kind {
                DependenceKind::ReadAfterWrite => c::DependenceKind::ReadAfterWrite,
                DependenceKind::WriteAfterRead => c::DependenceKind::WriteAfterRead,
                DependenceKind::WriteAfterWrite => c::DependenceKind::WriteAfterWrite,
                DependenceKind::Reduction => c::DependenceKind::Reduction,
            },
            source: self.statements[dependence.source.0],
            sink: self.statements[dependence.sink.0],
            array: self.arrays[dependence.array.0],
            relation: arena.text(dependence.pairs),
        });
        let (all_pairs, mut loops) = (dependences(scop)?, vec![]);
        let arrays = |ids: &[ArrayId]| arena.pointers(ids.iter().map(|id| self.arrays[id.0]));
        for id in scop.loop_ids() {
            let carried = parallelism(scop, &all_pairs, id)?;
            loops.push(c::Parallelism {
                of: self.loops[id.0],
                ordered: arrays(&carried.ordered),
                reduced: arrays(&carried.reduced),
                reused: arrays(&carried.private),
                is_parallel: (carried == Parallelism::default()).into(),
            });
        }
        let private = private_arrays(scop)?.into_iter().filter(|found| found.verdict.is_ok());
        let private = private.map(|found| c::PrivateArray {
            within: self.loops[found.within.0],
            array: self.arrays[found.array.0],
            defined: arena.text(found.def),
            used: arena.text(found.uses),
            live_out: arena.text(found.live_out),
        });
        Ok(c::Findings {
            dependences: arena.list(direct),
            parallelism: arena.list(loops),
            private_arrays: arena.list(private),
        })
    }

    fn array(&self, id: ArrayId) -> c::Array {
        let (scop, arena, array) = (self.scop, self.arena, &self.scop[id]);
        let pairs = scop
            .may_overlap
            .iter()
            .flat_map(|(first, second)| [(*first, *second), (*second, *first)]);
        let others = pairs.filter(|(own, _)| *own == id).map(|(_, other)| other).sorted();
        let sizes = array.sizes(|stride| stride.text.clone());
        let (base, base_offset) = self.base_of(&array.base).unwrap_or((NO_VALUE, 0));
        c::Array {
            name: arena.text(&array.name),
            source_name: arena.text_or_null(array.declared_name.as_ref()),
            base,
            base_offset,
            element_bytes: array.element_bytes,
            sizes: arena.pointers(sizes.iter().map(|size| arena.text(size))),
            may_overlap: arena.pointers(others.map(|other| arena.text(&scop[other].name))),
        }
    }

    fn access(&self, access: &Access, instruction: Value) -> c::Access {
        c::Access {
            kind: match access.kind {
                AccessKind::Read => c::AccessKind::Read,
                AccessKind::MustWrite => c::AccessKind::MustWrite,
                AccessKind::MayWrite => c::AccessKind::MayWrite,
            },
            array: self.arrays[access.array.0],
            relation: self.arena.text(
                access
                    .relation
                    .align_params(&self.scop.context.space())
                    .gist_params(&self.scop.context),
            ),
            instruction,
        }
    }

    /// The caller's instruction that makes the statement's access with this index.
    fn instruction(&self, statement: &Statement, access: usize) -> Value {
        let own = statement.body.iter().find(|operation| {
            operation.access() == Some(access) && !matches!(operation.op, Op::Address(_))
        });
        // The accesses of a call such as `memcpy` belong to the effect.
        let copied =
            own.or(statement.body.last()).map(|operation| self.ir_map.value(operation.value));
        copied.and_then(|copied| self.copy.original_of(copied)).unwrap_or(NO_VALUE)
    }

    fn value_of(&self, expr: &Expr) -> Option<Value> {
        match &*expr.kind {
            Kind::Unknown(leaf) => self.copy.original_of(self.invariant(leaf.id)?),
            Kind::SignExtend(inner) => self.value_of(inner),
            _ => None,
        }
    }

    /// The caller's pointer from which an array counts, and the bytes from there to its start.
    fn base_of(&self, base: &Base) -> Option<(Value, i64)> {
        let Base::Pointer(id) = base else { return None };
        let (pointer, bytes) =
            self.invariant(*id)?.without_constant_offsets(self.copy.function.module());
        Some((self.copy.original_of(pointer)?, bytes.try_into().ok()?))
    }

    /// Its value in the copy.
    fn invariant(&self, id: InvariantId) -> Option<Value> {
        match self.ir_map.invariants[id.0] {
            InvariantSource::Outside(value) | InvariantSource::Inside(value) => Some(value),
            InvariantSource::Expression(_) => None,
        }
    }
}
