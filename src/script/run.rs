//! Applies a section of a script to one SCoP.
//!
//! The `known` conditions become assumptions, and the steps then change a [`ScriptedNest`] one by
//! one. The result goes through the same checker and lowering as a plan of the optimiser's.
//!
//! A script leaves two things open, which only the final order can settle: which arrays need private
//! copies, and whether a sunk statement can share its neighbour's loop. So it may take several attempts.

use super::levels::{Fragment, ScriptedNest, Sinking};
use super::numbering::{self, Assignment};
use super::steps::Progress;
use super::{Fault, Script, Section, Spanned, blame};
use crate::ast::{Program, lower};
use crate::check::{CheckedPlan, Illegal, check, check_order};
use crate::scev::InvariantId;
use crate::scop::{ArrayId, Location, LoopId, Reason, Rejection, Scop, ValueId};
use crate::transform::{Plan, privatisable};
use itertools::Itertools;
use std::ops::Range;

/// What the compiler knows of the source, beyond the SCoP.
pub struct Surroundings<'a> {
    /// The names of each of the SCoP's invariants, the likeliest first. The list may end early.
    pub names: Vec<Vec<String>>,
    /// Whether the function has a variable of this name, be it a parameter of the SCoP or not.
    pub declares: &'a dyn Fn(&str) -> bool,
    /// Where an operation stands in the source.
    pub location: &'a dyn Fn(ValueId) -> Option<Location>,
    /// The assignments in the selected nests, in source order. It is empty if they are not known.
    pub assignments: Vec<Assignment>,
    pub can_use_threads: bool,
}

impl Default for Surroundings<'_> {
    /// Those of a source without debug information.
    fn default() -> Self {
        Surroundings {
            names: vec![],
            declares: &|_| false,
            location: &|_| None,
            assignments: vec![],
            can_use_threads: true,
        }
    }
}

impl Surroundings<'_> {
    pub(super) fn names_of(&self, invariant: InvariantId) -> &[String] {
        self.names.get(invariant.0).map_or(&[], Vec::as_slice)
    }
}

pub struct Outcome {
    /// What the script printed, also if it then failed.
    pub printed: String,
    pub warnings: Vec<Fault>,
    pub result: Result<(CheckedPlan, Program), Fault>,
}

/// The nest after a call.
pub(super) struct State {
    pub span: Range<usize>,
    pub nest: ScriptedNest,
}

/// One application of a section.
pub(super) struct Run<'a> {
    pub script: &'a Script,
    pub section: &'a Section,
    pub nests: &'a [LoopId],
    pub scop: &'a Scop,
    pub surroundings: &'a Surroundings<'a>,
}

/// One way to take a section's steps, and what came of it.
struct Attempt {
    progress: Progress,
    /// The array on which the checker found a dependence violated.
    violated: Option<ArrayId>,
    result: Result<(CheckedPlan, Program), Fault>,
}

impl Script {
    /// `nests` are the outermost loops of `scop` that the section selects. Each attempt gets the whole
    /// budget of the SCoP's context.
    pub fn apply(
        &self,
        section: &Section,
        nests: &[LoopId],
        scop: &Scop,
        surroundings: &Surroundings<'_>,
    ) -> Outcome {
        let run = Run { script: self, section, nests, scop, surroundings };
        let Attempt { progress, result, .. } = run.best_attempt();
        let mut warnings = numbering::ambiguities(section, scop, &surroundings.assignments);
        warnings.extend(progress.warnings);
        Outcome { printed: progress.printed, warnings, result }
    }
}

