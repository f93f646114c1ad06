//! The check of private copies that are read or written under conditions on data.
//!
//! isl's dataflow analysis takes such a write to hide no earlier one, and would see values flow between iterations.
//! So the reads of the copies are traced to their writes along the branches instead.

use super::illegal::{Defect, Illegal, require};
use super::storage::check_written_back;
use crate::analysis::{can_copy_in, exposed_reads, is_needed_after, left_undefined};
use crate::isl::Dim;
use crate::scop::{Access, AccessKind, ArrayId, LoopId, Scop, StatementId};
use crate::transform::{CopyOut, Expansion};

/// Whether the loop accesses an array in memory under a condition.
pub(super) fn has_conditions(Expansion { array, within, before, .. }: &Expansion) -> bool {
    let mut inside = before.statements.iter().filter(|statement| statement.loops.contains(within));
    before[*array].is_in_memory()
        && inside.any(|statement| {
            statement.operations_on(*array).any(|(operation, access)| {
                operation.predicate.is_some()
                    || statement.accesses[access].kind == AccessKind::MayWrite
            })
        })
}

/// `after` is the SCoP that this expansion has made.
pub(super) fn check_expansion(expansion: &Expansion, after: &Scop) -> Result<(), Illegal> {
    let Expansion { array, copy, within, copy_out, before, .. } = expansion;
    require(can_copy_in(before, *array, *within)?, Defect::FlowBetweenCopies)?;
    // The statements that copy out are among these readers.
    for (reader, read) in after.accesses_to(*copy).filter(|(_, access)| !access.writes()) {
        let exposed = exposed_reads(after, reader, read, *within).intersect_params(&after.context);
        require(exposed.is_empty()?, Defect::CopyNotFilled)?;
    }
    match copy_out {
        CopyOut::Nothing => {
            require(!is_needed_after(before, *array, *within)?, Defect::CopyNotWrittenBack)
        }
        CopyOut::LastWrites => {
            check_defined_when_copied(expansion, after)?;
            check_written_back(expansion, after)
        }
        CopyOut::EveryWrite => check_repeated(expansion, after),
    }
}

fn writes(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
) -> impl Iterator<Item = (StatementId, &Access)> {
    scop.accesses_to(array)
        .filter(move |(id, access)| access.writes() && scop[*id].loops.contains(&within))
}

/// A statement that copies out has no condition, so it also runs where a branch skips the whole loop. The write
/// that it follows must leave the element defined even then.
fn check_defined_when_copied(expansion: &Expansion, after: &Scop) -> Result<(), Illegal> {
    let Expansion { array, copy, within, .. } = expansion;
    for (id, _) in writes(after, *array, *within) {
        let (writer, write) = writes(after, *copy, *within)
            .take_while(|(writer, _)| *writer < id)
            .last()
            .ok_or(Defect::CopyNotFilled)?;
        let undefined = left_undefined(after, writer, write, *within).reset_tuple_id();
        let copying = after[id].domain.reset_tuple_id().intersect_params(&after.context);
        require(copying.is_disjoint(&undefined)?, Defect::CopyNotFilled)?;
    }
    Ok(())
}

/// Memory must get the same writes as in the source: in the same order, and behind the same branches.
fn check_repeated(expansion: &Expansion, after: &Scop) -> Result<(), Illegal> {
    let Expansion { array, within, before, .. } = expansion;
    let mut repeated = writes(after, *array, *within);
    for (id, write) in writes(before, *array, *within) {
        let (again, repetition) = repeated.next().ok_or(Defect::CopyNotWrittenBack)?;
        let [wanted, made] =
            [write, repetition].map(|access| access.relation.reset_tuple_id(Dim::In));
        let is_alike =
            before[id].loops == after[again].loops && before[id].cases == after[again].cases;
        require(is_alike && wanted.is_equal(&made)?, Defect::CopyNotWrittenBack)?;
    }
    Ok(())
}
