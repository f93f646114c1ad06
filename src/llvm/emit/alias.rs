//! Passes on to LLVM that a nest's arrays and buffers do not overlap, as scoped alias metadata.
//!
//! The guard has tested this, so LLVM's vectoriser needs no run-time checks of its own.

use super::{Emitter, Replacement};
use crate::ast::Storage;
use crate::llvm::bindings::{Builder, Metadata, Value};
use itertools::Itertools;
use std::collections::HashMap;

/// For each array and buffer: a list of its own scope, and a list of all others. The key `None` stands
/// for the tables of row pointers.
pub(super) struct AliasScopes(HashMap<Option<Storage>, (Metadata, Metadata)>);

impl AliasScopes {
    pub fn new(b: &Builder, nest: &Replacement<'_>) -> Self {
        let arrays = nest.scop.array_ids().filter(|array| nest.scop[*array].is_in_memory());
        let buffers = nest.program.buffers.iter().positions(|buffer| !buffer.extents.is_empty());
        let storages = arrays.map(Storage::Array).chain(buffers.map(Storage::Buffer));
        let keys = storages.map(Some).chain([None]).collect_vec();
        let domain = b.distinct_node(&[], true);
        let scopes = keys.iter().map(|_| b.distinct_node(&[domain], true)).collect_vec();
        let lists = scopes.iter().map(|scope| {
            let others = scopes.iter().copied().filter(|other| other != scope).collect_vec();
            (b.node(&[*scope]), b.node(&others))
        });
        AliasScopes(keys.into_iter().zip(lists).collect())
    }
}

impl Emitter<'_> {
    /// Attaches the alias scopes of `storage`, and the current loop's access group, to a load or store.
    pub(super) fn annotate(&self, access: Value, storage: Option<Storage>) -> Value {
        if let Some((scope, others)) = self.scopes.0.get(&storage) {
            self.b.attach(access, "alias.scope", *scope);
            self.b.attach(access, "noalias", *others);
            self.access_group
                .get()
                .inspect(|group| self.b.attach(access, "llvm.access.group", *group));
        }
        access
    }
}
