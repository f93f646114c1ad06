//! Array privatisation: finds arrays that each iteration of a loop fills before it reads them.
//!
//! ```text
//! for (i = 0; i < n; i++) {
//!     for (j = 0; j < m; j++) t[j] = A[i][j];
//!     for (j = 0; j < m; j++) B[i][j] = t[m - 1 - j];
//! }
//! ```
//!
//! Here `t` is *private* to the loop over `i`. No value passes through it from one iteration to
//! another, so each iteration could have its own copy, and they could then run in any order.

use super::definitions::{accesses_inside, exposed_reads, loop_depth, same_outer_iterations};
use super::source_order;
use crate::isl::{self, Dim, Map};
use crate::scop::{AccessKind, ArrayId, LoopId, Scop};
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    /// Iterations overwrite each other's elements, but none reads what another wrote.
    Private,
    /// An iteration may read what an earlier one wrote.
    CarriesValues,
    /// No iteration overwrites another's elements, so copies would gain nothing.
    NeverOverwritten,
}

/// Whether the access relation `later` touches an element that an earlier iteration of the same run
/// of `within` may have written.
fn meets_earlier_write(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
    later: &Map,
) -> isl::Result<bool> {
    let depth = loop_depth(scop, within);
    for (_, write) in accesses_inside(scop, array, within).filter(|(_, access)| access.writes()) {
        let pairs = same_outer_iterations(write.relation.apply_range(&later.reverse()), depth);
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

/// Whether an iteration of `within` may write an element that an earlier one wrote.
fn is_overwritten(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    let writes = accesses_inside(scop, array, within).filter(|(_, access)| access.writes());
    writes
        .map(|(_, write)| meets_earlier_write(scop, array, within, &write.relation))
        .process_results(|mut answers| answers.contains(&true))
}

/// Whether an iteration of `within` may read a value that an earlier one left in `array`.
pub(crate) fn carries_values(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    let reads = accesses_inside(scop, array, within).filter(|(_, access)| !access.writes());
    let exposed = reads.map(|(reader, read)| exposed_reads(scop, reader, read, within));
    exposed
        .map(|read| meets_earlier_write(scop, array, within, &read))
        .process_results(|mut answers| answers.contains(&true))
}

/// Whether each iteration of `within` could have its own copy of `array`, and would gain by it.
pub fn privacy(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<Privacy> {
    Ok(match is_overwritten(scop, array, within)? {
        false => Privacy::NeverOverwritten,
        true if carries_values(scop, array, within)? => Privacy::CarriesValues,
        true => Privacy::Private,
    })
}

/// Whether data decides if some write to `array` inside the loop is made.
pub fn writes_conditionally(scop: &Scop, array: ArrayId, within: LoopId) -> bool {
    accesses_inside(scop, array, within).any(|(_, access)| access.kind == AccessKind::MayWrite)
}

/// Whether each read of `array` that its own iteration of `within` may not have written can be served by a load from
/// memory. It can if the source makes it whatever the data, and if the loop cannot have changed the element.
pub fn can_copy_in(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    for reader in scop.statement_ids().filter(|id| scop[*id].loops.contains(&within)) {
        for (operation, access) in scop[reader].operations_on(array) {
            let read = &scop[reader].accesses[access];
            if read.writes() {
                continue;
            }
            let exposed = exposed_reads(scop, reader, read, within).intersect_params(&scop.context);
            if exposed.is_empty()? {
                continue;
            }
            if operation.predicate.is_some() {
                return Ok(false);
            }
            for (writer, write) in
                accesses_inside(scop, array, within).filter(|(_, access)| access.writes())
            {
                let earlier = same_outer_iterations(
                    source_order(scop, writer, reader),
                    loop_depth(scop, within),
                );
                if !write.relation.apply_range(&exposed.reverse()).is_disjoint(&earlier)? {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}

/// Whether anything may read a value that an iteration of `within` has left in `array`. Nothing does if the array is
/// dead after the SCoP, and each loop that reads it defines it first.
pub fn is_needed_after(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    if !scop.dead_afterwards.contains(&array) || !scop[array].hoisted.is_empty() {
        return Ok(true);
    }
    let around =
        std::iter::successors(scop[within].parent, |outer| scop[*outer].parent).collect_vec();
    for (reader, read) in scop.accesses_to(array).filter(|(_, access)| !access.writes()) {
        // This is `within` itself, or a loop beside it.
        let Some(own) = scop[reader].loops.iter().find(|own| !around.contains(own)) else {
            return Ok(true);
        };
        if !exposed_reads(scop, reader, read, *own).intersect_params(&scop.context).is_empty()? {
            return Ok(true);
        }
    }
    Ok(false)
}
