//! Writes neighbouring statements, once for each copy of the register block around them. A full block of vectors may
//! [skip](are_skipped_together) them.

use super::Emitter;
use super::register_block::UnrolledCopy;
use super::statement::{Instance, StatementWriter};
use crate::ast::{Routine, Run, Tree};
use crate::llvm::bindings::{Opcode, Value};
use crate::scop::{Literal, are_skipped_together};
use itertools::Itertools;

impl Emitter<'_> {
    /// The [triggers](crate::scop::Statement::triggers) of a whole statement that has to test them here.
    fn triggers(&self, routine: &Routine) -> Vec<Literal> {
        if routine.fills.is_some() || routine.tested.is_some() || routine.known_true.is_some() {
            return vec![];
        }
        self.nest.scop[routine.statement].triggers(|first, second| {
            let places = routine.places.get(&first).zip(routine.places.get(&second));
            places.is_some_and(|(first, second)| {
                first.storage == second.storage && first.subscripts == second.subscripts
            })
        })
    }

    /// Writes the parts of a sequence. Statements with triggers that follow each other go together.
    pub(super) fn sequence(&self, parts: &[Tree], copies: Option<&[UnrolledCopy<'_>]>) {
        let has_triggers = |part: &&Tree| matches!(part, Tree::Run(run) if !self.triggers(&run.routine).is_empty());
        for (is_conditional, neighbours) in &parts.iter().chunk_by(has_triggers) {
            if is_conditional {
                let runs = neighbours.filter_map(|part| match part {
                    Tree::Run(run) => Some(run),
                    _ => None,
                });
                self.runs(&runs.collect_vec(), copies);
            } else {
                neighbours.for_each(|part| self.tree(part, copies));
            }
        }
    }

    pub(super) fn runs(&self, runs: &[&Run], copies: Option<&[UnrolledCopy<'_>]>) {
        let single = [UnrolledCopy::default()];
        let copies = copies.unwrap_or(&single);
        let write = || {
            for run in runs {
                self.instances(run, copies).for_each(|at| self.statement(&run.routine, &at));
            }
        };
        match self.any_trigger_holds(runs, copies) {
            Some(holds) => self.if_else(holds, write, || ()),
            None => write(),
        }
    }

    fn instances<'c>(
        &'c self,
        run: &Run,
        copies: &'c [UnrolledCopy<'c>],
    ) -> impl Iterator<Item = Instance<'c>> + use<'c> {
        let counters = run.counters.iter().map(|counter| self.integer(counter)).collect_vec();
        copies.iter().map(move |copy| Instance::new(self, &counters, copy))
    }

    /// The test for all lanes and all `runs`. `None` if the block does not skip them.
    fn any_trigger_holds(&self, runs: &[&Run], copies: &[UnrolledCopy<'_>]) -> Option<Value> {
        let (b, first) = (&self.b, copies.first()?);
        if first.vector.is_none() || first.mask.is_some() || self.diagonals.borrow().is_some() {
            return None;
        }
        let triggers = runs.iter().map(|run| self.triggers(&run.routine)).collect_vec();
        let statements = runs.iter().map(|run| &self.nest.scop[run.routine.statement]);
        let statements = statements.zip(triggers.iter().map(Vec::as_slice)).collect_vec();
        are_skipped_together(&statements).then_some(())?;
        let mut masks = vec![];
        for (run, triggers) in runs.iter().zip(&triggers) {
            for instance in self.instances(run, copies) {
                let body = StatementWriter::new(self, &run.routine, &instance);
                masks.extend(triggers.iter().map(|(test, wanted)| {
                    let value = b.freeze(body.predicate(*test, None));
                    if *wanted { value } else { b.not(value) }
                }));
            }
        }
        let either = |first, second| {
            let [first, second] = b.alike([first, second]);
            b.binary(Opcode::LLVMOr, first, second)
        };
        masks.into_iter().reduce(either).map(|mask| b.any(mask))
    }
}
