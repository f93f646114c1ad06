//! JSCoP files: a SCoP as JSON, with Polly's keys, whose schedules and context may be edited.
//!
//! Exporting writes the source's order. Importing accepts a file only if its arrays, domains and
//! accesses are still those of the SCoP, and hands its schedules to the checker.

use crate::check::{CheckedPlan, Illegal, check};
use crate::isl::{self, Dim, Map, Set};
use crate::scop::{Access, Rejection, Scop, Statement};
use crate::transform::{BadSchedule, Plan};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};

pub const MAX_FILE_BYTES: usize = 4 << 20;
/// isl's parser recurses, so each set or relation is limited in length and in nested brackets.
const MAX_TEXT_BYTES: usize = 32 << 10;
const MAX_NESTING: i32 = 64;
/// What file systems allow, less room for a hash and the extension.
const MAX_NAME_BYTES: usize = 220;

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
    Schedule(#[from] BadSchedule),
    #[error("the schedule is illegal: {0}")]
    Illegal(String),
    /// The file is not to blame: the SCoP could not be transformed with any schedule.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("it is too complex for the budget of isl operations")]
    Isl(#[from] isl::Error),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    #[serde(default)]
    arrays: Vec<FileArray>,
    context: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    location: Option<String>,
    #[serde(default)]
    name: String,
    pub statements: Vec<FileStatement>,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct FileArray {
    name: String,
    sizes: Vec<String>,
    r#type: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileStatement {
    pub accesses: Vec<FileAccess>,
    pub domain: String,
    pub name: String,
    schedule: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileAccess {
    pub kind: String,
    pub relation: String,
}

fn region_name(scop: &Scop) -> String {
    format!("%{}---%{}", scop.region.0, scop.region.1)
}

/// `FUNCTION___%FIRST---%LAST.jscop`. A name that is too long for a file ends in a hash.
pub fn file_name(scop: &Scop) -> String {
    let name = format!("{}___{}", scop.function, region_name(scop)).replace(['/', '\0'], "_");
    if name.len() <= MAX_NAME_BYTES {
        return format!("{name}.jscop");
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let start: String = name
        .char_indices()
        .take_while(|(at, _)| *at < MAX_NAME_BYTES)
        .map(|(_, letter)| letter)
        .collect();
    format!("{start}-{:016x}.jscop", hasher.finish())
}

fn arrays(scop: &Scop) -> Vec<FileArray> {
    let in_memory = scop.arrays.iter().filter(|array| array.is_in_memory());
    in_memory
        .map(|array| FileArray {
            name: array.name.clone(),
            sizes: array.sizes(|stride| stride.text.clone()),
            r#type: array.type_name.clone(),
        })
        .collect()
}

fn kind(access: &Access) -> &'static str {
    if access.writes() { "write" } else { "read" }
}

/// The text of the SCoP's file, with the source's order as its schedule.
pub fn export(scop: &Scop) -> isl::Result<String> {
    let describe = |(statement, schedule): (&Statement, Map)| {
        let access = |access| FileAccess {
            kind: kind(access).to_owned(),
            relation: scop.simplified_access(access, &statement.domain).to_string(),
        };
        FileStatement {
            accesses: statement.accesses.iter().map(access).collect(),
            domain: scop.simplified(&statement.domain).to_string(),
            name: statement.name.clone(),
            schedule: schedule.align_params(&scop.context.space()).to_string(),
        }
    };
    let file = File {
        arrays: arrays(scop),
        context: scop.context.to_string(),
        location: scop.location.as_ref().map(|at| format!("{}:{}", at.file, at.line)),
        name: region_name(scop),
        statements: scop.statements.iter().zip(scop.source_schedules()?).map(describe).collect(),
    };
    Ok(serde_json::to_string_pretty(&file).expect("strings and lists always have a JSON form")
        + "\n")
}

/// The plan that a file asks for, if it describes `scop` and keeps its dependences.
pub fn import(scop: &Scop, text: &str) -> Result<CheckedPlan, ImportError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ImportError::TooLarge);
    }
    let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    require_same_names(scop, &file)?;
    let mut schedules = vec![];
    for (listed, statement) in file
        .statements
        .iter()
        .cartesian_product(&scop.statements)
        .filter(|(listed, statement)| listed.name == statement.name)
    {
        require_same(scop, statement, listed)?;
        schedules.push(read_map(scop, &listed.schedule, statement, "the schedule")?);
    }
    let mut plan = Plan::with(scop, &context(scop, &file.context)?, |_| Ok(vec![]))?;
    plan.reorder(&schedules)?;
    plan.steps.push(format!("applied the schedule in {}", file_name(scop)));
    check(plan).map_err(|why| match why {
        Illegal::Isl(error) => error.into(),
        Illegal::Dependence(ref violation) => ImportError::Illegal(format!(
            "{why}: {}",
            violation.dependence.pairs.gist_params(&scop.context).coalesce()
        )),
        other => ImportError::Illegal(other.to_string()),
    })
}

