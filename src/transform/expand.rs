//! Gives each iteration of a loop its own copy of a private array or scalar.
//!
//! The copies exist only in the model. Contraction later folds them onto a buffer that holds what
//! is live at once: one tile, one block of lanes, or a single value.

use crate::analysis::{Privacy, carries_values, exposed_reads, privacy, source_order};
use crate::isl::{self, Dim, Set};
use crate::scop::{
    Access, AccessKind, Array, ArrayId, Base, LoopId, Op, Operation, Scop, Statement, StatementId,
};
use itertools::Itertools;

/// A record of one expansion, for the checker.
#[derive(Clone, Debug)]
pub struct Expansion {
    pub array: ArrayId,
    pub copy: ArrayId,
    /// The depth of the loop whose iterations got copies, from 0.
    pub depth: usize,
    pub within: LoopId,
    pub before: Scop,
}

/// Each scalar with the innermost loop around all its uses that hands no value of it on to a later
/// iteration. A loop seems to where a reader's domain is only an upper bound, and its guard the rest.
pub(super) fn private_scalars(scop: &Scop) -> isl::Result<Vec<(ArrayId, LoopId)>> {
    let mut found = vec![];
    for array in scop.array_ids().filter(|array| scop[*array].base == Base::Scalar) {
        let Some((first, _)) = scop.accesses_to(array).next().filter(|_| scop.is_written(array))
        else {
            continue;
        };
        let shared = scop.accesses_to(array).map(|(id, _)| scop[id].shared_depth(&scop[first]));
        for within in scop[first].loops[..shared.min().unwrap_or(0)].iter().rev() {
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
            let copied = |id: StatementId| {
                found.iter().any(|(other, inner)| *other == array && scop[id].loops.contains(inner))
            };
            // A copy is moved element by element, and a may-write hides which write is the last.
            let plain = |(id, access): &(StatementId, &Access)| {
                let moves = |operation: &Operation| {
                    let own = operation
                        .access()
                        .is_some_and(|index| scop[*id].accesses[index].array == array);
                    !own || operation.guard.is_none()
                        && !matches!(operation.op, Op::Address(_))
                        && operation.scalar.bytes() == scop[array].element
                };
                !copied(*id)
                    && access.subscripts.is_some()
                    && access.kind != AccessKind::MayWrite
                    && scop[*id].body.iter().all(moves)
            };
            let both_ways = inside.iter().any(|(_, access)| access.writes())
                && inside.iter().any(|(_, access)| !access.writes());
            // Copies of an array that is as large as the others would cost more than they free.
            let rank =
                |array: ArrayId| scop[array].strides.len() + scop[array].pointer_subscripts();
            let around = scop.statements.iter().filter(|each| each.loops.contains(&within));
            let is_scratch =
                around.flat_map(|each| &each.accesses).any(|other| rank(other.array) > rank(array));
            if is_scratch
                && both_ways
                && inside.iter().all(plain)
                && privacy(scop, array, within)? == Privacy::Private
            {
                found.push((array, within));
            }
        }
    }
    Ok(found)
}

pub(super) fn expand(scop: &mut Scop, array: ArrayId, within: LoopId) -> isl::Result<Expansion> {
    let before = scop.clone();
    let mut loops =
        std::iter::successors(Some(within), |inner| before[*inner].parent).collect_vec();
    loops.reverse();
    let (copy, depth) = (ArrayId(scop.arrays.len()), loops.len() - 1);
    let name = format!("{}__copy{}", before[array].name, copy.0);
    let base = Base::Private { of: array, loops };
    scop.arrays.push(Array {
        name: name.clone(),
        base,
        strides: vec![],
        hoisted: vec![],
        ..before[array].clone()
    });
    let to_copy = |statement: &Statement, access: &Access| {
        let counters = (0..=depth).map(|at| statement.counter(at)).collect_vec();
        let relation =
            access.relation.domain().map_by(&counters).flat_range_product(&access.relation);
        Access {
            array: copy,
            kind: access.kind,
            relation: relation.set_tuple_id(Dim::Out, &before.ctx.id(&name)),
            subscripts: access.subscripts.as_ref().map(|own| [counters, own.clone()].concat()),
        }
    };
    scop.statements.clear();
    for id in before.statement_ids() {
        let (mut statement, mut copy_out) = (before[id].clone(), None);
        let inside = statement.loops.contains(&within);
        for (index, access) in before[id]
            .accesses
            .iter()
            .enumerate()
            .filter(|(_, access)| inside && access.array == array)
        {
            let private = to_copy(&statement, access);
            statement.accesses[index] = private.clone();
            if !before[array].is_in_memory() {
                continue;
            }
            let suffix = format!("{}_{index}", copy.0);
            if access.writes() {
                let overwritten = before.accesses_to(array).filter(|(other, later)| {
                    later.writes() && before[*other].loops.contains(&within)
                });
                let last = overwritten.fold(statement.domain.clone(), |last, (other, later)| {
                    let pairs = access
                        .relation
                        .apply_range(&later.relation.reverse())
                        .intersect(&source_order(&before, id, other));
                    last.subtract(
                        &(0..depth)
                            .fold(pairs, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at))
                            .domain(),
                    )
                    .coalesce()
                });
                copy_out = transfer(
                    &before,
                    &before[id],
                    index,
                    &last,
                    [&private, access],
                    &format!("out{suffix}"),
                )?;
            } else {
                let exposed = exposed_reads(&before, id, access, within).domain().coalesce();
                scop.statements.extend(transfer(
                    &before,
                    &before[id],
                    index,
                    &exposed,
                    [access, &private],
                    &format!("in{suffix}"),
                )?);
            }
        }
        scop.statements.push(statement);
        scop.statements.extend(copy_out);
    }
    Ok(Expansion { array, copy, depth, within, before })
}

/// A statement that, in the instances `domain` of `beside`, copies the element of one access.
fn transfer(
    scop: &Scop,
    beside: &Statement,
    access: usize,
    domain: &Set,
    ends: [&Access; 2],
    suffix: &str,
) -> isl::Result<Option<Statement>> {
    let Some(model) = beside.body.iter().find(|operation| operation.access() == Some(access))
    else {
        return Ok(None);
    };
    if domain.intersect_params(&scop.context).is_empty()? {
        return Ok(None);
    }
    let end = |access: &Access, kind| Access {
        kind,
        relation: access.relation.intersect_domain(domain),
        ..access.clone()
    };
    let statement = Statement {
        domain: domain.clone(),
        accesses: vec![end(ends[0], AccessKind::Read), end(ends[1], AccessKind::MustWrite)],
        body: vec![
            Operation { op: Op::Load(0), operands: vec![], ..model.clone() },
            Operation { op: Op::Store(1), operands: vec![0], ..model.clone() },
        ],
        ..beside.clone()
    };
    Ok(Some(statement.renamed(&scop.ctx, format!("{}__{suffix}", beside.name))))
}
