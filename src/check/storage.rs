//! The checks of changed accesses: private copies, their buffers, and packed values.

use super::Checker;
use super::illegal::{Defect, Illegal, require};
use crate::analysis::Dependence;
use crate::isl::{Dim, Flow, Map, Set, UnionMap};
use crate::scop::{AccessKind, ArrayId, Op, Scop};
use crate::transform::{Expansion, Instances, Local, Pack};
use itertools::Itertools;

/// Which writes reach the reads of `array`, by isl's dataflow analysis.
fn flow(scop: &Scop, array: ArrayId) -> Result<Flow, Illegal> {
    let none = scop.context.space().empty_union_map();
    let of_kind = |kind: AccessKind| {
        let own = scop.accesses_to(array).filter(|(_, access)| access.kind == kind);
        own.fold(none.clone(), |all, (_, access)| {
            all.union(&access.relation.intersect_params(&scop.context).to_union())
        })
    };
    let order = scop
        .source_schedules()?
        .iter()
        .fold(none.clone(), |all: UnionMap, map| all.union(&map.to_union()));
    Ok(Flow::compute(
        &of_kind(AccessKind::Read),
        &of_kind(AccessKind::MustWrite),
        &of_kind(AccessKind::MayWrite),
        &none,
        &order,
    ))
}

/// Whether an earlier statement in the same iterations certainly writes all that each read inside the
/// loop takes. This covers most scalars, and costs far less than the dataflow.
fn reads_follow_writes(
    Expansion { array, within, before, .. }: &Expansion,
) -> Result<bool, Illegal> {
    let inside = || before.accesses_to(*array).filter(|(id, _)| before[*id].loops.contains(within));
    'reads: for (reader, read) in inside().filter(|(_, access)| !access.writes()) {
        for (writer, write) in inside() {
            if writer < reader && write.kind == AccessKind::MustWrite {
                let any = before[reader]
                    .domain
                    .space()
                    .universe()
                    .to(&before[writer].domain.space().universe());
                let shared = 0..before[reader].shared_depth(&before[writer]);
                let beside = shared.fold(any, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at));
                if read.relation.is_subset(&beside.apply_range(&write.relation))? {
                    continue 'reads;
                }
            }
        }
        return Ok(false);
    }
    Ok(true)
}

pub(super) fn check_expansion(expansion: &Expansion, after: &Scop) -> Result<(), Illegal> {
    let Expansion { array, copy, depth, within, before } = expansion;
    if !before[*array].is_in_memory() {
        // Its copies are neither filled nor written back.
        let mut users = before.accesses_to(*array).map(|(id, _)| &before[id]);
        require(users.all(|user| user.loops.contains(within)), Defect::ScalarBesideCopies)?;
        if reads_follow_writes(expansion)? {
            return Ok(());
        }
    }
    let inside = |pairs: &Map, end| {
        Ok::<_, Illegal>(
            before
                .statement_named(&pairs.tuple_name(end)?)
                .is_some_and(|id| before[id].loops.contains(within)),
        )
    };
    for pairs in flow(before, *array)?.dependences.maps()? {
        if inside(&pairs, Dim::In)? && inside(&pairs, Dim::Out)? {
            let same_run =
                (0..*depth).fold(pairs, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at));
            require(
                same_run.order_lt(Dim::In, *depth, Dim::Out, *depth).is_empty()?,
                Defect::FlowBetweenCopies,
            )?;
        }
    }
    if !before[*array].is_in_memory() {
        return Ok(());
    }
    require(flow(after, *copy)?.unsourced.is_empty()?, Defect::CopyNotFilled)?;
    let written = |scop: &Scop| {
        let writes = scop
            .accesses_to(*array)
            .filter(|(id, access)| access.writes() && scop[*id].loops.contains(within));
        writes
            .map(|(_, access)| access.relation.range().intersect_params(&scop.context))
            .reduce(|all: Set, more| all.union(&more))
    };
    let copied_out =
        written(before).zip(written(after)).map(|(wanted, done)| wanted.is_subset(&done));
    require(copied_out.transpose()? == Some(true), Defect::CopyNotWrittenBack)
}

