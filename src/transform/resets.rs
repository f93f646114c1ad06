//! Repeats at the start of an iteration a reset that the source makes at its end, so that no value passes from one
//! iteration to the next and the array can get private copies.
//!
//! ```text
//! for x:                          for x:
//!   for k: sum[0] += …;      =>     sum[0] = x > 0 ? 0 : sum[0];
//!   out[x] = sum[0];                for k: sum[0] += …;
//!   sum[0] = 0;                     out[x] = sum[0]; sum[0] = 0;
//! ```
//!
//! The new stores write what the element holds anyway. The one for the first iteration keeps the copying in out of the
//! inner loops.

use crate::analysis::carries_values;
use crate::isl::{self, Dim, Set};
use crate::scop::{Access, AccessKind, Op, Operation, Scop, Statement, StatementId};

pub(super) fn repeat_resets(scop: &mut Scop) -> isl::Result<()> {
    let mut added = vec![];
    for id in scop.statement_ids() {
        added.extend(early_reset(scop, id)?);
    }
    // In front of one statement, the resets of an outer loop come before those of an inner one.
    added.sort_by_key(|(before, stores)| (*before, stores[0].depth()));
    for (before, stores) in added.into_iter().rev() {
        scop.statements.splice(before.0..before.0, stores);
    }
    Ok(())
}

/// If `id` is a reset: the two new statements, and the one that they go in front of.
fn early_reset(scop: &Scop, id: StatementId) -> isl::Result<Option<(StatementId, [Statement; 2])>> {
    let reset = &scop[id];
    let ([value, store], [write], Some(&within)) =
        (&reset.body[..], &reset.accesses[..], reset.loops.last())
    else {
        return Ok(None);
    };
    let (depth, element) = (reset.depth() - 1, write.relation.range());
    if !matches!(value.op, Op::Invariant(_))
        || write.kind != AccessKind::MustWrite
        || !scop[write.array].is_in_memory()
        || !element.to(&element).is_subset(&element.identity())?
    {
        return Ok(None);
    }
    let mut inside = scop.statement_ids().filter(|other| scop[*other].loops.contains(&within));
    for later in inside.clone().filter(|other| *other > id) {
        if let Some(other) = scop[later].write().filter(|other| other.array == write.array)
            && !other.relation.range().is_disjoint(&element)?
        {
            return Ok(None);
        }
    }
    let next = |at: usize| reset.counter(at).add_constant(&scop.ctx.val(i64::from(at == depth)));
    let after_reset = reset.domain.map_by(&(0..=depth).map(next).collect::<Vec<_>>()).range();
    let domain =
        reset.domain.intersect(&after_reset.set_tuple_id(&scop.ctx.id(&reset.name))).coalesce();
    if domain.is_empty()?
        || write.relation.dim(Dim::Out)? != 1
        || !carries_values(scop, write.array, within)?
    {
        return Ok(None);
    }
    let access = |domain: &Set, kind| Access {
        kind,
        relation: write.relation.intersect_domain(domain),
        ..write.clone()
    };
    let early = Statement {
        accesses: vec![access(&domain, write.kind)],
        domain: domain.clone(),
        ..reset.clone()
    };
    let domain = reset.domain.subtract(&domain).coalesce();
    let kept = Statement {
        accesses: vec![access(&domain, write.kind), access(&domain, AccessKind::Read)],
        body: vec![Operation { op: Op::Load(1), operands: vec![], ..store.clone() }, store.clone()],
        domain,
        ..reset.clone()
    };
    let named = |statement: Statement, suffix: &str| {
        statement.renamed(&scop.ctx, format!("{}__{suffix}", reset.name))
    };
    Ok(inside.next().map(|first| (first, [named(kept, "kept"), named(early, "early")])))
}
