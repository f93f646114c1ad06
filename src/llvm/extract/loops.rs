//! Describes the source's loops: their names, their induction variables, and the work that they
//! repeat in each iteration though a fast version would not.

use super::Extractor;
use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use crate::llvm::classify::effects::op_class;
use crate::llvm::host::marks::COLUMNS;
use crate::scop::{self, OpClass, Rejection, SourceIndex};
use itertools::Itertools;
use std::collections::HashSet;

impl Extractor<'_> {
    pub(super) fn build_loops(&mut self) -> Result<(), Rejection> {
        for &source_loop in &self.region.loops {
            let index = self.source_index(source_loop);
            self.scop.loops.push(scop::Loop {
                name: source_loop.header().label(),
                location: source_loop.debug_location().users_location(),
                parent: source_loop.parent().and_then(|parent| self.loop_id(parent)),
                index,
                overhead: self.overhead(source_loop),
            });
        }
        Ok(())
    }

    /// Counts only what is in the loop's own body, and not in a loop inside it.
    fn overhead(&self, of: Loop) -> scop::Overhead {
        let is_in_body = |block: &Block| self.analyses.loop_of(*block) == Some(of);
        let runs_in_body =
            |instruction: &&Value| instruction.block().as_ref().is_some_and(is_in_body);
        let may_fail =
            |block: &&Block| block.successors().len() > self.flow.normal_successors(**block).len();
        let is_clobbered = |load: &&Value| {
            self.writers
                .iter()
                .filter(runs_in_body)
                .any(|writer| self.analyses.may_clobber(*writer, **load))
        };
        let is_square_root =
            |call: Value| runs_in_body(&&call) && op_class(call) == OpClass::Divide;
        scop::Overhead {
            checks: self
                .region
                .blocks
                .iter()
                .filter(|block| is_in_body(block))
                .filter(may_fail)
                .count(),
            reloads: self.guard_loads.iter().filter(runs_in_body).filter(is_clobbered).count(),
            sets_errno: self.scop.errno_order.is_empty()
                && self.errno_calls().any(|(call, _)| is_square_root(call)),
            calls: self.hoisted_calls.keys().filter(runs_in_body).count(),
            finds_column: of.has_tag(COLUMNS),
            has_untested_overlap: false,
            has_assumed_length: false,
            chosen_loads: self.choices.keys().filter(runs_in_body).count(),
        }
    }

    /// Sets [`has_untested_overlap`](scop::Overhead::has_untested_overlap), once the overlaps are known.
    pub(super) fn note_untested_overlaps(&mut self) {
        let scop::Scop { statements, loops, may_overlap, .. } = &mut self.scop;
        let may_overlap =
            |array| may_overlap.iter().any(|(first, second)| [*first, *second].contains(&array));
        for statement in statements.iter().filter(|_| self.flow.is_for_speed) {
            let mut from_data =
                statement.accesses.iter().filter(|access| access.subscripts.is_none());
            if let Some(innermost) = statement.loops.last() {
                loops[innermost.0].overhead.has_untested_overlap |=
                    from_data.any(|access| may_overlap(access.array));
            }
        }
    }

    /// Picks the phi that the user would call the loop's index. It prefers one that debug
    /// information names, then one that the exit test uses, then one in a subscript. A phi that has
    /// no name and is in no subscript is never picked.
    fn source_index(&mut self, of: Loop) -> Option<SourceIndex> {
        let (header, depth) = (of.header(), self.depth(of.header()));
        let inductions = header.phis().filter(|phi| {
            phi.ty().integer_width().is_some() && self.induction_step(*phi).is_some()
        });
        let exits =
            self.flow.exits(of).into_iter().map(|(from, _)| from.terminator()).collect_vec();
        let ends_loop = |phi: Value| feeds(phi, |user| exits.contains(&user));
        let is_in_subscript = |phi: Value| feeds(phi, |user| user.is(Opcode::LLVMGetElementPtr));
        let phi = inductions
            .filter(|phi| phi.variable_name().is_some() || is_in_subscript(*phi))
            .min_by_key(|phi| {
            (phi.variable_name().is_none(), !ends_loop(*phi), !is_in_subscript(*phi))
        })?;
        let expr = self.read_value(phi, header).ok()?;
        // The index only labels iterations, so it adds no parameter and no assumption to the model.
        let before = self.checkpoint();
        let value = self.translator.function(&expr, depth);
        let adds_nothing = self.checkpoint() == before;
        self.rewind(before);
        Some(SourceIndex { name: phi.variable_name(), value: value.ok().filter(|_| adds_nothing)? })
    }

    /// The constant by which a header's phi grows in each iteration.
    pub(super) fn induction_step(&self, phi: Value) -> Option<i64> {
        self.evolution.constant_step(phi, self.flow.headed_by(phi.block()?)?)
    }
}

/// Whether `value` reaches an instruction that `is_wanted` accepts, without passing through a phi
/// or through memory.
pub(super) fn feeds(value: Value, is_wanted: impl Fn(Value) -> bool) -> bool {
    let (mut seen, mut waiting) = (HashSet::new(), value.users());
    while let Some(next) = waiting.pop() {
        if is_wanted(next) {
            return true;
        }
        if !next.is(Opcode::LLVMPHI) && !next.touches_memory() && seen.insert(next) {
            waiting.extend(next.users());
        }
    }
    false
}
