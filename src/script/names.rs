//! What the names in a script's strings stand for: parameters in conditions, and arrays.

use super::condition::{Expr, Meaning};
use super::run::Run;
use super::{Fault, Section};
use crate::isl::{PwAff, Set};
use crate::scev::{Kind, Parameter};
use crate::scop::{Array, ArrayId, Assumption, AssumptionKind, Claim, Scop};
use itertools::Itertools;

pub(super) const NEEDS_NAMES: &str = "names come from debug information, so compile with -g";

impl Run<'_> {
    /// The SCoP with the section's assumptions, and the variables on which none could be made.
    pub(super) fn with_known<'s>(
        &self,
        section: &'s Section,
    ) -> Result<(Scop, Vec<&'s str>), Fault> {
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
    pub(super) fn other_meaning(&self, name: &str) -> Option<&'static str> {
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
    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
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
    pub(super) fn meaning(
        &self,
        condition: &Expr,
        levels: usize,
        ignored: &[&str],
    ) -> Result<Set, String> {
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

    pub(super) fn arrays(&self, name: &str) -> Result<Vec<ArrayId>, String> {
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
}

fn listing(names: impl Iterator<Item = String>) -> String {
    Some(names.unique().map(|name| format!("`{name}`")).join(", "))
        .filter(|list| !list.is_empty())
        .unwrap_or("none".to_owned())
}
