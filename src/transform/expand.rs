//! Scalar and array expansion: gives each iteration of a loop its own copy of a temporary.
//!
//! ```text
//! for i:                        for i:
//!   for j: t[j] = A[i][j];        for j: copy[i][j] = A[i][j];
//!   for j: B[i][j] = t[j];               if (i == n - 1) t[j] = copy[i][j];
//!                                 for j: B[i][j] = copy[i][j];
//! ```
//!
//! This removes the dependences that only come from reusing the temporary. An array in memory also
//! gets statements that *copy in* what an iteration reads before it writes it, and that *copy out*
//! the last value of each element. [`CopyOut`] tells how, where data decides which value that is.
//!
//! The copies exist only in the model. Contraction later folds them onto a buffer that holds what
//! is live at once: one tile, one register block, or a single value.

use super::copy_out::{CopyOut, last_writes, repeated_write};
use crate::analysis::{
    Privacy, can_copy_in, carries_values, exposed_reads, privacy, writes_conditionally,
};
use crate::isl::{self, Dim, Set};
use crate::scop::{
    Access, AccessKind, Array, ArrayId, Base, LoopId, Op, Operation, Scop, Statement, StatementId,
};
use itertools::Itertools;

/// A record of one expansion, for the checker: `copy` stands for `array` inside the loop `within`.
#[derive(Clone, Debug)]
pub struct Expansion {
    pub array: ArrayId,
    pub copy: ArrayId,
    /// The number of loops around `within`.
    pub depth: usize,
    pub within: LoopId,
    pub copy_out: CopyOut,
    /// The SCoP before this expansion.
    pub before: Scop,
}

/// The scalars to expand, each with its loop: the innermost one that holds all uses of the scalar
/// and carries no value of it to a later iteration.
///
/// A loop can seem to carry a value when a reader's domain is only an upper bound, and a guard
/// picks the instances that really run. The next loop outwards is then tried.
pub(super) fn private_scalars(scop: &Scop) -> isl::Result<Vec<(ArrayId, LoopId)>> {
    let mut found = vec![];
    for array in scop.array_ids().filter(|array| scop[*array].base == Base::Scalar) {
        let Some((first, _)) = scop.accesses_to(array).next().filter(|_| scop.is_written(array))
        else {
            continue;
        };
        let shared_depths =
            scop.accesses_to(array).map(|(id, _)| scop[id].shared_depth(&scop[first]));
        for within in scop[first].loops[..shared_depths.min().unwrap_or(0)].iter().rev() {
            if !carries_values(scop, array, *within)? {
                found.push((array, *within));
                break;
            }
        }
    }
    Ok(found)
}

/// The arrays in memory that are worth copying, each with the innermost loop that it is private to.
pub fn privatisable(scop: &Scop) -> isl::Result<Vec<(ArrayId, LoopId)>> {
    let mut found: Vec<(ArrayId, LoopId)> = vec![];
    for array in scop.array_ids().filter(|array| matches!(scop[*array].base, Base::Pointer(_))) {
        for within in scop.loop_ids().collect_vec().into_iter().rev() {
            let inside = scop
                .accesses_to(array)
                .filter(|(id, _)| scop[*id].loops.contains(&within))
                .collect_vec();
            let is_copied_already = |id: StatementId| {
                found
                    .iter()
                    .any(|(copied, inner)| *copied == array && scop[id].loops.contains(inner))
            };
            let can_redirect = |(id, access): &(StatementId, &Access)| {
                !is_copied_already(*id) && can_use_copy(scop, &scop[*id], access)
            };
            let is_unconditional = |(id, _): &(StatementId, &Access)| {
                scop[*id].operations_on(array).all(|(_, access)| scop[*id].always_makes(access))
            };
            let is_written_and_read = inside.iter().any(|(_, access)| access.writes())
                && inside.iter().any(|(_, access)| !access.writes());
            if is_scratch(scop, array, within)
                && is_written_and_read
                && inside.iter().all(can_redirect)
                && privacy(scop, array, within)? == Privacy::Private
                && (inside.iter().all(is_unconditional) || can_copy_in(scop, array, within)?)
                && CopyOut::choose(scop, array, within)?.is_some()
            {
                found.push((array, within));
            }
        }
    }
    // Copying an array in writes it, after which it could no longer be recognised as another's mask.
    found.sort_by_key(|(array, within)| !writes_conditionally(scop, *array, *within));
    Ok(found)
}

/// Whether an access can go to a private copy. Copying in and out moves whole elements.
fn can_use_copy(scop: &Scop, statement: &Statement, access: &Access) -> bool {
    let is_on_array = |operation: &&Operation| {
        operation.access().is_some_and(|index| statement.accesses[index].array == access.array)
    };
    let moves_one_element = |operation: &Operation| {
        !matches!(operation.op, Op::Address(_))
            && operation.scalar.bytes() == scop[access.array].element_bytes
    };
    access.subscripts.is_some()
        && (access.kind != AccessKind::MustWrite || statement.condition().is_none())
        && statement.body.iter().filter(is_on_array).all(moves_one_element)
}

