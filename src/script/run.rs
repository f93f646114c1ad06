//! Applies a section of a script to one SCoP.
//!
//! The `known` conditions become assumptions, and the steps then change a [`ScriptedNest`] one by
//! one. The result goes through the same checker and lowering as a plan of the optimiser's.

use super::calls::Step;
use super::condition::{Expr, Meaning};
use super::levels::{Refusal, ScriptedNest};
use super::{Fault, Script, Section, Spanned, blame, show};
use crate::ast::{Program, lower};
use crate::check::{CheckedPlan, Illegal, check, check_order};
use crate::isl::{PwAff, Set};
use crate::scev::{InvariantId, Kind, Parameter};
use crate::scop::{
    Array, ArrayId, Assumption, AssumptionKind, Claim, LoopId, Reason, Rejection, Scop,
};
use crate::transform::Plan;
use itertools::Itertools;
use std::ops::Range;

pub(super) const NEEDS_NAMES: &str = "names come from debug information, so compile with -g";

/// What the compiler knows of the source's names.
pub struct Surroundings<'a> {
    /// The names of each of the SCoP's invariants, the likeliest first. The list may end early.
    pub names: Vec<Vec<String>>,
    /// Whether the function has a variable of this name, be it a parameter of the SCoP or not.
    pub declares: &'a dyn Fn(&str) -> bool,
}

impl Surroundings<'_> {
    fn names_of(&self, invariant: InvariantId) -> &[String] {
        self.names.get(invariant.0).map_or(&[], Vec::as_slice)
    }
}

pub struct Outcome {
    /// What the script printed, also if it then failed.
    pub printed: String,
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
    pub scop: &'a Scop,
    pub surroundings: &'a Surroundings<'a>,
    printed: String,
}

impl Script {
    /// `nests` are the outermost loops of `scop` that the section selects.
    pub fn apply(
        &self,
        section: &Section,
        nests: &[LoopId],
        scop: &Scop,
        surroundings: &Surroundings<'_>,
    ) -> Outcome {
        let mut run = Run { script: self, scop, surroundings, printed: String::new() };
        let result = run.apply_section(section, nests);
        Outcome { printed: run.printed, result }
    }
}

