//! The numbers of a statement's array references, by which `datacopy` may pick some of them.
//!
//! They count from the left, as in CHiLL, and the target of `+=` counts twice:
//!
//! ```text
//! C[i][j] = C[i][j] + A[i][k] * B[k][j];      C[i][j] += A[i][k] * B[k][j];
//! 0         1         2         3             0 and 1    2         3
//! ```

use super::levels::ScriptedNest;
use super::run::Run;
use crate::scop::{ArrayId, Base, Location, Scop, Statement};
use crate::transform::Served;
use itertools::Itertools;
use std::collections::BTreeSet;

impl Run<'_> {
    /// The array and the accesses that `listed` stands for: statements, each with numbers of its references.
    pub(super) fn references(
        &self,
        nest: &ScriptedNest,
        listed: &[(i64, Vec<i64>)],
    ) -> Result<(ArrayId, Served), String> {
        let (scop, mut served) = (nest.scop(), BTreeSet::new());
        for (number, wanted) in listed {
            let fragment = nest.statement(*number).filter(|fragment| fragment.datacopy().is_none());
            let id = fragment
                .ok_or(format!("statement {number} has no references in the source"))?
                .statement;
            let in_order = self.in_textual_order(scop, &scop[id]).ok_or(
                "references are numbered by their places in the source, which are not known; compile with -g",
            )?;
            for reference in wanted {
                let access = usize::try_from(*reference).ok().and_then(|at| in_order.get(at));
                let access = access.ok_or_else(|| {
                    let name = |access: &usize| &scop[scop[id].accesses[*access].array].source_name;
                    let known = in_order
                        .iter()
                        .enumerate()
                        .map(|(at, access)| format!("{at} to `{}`", name(access)));
                    format!(
                        "statement {number} has no reference {reference} (it has {})",
                        known.format(", ")
                    )
                })?;
                served.insert((id, *access));
            }
        }
        let mut arrays = served.iter().map(|(id, access)| scop[*id].accesses[*access].array);
        match arrays.all_equal_value() {
            Ok(array) => Ok((array, Served::Only(served))),
            Err(None) => Err("the list has no reference".to_owned()),
            Err(Some((first, second))) => Err(format!(
                "the references are to `{}` and `{}`, and one call copies one array",
                scop[first].source_name, scop[second].source_name
            )),
        }
    }

    pub(super) fn location_of(&self, statement: &Statement, access: usize) -> Option<Location> {
        let operation =
            statement.body.iter().find(|operation| operation.access() == Some(access))?;
        (self.surroundings.location)(operation.value)
    }

    /// The statement's accesses that are references in the source. `None` without debug information.
    fn in_textual_order(&self, scop: &Scop, statement: &Statement) -> Option<Vec<usize>> {
        let is_array = |array: ArrayId| match scop[array].base {
            Base::Private { of, .. } => scop[of].is_in_memory(),
            _ => scop[array].is_in_memory(),
        };
        // The store has the place of its `=`. A load before that belongs to the assignment of a scalar.
        let operator = statement.location.as_ref().map(|at| (at.line, at.column))?;
        let mut placed = vec![];
        for (index, access) in
            statement.accesses.iter().enumerate().filter(|(_, access)| is_array(access.array))
        {
            let at = self.location_of(statement, index).map(|at| (at.line, at.column))?;
            placed.extend((at >= operator).then_some((at, access.writes(), index)));
        }
        // The load of `+=` has the place of the store, and comes first. Where the compiler gives that place
        // to all loads, as flang does, the store comes first.
        let at_operator = placed
            .iter()
            .filter(|(at, ..)| *at == operator)
            .map(|(.., index)| &statement.accesses[*index]);
        let is_compound = at_operator.collect_tuple().is_some_and(|(load, store)| {
            load.array == store.array && load.relation.is_equal(&store.relation) == Ok(true)
        });
        placed.sort_by_key(|(at, writes, index)| (*at, *writes == is_compound, *index));
        Some(placed.into_iter().map(|(.., index)| index).collect())
    }
}
