//! The direct dependences, by dataflow analysis, and which loops carry none.

use super::private::equal_up_to;
use super::{Dependence, DependenceKind, Privacy, privacy};
use crate::isl::{self, Dim, Flow, UnionMap};
use crate::scop::{Access, AccessKind, ArrayId, LoopId, Scop, StatementId, reduction_operator};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Pairs of instances with no certain write of their element in between.
///
/// The steps of a reduction may swap, so whatever depends on one of them depends on all.
#[derive(Clone, Debug)]
pub struct DirectDependences {
    pub read_after_write: UnionMap,
    pub write_after_read: UnionMap,
    pub write_after_write: UnionMap,
    /// From each step of a reduction to the next.
    pub reduction: UnionMap,
    /// Any two steps of one reduction, in both orders.
    pub reduction_closure: UnionMap,
}

/// The relations of those accesses to `array` that pass `test`, which also gets their index.
pub(super) fn relations(
    scop: &Scop,
    array: ArrayId,
    test: impl Fn(StatementId, usize, &Access) -> bool,
) -> UnionMap {
    let all = scop.statement_ids().flat_map(|id| {
        scop[id].accesses.iter().enumerate().map(move |(at, access)| (id, at, access))
    });
    let own = all.filter(|(id, at, access)| access.array == array && test(*id, *at, access));
    own.fold(scop.context.space().empty_union_map(), |all, (.., access)| {
        all.union(&access.relation.to_union())
    })
}

pub(super) fn time(scop: &Scop) -> isl::Result<UnionMap> {
    Ok(scop
        .source_schedules()?
        .iter()
        .fold(scop.context.space().empty_union_map(), |all, map| all.union(&map.to_union())))
}

impl DirectDependences {
    pub fn of(scop: &Scop) -> isl::Result<Self> {
        let (none, order) = (scop.context.space().empty_union_map(), time(scop)?);
        let mut accumulators = BTreeMap::new();
        for id in scop.statement_ids() {
            accumulators.extend(reduction_operator(&scop[id])?.map(|(read, _)| (id, read)));
        }
        let [mut raw, mut war, mut waw, mut next_steps, mut later_steps] =
            [(); 5].map(|()| none.clone());
        for array in scop.array_ids().filter(|array| scop.is_written(*array)) {
            let accumulates = |id, at| accumulators.get(&id) == Some(&at);
            let steps = relations(scop, array, |id, at, _| accumulates(id, at));
            let reads =
                relations(scop, array, |id, at, access| !access.writes() && !accumulates(id, at));
            let [must, may] = [AccessKind::MustWrite, AccessKind::MayWrite]
                .map(|kind| relations(scop, array, |_, _, access| access.kind == kind));
            let writes = must.union(&may);
            let after_writes =
                |sinks: &UnionMap| Flow::compute(sinks, &must, &may, &none, &order).dependences;
            let after_reads = |sources: &UnionMap| {
                Flow::compute(&writes, &none, sources, &must, &order).dependences
            };
            let reducing =
                accumulators.iter().filter(|(id, read)| scop[**id].accesses[**read].array == array);
            let (mut same, mut chains) = (none.clone(), none.clone());
            for (id, read) in reducing {
                let (own, pairs) = (
                    scop[*id].accesses[*read].relation.to_union(),
                    scop[*id].domain.to(&scop[*id].domain).to_union(),
                );
                chains = chains.union(
                    &Flow::compute(&own, &none, &own, &must.subtract(&own), &order).dependences,
                );
                same = same.union(&pairs);
            }
            let from_all = |pairs: UnionMap| pairs.union(&chains.apply_range(&pairs));
            let to_all = |pairs: UnionMap| pairs.union(&pairs.apply_range(&chains));
            let widened = |pairs: UnionMap| from_all(to_all(pairs.subtract(&same)));
            let rewrites = after_writes(&writes);
            raw = raw.union(&from_all(after_writes(&reads))).union(&widened(after_writes(&steps)));
            war = war.union(&to_all(after_reads(&reads))).union(&widened(after_reads(&steps)));
            next_steps = next_steps.union(&rewrites.subtract(&rewrites.subtract(&same)));
            waw = waw.union(&widened(rewrites));
            later_steps = later_steps.union(&chains);
        }
        Ok(DirectDependences {
            read_after_write: raw.coalesce(),
            write_after_read: war.coalesce(),
            write_after_write: waw.coalesce(),
            reduction: next_steps.coalesce(),
            reduction_closure: later_steps.union(&later_steps.reverse()).coalesce(),
        })
    }

    /// In Polly's layout.
    pub fn text(&self) -> String {
        let kinds = [
            ("RAW", &self.read_after_write),
            ("WAR", &self.write_after_read),
            ("WAW", &self.write_after_write),
            ("Reduction", &self.reduction),
            ("Transitive closure of reduction", &self.reduction_closure),
        ];
        kinds.iter().map(|(kind, pairs)| format!("\t{kind} dependences:\n\t\t{pairs}\n")).join("")
    }
}

/// The arrays on which a loop carries dependences. With none at all, it is parallel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parallelism {
    /// Each iteration could have a copy of these.
    pub private: Vec<ArrayId>,
    /// Iterations only add to these, in an order that is free.
    pub reduced: Vec<ArrayId>,
    pub ordered: Vec<ArrayId>,
}

pub fn parallelism(
    scop: &Scop,
    dependences: &[Dependence],
    of: LoopId,
) -> isl::Result<Parallelism> {
    let mut carried = BTreeMap::<ArrayId, bool>::new();
    for dependence in dependences.iter().filter(|each| scop[each.sink].loops.contains(&of)) {
        let Some(depth) = scop[dependence.source].loops.iter().position(|each| *each == of) else {
            continue;
        };
        let pairs = equal_up_to(dependence.pairs.intersect_params(&scop.context), depth);
        if !pairs.order_lt(Dim::In, depth, Dim::Out, depth).is_empty()? {
            *carried.entry(dependence.array).or_insert(true) &=
                dependence.kind == DependenceKind::Reduction;
        }
    }
    let mut found = Parallelism::default();
    for (array, reduces) in carried {
        match reduces {
            true => found.reduced.push(array),
            false if privacy(scop, array, of)? == Privacy::Private => found.private.push(array),
            false => found.ordered.push(array),
        }
    }
    Ok(found)
}

impl Parallelism {
    pub fn text(&self, scop: &Scop) -> String {
        let kinds = [
            ("dependences on", &self.ordered),
            ("a reduction on", &self.reduced),
            ("the reuse of private", &self.private),
        ];
        let names = |arrays: &[ArrayId]| arrays.iter().map(|array| &scop[*array].name).join(", ");
        let carried = kinds
            .iter()
            .filter(|(_, arrays)| !arrays.is_empty())
            .map(|(kind, arrays)| format!("{kind} {}", names(arrays)))
            .join("; ");
        if carried.is_empty() {
            "is parallel".to_owned()
        } else {
            format!("is not parallel: it carries {carried}")
        }
    }
}