/// Whether the loop also touches an array with more dimensions than `array`. Copies of an array that
/// is as large as the others would cost more than the freedom to reorder gains.
fn is_scratch(scop: &Scop, array: ArrayId, within: LoopId) -> bool {
    let rank = |array: ArrayId| scop[array].strides.len() + scop[array].pointer_subscripts();
    let inside = scop.statements.iter().filter(|statement| statement.loops.contains(&within));
    inside.flat_map(|statement| &statement.accesses).any(|access| rank(access.array) > rank(array))
}

/// Adds an array with a copy of `array` for each iteration of `within`, and redirects the accesses
/// inside that loop to it.
pub(super) fn expand(scop: &mut Scop, array: ArrayId, within: LoopId) -> isl::Result<Expansion> {
    let before = scop.clone();
    // If no way is right, the checker refuses this one.
    let copy_out = CopyOut::choose(&before, array, within)?.unwrap_or(CopyOut::LastWrites);
    let mut loops =
        std::iter::successors(Some(within), |inner| before[*inner].parent).collect_vec();
    loops.reverse();
    let (copy, depth) = (ArrayId(scop.arrays.len()), loops.len() - 1);
    let name = format!("{}__copy{}", before[array].name, copy.0);
    scop.arrays.push(Array {
        name: name.clone(),
        base: Base::Private { of: array, loops },
        strides: vec![],
        hoisted: vec![],
        data_offsets: vec![],
        flipped_bits: 0,
        ..before[array].clone()
    });
    let to_copy = |statement: &Statement, access: &Access| {
        let counters = (0..=depth).map(|at| statement.counter(at)).collect_vec();
        let relation =
            access.relation.domain().map_by(&counters).flat_range_product(&access.relation);
        Access {
            array: copy,
            kind: access.kind,
            is_hoisted: access.is_hoisted,
            relation: relation.set_tuple_id(Dim::Out, &before.ctx.id(&name)),
            subscripts: access
                .subscripts
                .as_ref()
                .map(|original| [counters, original.clone()].concat()),
        }
    };
    scop.statements.clear();
    for id in before.statement_ids() {
        let original = &before[id];
        let (mut statement, mut write) = (original.clone(), None);
        let is_inside = original.loops.contains(&within);
        for (index, access) in original.accesses.iter().enumerate() {
            if !is_inside || access.array != array {
                continue;
            }
            let private = to_copy(&statement, access);
            statement.accesses[index] = private.clone();
            if access.writes() {
                write = Some((index, access));
            } else if before[array].is_in_memory() {
                let exposed = exposed_reads(&before, id, access, within).domain().coalesce();
                let suffix = format!("in{}_{index}", copy.0);
                let copy_in =
                    transfer(&before, original, index, &exposed, [access, &private], &suffix)?;
                scop.statements.extend(copy_in);
            }
        }
        scop.statements.push(statement.clone());
        let Some((index, write)) = write else { continue };
        let suffix = format!("out{}_{index}", copy.0);
        scop.statements.extend(match copy_out {
            CopyOut::LastWrites => {
                let last = last_writes(&before, id, write, within);
                transfer(
                    &before,
                    original,
                    index,
                    &last,
                    [&statement.accesses[index], write],
                    &suffix,
                )?
            }
            CopyOut::EveryWrite => repeated_write(&statement, write).map(|repeated| {
                repeated.renamed(&before.ctx, format!("{}__{suffix}", original.name))
            }),
            CopyOut::Nothing => None,
        });
    }
    Ok(Expansion { array, copy, depth, within, copy_out, before })
}

/// A statement that copies an element `from` one access `to` another, in the instances `domain` of
/// the statement `beside`, whatever the condition of that. It moves a value of the type that access number `access` of `beside`
/// has. `None` if there is nothing to copy.
fn transfer(
    scop: &Scop,
    beside: &Statement,
    access: usize,
    domain: &Set,
    [from, to]: [&Access; 2],
    suffix: &str,
) -> isl::Result<Option<Statement>> {
    let Some(template) = beside.body.iter().find(|operation| operation.access() == Some(access))
    else {
        return Ok(None);
    };
    if domain.intersect_params(&scop.context).is_empty()? {
        return Ok(None);
    }
    let restricted = |access: &Access, kind| Access {
        kind,
        relation: access.relation.intersect_domain(domain),
        ..access.clone()
    };
    let statement = Statement {
        domain: domain.clone(),
        accesses: vec![restricted(from, AccessKind::Read), restricted(to, AccessKind::MustWrite)],
        body: vec![
            Operation { op: Op::Load(0), operands: vec![], predicate: None, ..template.clone() },
            Operation { op: Op::Store(1), operands: vec![0], predicate: None, ..template.clone() },
        ],
        cases: vec![vec![]],
        ..beside.clone()
    };
    Ok(Some(statement.renamed(&scop.ctx, format!("{}__{suffix}", beside.name))))
}
