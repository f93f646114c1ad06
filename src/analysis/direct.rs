//! Direct (value-based) dependences, by Feautrier's array dataflow analysis as isl implements it.
//!
//! ```text
//! for (i = 0; i < n; i++) {
//!     S: t = A[i];
//!     T: B[i] = t;      read after write: S[i] -> T[i], and not S[i - 1] -> T[i]
//! }
//! ```

use super::{Dependence, DependenceKind};
use crate::isl::{self, Dim, Flow, UnionMap};
use crate::scop::{Access, AccessKind, ArrayId, Scop, StatementId, reduction_operator};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Pairs of instances with no certain write of their element in between.
///
/// The steps of a reduction may swap, so whatever depends on one of them depends on all.
#[derive(Clone, Debug)]
pub struct DirectDependences {
    pub read_after_write: UnionMap,
    pub write_after_read: UnionMap,
    pub write_after_write: UnionMap,
    /// From each step of a reduction to the next.
    pub reduction: UnionMap,
    /// Any two steps of one reduction, in both orders.
    pub reduction_closure: UnionMap,
}

/// The union of the relations of those accesses to `array` that pass `test`. The test gets the
/// statement, the index of the access in it, and the access.
pub(super) fn relations(
    scop: &Scop,
    array: ArrayId,
    test: impl Fn(StatementId, usize, &Access) -> bool,
) -> UnionMap {
    let mut union = scop.context.space().empty_union_map();
    for id in scop.statement_ids() {
        for (index, access) in scop[id].accesses.iter().enumerate() {
            if access.array == array && test(id, index, access) {
                union = union.union(&access.relation.to_union());
            }
        }
    }
    union
}

/// The source schedules of all statements, as one map.
pub(super) fn whole_schedule(scop: &Scop) -> isl::Result<UnionMap> {
    let schedules = scop.source_schedules()?;
    let none = scop.context.space().empty_union_map();
    Ok(schedules.iter().fold(none, |union, schedule| union.union(&schedule.to_union())))
}

/// The [`DirectDependences`], by array, kind and pair of statements. A reduction leads from each step to the next.
pub fn direct_dependences(scop: &Scop) -> isl::Result<Vec<Dependence>> {
    let mut found = vec![];
    for array in scop.array_ids().filter(|array| scop.is_written(*array)) {
        let direct = DirectDependences::on(scop, &[array])?;
        for (kind, relations) in [
            (DependenceKind::ReadAfterWrite, direct.read_after_write),
            (DependenceKind::WriteAfterRead, direct.write_after_read),
            (DependenceKind::WriteAfterWrite, direct.write_after_write),
            (DependenceKind::Reduction, direct.reduction),
        ] {
            for pairs in relations.maps()? {
                let end =
                    |end: Dim| scop.statement_named(&pairs.tuple_name(end)?).ok_or(isl::Error);
                let (source, sink) = (end(Dim::In)?, end(Dim::Out)?);
                if !pairs.intersect_params(&scop.context).is_empty()? {
                    found.push(Dependence { source, sink, array, kind, pairs });
                }
            }
        }
    }
    found.sort_by_key(|dependence| {
        (dependence.array, dependence.kind, dependence.source, dependence.sink)
    });
    Ok(found)
}

impl DirectDependences {
    pub fn of(scop: &Scop) -> isl::Result<Self> {
        Self::on(scop, &scop.array_ids().filter(|array| scop.is_written(*array)).collect_vec())
    }

    fn on(scop: &Scop, arrays: &[ArrayId]) -> isl::Result<Self> {
        let (none, order) = (scop.context.space().empty_union_map(), whole_schedule(scop)?);
        // For each reduction `x = x op y`, the index of the access that reads `x`.
        let mut accumulators = BTreeMap::new();
        for id in scop.statement_ids() {
            accumulators.extend(reduction_operator(&scop[id])?.map(|(read, _)| (id, read)));
        }
        let [mut raw, mut war, mut waw, mut next_steps, mut later_steps] =
            [(); 5].map(|()| none.clone());
        for &array in arrays {
            let accumulates = |id, index| accumulators.get(&id) == Some(&index);
            let steps = relations(scop, array, |id, index, _| accumulates(id, index));
            let reads = relations(scop, array, |id, index, access| {
                !access.writes() && !accumulates(id, index)
            });
            let [must, may] = [AccessKind::MustWrite, AccessKind::MayWrite]
                .map(|kind| relations(scop, array, |_, _, access| access.kind == kind));
            let writes = must.union(&may);
            let after_writes =
                |sinks: &UnionMap| Flow::compute(sinks, &must, &may, &none, &order).dependences;
            let after_reads = |sources: &UnionMap| {
                Flow::compute(&writes, &none, sources, &must, &order).dependences
            };
            let reducing =
                accumulators.iter().filter(|(id, read)| scop[**id].accesses[**read].array == array);
            // `same_statement` holds all pairs of instances of one reduction. `chains` leads from
            // a step to all later steps on its element, until another statement overwrites that.
            let (mut same_statement, mut chains) = (none.clone(), none.clone());
            for (id, read) in reducing {
                let (accumulated, pairs) = (
                    scop[*id].accesses[*read].relation.to_union(),
                    scop[*id].domain.to(&scop[*id].domain).to_union(),
                );
                chains = chains.union(
                    &Flow::compute(
                        &accumulated,
                        &none,
                        &accumulated,
                        &must.subtract(&accumulated),
                        &order,
                    )
                    .dependences,
                );
                same_statement = same_statement.union(&pairs);
            }
            // Steps may swap. So a dependence that starts at one step must also start at the
            // earlier ones, and one that ends at a step must also end at the later ones.
            let from_earlier_steps = |pairs: UnionMap| pairs.union(&chains.apply_range(&pairs));
            let to_later_steps = |pairs: UnionMap| pairs.union(&pairs.apply_range(&chains));
            let widened = |pairs: UnionMap| {
                from_earlier_steps(to_later_steps(pairs.subtract(&same_statement)))
            };
            let overwrites = after_writes(&writes);
            raw = raw
                .union(&from_earlier_steps(after_writes(&reads)))
                .union(&widened(after_writes(&steps)));
            war = war
                .union(&to_later_steps(after_reads(&reads)))
                .union(&widened(after_reads(&steps)));
            next_steps =
                next_steps.union(&overwrites.subtract(&overwrites.subtract(&same_statement)));
            waw = waw.union(&widened(overwrites));
            later_steps = later_steps.union(&chains);
        }
        Ok(DirectDependences {
            read_after_write: raw.coalesce(),
            write_after_read: war.coalesce(),
            write_after_write: waw.coalesce(),
            reduction: next_steps.coalesce(),
            reduction_closure: later_steps.union(&later_steps.reverse()).coalesce(),
        })
    }

    /// The dependences as Polly prints them.
    pub fn text(&self) -> String {
        let kinds = [
            ("RAW", &self.read_after_write),
            ("WAR", &self.write_after_read),
            ("WAW", &self.write_after_write),
            ("Reduction", &self.reduction),
            ("Transitive closure of reduction", &self.reduction_closure),
        ];
        kinds.iter().map(|(kind, pairs)| format!("\t{kind} dependences:\n\t\t{pairs}\n")).join("")
    }
}
