//! Warns where a statement's number would mean something else to CHiLL.
//!
//! CHiLL numbers every assignment. Here only stores to memory have numbers, since an assignment to a
//! scalar leaves no trace in the IR, except in debug information.

use super::levels::MAX_FRAGMENTS;
use super::{Fault, Section};
use crate::scop::{Scop, StatementId};
use itertools::Itertools;

/// A statement of the source, as CHiLL counts them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assignment {
    Store(StatementId),
    /// To the local variable of this name.
    Scalar(String),
}

/// One warning for each such number, at the first call that names it.
pub(super) fn ambiguities(
    section: &Section,
    scop: &Scop,
    assignments: &[Assignment],
) -> Vec<Fault> {
    let stores = assignments
        .iter()
        .filter(|assignment| matches!(assignment, Assignment::Store(_)))
        .collect_vec();
    let warning = |number: usize| {
        let counted =
            assignments.iter().take(number + 1).filter_map(|assignment| match assignment {
                Assignment::Scalar(name) => Some(format!("`{name}`")),
                Assignment::Store(_) => None,
            });
        let scalars = counted.unique().join(", ");
        // A nest's only assignment is its statement 0 either way.
        if scalars.is_empty() || assignments.len() == 1 {
            return None;
        }
        let here = match stores.get(number) {
            Some(store) => describe(scop, store),
            None if stores.is_empty() && number == 0 => "the whole nest".to_owned(),
            None => added(number - stores.len().max(1)),
        };
        let in_chill = match assignments.get(number) {
            Some(assignment) => describe(scop, assignment),
            None => added(number - assignments.len()),
        };
        Some(format!(
            "statement {number} is {here}; CHiLL also numbers the assignments to {scalars}, so its statement {number} is {in_chill}"
        ))
    };
    let named = section.steps.iter().flat_map(|step| {
        step.item
            .statements()
            .into_iter()
            .filter_map(|number| Some((usize::try_from(number).ok()?, &step.span)))
    });
    named
        .unique_by(|(number, _)| *number)
        .take(MAX_FRAGMENTS)
        .filter_map(|(number, span)| Some(Fault::new(span.clone(), warning(number)?)))
        .collect()
}

fn describe(scop: &Scop, assignment: &Assignment) -> String {
    match assignment {
        Assignment::Scalar(name) => format!("an assignment to `{name}`"),
        Assignment::Store(id) => {
            let statement = &scop[*id];
            let array = statement.write().map_or("memory", |write| &scop[write.array].source_name);
            let place = statement.location.as_ref().map(|at| format!(" ({}:{})", at.file, at.line));
            format!("the store to `{array}`{}", place.unwrap_or_default())
        }
    }
}

/// The statement that is number `earlier`, from 0, among those that calls such as `split` add.
fn added(earlier: usize) -> String {
    match earlier {
        0 => "the first that a call adds".to_owned(),
        _ => format!("number {} of those that calls add", earlier + 1),
    }
}
