//! Keeps a sum in the element that it ends up in, so that it no longer matters whether the source used a
//! scalar. Polly's DeLICM does the same.
//!
//! ```text
//! s = a[i][j];
//! for k: s -= a[i][k] * a[k][j];   =>   for k: a[i][j] -= a[i][k] * a[k][j];
//! a[i][j] = s / a[j][j];                a[i][j] = a[i][j] / a[j][j];
//! ```
//!
//! Only a sum over its own array is moved, as in a factorisation or a dynamic program. The tiles of such a
//! nest leave a sum unfinished for long, so private copies of the scalar would be as large as the array.
//! Any other sum does better with private copies, which need no second pass over memory.

use crate::analysis::exposed_reads;
use crate::isl::{self, Dim, Map};
use crate::scop::{Access, ArrayId, Base, Op, Scop, Statement, StatementId};
use itertools::Itertools;

/// An access that the source makes to a scalar.
#[derive(Clone, Debug)]
pub struct MovedAccess {
    /// The statement's name, which outlasts its id.
    pub statement: String,
    pub access: usize,
    pub scalar: ArrayId,
}

/// Moves each scalar that can be moved, and drops the copies that this makes needless.
pub(super) fn keep_sums_in_place(scop: &mut Scop) -> isl::Result<Vec<MovedAccess>> {
    let mut moved = vec![];
    for scalar in scop.array_ids() {
        if let Some(last) = final_store(scop, scalar)
            && has_element_to_itself(scop, scalar, last)?
        {
            moved.extend(redirect(scop, scalar, last));
        }
    }
    let is_needless = |statement: &Statement| {
        let [read, write] = &statement.accesses[..] else { return false };
        moved.iter().any(|access| access.statement == statement.name)
            && statement.body.len() == 2
            && read.relation.is_equal(&write.relation) == Ok(true)
    };
    scop.statements.retain(|statement| !is_needless(statement));
    Ok(moved)
}

/// The statement that uses the scalar last, if it always stores a number of the same type to the array that
/// the sum reads, and if all other users lie in its loops.
fn final_store(scop: &Scop, scalar: ArrayId) -> Option<StatementId> {
    let users = || scop.accesses_to(scalar).map(|(id, _)| &scop[id]);
    let (last, _) =
        scop.accesses_to(scalar).last().filter(|_| scop[scalar].base == Base::Scalar)?;
    let (store, index) = scop[last].store()?;
    let array = scop[last].accesses[index].array;
    let sums_own_array = |user: &Statement| {
        user.depth() > scop[last].depth() && user.accesses.iter().any(|read| read.array == array)
    };
    let is_alike = |user: &Statement| {
        user.loops.starts_with(&scop[last].loops)
            && user.operations_on(scalar).all(|(operation, _)| operation.scalar == store.scalar)
    };
    let fits = scop[array].is_in_memory()
        && scop[last].always_makes(index)
        && scop[array].type_name == scop[scalar].type_name
        && scop[array].element_bytes == store.scalar.bytes();
    (fits && users().any(sums_own_array) && users().all(is_alike)).then_some(last)
}

/// The element that `last` stores in the iteration that each instance of `user` belongs to.
fn final_element(user: &Statement, last: &Statement) -> Option<Map> {
    let counters = (0..last.depth()).map(|depth| user.counter(depth)).collect_vec();
    Some(user.domain.map_by(&counters).apply_range(&last.write()?.relation.reset_tuple_id(Dim::In)))
}

/// Whether, in each iteration of the loops around `last`, the scalar starts afresh, its value is stored, and
/// nothing else touches that element from the scalar's first write on.
fn has_element_to_itself(scop: &Scop, scalar: ArrayId, last: StatementId) -> isl::Result<bool> {
    let (Some(&within), Some(target)) = (scop[last].loops.last(), scop[last].write()) else {
        return Ok(false);
    };
    let first = scop.accesses_to(scalar).next().map_or(last, |(id, _)| id);
    for id in (first.0..=last.0).map(StatementId) {
        let statement = &scop[id];
        let Some(element) = final_element(statement, &scop[last]) else { return Ok(false) };
        for access in &statement.accesses {
            let is_safe = if access.array == scalar {
                statement.domain.is_subset(&element.domain())?
                    && (access.writes() || exposed_reads(scop, id, access, within).is_empty()?)
            } else {
                // A first statement that runs once has read the element before it writes the scalar.
                let is_first_read =
                    id == first && !access.writes() && statement.depth() == scop[last].depth();
                access.array != target.array
                    || is_first_read
                    || id == last && access.writes()
                    || access.relation.is_disjoint(&element)?
            };
            if !is_safe {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn redirect(scop: &mut Scop, scalar: ArrayId, last: StatementId) -> Vec<MovedAccess> {
    let (last, ctx, mut moved) = (scop[last].clone(), scop.ctx.clone(), vec![]);
    let Some((store, index)) = last.store() else { return moved };
    let target = &last.accesses[index];
    for statement in &mut scop.statements {
        for access in
            statement.accesses.iter().positions(|access| access.array == scalar).collect_vec()
        {
            let Some(relation) = final_element(statement, &last) else { continue };
            let subscripts = target.subscripts.iter().flatten().map(|subscript| {
                subscript
                    .add_dims(Dim::In, statement.depth() - last.depth())
                    .set_tuple_id(Dim::In, &ctx.id(&statement.name))
            });
            let kind = statement.accesses[access].kind;
            statement.accesses[access] = Access {
                array: target.array,
                kind,
                subscripts: Some(subscripts.collect()),
                relation,
                is_hoisted: false,
            };
            // The store has the alignment that an access to memory needs.
            for operation in &mut statement.body {
                if matches!(operation.op, Op::Load(own) | Op::Store(own) if own == access) {
                    operation.value = store.value;
                }
            }
            moved.push(MovedAccess { statement: statement.name.clone(), access, scalar });
        }
    }
    moved
}
