//! Finds out which array of the SCoP each name in a file stands for, and makes buffers of the others.

use super::file::{File, FileArray};
use super::shape::Reshaping;
use super::{ImportError, mismatch};
use crate::ast::MAX_BUFFER_BYTES;
use crate::isl::{self, Dim, Map, Set};
use crate::scop::{Access, Array, ArrayId, Base, Scop};
use crate::transform::ChangedAccess;
use itertools::Itertools;
use std::collections::HashMap;

const MAX_DIMENSIONS: usize = 32;

/// What an access in a file goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Own(ArrayId),
    /// An array that the file adds.
    New,
    /// A scalar that the model does without: it is only read, or its value is recomputed.
    ForeignScalar,
}

pub(super) struct Arrays<'a> {
    scop: &'a Scop,
    /// By the file's names, each with its number of subscripts there.
    targets: HashMap<String, (Target, usize)>,
    /// For the arrays to which the file gives another shape.
    reshapings: HashMap<ArrayId, Reshaping>,
    /// The new arrays, each with its sizes.
    added: Vec<(FileArray, Vec<Option<i32>>)>,
}

impl<'a> Arrays<'a> {
    pub fn new(scop: &'a Scop, file: &File) -> Result<Self, ImportError> {
        let own = |id: ArrayId| {
            (scop[id].name.clone(), (Target::Own(id), FileArray::of(&scop[id]).sizes.len()))
        };
        let targets = scop.array_ids().map(own).collect();
        let mut arrays = Arrays { scop, targets, reshapings: HashMap::new(), added: vec![] };
        // Polly may know an array by a number. Both list arrays in the order of their first accesses.
        let is_unmentioned = |id: &ArrayId| {
            let subscripted = format!("{}[", scop[*id].name);
            let mut accesses = file.statements.iter().flat_map(|statement| &statement.accesses);
            scop[*id].is_in_memory()
                && file.arrays.iter().all(|listed| listed.name != scop[*id].name)
                && !accesses.any(|access| access.relation.contains(&subscripted))
        };
        let mut unmentioned = scop.array_ids().filter(is_unmentioned).collect_vec().into_iter();
        for listed in &file.arrays {
            let is_from_polly = listed.name.starts_with("MemRef")
                && listed.sizes.first().is_some_and(|size| size == "*");
            let named = scop.array_ids().find(|id| scop[*id].name == listed.name);
            let target = match named.or_else(|| is_from_polly.then(|| unmentioned.next()).flatten())
            {
                Some(id) => arrays.identify(listed, id)?,
                None => arrays.add(listed)?,
            };
            arrays.targets.insert(listed.name.clone(), (target, listed.sizes.len()));
        }
        Ok(arrays)
    }

