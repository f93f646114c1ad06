//! Every pair of instances whose order matters.
//!
//! These are all pairs that touch one element, not only neighbours in time. They allow the same
//! schedules as the direct dependences do, and unlike those they stay true of any subset.

use crate::isl::{self, Dim, Map};
use crate::scop::{Access, ArrayId, Scop, StatementId, reduction};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependenceKind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    /// Two steps of one reduction. They may swap, but not run at once.
    Reduction,
}

#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: StatementId,
    pub sink: StatementId,
    pub array: ArrayId,
    pub kind: DependenceKind,
    /// From instances of the source to the later instances of the sink.
    pub pairs: Map,
}

impl Dependence {
    pub fn fixes_order(&self) -> bool {
        self.kind != DependenceKind::Reduction
    }
}

/// The pairs of an instance of `first` and a later one of `second`, whatever their domains.
pub fn source_order(scop: &Scop, first: StatementId, second: StatementId) -> Map {
    let mut same =
        scop[first].domain.space().universe().to(&scop[second].domain.space().universe());
    let mut earlier = same.space().empty_map();
    for depth in 0..scop[first].shared_depth(&scop[second]) {
        earlier = earlier.union(&same.order_lt(Dim::In, depth, Dim::Out, depth));
        same = same.equate(Dim::In, depth, Dim::Out, depth);
    }
    if first < second { earlier.union(&same) } else { earlier }
}

/// How a statement uses an array.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Read,
    /// The read of a reduction's own element.
    Accumulate,
    Write,
}

pub fn dependences(scop: &Scop) -> isl::Result<Vec<Dependence>> {
    let mut uses = BTreeMap::<ArrayId, BTreeMap<(StatementId, Role), Map>>::new();
    for id in scop.statement_ids() {
        let accumulator = reduction(&scop[id])?.map(|(read, _)| read);
        for (index, access @ Access { array, relation, .. }) in scop[id].accesses.iter().enumerate()
        {
            let read = if accumulator == Some(index) { Role::Accumulate } else { Role::Read };
            let entry = uses
                .entry(*array)
                .or_default()
                .entry((id, if access.writes() { Role::Write } else { read }));
            entry.and_modify(|all| *all = all.union(relation)).or_insert_with(|| relation.clone());
        }
    }
    let mut found = vec![];
    for (array, uses) in uses {
        // Two uses share the same elements whichever comes first.
        let mut mirrored = BTreeMap::<_, Map>::new();
        for (&(source, first), touched) in &uses {
            for (&(sink, second), touching) in &uses {
                let reduces = source == sink && uses.contains_key(&(source, Role::Accumulate));
                let kind = match (first, second) {
                    (Role::Write, Role::Write) if reduces => DependenceKind::Reduction,
                    (Role::Write, Role::Accumulate) | (Role::Accumulate, Role::Write)
                        if reduces =>
                    {
                        continue;
                    }
                    (Role::Write, Role::Write) => DependenceKind::WriteAfterWrite,
                    (Role::Write, _) => DependenceKind::ReadAfterWrite,
                    (_, Role::Write) => DependenceKind::WriteAfterRead,
                    _ => continue,
                };
                if sink < source && scop[source].shared_depth(&scop[sink]) == 0 {
                    continue;
                }
                let sharing = match mirrored.remove(&(sink, second, source, first)) {
                    Some(known) => known.reverse(),
                    None => touched.apply_range(&touching.reverse()),
                };
                mirrored.insert((source, first, sink, second), sharing.clone());
                if sharing.plain_is_empty()? {
                    continue;
                }
                let pairs = sharing.intersect(&source_order(scop, source, sink));
                if !pairs.is_empty()? {
                    found.push(Dependence { source, sink, array, kind, pairs: pairs.coalesce() });
                }
            }
        }
    }
    Ok(found)
}
