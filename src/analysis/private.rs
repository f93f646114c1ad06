//! Arrays that each iteration of a loop fills before it reads them.

use super::source_order;
use crate::isl::{self, Dim, Map};
use crate::scop::{Access, AccessKind, ArrayId, LoopId, Scop, StatementId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    Private,
    /// An iteration may read what an earlier one wrote.
    CarriesValues,
    /// No iteration overwrites another's elements, so copies would gain nothing.
    NeverOverwritten,
}

/// The accesses to `array` inside a loop, with the loop's depth from 0.
fn inside(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
) -> impl Iterator<Item = (StatementId, &Access, usize)> {
    scop.accesses_to(array).filter_map(move |(id, access)| {
        Some((id, access, scop[id].loops.iter().position(|each| *each == within)?))
    })
}

fn equal_up_to(pairs: Map, depth: usize) -> Map {
    (0..depth).fold(pairs, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at))
}

/// What a read inside `within` may take from before its own iteration: instances to elements.
pub fn exposed_reads(scop: &Scop, reader: StatementId, read: &Access, within: LoopId) -> Map {
    let definitions = inside(scop, read.array, within)
        .filter(|(_, access, _)| access.kind == AccessKind::MustWrite);
    definitions.fold(read.relation.clone(), |exposed, (writer, write, depth)| {
        let earlier = equal_up_to(source_order(scop, writer, reader), depth + 1);
        exposed.subtract(&earlier.reverse().apply_range(&write.relation)).coalesce()
    })
}

pub fn privacy(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<Privacy> {
    // Whether `later` touches an element that an earlier iteration wrote.
    let meets_earlier_write = |later: &Map| {
        for (_, write, depth) in
            inside(scop, array, within).filter(|(_, access, _)| access.writes())
        {
            let pairs = equal_up_to(write.relation.apply_range(&later.reverse()), depth);
            if !pairs.order_lt(Dim::In, depth, Dim::Out, depth).is_empty()? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let mut overwritten = false;
    for (_, write, _) in inside(scop, array, within).filter(|(_, access, _)| access.writes()) {
        overwritten = overwritten || meets_earlier_write(&write.relation)?;
    }
    for (reader, read, _) in
        inside(scop, array, within).filter(|(_, access, _)| overwritten && !access.writes())
    {
        if meets_earlier_write(&exposed_reads(scop, reader, read, within))? {
            return Ok(Privacy::CarriesValues);
        }
    }
    Ok(if overwritten { Privacy::Private } else { Privacy::NeverOverwritten })
}