    fn identify(&mut self, listed: &FileArray, id: ArrayId) -> Result<Target, ImportError> {
        let own = FileArray::of(&self.scop[id]);
        let differs = || mismatch("an array has another type or shape", &own, listed);
        if listed.r#type != own.r#type || listed.sizes.len() > MAX_DIMENSIONS {
            return Err(differs());
        }
        if listed.sizes.get(1..) != own.sizes.get(1..) {
            let reshaping = Reshaping::new(&self.scop.ctx, &listed.sizes, &own.sizes);
            self.reshapings.insert(id, reshaping.ok_or_else(differs)?);
        }
        Ok(Target::Own(id))
    }

    fn add(&mut self, listed: &FileArray) -> Result<Target, ImportError> {
        if self.targets.contains_key(&listed.name) {
            return Err(ImportError::Mismatch(format!("{} is declared twice", listed.name)));
        }
        let size = |text: &String| match text.parse::<i32>() {
            Ok(size @ 1..) => Some(Some(size)),
            _ => (text == "*" || text.contains('%')).then_some(None),
        };
        let sizes = listed.sizes.iter().map(size).collect::<Option<Vec<_>>>();
        let sizes = sizes.filter(|sizes| sizes.len() <= MAX_DIMENSIONS).ok_or_else(|| {
            let expected =
                format!("up to {MAX_DIMENSIONS} sizes, each a number from 1 to {} or *", i32::MAX);
            mismatch("a new array has a bad size", expected, listed)
        })?;
        self.added.push((listed.clone(), sizes));
        Ok(Target::New)
    }

    /// What `relation` goes to. `what` names it in an error.
    pub fn target(&self, relation: &Map, what: &str) -> Result<Target, ImportError> {
        let (name, elements) =
            (relation.tuple_name(Dim::Out).ok(), relation.range().space().universe());
        let found = elements.drop_unused_params();
        let Some((name, &(target, rank))) = name.and_then(|name| self.targets.get_key_value(&name))
        else {
            if relation.dim(Dim::Out)? == 0 {
                return Ok(Target::ForeignScalar);
            }
            let expected = format!("one of [{}]", self.targets.keys().sorted().format(", "));
            return Err(mismatch(&format!("{what} names an undeclared array"), expected, found));
        };
        let expected =
            self.scop.ctx.set_space(0, rank).universe().set_tuple_id(&self.scop.ctx.id(name));
        match found.is_equal(&expected)? {
            true => Ok(target),
            false => Err(mismatch(
                &format!("{what} has other subscripts than its array"),
                expected,
                found,
            )),
        }
    }

    pub fn reshaping(&self, id: ArrayId) -> Option<&Reshaping> {
        self.reshapings.get(&id)
    }

    /// The new arrays that `changes` use.
    pub fn buffers(&self, changes: &[ChangedAccess]) -> Result<Vec<Array>, ImportError> {
        let mut buffers = vec![];
        for (listed, sizes) in &self.added {
            let is_user = |change: &&ChangedAccess| {
                change.relation.tuple_name(Dim::Out).as_ref() == Ok(&listed.name)
            };
            let Some(user) = changes.iter().find(is_user) else { continue };
            let Array { type_name, element_bytes, .. } =
                &self.scop[replaced(self.scop, user)?.array];
            if *type_name != listed.r#type {
                return Err(mismatch(
                    "a new array has another type than its accesses",
                    type_name,
                    listed,
                ));
            }
            let bytes = sizes
                .iter()
                .flatten()
                .fold(*element_bytes, |bytes, size| bytes.saturating_mul((*size).into()));
            if bytes > MAX_BUFFER_BYTES {
                let expected = format!("at most {} MiB", MAX_BUFFER_BYTES >> 20);
                return Err(mismatch("a new array is too large", expected, listed));
            }
            buffers.push(Array {
                name: listed.name.clone(),
                source_name: listed.name.clone(),
                declared_name: None,
                base: Base::Buffer { sizes: sizes.clone() },
                type_name: type_name.clone(),
                element_bytes: *element_bytes,
                strides: vec![],
                hoisted: vec![],
                data_offsets: vec![],
                flipped_bits: 0,
            });
        }
        Ok(buffers)
    }
}

/// The access of the source that `change` replaces.
fn replaced<'a>(scop: &'a Scop, change: &ChangedAccess) -> isl::Result<&'a Access> {
    let id = scop.statement_named(&change.relation.tuple_name(Dim::In)?).ok_or(isl::Error)?;
    Ok(&scop[id].accesses[change.access])
}

/// Narrows `context` to the parameters for which the accesses stay within the `buffers`. An access
/// that never does is left for the checker to refuse.
pub(super) fn within_bounds(
    scop: &Scop,
    buffers: &[Array],
    changes: &[ChangedAccess],
    mut context: Set,
) -> isl::Result<Set> {
    for (buffer, change) in buffers.iter().cartesian_product(changes) {
        if change.relation.tuple_name(Dim::Out)? == buffer.name {
            let touched = replaced(scop, change)?.relation.domain().apply(&change.relation);
            let is_made = touched.params();
            let too_large = touched.subtract(&buffer.within_sizes(&touched)).params();
            let narrower = context.subtract(&too_large.gist(&is_made)).coalesce();
            if !narrower.is_disjoint(&is_made)? {
                context = narrower;
            }
        }
    }
    Ok(context)
}
