//! Parses a file's sets and relations, and gives their parameters the SCoP's names.
//!
//! Polly calls a parameter `p_0`, `p_1`, … unless it is asked for LLVM's names, and may number them
//! in another order. Such parameters are identified by the domains that they bound.

use super::file::File;
use super::{ImportError, mismatch};
use crate::isl::{self, Dim, Map, Set};
use crate::scop::Scop;
use itertools::Itertools;
use std::collections::HashMap;

/// isl's parser recurses, so each set or relation is limited in length and in nested brackets.
pub(super) const MAX_TEXT_BYTES: usize = 32 << 10;
pub(super) const MAX_NESTING: i32 = 64;
/// How many ways to identify the parameters are tried. This is all of them for up to five.
const MAX_NAMINGS: usize = 120;

pub(super) struct Reader<'a> {
    pub scop: &'a Scop,
    /// The parameters for which the file has to agree with the SCoP.
    pub context: Set,
    /// The SCoP's name for each parameter that has only a number in the file.
    names: HashMap<String, String>,
}

impl<'a> Reader<'a> {
    pub fn new(scop: &'a Scop, file: &File) -> Result<Self, ImportError> {
        let valid = scop.valid_context()?.intersect(&scop.context);
        let context = if valid.is_empty()? { scop.context.clone() } else { valid };
        let mut reader = Reader { scop, context, names: HashMap::new() };
        let given = reader.set(&file.context, "the context")?;
        let listed = (0..given.dim(Dim::Param)?).map(|at| given.dim_name(Dim::Param, at));
        let (numbered, named): (Vec<_>, Vec<_>) = listed
            .collect::<isl::Result<Vec<_>>>()?
            .into_iter()
            .partition(|name| name.starts_with("p_"));
        if numbered.is_empty() {
            return Ok(reader);
        }
        let domains = file
            .statements
            .iter()
            .map(|listed| reader.set(&listed.domain, &format!("the domain of {}", listed.name)));
        let domains = domains.collect::<Result<Vec<_>, ImportError>>()?;
        let free = scop.parameters.iter().map(|parameter| parameter.name.clone());
        let free = free.filter(|name| !named.contains(name)).collect_vec();
        let unchanged = numbered.iter().all(|name| free.contains(name)).then(|| numbered.clone());
        let namings = unchanged.into_iter().chain(free.into_iter().permutations(numbered.len()));
        let namings = namings.take(MAX_NAMINGS).collect_vec();
        // If none fits, the first is kept, and the comparison of the statements says what differs.
        for naming in namings.iter().chain(namings.first()) {
            reader.names = numbered.iter().cloned().zip(naming.iter().cloned()).collect();
            if reader.has_all_domains(&domains)? {
                break;
            }
        }
        Ok(reader)
    }

    /// Whether `domains` include that of each statement that writes to memory.
    fn has_all_domains(&self, domains: &[Set]) -> isl::Result<bool> {
        let domains = domains.iter().map(|domain| Ok(self.instances(&self.renamed(domain)?)));
        let domains = domains.collect::<isl::Result<Vec<_>>>()?;
        let stores = self.scop.statements.iter().filter(|statement| {
            statement.write().is_some_and(|write| self.scop[write.array].is_in_memory())
        });
        Ok(stores
            .map(|statement| self.instances(&statement.domain))
            .all(|wanted| domains.iter().any(|domain| domain.is_equal(&wanted) == Ok(true))))
    }

    /// A domain in the form in which it is compared: in the context, and without its name.
    pub fn instances(&self, domain: &Set) -> Set {
        domain.reset_tuple_id().intersect_params(&self.context)
    }

    /// `what` names the text in an error.
    pub fn set(&self, text: &str, what: &str) -> Result<Set, ImportError> {
        let set = self.scop.ctx.set(within_limits(text, what)?);
        self.renamed(&set).map_err(|_| ImportError::Syntax(what.to_owned()))
    }

    /// Reads a relation from the instances in the space of `domain`, and drops their name.
    pub fn map(&self, text: &str, domain: &Set, what: &str) -> Result<Map, ImportError> {
        let map = self.scop.ctx.map(within_limits(text, what)?);
        let map =
            self.renamed(&map.wrap()).map_err(|_| ImportError::Syntax(what.to_owned()))?.unwrap();
        let [expected, found] =
            [domain, &map.domain()].map(|set| set.space().universe().drop_unused_params());
        if !found.is_equal(&expected)? {
            return Err(mismatch(&format!("{what} starts from other instances"), expected, found));
        }
        Ok(map.reset_tuple_id(Dim::In))
    }

    fn renamed(&self, set: &Set) -> isl::Result<Set> {
        let mut renamed = set.clone();
        for at in 0..set.dim(Dim::Param)? {
            if let Some(name) = self.names.get(&set.dim_name(Dim::Param, at)?) {
                renamed = renamed.with_name(Dim::Param, at, name);
            }
        }
        Ok(renamed)
    }
}

pub(super) fn require_known_parameters(
    scop: &Scop,
    set: &Set,
    what: &str,
) -> Result<(), ImportError> {
    let known = scop.parameters.iter().map(|parameter| &parameter.name).collect_vec();
    match set.parameter_names()?.iter().find(|name| !known.contains(name)) {
        Some(unknown) => Err(mismatch(
            &format!("{what} uses an unknown parameter"),
            format_args!("one of [{}]", known.iter().format(", ")),
            unknown,
        )),
        None => Ok(()),
    }
}

/// Returns `text` if it is safe to give to isl's parser.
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