impl Run<'_> {
    /// Sunk statements join their neighbours' loops, unless that is illegal, or changes what a number in
    /// a later call stands for.
    fn best_attempt(&self) -> Attempt {
        let joined = self.with_private_arrays(Sinking::IntoNeighbour);
        if !joined.progress.has_joined {
            return joined;
        }
        let mut apart = self.with_private_arrays(Sinking::Apart);
        match (&joined.result, &apart.result) {
            (Ok(_), Err(_)) => joined,
            (Err(_), Ok(_)) => apart,
            (Err(first), Err(second)) if first.span.start > second.span.start => joined,
            (Err(_), Err(_)) => apart,
            (Ok(_), Ok(_)) => {
                self.renew_budget();
                let mut pairs = joined.progress.named.iter().zip(&apart.progress.named);
                let Some((_, named)) =
                    pairs.find(|(first, second)| !self.is_same(&first.item.1, &second.item.1))
                else {
                    return joined;
                };
                let Spanned { span, item: (number, _) } = named;
                let message = format!(
                    "statement {number} is another one in CHiLL, where the statements that lacked a level share their neighbour's loop; here they keep loops of their own, unless you `fuse` them"
                );
                let warning = Fault::new(span.clone(), message);
                apart.progress.warnings.push(warning);
                apart
            }
        }
    }

    fn is_same(&self, first: &Fragment, second: &Fragment) -> bool {
        first.role == second.role
            && (first.datacopy().is_some()
                || first.instances.is_equal(&second.instances) == Ok(true))
    }

    /// Private copies cost a buffer, so an array gets them only once a dependence on it is in the way.
    fn with_private_arrays(&self, sinking: Sinking) -> Attempt {
        let mut private = vec![];
        let mut attempt = self.attempt(sinking, &private);
        while let Some(array) = attempt.violated.filter(|array| !private.contains(array)) {
            private.push(array);
            let next = self.attempt(sinking, &private);
            // If the copies do not help, the dependence is the clearest cause to report.
            let is_other_array =
                |other: ArrayId| other != array && other.0 < self.scop.arrays.len();
            if next.result.is_err() && !next.violated.is_some_and(is_other_array) {
                break;
            }
            attempt = next;
        }
        attempt
    }

    fn renew_budget(&self) {
        self.scop.ctx.renew(self.scop.ctx.budget().unwrap_or(0));
    }

    fn attempt(&self, sinking: Sinking, private: &[ArrayId]) -> Attempt {
        self.renew_budget();
        let (mut progress, mut violated) = (Progress::default(), None);
        let result = self.plan(sinking, private, &mut progress).and_then(|plan| {
            let history = &progress.history;
            let last = &history[history.len() - 1].span;
            let checked = check(plan.clone()).map_err(|illegal| {
                let illegal = check_order(&plan).err().unwrap_or(illegal);
                if let Illegal::Dependence(violation) = &illegal {
                    violated = Some(violation.dependence.array);
                }
                self.refusal(illegal, history)
            })?;
            let program = lower(&checked).map_err(|why| self.failure(last, why))?;
            if self.scop.ctx.failed() {
                return Err(self.failure(last, Reason::Isl.into()));
            }
            Ok((checked, program))
        });
        Attempt { progress, violated, result }
    }

    /// Takes the section's steps, with copies of those arrays in `private` that can have them.
    fn plan(
        &self,
        sinking: Sinking,
        private: &[ArrayId],
        progress: &mut Progress,
    ) -> Result<Plan, Fault> {
        let opening = &self.section.nests.span;
        let (scop, ignored) = self.with_known(self.section)?;
        let copied = |scop: &Scop| {
            let mut possible = if private.is_empty() { vec![] } else { privatisable(scop)? };
            possible.retain(|(array, _)| private.contains(array));
            Ok(possible)
        };
        let start = || -> Result<ScriptedNest, Rejection> {
            let plan = Plan::with(&scop, &scop.valid_context()?, copied)?;
            Ok(ScriptedNest::new(plan, self.nests, sinking)?)
        };
        let nest = self.take_steps(start().map_err(|why| self.failure(opening, why))?, progress)?;
        let history = &progress.history;
        let last = &history[history.len() - 1].span;
        let mut plan = nest.plan().map_err(|error| self.failure(last, error.into()))?;
        plan.steps = history[1..].iter().map(|state| self.script.quote(&state.span)).collect();
        plan.steps.extend(
            private
                .iter()
                .map(|array| format!("gave `{}` private copies", self.scop[*array].source_name)),
        );
        plan.steps.extend(ignored.iter().unique().map(|name| {
            format!("ignored what is known of `{name}`, which is no parameter of the nest")
        }));
        plan.steps.push(format!("as directed by {}", self.script.place(opening)));
        Ok(plan)
    }

    /// Blames the checker's refusal on one call in `history`.
    fn refusal(&self, illegal: Illegal, history: &[State]) -> Fault {
        let last = &history[history.len() - 1].span;
        match illegal {
            Illegal::Dependence(violation) => blame::explain(self, &violation.dependence, history)
                .unwrap_or_else(|error| self.failure(last, error.into())),
            Illegal::Isl(error) => self.failure(last, error.into()),
            changed @ Illegal::Differs { .. } => self.failure(last, changed.into()),
            Illegal::Malformed(why) => {
                let has_defect = |state: &&State| {
                    let Ok(plan) = state.nest.plan() else { return false };
                    matches!(check_order(&plan), Err(Illegal::Malformed(same)) if same == why)
                };
                Fault::new(
                    history.iter().find(has_defect).map_or(last, |state| &state.span).clone(),
                    format!("this cannot be done: {why}"),
                )
            }
        }
    }

    /// A fault for which the script is not to blame, such as a spent budget.
    pub(super) fn failure(&self, span: &Range<usize>, why: Rejection) -> Fault {
        let why = if self.scop.ctx.budget_spent() { Reason::Budget.into() } else { why };
        let advice = why.advice().map(|advice| format!("; {advice}")).unwrap_or_default();
        Fault::new(span.clone(), format!("the nest cannot be transformed: {why}{advice}"))
    }
}
