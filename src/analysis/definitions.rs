//! Finds the elements that an iteration certainly writes, and the *upward-exposed* reads: those
//! that may see a value from before their iteration.
//!
//! Unlike isl's dataflow analysis, this follows branches on data:
//!
//! ```text
//! if (c[i]) t[0] = 1; else t[0] = 2;    each write is uncertain, but one of them is made
//! if (d[i]) {
//!     u[0] = 3;                         uncertain, but made whenever the next line runs
//!     B[i] = t[0] + u[0];               neither read is exposed
//! }
//! ```
//!
//! The question is always asked for an *observer*, which is an instance of a read or a whole
//! iteration. An observer sees only some instances of a write, such as those that precede it.

use super::masks::implied_writes;
use super::source_order;
use crate::isl::{self, Dim, Map, PwAff, Set};
use crate::scop::{Access, AccessKind, Arm, ArrayId, LoopId, Scop, StatementId};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The accesses to `array` inside a loop.
pub(super) fn accesses_inside(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
) -> impl Iterator<Item = (StatementId, &Access)> {
    scop.accesses_to(array).filter(move |(id, _)| scop[*id].loops.contains(&within))
}

/// The number of loops around a loop.
pub(super) fn loop_depth(scop: &Scop, within: LoopId) -> usize {
    std::iter::successors(scop[within].parent, |outer| scop[*outer].parent).count()
}

/// Keeps the pairs whose first `depth` counters are equal.
pub(super) fn same_outer_iterations(pairs: Map, depth: usize) -> Map {
    (0..depth).fold(pairs, |pairs, level| pairs.equate(Dim::In, level, Dim::Out, level))
}

/// The map from a statement's instances to their first `count` counters.
pub(super) fn outer_counters(scop: &Scop, id: StatementId, count: usize) -> Map {
    scop[id].domain.map_by(&(0..count).map(|level| scop[id].counter(level)).collect_vec())
}

/// A write that is made if all `arms` are taken.
#[derive(Clone)]
struct Definition<'a> {
    arms: &'a [Arm],
    /// Maps an observer to the writes that it sees: counters of the writer, followed by the
    /// element.
    seen: Map,
    /// How many counters come before the element in `seen`.
    counters: usize,
}

/// What is written whichever way the branches go, given that the observer lies in the arms `known`.
/// The result maps an observer to the first `kept` counters of the writer, followed by the element.
/// `None` means that nothing is certain.
fn on_every_path(definitions: &[Definition], known: &[Arm], kept: usize) -> Option<Map> {
    let project = |seen: &Map, counters: usize| seen.project_out(Dim::Out, kept, counters - kept);
    let unconditional = definitions.iter().filter(|definition| definition.arms.is_empty());
    let mut parts = unconditional
        .map(|definition| project(&definition.seen, definition.counters))
        .collect_vec();
    let first_arms = definitions.iter().filter_map(|definition| definition.arms.first());
    for first in first_arms.unique_by(|arm| arm.branch) {
        // The branch may go another way in each iteration of the loops around it. So the counters
        // of those loops are kept while its arms are compared.
        let written_in_arm = |taken: usize| {
            let below = definitions
                .iter()
                .filter(|definition| definition.arms.first() == Some(&Arm { taken, ..*first }))
                .map(|definition| Definition { arms: &definition.arms[1..], ..definition.clone() });
            on_every_path(&below.collect_vec(), known, first.depth)
        };
        let by_arm = (0..first.ways).map(written_in_arm).collect_vec();
        let in_known_arm = known
            .iter()
            .find(|arm| arm.branch == first.branch)
            .and_then(|arm| by_arm[arm.taken].clone());
        let in_all_arms =
            by_arm.into_iter().reduce(|common, next| Some(common?.intersect(&next?))).flatten();
        // The observer's arm is known to be taken only in the observer's own iteration.
        let in_known_arm = in_known_arm.map(|seen| same_outer_iterations(seen, first.depth));
        let certain = in_known_arm.into_iter().chain(in_all_arms);
        parts.extend(certain.map(|seen| project(&seen, first.depth)));
    }
    parts.into_iter().reduce(|union, part| union.union(&part).coalesce())
}

