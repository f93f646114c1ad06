//! Reports, for each loop and each array that it writes, whether the array is private and why not.
//!
//! The report also gives the three array sections of classical privatisation: what an iteration
//! defines, what it uses before defining it, and what is live after the loop.

use super::definitions::{
    accesses_inside, certainly_written, exposed_reads, loop_depth, outer_counters,
    same_outer_iterations,
};
use super::direct::{relations, whole_schedule};
use super::{Privacy, carries_values, privacy};
use crate::isl::{self, Dim, Flow, Map, Set};
use crate::scop::{AccessKind, ArrayId, Base, LoopId, Scop, StatementId};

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
    /// What a whole run of the loop writes that is needed afterwards. This map starts from the
    /// counters of the loops around it.
    pub live_out: Map,
}

fn verdict(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<Result<(), Obstacle>> {
    let mut writes = accesses_inside(scop, array, within).filter(|(_, access)| access.writes());
    if writes.all(|(_, write)| write.subscripts.is_none()) {
        return Ok(Err(Obstacle::UnknownElements));
    }
    Ok(Err(match privacy(scop, array, within)? {
        Privacy::Private => return Ok(Ok(())),
        Privacy::NeverOverwritten if !carries_values(scop, array, within)? => {
            Obstacle::NeverOverwritten
        }
        _ => {
            // If no value would be carried were all writes certain, their conditions are to blame.
            let mut certain = scop.clone();
            let accesses =
                certain.statements.iter_mut().flat_map(|statement| &mut statement.accesses);
            for write in accesses.filter(|access| access.writes()) {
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

/// Written values that may reach one reading statement, or that outlive the SCoP.
struct ValueFlow {
    writer: StatementId,
    /// `None` for values that outlive the SCoP.
    reader: Option<StatementId>,
    /// From instances of the writer to those of the reader, or to the element if there is no reader.
    pairs: Map,
}

/// Where the values written to `array` go, by dataflow analysis.
fn value_flows(scop: &Scop, array: ArrayId) -> isl::Result<Vec<ValueFlow>> {
    let of_kind = |kind| relations(scop, array, |_, _, access| access.kind == kind);
    let (mut reads, mut order) = (of_kind(AccessKind::Read), whole_schedule(scop)?);
    let outlives = scop[array].base != Base::Scalar && !scop.dead_afterwards.contains(&array);
    if let Some((id, access)) = scop.accesses_to(array).next().filter(|_| outlives) {
        let elements = access.relation.range().space().universe();
        // Pretend that every element is read once more after the SCoP. To order those reads last,
        // time gets a new first dimension, which is 1 for them and 0 for all statements.
        let times = scop.source_schedules()?[id.0].range().space().universe();
        let during =
            times.map_by(&[times.constant(&scop.ctx.val(0))]).flat_range_product(&times.identity());
        let end = (0..=times.dim(Dim::Out)?)
            .fold(during.range().space().universe(), |end, position| {
                end.fix(Dim::Out, position, 1)
            });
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
        let reader = scop.statement_named(&pairs.tuple_name(Dim::Out)?);
        Ok(ValueFlow { writer, reader, pairs })
    };
    flow.dependences.maps()?.into_iter().map(named).collect()
}

/// Turns a map from the instances of a statement into one from their first `count` counters.
fn by_outer_counters(scop: &Scop, id: StatementId, count: usize, touched: &Map) -> Map {
    outer_counters(scop, id, count).reverse().apply_range(touched)
}

/// The elements whose values `flow` takes out of a run of `within`, by the counters around that loop.
fn leaving_loop(scop: &Scop, array: ArrayId, within: LoopId, flow: &ValueFlow) -> Option<Map> {
    let (depth, pairs) = (loop_depth(scop, within), &flow.pairs);
    let Some(reader) = flow.reader else {
        return Some(by_outer_counters(scop, flow.writer, depth, pairs));
    };
    let leaving = if scop[reader].loops.contains(&within) {
        pairs.subtract(&same_outer_iterations(pairs.clone(), depth))
    } else {
        pairs.clone()
    };
    let reads = scop[reader].accesses.iter().filter(|read| read.array == array && !read.writes());
    let read_later = reads
        .map(|read| leaving.apply_range(&read.relation))
        .reduce(|union, elements| union.union(&elements))?;
    let live = scop[flow.writer].write()?.relation.intersect(&read_later);
    Some(by_outer_counters(scop, flow.writer, depth, &live))
}

/// One entry for each loop and each array that is written in it, with the loops in source order.
pub fn private_arrays(scop: &Scop) -> isl::Result<Vec<PrivateArray>> {
    let mut found = vec![];
    for array in scop.array_ids().filter(|array| scop.is_written(*array)) {
        let flows = value_flows(scop, array)?;
        for within in scop.loop_ids() {
            let Some((id, write)) =
                accesses_inside(scop, array, within).find(|(_, access)| access.writes())
            else {
                continue;
            };
            let depth = loop_depth(scop, within);
            let nothing =
                |count| by_outer_counters(scop, id, count, &write.relation).space().empty_map();
            let def = certainly_written(scop, array, within, &[], |writer| {
                outer_counters(scop, writer, depth + 1).reverse()
            });
            let reads = accesses_inside(scop, array, within).filter(|(_, access)| !access.writes());
            let uses = reads.map(|(reader, read)| {
                by_outer_counters(
                    scop,
                    reader,
                    depth + 1,
                    &exposed_reads(scop, reader, read, within),
                )
            });
            let live = flows
                .iter()
                .filter(|flow| scop[flow.writer].loops.contains(&within))
                .filter_map(|flow| leaving_loop(scop, array, within, flow));
            found.push(PrivateArray {
                within,
                array,
                verdict: verdict(scop, array, within)?,
                def: def.unwrap_or_else(|| nothing(depth + 1)),
                uses: uses.fold(nothing(depth + 1), |union, part| union.union(&part)).coalesce(),
                live_out: live.fold(nothing(depth), |union, part| union.union(&part)).coalesce(),
            });
        }
    }
    found.sort_by_key(|entry| entry.within);
    Ok(found)
}

impl PrivateArray {
    /// The verdict on one line, and each section on its own.
    pub fn text(&self, scop: &Scop) -> isl::Result<String> {
        let verdict = self
            .verdict
            .map_or_else(|why| format!("is not private: {why}"), |()| "is private".to_owned());
        let name = scop[self.array].name_for_report();
        let mut text = format!("Loop {}: {name} {verdict}\n", scop[self.within].name_for_report());
        for (title, section) in
            [("def", &self.def), ("use", &self.uses), ("live-out", &self.live_out)]
        {
            let inside = scop.statement_ids().filter(|id| scop[*id].loops.contains(&self.within));
            let count = section.dim(Dim::In)?;
            let running = inside.fold(section.domain(), |running: Set, id| {
                running.union(&outer_counters(scop, id, count).range())
            });
            let section = section.set_tuple_id(Dim::Out, &scop.ctx.id(name));
            text += &format!("    {title}: {}\n", super::section_text(scop, &section, &running)?);
        }
        Ok(text)
    }
}
