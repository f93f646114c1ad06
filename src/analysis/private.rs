//! Arrays that each iteration of a loop fills before it reads them.

use super::direct::{relations, time};
use super::source_order;
use crate::isl::{self, Dim, Flow, Map, Set};
use crate::scop::{Access, AccessKind, Arm, ArrayId, Base, LoopId, Scop, StatementId};
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    Private,
    /// An iteration may read what an earlier one wrote.
    CarriesValues,
    /// No iteration overwrites another's elements, so copies would gain nothing.
    NeverOverwritten,
}

/// Why an array is not private.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("an iteration reads elements that an earlier one wrote")]
    CarriesValues,
    #[error("whether an iteration writes the elements that it reads depends on data")]
    UncertainWrite,
    #[error("the elements that it writes have a subscript that is not affine")]
    UnknownElements,
    #[error("no iteration overwrites another's elements")]
    NeverOverwritten,
}

/// How one loop uses one array. Each map leads from counters to elements.
#[derive(Clone, Debug)]
pub struct PrivateArray {
    pub within: LoopId,
    pub array: ArrayId,
    pub verdict: Result<(), Obstacle>,
    /// What an iteration certainly writes.
    pub def: Map,
    /// What an iteration may read before it writes it.
    pub uses: Map,
    /// What a run of the loop writes and is needed afterwards, by the counters around the loop.
    pub live_out: Map,
}

/// The accesses to `array` inside a loop.
fn inside(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
) -> impl Iterator<Item = (StatementId, &Access)> {
    scop.accesses_to(array).filter(move |(id, _)| scop[*id].loops.contains(&within))
}

/// The number of loops around a loop.
fn depth_of(scop: &Scop, within: LoopId) -> usize {
    std::iter::successors(scop[within].parent, |outer| scop[*outer].parent).count()
}

pub(super) fn equal_up_to(pairs: Map, depth: usize) -> Map {
    (0..depth).fold(pairs, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at))
}

/// The map from a statement's instances to their first `count` counters.
fn outer_counters(scop: &Scop, id: StatementId, count: usize) -> Map {
    scop[id].domain.map_by(&(0..count).map(|at| scop[id].counter(at)).collect_vec())
}

/// A write that is made if all `arms` are taken.
#[derive(Clone)]
struct Definition<'a> {
    arms: &'a [Arm],
    /// From an observer to the writer's counters, followed by the element.
    seen: Map,
    counters: usize,
}

/// What is written whichever way the branches go, given that the observer lies in the arms `known`.
/// The result leads from an observer to `kept` counters of the writer, followed by the element.
fn on_every_path(definitions: &[Definition], known: &[Arm], kept: usize) -> Option<Map> {
    let project = |seen: &Map, counters: usize| seen.project_out(Dim::Out, kept, counters - kept);
    let plain = definitions.iter().filter(|each| each.arms.is_empty());
    let mut parts = plain.map(|each| project(&each.seen, each.counters)).collect_vec();
    for first in definitions.iter().filter_map(|each| each.arms.first()).unique_by(|arm| arm.branch)
    {
        let in_arm = |taken: usize| {
            let own = definitions
                .iter()
                .filter(|each| each.arms.first() == Some(&Arm { taken, ..*first }));
            let own = own.map(|each| Definition { arms: &each.arms[1..], ..each.clone() });
            on_every_path(&own.collect_vec(), known, first.depth)
        };
        let arms = (0..first.ways).map(in_arm).collect_vec();
        let own = known
            .iter()
            .find(|arm| arm.branch == first.branch)
            .and_then(|arm| arms[arm.taken].clone());
        let all = arms.into_iter().reduce(|all, next| Some(all?.intersect(&next?))).flatten();
        let certain = own.map(|seen| equal_up_to(seen, first.depth)).into_iter().chain(all);
        parts.extend(certain.map(|seen| project(&seen, first.depth)));
    }
    parts.into_iter().reduce(|all, more| all.union(&more).coalesce())
}

