//! Takes a section's steps on a nest, one after another.

use super::calls::{Copied, Step};
use super::levels::{Copying, Fragment, Refusal, ScriptedNest};
use super::run::{Run, State};
use super::{Fault, Spanned, show};
use crate::transform::Served;
use itertools::Itertools;
use std::ops::Range;

/// What the steps have done so far. It stays valid when one of them fails.
#[derive(Default)]
pub(super) struct Progress {
    pub printed: String,
    pub warnings: Vec<Fault>,
    /// Each number that a call has named, with what it stood for then.
    pub named: Vec<Spanned<(i64, Fragment)>>,
    /// Whether a statement has been sunk into the loop of its neighbour.
    pub has_joined: bool,
    /// The source order, and the nest after each call that still has an effect.
    pub history: Vec<State>,
}

impl Run<'_> {
    pub(super) fn take_steps(
        &self,
        mut nest: ScriptedNest,
        progress: &mut Progress,
    ) -> Result<ScriptedNest, Fault> {
        progress.history.push(State { span: self.section.nests.span.clone(), nest: nest.clone() });
        for Spanned { span, item: step } in &self.section.steps {
            for number in step.statements().into_iter().unique() {
                let named = nest.statement(number).map(|fragment| (number, fragment.clone()));
                progress.named.extend(named.map(|item| Spanned { span: span.clone(), item }));
            }
            let done = self.step(&mut nest, step, span, progress);
            progress.has_joined |= nest.has_joined();
            if done? {
                progress.history.push(State { span: span.clone(), nest: nest.clone() });
            }
        }
        Ok(nest)
    }

    /// Returns whether the nest is in a new state.
    fn step(
        &self,
        nest: &mut ScriptedNest,
        step: &Step,
        span: &Range<usize>,
        progress: &mut Progress,
    ) -> Result<bool, Fault> {
        let refused = |refusal: Refusal| match refusal {
            Refusal::Isl(error) => self.failure(span, error.into()),
            refusal => Fault::new(span.clone(), refusal),
        };
        let fault = |message: String| Fault::new(span.clone(), message);
        let done = match step {
            Step::Tile(tiling) => nest.tile(tiling),
            Step::PermuteAll(order) => nest.permute_all(order),
            Step::PermuteListed(statements, order) => nest.permute_listed(statements, order),
            Step::PermuteInside(statement, level, order) => {
                nest.permute_inside(*statement, *level, order)
            }
            Step::Skew(statements, level, factors) => nest.skew(statements, *level, factors),
            Step::Shift(statements, level, amount) => nest.shift(statements, *level, *amount),
            Step::ShiftTo(statement, level, position) => {
                nest.shift_to(*statement, *level, *position)
            }
            Step::Scale(statements, level, factor) => nest.scale(statements, *level, *factor),
            Step::Nonsingular(matrix) => nest.nonsingular(matrix),
            Step::Fuse(statements, level) => nest.fuse(statements, *level),
            Step::Distribute(statements, level) => nest.distribute(statements, *level),
            Step::Unroll(unrolling) => nest.unroll(unrolling),
            Step::Peel(statement, level, count) => nest.peel(*statement, *level, *count),
            Step::Split(statement, level, condition) => {
                let levels = nest.level(*statement, *level).map_err(refused)?;
                nest.split(
                    *statement,
                    *level,
                    &self.meaning(condition, levels, &[]).map_err(fault)?,
                )
            }
            Step::Datacopy { copied, level, privatized, fastest } => {
                let statements = &step.statements();
                statements
                    .iter()
                    .try_for_each(|number| nest.level(*number, *level).map(drop))
                    .map_err(refused)?;
                let (arrays, served) = match copied {
                    Copied::Array(_, name) => (self.arrays(name).map_err(fault)?, Served::All),
                    Copied::References(listed) => {
                        let (array, served) = self.references(nest, listed).map_err(fault)?;
                        (vec![array], served)
                    }
                };
                // The fields of a structure may be arrays of one name, and the loop need not touch them all.
                let tried = arrays.into_iter().map(|array| {
                    let (level, served, fastest) = (*level, served.clone(), *fastest);
                    nest.datacopy(Copying { statements, level, privatized, array, served, fastest })
                });
                tried.collect_vec().into_iter().reduce(Result::or).unwrap_or(Ok(()))
            }
            Step::Pragma(_, _, pragma)
                if pragma.asks_for_threads() && !self.surroundings.can_use_threads =>
            {
                return Err(fault(
                    "threads cannot be given the caller's rounding mode on this target".to_owned(),
                ));
            }
            Step::Pragma(statement, level, pragma) => {
                if pragma.request.is_none() {
                    let message = format!(
                        "the pragma `{}` is not understood, and has no effect",
                        pragma.text
                    );
                    progress.warnings.push(fault(message));
                }
                nest.pragma(*statement, *level, pragma)
            }
            Step::Original => {
                progress.history.truncate(1);
                *nest = progress.history[0].nest.clone();
                return Ok(false);
            }
            Step::Print(text) => {
                progress.printed += &format!("{text}\n");
                return Ok(false);
            }
            Step::PrintCode | Step::PrintDep | Step::PrintSpace => {
                let print = match step {
                    Step::PrintCode => show::code,
                    Step::PrintDep => show::dependences,
                    _ => show::spaces,
                };
                let text = print(self, nest).map_err(|error| refused(error.into()))?;
                progress.printed += &format!(
                    "{}: {} in {}\n{text}",
                    self.script.place(span),
                    self.script.quote(span),
                    self.scop.function
                );
                return Ok(false);
            }
        };
        done.map(|()| true).map_err(refused)
    }
}