/// Maps each observer to the elements of `array` that it is certain to see written inside `within`.
/// For a statement, `sees` maps observers to the instances of it that they see. The observers lie
/// in the arms `known`.
pub(super) fn certainly_written(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
    known: &[Arm],
    sees: impl Fn(StatementId) -> Map,
) -> Option<Map> {
    let depth = loop_depth(scop, within);
    let mut definitions = vec![];
    for (id, write) in accesses_inside(scop, array, within)
        .filter(|(_, access)| access.writes() && access.subscripts.is_some())
    {
        let mut define = |arms, counters| {
            let written = outer_counters(scop, id, counters).flat_range_product(&write.relation);
            definitions.push(Definition {
                arms,
                seen: sees(id).apply_range(&written).reset_tuple_id(Dim::Out),
                counters,
            });
        };
        if write.kind == AccessKind::MustWrite {
            define(&[], 0);
            continue;
        }
        for case in &scop[id].cases {
            // The branches around the loop have been taken, or it would not run.
            define(&case[case.partition_point(|arm| arm.depth <= depth)..], scop[id].depth());
        }
    }
    Some(
        on_every_path(&definitions, known, 0)?
            .set_tuple_id(Dim::Out, &scop.ctx.id(&scop[array].name)),
    )
}

/// The part of the relation of `read` that may see a value from before its own iteration of
/// `within`.
pub fn exposed_reads(scop: &Scop, reader: StatementId, read: &Access, within: LoopId) -> Map {
    let earlier = |writer| {
        same_outer_iterations(source_order(scop, writer, reader), loop_depth(scop, within) + 1)
            .reverse()
    };
    let in_case =
        |known: &Vec<Arm>| match certainly_written(scop, read.array, within, known, earlier) {
            Some(defined) => read.relation.subtract(&defined).coalesce(),
            None => read.relation.clone(),
        };
    // The arms around the reader are known to be taken only if its write is conditional. An
    // assignment to a scalar runs, and reads its operands, whichever way the branches go.
    let conditional = scop[reader].write().is_some_and(|write| write.kind == AccessKind::MayWrite);
    let cases = scop[reader].cases.iter().filter(|_| conditional);
    let exposed = cases
        .map(in_case)
        .reduce(|union, exposed| union.union(&exposed))
        .unwrap_or_else(|| in_case(&vec![]));
    let masked = accesses_inside(scop, read.array, within)
        .filter(|(_, write)| write.kind == AccessKind::MayWrite && write.subscripts.is_some());
    masked.fold(exposed, |exposed, (writer, write)| {
        match implied_writes(scop, reader, read, writer) {
            Some(made) => exposed
                .subtract(&made.intersect(&earlier(writer)).apply_range(&write.relation))
                .coalesce(),
            None => exposed,
        }
    })
}

/// The instances of `writer` after which their iteration of `within` may not have written the element of `write`.
pub fn left_undefined(scop: &Scop, writer: StatementId, write: &Access, within: LoopId) -> Set {
    let depth = loop_depth(scop, within);
    // A branch that skips the whole loop skips all its writes.
    if scop[writer].cases.iter().flatten().any(|arm| arm.depth <= depth) {
        return write.relation.domain();
    }
    let not_later = |other: StatementId| {
        let pairs = same_outer_iterations(scop[writer].domain.to(&scop[other].domain), depth + 1);
        pairs.subtract(&source_order(scop, writer, other))
    };
    match certainly_written(scop, write.array, within, &[], not_later) {
        Some(defined) => write.relation.subtract(&defined).domain(),
        None => write.relation.domain(),
    }
}

/// Whether each read of `array` follows a certain write of its element, in the same iteration of the loops that have
/// these `indices`.
pub fn defines_before_use(
    scop: &Scop,
    array: ArrayId,
    indices: &[&BTreeMap<StatementId, PwAff>],
) -> isl::Result<bool> {
    reads_undefined(scop, array, indices)
        .map(|exposed| exposed.is_empty())
        .process_results(|mut are_empty| are_empty.all(|is_empty| is_empty))
}

/// For each read of `array`, the part of its relation that spoils [`defines_before_use`].
pub fn reads_undefined<'a>(
    scop: &'a Scop,
    array: ArrayId,
    indices: &'a [&BTreeMap<StatementId, PwAff>],
) -> impl Iterator<Item = Map> {
    let iteration =
        move |id: StatementId| scop[id].domain.map_by(indices.iter().map(|index| &index[&id]));
    scop.accesses_to(array).filter(|(_, access)| !access.writes()).map(move |(reader, read)| {
        let writes =
            scop.accesses_to(array).filter(|(_, access)| access.kind == AccessKind::MustWrite);
        writes.fold(read.relation.intersect_params(&scop.context), |exposed, (writer, write)| {
            let earlier = source_order(scop, writer, reader)
                .intersect(&iteration(writer).apply_range(&iteration(reader).reverse()));
            exposed.subtract(&earlier.reverse().apply_range(&write.relation)).coalesce()
        })
    })
}