impl Run<'_> {
    fn apply_section(
        &mut self,
        section: &Section,
        nests: &[LoopId],
    ) -> Result<(CheckedPlan, Program), Fault> {
        let opening = &section.nests.span;
        let (scop, ignored) = self.with_known(section)?;
        let plan = Plan::new(&scop).map_err(|why| self.failure(opening, why))?;
        let mut nest =
            ScriptedNest::new(plan, nests).map_err(|error| self.failure(opening, error.into()))?;
        let mut history = vec![State { span: opening.clone(), nest: nest.clone() }];
        for Spanned { span, item } in &section.steps {
            if *item == Step::Original {
                history.truncate(1);
                nest = history[0].nest.clone();
            } else if self.step(&mut nest, item, span)? {
                history.push(State { span: span.clone(), nest: nest.clone() });
            }
        }
        let last = &history[history.len() - 1].span;
        let mut plan = nest.plan().map_err(|error| self.failure(last, error.into()))?;
        plan.steps = history[1..].iter().map(|state| self.script.quote(&state.span)).collect();
        plan.steps.extend(ignored.iter().unique().map(|name| {
            format!("ignored what is known of `{name}`, which is no parameter of the nest")
        }));
        plan.steps.push(format!("as directed by {}", self.script.place(opening)));
        let checked = check(plan.clone()).map_err(|illegal| {
            self.refusal(check_order(&plan).err().unwrap_or(illegal), &history)
        })?;
        let program = lower(&checked).map_err(|why| self.failure(last, why))?;
        if self.scop.ctx.failed() {
            Err(self.failure(last, Reason::Isl.into()))
        } else {
            Ok((checked, program))
        }
    }

    /// Blames the checker's refusal on one call in `history`.
    fn refusal(&self, illegal: Illegal, history: &[State]) -> Fault {
        let last = &history[history.len() - 1].span;
        match illegal {
            Illegal::Dependence(violation) => blame::explain(self, &violation.dependence, history)
                .unwrap_or_else(|error| self.failure(last, error.into())),
            Illegal::Isl(error) => self.failure(last, error.into()),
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
    fn failure(&self, span: &Range<usize>, why: Rejection) -> Fault {
        let why = if self.scop.ctx.budget_spent() { Reason::Budget.into() } else { why };
        let advice = why.advice().map(|advice| format!("; {advice}")).unwrap_or_default();
        Fault::new(span.clone(), format!("the nest cannot be transformed: {why}{advice}"))
    }

    /// The SCoP with the section's assumptions, and the variables on which none could be made.
    fn with_known<'s>(&self, section: &'s Section) -> Result<(Scop, Vec<&'s str>), Fault> {
        let mut ignored = vec![];
        let (mut scop, mut valid) = (self.scop.clone(), self.scop.context.clone());
        for (span, condition) in section.known.iter().flat_map(|known| {
            known.item.conjuncts().into_iter().map(|conjunct| (&known.span, conjunct))
        }) {
            // The compiler may have replaced a variable by its value, and then there is nothing to assume.
            let is_gone = |name: &str| {
                self.parameter(name).is_none()
                    && self.other_meaning(name).is_none()
                    && (self.surroundings.declares)(name)
            };
            let (gone, others): (Vec<&str>, Vec<&str>) =
                condition.names().into_iter().partition(|name| is_gone(name));
            if !gone.is_empty() && others.iter().all(|name| self.parameter(name).is_some()) {
                ignored.extend(gone);
                continue;
            }
            let holds = self
                .meaning(condition, 0, &gone)
                .map_err(|message| Fault::new(span.clone(), message))?
                .params();
            valid = valid.intersect(&holds).coalesce();
            if valid.is_empty().map_err(|error| self.failure(span, error.into()))? {
                return Err(Fault::new(
                    span.clone(),
                    "this condition can never hold, given those before it and the variables' types",
                ));
            }
            scop.assumptions.push(Assumption {
                kind: AssumptionKind::Known,
                location: None,
                claim: Claim::Avoid(holds.complement().coalesce()),
            });
        }
        Ok((scop, ignored))
    }

    /// What a name that is no parameter stands for in the nest, if anything.
    fn other_meaning(&self, name: &str) -> Option<&'static str> {
        let mut indices = self
            .scop
            .loops
            .iter()
            .filter_map(|source_loop| source_loop.index.as_ref()?.name.as_ref());
        let index = indices.any(|index| index == name).then_some("the index of a loop");
        index.or(self.arrays(name).ok().map(|_| "an array"))
    }

    fn names_of(&self, parameter: &Parameter) -> &[String] {
        if let Kind::Unknown(leaf) = &*parameter.expr.kind {
            self.surroundings.names_of(leaf.id)
        } else {
            &[]
        }
    }

    /// The name that isl has for a variable of the source.
    fn parameter(&self, name: &str) -> Option<&str> {
        let parameters = &self.scop.parameters;
        let by_source_name = parameters
            .iter()
            .find(|parameter| self.names_of(parameter).iter().any(|known| known == name));
        let by_isl_name = parameters.iter().find(|parameter| parameter.name == name);
        by_source_name.or(by_isl_name).map(|parameter| parameter.name.as_str())
    }

    /// The name that the user has for one of isl's parameters.
    pub(super) fn shown_name(&self, name: &str) -> String {
        let parameter = self.scop.parameters.iter().find(|parameter| parameter.name == name);
        parameter
            .and_then(|parameter| self.names_of(parameter).first().cloned())
            .unwrap_or(name.to_owned())
    }

    /// The set where `condition` holds. It may use parameters, and `L1` and so on for the indices
    /// of the first `levels` levels. The names in `ignored` count as 0.
    fn meaning(&self, condition: &Expr, levels: usize, ignored: &[&str]) -> Result<Set, String> {
        let (ctx, space) = (&self.scop.ctx, self.scop.ctx.set_space(0, levels));
        let name = |name: &str| -> Result<PwAff, String> {
            let level =
                name.strip_prefix(['L', 'l']).and_then(|number| number.parse::<usize>().ok());
            match (level, self.parameter(name)) {
                (Some(level), _) if (1..=levels).contains(&level) => Ok(space.variable(level - 1)),
                (_, Some(parameter)) => Ok(space.universe().parameter(&ctx.id(parameter))),
                _ if ignored.contains(&name) => Ok(space.universe().constant(&ctx.val(0))),
                (Some(_), _) if levels > 0 => {
                    Err(format!("`{name}` is not among the levels L1 to L{levels}"))
                }
                _ if self.other_meaning(name).is_some() => Err(format!(
                    "`{name}` is {}, and a condition takes only parameters{}",
                    self.other_meaning(name).unwrap_or_default(),
                    if levels > 0 { " and L1, L2, …" } else { "" }
                )),
                _ if (self.surroundings.declares)(name) => Err(format!(
                    "`{name}` is no parameter of the nest, since no bound or subscript needs its value"
                )),
                _ => {
                    let names = self
                        .scop
                        .parameters
                        .iter()
                        .map(|parameter| self.shown_name(&parameter.name));
                    Err(format!(
                        "the nest has no parameter `{name}` (it has {}); {NEEDS_NAMES}",
                        listing(names)
                    ))
                }
            }
        };
        Meaning { ctx, universe: space.universe(), name: &name }.set(condition)
    }

    fn arrays(&self, name: &str) -> Result<Vec<ArrayId>, String> {
        let in_memory = self.scop.array_ids().filter(|array| self.scop[*array].is_in_memory());
        let is_called = |array: &Array| {
            let pointers =
                array.base.pointers().into_iter().flat_map(|id| self.surroundings.names_of(id));
            pointers.chain([&array.source_name, &array.name]).any(|known| known == name)
        };
        let named = in_memory.clone().filter(|array| is_called(&self.scop[*array])).collect_vec();
        if named.is_empty() {
            return Err(format!(
                "the nest has no array `{name}` (it has {}); {NEEDS_NAMES}",
                listing(in_memory.map(|array| self.scop[array].source_name.clone()))
            ));
        }
        Ok(named)
    }

    /// Returns whether the nest may have changed.
    fn step(
        &mut self,
        nest: &mut ScriptedNest,
        step: &Step,
        span: &Range<usize>,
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
            Step::Reverse(statements, level) => nest.reverse(statements, *level),
            Step::Fuse(statements, level) => nest.fuse(statements, *level),
            Step::Distribute(statements, level) => nest.distribute(statements, *level),
            Step::Unroll(statement, level, factor) => nest.unroll(*statement, *level, *factor),
            Step::Peel(statement, level, count) => nest.peel(*statement, *level, *count),
            Step::Split(statement, level, condition) => {
                let levels = nest.level(*statement, *level).map_err(refused)?;
                nest.split(
                    *statement,
                    *level,
                    &self.meaning(condition, levels, &[]).map_err(fault)?,
                )
            }
            Step::Datacopy { statement, level, array, fastest } => {
                // The fields of a structure may be arrays of one name, and the loop need not touch them all.
                let tried = self
                    .arrays(array)
                    .map_err(fault)?
                    .into_iter()
                    .map(|array| nest.datacopy(*statement, *level, array, *fastest));
                tried.collect_vec().into_iter().reduce(Result::or).unwrap_or(Ok(()))
            }
            Step::Original => Ok(()),
            Step::PrintCode | Step::PrintDep | Step::PrintSpace => {
                let print = match step {
                    Step::PrintCode => show::code,
                    Step::PrintDep => show::dependences,
                    _ => show::spaces,
                };
                let text = print(self, nest).map_err(|error| refused(error.into()))?;
                self.printed += &format!(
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

fn listing(names: impl Iterator<Item = String>) -> String {
    Some(names.unique().map(|name| format!("`{name}`")).join(", "))
        .filter(|list| !list.is_empty())
        .unwrap_or("none".to_owned())
}
