//! JSCoP files: a SCoP as JSON, in Polly's format, whose schedules, accesses and context may be edited.
//!
//! Exporting writes the source's order. A file to import may come from Polly, which describes the same
//! loops with other statements, shapes and names. So it is matched with the SCoP by meaning:
//!
//! | Module | Job |
//! | --- | --- |
//! | `text` | Parses sets and relations, and names their parameters as the SCoP does |
//! | `arrays`, `shape` | Tell the SCoP's arrays from new ones, and compare subscripts across shapes |
//! | `listed` | Holds the file's statements as isl objects |
//! | `hosts` | Finds for each statement of the SCoP the listed one that gives its schedule |
//! | `changes` | Finds the accesses that have been edited |
//!
//! None of this is trusted. It yields a plan, and the checker proves that.

mod arrays;
mod changes;
mod file;
mod hosts;
mod listed;
mod shape;
#[cfg(test)]
mod tests;
mod text;

#[cfg(test)]
pub(crate) use file::{File, FileStatement, Kind};
pub use file::{export, file_name, is_for_function};

use crate::check::{CheckedPlan, Illegal, check};
use crate::isl::{self, Set};
use crate::scop::{Rejection, Scop};
use crate::transform::{BadAccess, Plan};
use arrays::Arrays;
use hosts::Hosts;
use listed::Listing;
use text::{MAX_NESTING, MAX_TEXT_BYTES, Reader};

pub const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("it is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("it is no JSCoP file: {0}")]
    Json(#[from] serde_json::Error),
    #[error(
        "{0} is longer than {MAX_TEXT_BYTES} bytes, or has more than {MAX_NESTING} brackets inside each other"
    )]
    TooComplex(String),
    #[error("isl cannot read {0}")]
    Syntax(String),
    #[error("it does not match the SCoP: {0}")]
    Mismatch(String),
    #[error(transparent)]
    Schedule(#[from] crate::transform::BadSchedule),
    #[error(transparent)]
    Access(BadAccess),
    #[error("the schedule is illegal: {0}")]
    Illegal(String),
    #[error("its accesses cannot be proved to give the same result: {0}")]
    Differs(String),
    /// The file is not to blame: the SCoP could not be transformed with any schedule.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("it is too complex for the budget of isl operations")]
    Isl(#[from] isl::Error),
}

impl From<BadAccess> for ImportError {
    fn from(bad: BadAccess) -> Self {
        match bad {
            BadAccess::Isl(error) => error.into(),
            BadAccess::Schedule(bad) => bad.into(),
            other => ImportError::Access(other),
        }
    }
}

/// A refusal that shows what the SCoP has beside what the file has.
fn mismatch(
    what: &str,
    expected: impl std::fmt::Display,
    found: impl std::fmt::Display,
) -> ImportError {
    ImportError::Mismatch(format!("{what}: expected {expected}, found {found}"))
}

/// The plan that a file asks for, if it describes `scop` and gives the same results.
pub fn import(scop: &Scop, text: &str) -> Result<CheckedPlan, ImportError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ImportError::TooLarge);
    }
    let file: file::File = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    // Once the budget is spent, nothing seems to match.
    checked_plan(scop, &file).map_err(|why| match why {
        ImportError::Mismatch(_) | ImportError::Syntax(_) if scop.ctx.budget_spent() => {
            isl::Error.into()
        }
        other => other,
    })
}

fn checked_plan(scop: &Scop, file: &file::File) -> Result<CheckedPlan, ImportError> {
    let reader = Reader::new(scop, file)?;
    let context = context(scop, &reader.set(&file.context, "the context")?.params())?;
    let listing = Listing::new(&reader, Arrays::new(scop, file)?, file)?;
    let hosts = Hosts::new(&listing)?;
    let changes = changes::find(&listing, &hosts)?;
    let buffers = listing.arrays.buffers(&changes)?;
    let context = arrays::within_bounds(scop, &buffers, &changes, context)?;
    let mut plan = Plan::with(scop, &context, |_| Ok(vec![]))?;
    plan.reorder_and_redirect(&hosts.schedules(&listing)?, &changes, &buffers)?;
    plan.steps.push(format!("applied the schedule in {}", file_name(scop)));
    plan.steps.extend(
        (!changes.is_empty()).then(|| format!("changed {} of the accesses", changes.len())),
    );
    check(plan).map_err(|why| match why {
        Illegal::Isl(error) => error.into(),
        Illegal::Dependence(ref violation) => ImportError::Illegal(format!(
            "{why}: {}",
            violation.dependence.pairs.gist_params(&scop.context).coalesce()
        )),
        other if changes.is_empty() => ImportError::Illegal(other.to_string()),
        other => ImportError::Differs(other.to_string()),
    })
}

/// The parameters for which the imported schedule is to run. The guard tests them.
fn context(scop: &Scop, given: &Set) -> Result<Set, ImportError> {
    text::require_known_parameters(scop, given, "the context")?;
    if given.is_disjoint(&scop.context)? {
        return Err(mismatch(
            "the context allows no value of the parameters",
            &scop.context,
            given,
        ));
    }
    Ok(scop.valid_context()?.intersect(&given.drop_unused_params()))
}