/// The parameters for which the imported schedule is to run. The guard tests them.
fn context(scop: &Scop, text: &str) -> Result<Set, ImportError> {
    let given = read_set(scop, text, "the context")?.params();
    if let Some(unknown) = given
        .parameter_names()?
        .iter()
        .find(|name| scop.parameters.iter().all(|parameter| parameter.name != **name))
    {
        return Err(ImportError::Mismatch(format!(
            "the context uses `{unknown}`, which is no parameter"
        )));
    }
    if given.is_disjoint(&scop.context)? {
        return Err(ImportError::Mismatch(
            "the context allows no value of the parameters".to_owned(),
        ));
    }
    Ok(scop.valid_context()?.intersect(&given.drop_unused_params()))
}

/// Refuses a file with an array that the SCoP lacks, or with other statements.
fn require_same_names(scop: &Scop, file: &File) -> Result<(), ImportError> {
    let known = arrays(scop);
    if let Some(unknown) = file.arrays.iter().find(|array| !known.contains(array)) {
        return Err(ImportError::Mismatch(format!(
            "the SCoP has no array {} of that type and size",
            unknown.name
        )));
    }
    let listed = file.statements.iter().map(|statement| &statement.name);
    let expected = scop.statements.iter().map(|statement| &statement.name);
    if !listed.clone().sorted().eq(expected.clone().sorted()) {
        let (listed, expected) = (listed.take(64).join(", "), expected.format(", "));
        return Err(ImportError::Mismatch(format!(
            "it has the statements [{listed}], and the SCoP has [{expected}]"
        )));
    }
    Ok(())
}

/// Refuses a statement whose domain or accesses have been edited.
fn require_same(
    scop: &Scop,
    statement: &Statement,
    listed: &FileStatement,
) -> Result<(), ImportError> {
    let differs = |what: &str| {
        ImportError::Mismatch(format!(
            "{what} of {} differs, and only schedules and the context may",
            statement.name
        ))
    };
    let domain = statement.domain.intersect_params(&scop.context);
    let given = read_set(scop, &listed.domain, &format!("the domain of {}", statement.name))?;
    if !given.intersect_params(&scop.context).is_equal(&domain)? {
        return Err(differs("the domain"));
    }
    if listed.accesses.len() != statement.accesses.len() {
        return Err(differs("the number of accesses"));
    }
    for (index, (listed, access)) in listed.accesses.iter().zip(&statement.accesses).enumerate() {
        let what = format!("access {index}");
        let given = read_map(scop, &listed.relation, statement, &what)?.intersect_domain(&domain);
        if listed.kind != kind(access)
            || !given.is_equal(&access.relation.intersect_domain(&domain))?
        {
            return Err(differs(&what));
        }
    }
    Ok(())
}

/// Returns `text` if it is safe to give to isl's parser. `what` names it in an error.
fn within_limits<'a>(text: &'a str, what: &str) -> Result<&'a str, ImportError> {
    let step =
        |letter: u8| i32::from(b"([{".contains(&letter)) - i32::from(b")]}".contains(&letter));
    let nesting = text.bytes().try_fold(0, |depth, letter| {
        Some(depth + step(letter)).filter(|depth| *depth <= MAX_NESTING)
    });
    if text.len() > MAX_TEXT_BYTES || nesting.is_none() {
        return Err(ImportError::TooComplex(what.to_owned()));
    }
    // isl would ignore whatever follows the closing brace.
    if text.trim_end().find('}').map(|at| at + 1) == Some(text.trim_end().len()) {
        Ok(text)
    } else {
        Err(ImportError::Syntax(what.to_owned()))
    }
}

fn unreadable(scop: &Scop, what: &str) -> ImportError {
    if scop.ctx.budget_spent() { isl::Error.into() } else { ImportError::Syntax(what.to_owned()) }
}

fn read_set(scop: &Scop, text: &str, what: &str) -> Result<Set, ImportError> {
    let set = scop.ctx.set(within_limits(text, what)?);
    set.dim(Dim::Out).map(|_| set).map_err(|_| unreadable(scop, what))
}

/// Reads a relation from the instances of `statement`.
fn read_map(
    scop: &Scop,
    text: &str,
    statement: &Statement,
    what: &str,
) -> Result<Map, ImportError> {
    let what = format!("{what} of {}", statement.name);
    let map = scop.ctx.map(within_limits(text, &what)?);
    let counters = map.dim(Dim::In).map_err(|_| unreadable(scop, &what))?;
    if counters != statement.depth() || map.tuple_name(Dim::In).as_ref() != Ok(&statement.name) {
        let expected = statement.domain.space().universe().drop_unused_params();
        return Err(ImportError::Mismatch(format!("{what} does not start from {expected}")));
    }
    Ok(map)
}