impl Checker<'_> {
    pub(super) fn check_local(
        &self,
        local: &Local,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        let scop = self.scop;
        require(scop[local.array].is_temporary(), Defect::BufferForMemory)?;
        require(self.lanes.is_none() || local.subscripts.is_empty(), Defect::BufferInsideLanes)?;
        // No value may enter or leave: each dependence on the array must lie within one run.
        for whole in self.plan.dependences().iter().filter(|each| each.array == local.array) {
            let (Some(sources), Some(sinks)) =
                (instances.get(&whole.source), instances.get(&whole.sink))
            else {
                require(
                    !instances.contains_key(&whole.source) && !instances.contains_key(&whole.sink),
                    Defect::BufferMissesUser,
                )?;
                continue;
            };
            let touching =
                whole.pairs.intersect_domain(sources).union(&whole.pairs.intersect_range(sinks));
            // Two statements can have several dependences of one kind, since a reduction's read of
            // its own element is kept apart from its other reads.
            let is_alike = |other: &&Dependence| {
                (other.source, other.sink, other.kind, other.array)
                    == (whole.source, whole.sink, whole.kind, whole.array)
            };
            let inside = (open.iter().filter(is_alike))
                .fold(touching.space().empty_map(), |all, alike| all.union(&alike.pairs));
            require(
                touching.is_subset(&self.same_lane(inside, whole.source, whole.sink))?,
                Defect::ValueOutlivesBuffer,
            )?;
        }
        let users = scop
            .accesses_to(local.array)
            .filter_map(|(id, access)| Some((id, instances.get(&id)?, access)));
        let users = users.collect_vec();
        for (first, one, write) in users.iter().filter(|(_, _, access)| access.writes()) {
            for (second, other, access) in &users {
                let together =
                    self.same_lane(self.together((*first, one), (*second, other)), *first, *second);
                let elements = together.apply_domain(&write.relation).apply_range(&access.relation);
                let space = elements.domain().space();
                let shared =
                    local.subscripts.iter().map(|subscript| subscript.to_pw_aff(&scop.ctx, &space));
                let folded = shared.fold(elements, |pairs, subscript| {
                    pairs.intersect(&subscript.eq_map(&subscript))
                });
                require(folded.is_subset(&space.universe().identity())?, Defect::BufferTooSmall)?;
            }
        }
        Ok(())
    }

    fn same_lane(
        &self,
        pairs: Map,
        first: crate::scop::StatementId,
        second: crate::scop::StatementId,
    ) -> Map {
        let lanes = self.lanes.iter().flat_map(|lanes| &lanes.lanes);
        lanes.fold(pairs, |pairs, lane| {
            pairs.intersect(&lane.index[&first].eq_map(&lane.index[&second]))
        })
    }

    pub(super) fn fillers(&self, pack: &Pack, own: &Set) -> Set {
        pack.fillers(own, self.plain_loops().map(|around| &around.index[&pack.statement]))
    }

    pub(super) fn check_pack(
        &self,
        pack: &Pack,
        own: &Set,
        instances: &Instances,
    ) -> Result<(), Illegal> {
        let (scop, id) = (self.scop, pack.statement);
        let conditional = scop[id].conditional_hazards(scop[id].body.len() - 1);
        let pure = |index: &usize| {
            let operation = &scop[id].body[*index];
            operation.guard.is_none()
                && !conditional.contains_key(index)
                && matches!(
                    operation.op,
                    Op::Invariant(_) | Op::Load(_) | Op::Select | Op::Equal | Op::Compute(_)
                )
        };
        require(scop[id].slice(pack.value).iter().all(pure), Defect::PackOfImpureValue)?;
        let fillers = self.fillers(pack, own);
        let supplier =
            pack.axes.iter().fold(self.together((id, own), (id, &fillers)), |pairs, axis| {
                pairs.intersect(&axis.eq_map(axis))
            });
        require(own.is_subset(&supplier.domain())?, Defect::PackNotFilled)?;
        for read in pack.reads(scop) {
            let subscripts = read.subscripts.as_ref().ok_or(Defect::PackOfUnknownElements)?;
            for subscript in subscripts {
                require(
                    supplier.is_subset(&subscript.eq_map(subscript))?,
                    Defect::PackDiffersBetweenUsers,
                )?;
            }
            for (writer, write) in
                scop.accesses_to(read.array).filter(|(_, access)| access.writes())
            {
                if let Some(writing) = instances.get(&writer) {
                    let meets = write.relation.apply_range(&read.relation.reverse());
                    require(
                        meets.is_disjoint(&self.together((writer, writing), (id, own)))?,
                        Defect::PackGoesStale,
                    )?;
                }
            }
        }
        Ok(())
    }
}
