//! Decides how the values in an array's private copies get back to memory.
//!
//! A write under a condition on data hides which write of an element is the last. That does not matter if the
//! iteration that makes the last attempt certainly defines the element, or if nothing needs the value.

use crate::analysis::{is_needed_after, left_undefined, source_order, writes_conditionally};
use crate::isl::{self, Dim, Set};
use crate::scop::{
    Access, AccessKind, ArrayId, LoopId, Op, Operation, Scop, Statement, StatementId,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyOut {
    /// The last instance that may write an element copies it out, whether it has written it or not.
    LastWrites,
    /// Each write is repeated in memory, under its own condition. The writes of one element then keep their
    /// order, but the reads no longer depend on them.
    EveryWrite,
    /// Nothing reads the values after their iteration.
    Nothing,
}

impl CopyOut {
    /// The cheapest way that is right for the copies of `array` in the loop `within`, if there is one.
    pub(super) fn choose(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<Option<Self>> {
        if !scop[array].is_in_memory() {
            return Ok(Some(CopyOut::Nothing));
        }
        if !writes_conditionally(scop, array, within) {
            return Ok(Some(CopyOut::LastWrites));
        }
        if !is_needed_after(scop, array, within)? {
            return Ok(Some(CopyOut::Nothing));
        }
        for (id, write) in writes_inside(scop, array, within) {
            let last = last_writes(scop, id, write, within).intersect_params(&scop.context);
            if !last.is_disjoint(&left_undefined(scop, id, write, within))? {
                let mut writers = writes_inside(scop, array, within);
                let can_repeat = writers.all(|(id, _)| can_test_again(&scop[id], array));
                return Ok(can_repeat.then_some(CopyOut::EveryWrite));
            }
        }
        Ok(Some(CopyOut::LastWrites))
    }
}

fn writes_inside(
    scop: &Scop,
    array: ArrayId,
    within: LoopId,
) -> impl Iterator<Item = (StatementId, &Access)> {
    scop.accesses_to(array)
        .filter(move |(id, access)| access.writes() && scop[*id].loops.contains(&within))
}

/// The instances of statement `id` whose `write` no later one may overwrite in the same run of `within`.
pub(super) fn last_writes(scop: &Scop, id: StatementId, write: &Access, within: LoopId) -> Set {
    let depth = scop[id].loops.iter().take_while(|around| **around != within).count();
    writes_inside(scop, write.array, within).fold(
        scop[id].domain.clone(),
        |left, (writer, later)| {
            let same_element = write.relation.apply_range(&later.relation.reverse());
            let pairs = same_element.intersect(&source_order(scop, id, writer));
            let same_run =
                (0..depth).fold(pairs, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at));
            left.subtract(&same_run.domain()).coalesce()
        },
    )
}

/// Whether the statement's condition has no effect, and still has its value once `array` has been written.
fn can_test_again(statement: &Statement, array: ArrayId) -> bool {
    let test = statement.condition().into_iter().flat_map(|condition| statement.slice(condition));
    test.map(|index| &statement.body[index]).all(|operation| {
        !matches!(operation.op, Op::Library(_))
            && operation.access().is_none_or(|access| statement.accesses[access].array != array)
    })
}

/// A statement that makes the write `original` with what `writer` has just stored in a copy, under the same
/// condition.
pub(super) fn repeated_write(writer: &Statement, original: &Access) -> Option<Statement> {
    let (store, write) = writer.store()?;
    let mut statement = writer.clone();
    let load = statement.body.len() - 1;
    statement.accesses[write].kind = AccessKind::Read;
    statement.accesses.push(original.clone());
    statement.body[load] = Operation { op: Op::Load(write), operands: vec![], ..store.clone() };
    statement.body.push(Operation {
        op: Op::Store(writer.accesses.len()),
        operands: vec![load],
        ..store.clone()
    });
    Some(statement.without_dead_operations())
}