/// From observers to the elements that are certainly written in the instances that `sees` gives.
fn defined(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
    known: &[Arm],
    sees: impl Fn(StatementId) -> Map,
) -> Option<Map> {
    let depth = depth_of(scop, within);
    let mut definitions = vec![];
    for (id, write) in inside(scop, array, within)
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

/// What a read inside `within` may take from before its own iteration: instances to elements.
pub fn exposed_reads(scop: &Scop, reader: StatementId, read: &Access, within: LoopId) -> Map {
    let earlier = |writer| {
        equal_up_to(source_order(scop, writer, reader), depth_of(scop, within) + 1).reverse()
    };
    let in_case = |known: &Vec<Arm>| match defined(scop, read.array, within, known, earlier) {
        Some(defined) => read.relation.subtract(&defined).coalesce(),
        None => read.relation.clone(),
    };
    // A scalar is assigned, and its operands are read, whichever way the branches go.
    let conditional = scop[reader].write().is_some_and(|write| write.kind == AccessKind::MayWrite);
    let cases = scop[reader].cases.iter().filter(|_| conditional);
    cases.map(in_case).reduce(|all, more| all.union(&more)).unwrap_or_else(|| in_case(&vec![]))
}

/// Whether `later` touches an element that an earlier iteration may have written.
fn meets_earlier_write(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
    later: &Map,
) -> isl::Result<bool> {
    let depth = depth_of(scop, within);
    for (_, write) in inside(scop, array, within).filter(|(_, access)| access.writes()) {
        let pairs = equal_up_to(write.relation.apply_range(&later.reverse()), depth);
        if !pairs
            .order_lt(Dim::In, depth, Dim::Out, depth)
            .intersect_params(&scop.context)
            .is_empty()?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_overwritten(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    let writes = inside(scop, array, within).filter(|(_, access)| access.writes());
    writes
        .map(|(_, write)| meets_earlier_write(scop, array, within, &write.relation))
        .process_results(|mut all| all.contains(&true))
}

pub(crate) fn carries_values(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    let reads = inside(scop, array, within).filter(|(_, access)| !access.writes());
    let exposed = reads.map(|(reader, read)| exposed_reads(scop, reader, read, within));
    exposed
        .map(|read| meets_earlier_write(scop, array, within, &read))
        .process_results(|mut all| all.contains(&true))
}

pub fn privacy(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<Privacy> {
    Ok(match is_overwritten(scop, array, within)? {
        false => Privacy::NeverOverwritten,
        true if carries_values(scop, array, within)? => Privacy::CarriesValues,
        true => Privacy::Private,
    })
}

fn verdict(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<Result<(), Obstacle>> {
    let mut writes = inside(scop, array, within).filter(|(_, access)| access.writes());
    if writes.all(|(_, write)| write.subscripts.is_none()) {
        return Ok(Err(Obstacle::UnknownElements));
    }
    Ok(Err(match privacy(scop, array, within)? {
        Privacy::Private => return Ok(Ok(())),
        Privacy::NeverOverwritten if !carries_values(scop, array, within)? => {
            Obstacle::NeverOverwritten
        }
        _ => {
            let mut certain = scop.clone();
            for write in certain
                .statements
                .iter_mut()
                .flat_map(|each| &mut each.accesses)
                .filter(|each| each.writes())
            {
                write.kind = AccessKind::MustWrite;
            }
            if carries_values(&certain, array, within)? {
                Obstacle::CarriesValues
            } else {
                Obstacle::UncertainWrite
            }
        }
    }))
}

/// Each write of `array` whose value may reach a read or outlive the SCoP: the writer, the reader
/// if there is one, and their pairs of instances. Without a reader, the pairs end in the element.
fn consumers(
    scop: &Scop,
    array: ArrayId,
) -> isl::Result<Vec<(StatementId, Option<StatementId>, Map)>> {
    let of_kind = |kind| relations(scop, array, |_, _, access| access.kind == kind);
    let (mut reads, mut order) = (of_kind(AccessKind::Read), time(scop)?);
    let outlives = scop[array].base != Base::Scalar && !scop.dead_afterwards.contains(&array);
    if let Some((id, access)) = scop.accesses_to(array).next().filter(|_| outlives) {
        let elements = access.relation.range().space().universe();
        // Every element is read once more at the end: at times that start with 1, where all others get a 0.
        let times = scop.source_schedules()?[id.0].range().space().universe();
        let during =
            times.map_by(&[times.constant(&scop.ctx.val(0))]).flat_range_product(&times.identity());
        let end = (0..=times.dim(Dim::Out)?)
            .fold(during.range().space().universe(), |end, at| end.fix(Dim::Out, at, 1));
        order = order.apply_range(&during.to_union()).union(&elements.to(&end).to_union());
        reads = reads.union(&elements.identity().to_union());
    }
    let none = scop.context.space().empty_union_map();
    let flow = Flow::compute(
        &reads,
        &of_kind(AccessKind::MustWrite),
        &of_kind(AccessKind::MayWrite),
        &none,
        &order,
    );
    let named = |pairs: Map| {
        let writer = scop.statement_named(&pairs.tuple_name(Dim::In)?).ok_or(isl::Error)?;
        Ok((writer, scop.statement_named(&pairs.tuple_name(Dim::Out)?), pairs))
    };
    flow.dependences.maps()?.into_iter().map(named).collect()
}

/// Every array that is written in each loop, the loops in source order.
pub fn private_arrays(scop: &Scop) -> isl::Result<Vec<PrivateArray>> {
    let mut found = vec![];
    for array in scop.array_ids().filter(|array| scop.is_written(*array)) {
        let consumers = consumers(scop, array)?;
        for within in scop.loop_ids() {
            let Some((id, write)) = inside(scop, array, within).find(|(_, access)| access.writes())
            else {
                continue;
            };
            let depth = depth_of(scop, within);
            let by_counters = |id, count, touched: &Map| {
                outer_counters(scop, id, count).reverse().apply_range(touched)
            };
            let nothing = |count| by_counters(id, count, &write.relation).space().empty_map();
            let def = defined(scop, array, within, &[], |writer| {
                outer_counters(scop, writer, depth + 1).reverse()
            });
            let reads = inside(scop, array, within).filter(|(_, access)| !access.writes());
            let uses = reads.map(|(reader, read)| {
                by_counters(reader, depth + 1, &exposed_reads(scop, reader, read, within))
            });
            let live = consumers
                .iter()
                .filter(|(writer, ..)| scop[*writer].loops.contains(&within))
                .filter_map(|(writer, reader, pairs)| {
                    let Some(reader) = reader else {
                        return Some(by_counters(*writer, depth, pairs));
                    };
                    let same_run = scop[*reader]
                        .loops
                        .contains(&within)
                        .then(|| equal_up_to(pairs.clone(), depth));
                    let leaving =
                        same_run.map_or(pairs.clone(), |same_run| pairs.subtract(&same_run));
                    let reads = scop[*reader]
                        .accesses
                        .iter()
                        .filter(|read| read.array == array && !read.writes());
                    let read = reads
                        .map(|read| leaving.apply_range(&read.relation))
                        .reduce(|all, more| all.union(&more))?;
                    Some(by_counters(
                        *writer,
                        depth,
                        &scop[*writer].write()?.relation.intersect(&read),
                    ))
                });
            found.push(PrivateArray {
                within,
                array,
                verdict: verdict(scop, array, within)?,
                def: def.unwrap_or_else(|| nothing(depth + 1)),
                uses: uses.fold(nothing(depth + 1), |all, more| all.union(&more)).coalesce(),
                live_out: live.fold(nothing(depth), |all, more| all.union(&more)).coalesce(),
            });
        }
    }
    found.sort_by_key(|each| each.within);
    Ok(found)
}

impl PrivateArray {
    /// The verdict on one line, and each section on its own.
    pub fn text(&self, scop: &Scop) -> isl::Result<String> {
        let verdict = self
            .verdict
            .map_or_else(|why| format!("is not private: {why}"), |()| "is private".to_owned());
        let mut text =
            format!("Loop %{}: {} {verdict}\n", scop[self.within].name, scop[self.array].name);
        for (title, section) in
            [("def", &self.def), ("use", &self.uses), ("live-out", &self.live_out)]
        {
            let inside = scop.statement_ids().filter(|id| scop[*id].loops.contains(&self.within));
            let count = section.dim(Dim::In)?;
            let running = inside.fold(section.domain(), |all: Set, id| {
                all.union(&outer_counters(scop, id, count).range())
            });
            text += &format!("    {title}: {}\n", super::section_text(scop, section, &running)?);
        }
        Ok(text)
    }
}
