//! The keys of a JSCoP file, its name, and how a SCoP is written as one.

use crate::isl::{self, Dim, Map};
use crate::scop::{Access, Array, Scop, Statement};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};

/// What file systems allow, less room for a hash and the extension.
const MAX_NAME_BYTES: usize = 220;

#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    #[serde(default)]
    pub(super) arrays: Vec<FileArray>,
    pub(super) context: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    location: Option<String>,
    #[serde(default)]
    name: String,
    pub statements: Vec<FileStatement>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileArray {
    pub name: String,
    pub sizes: Vec<String>,
    pub r#type: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileStatement {
    pub accesses: Vec<FileAccess>,
    pub domain: String,
    pub name: String,
    pub(super) schedule: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileAccess {
    pub kind: Kind,
    pub relation: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Read,
    Write,
}

impl Kind {
    pub(super) fn of(access: &Access) -> Kind {
        if access.writes() { Kind::Write } else { Kind::Read }
    }
}

impl FileArray {
    pub fn of(array: &Array) -> FileArray {
        FileArray {
            name: array.name.clone(),
            sizes: array.sizes(|stride| stride.text.clone()),
            r#type: array.type_name.clone(),
        }
    }
}

impl std::fmt::Display for FileArray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.r#type, self.name)?;
        self.sizes.iter().try_for_each(|size| write!(f, "[{size}]"))
    }
}

fn region_name(scop: &Scop) -> String {
    format!("%{}---%{}", scop.region.0, scop.region.1)
}

fn stem(function: &str, region: &str) -> String {
    format!("{function}___{region}").replace(['/', '\0'], "_")
}

/// `FUNCTION___%FIRST---%LAST.jscop`. A name that is too long for a file ends in a hash.
pub fn file_name(scop: &Scop) -> String {
    let name = stem(&scop.function, &region_name(scop));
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

/// Whether a file of this name is meant for some SCoP of `function`.
pub fn is_for_function(file_name: &str, function: &str) -> bool {
    file_name.starts_with(&stem(function, "%")) && file_name.ends_with(".jscop")
}

/// The text of the SCoP's file, with the source's order as its schedule.
pub fn export(scop: &Scop) -> isl::Result<String> {
    let describe = |(statement, schedule): (&Statement, Map)| FileStatement {
        accesses: accesses(scop, statement),
        domain: scop.simplified(&statement.domain).to_string(),
        name: statement.name.clone(),
        schedule: schedule.align_params(&scop.context.space()).to_string(),
    };
    let in_memory = scop.arrays.iter().filter(|array| array.is_in_memory());
    let file = File {
        arrays: in_memory.map(FileArray::of).collect(),
        context: scop.context.to_string(),
        location: scop.location.as_ref().map(|at| format!("{}:{}", at.file, at.line)),
        name: region_name(scop),
        statements: scop.statements.iter().zip(scop.source_schedules()?).map(describe).collect(),
    };
    Ok(serde_json::to_string_pretty(&file).expect("strings and lists always have a JSON form")
        + "\n")
}

/// The statement's accesses, and among them the reads of scalars that Polly expects.
fn accesses(scop: &Scop, statement: &Statement) -> Vec<FileAccess> {
    let describe = |access| FileAccess {
        kind: Kind::of(access),
        relation: scop.simplified_access(access, &statement.domain).to_string(),
    };
    let mut accesses: Vec<_> = statement.accesses.iter().map(describe).collect();
    let instances = statement.domain.space().universe().align_params(&scop.context.space());
    for input in scop.scalar_inputs.iter().rev().filter(|input| input.statement == statement.name) {
        let relation = instances.as_domain().set_tuple_id(Dim::Out, &scop.ctx.id(&input.name));
        let read = FileAccess { kind: Kind::Read, relation: relation.to_string() };
        accesses.insert(input.after.min(statement.accesses.len()), read);
    }
    accesses
}
