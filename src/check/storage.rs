//! The checks of accesses that no longer go to the source's memory: private copies, the buffers
//! that they are folded onto, and packed values.

use super::Checker;
use super::illegal::{Defect, Illegal, require};
use crate::analysis::Dependence;
use crate::isl::{Dim, Flow, Map, Set, UnionMap};
use crate::scop::{AccessKind, ArrayId, Op, Scop, StatementId};
use crate::transform::{Expansion, Instances, Local, Pack};
use itertools::Itertools;

/// Which writes reach the reads of `array`, by isl's version of Feautrier's dataflow analysis.
fn flow(scop: &Scop, array: ArrayId) -> Result<Flow, Illegal> {
    let none = scop.context.space().empty_union_map();
    let of_kind = |kind: AccessKind| {
        let accesses = scop.accesses_to(array).filter(|(_, access)| access.kind == kind);
        accesses.fold(none.clone(), |union, (_, access)| {
            union.union(&access.relation.intersect_params(&scop.context).to_union())
        })
    };
    let order = scop
        .source_schedules()?
        .iter()
        .fold(none.clone(), |union: UnionMap, schedule| union.union(&schedule.to_union()));
    Ok(Flow::compute(
        &of_kind(AccessKind::Read),
        &of_kind(AccessKind::MustWrite),
        &of_kind(AccessKind::MayWrite),
        &none,
        &order,
    ))
}

/// Whether all that is read inside the loop has certainly been written by an earlier statement, in
/// the same iteration of the loops that the two share. This settles most scalars, and costs far
/// less than the dataflow analysis.
fn reads_follow_writes(
    Expansion { array, within, before, .. }: &Expansion,
) -> Result<bool, Illegal> {
    let inside = || before.accesses_to(*array).filter(|(id, _)| before[*id].loops.contains(within));
    'reads: for (reader, read) in inside().filter(|(_, access)| !access.writes()) {
        for (writer, write) in inside() {
            if writer < reader && write.kind == AccessKind::MustWrite {
                let all_pairs = before[reader]
                    .domain
                    .space()
                    .universe()
                    .to(&before[writer].domain.space().universe());
                let shared = 0..before[reader].shared_depth(&before[writer]);
                let same_iteration =
                    shared.fold(all_pairs, |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at));
                if read.relation.is_subset(&same_iteration.apply_range(&write.relation))? {
                    continue 'reads;
                }
            }
        }
        return Ok(false);
    }
    Ok(true)
}

/// No value may flow from one iteration of the loop to a later one, since each has its own copy.
/// The copies of an array in memory must also be filled before they are read, and every element
/// that the loop wrote must be written back.
pub(super) fn check_expansion(expansion: &Expansion, after: &Scop) -> Result<(), Illegal> {
    let Expansion { array, copy, depth, within, before, .. } = expansion;
    if !before[*array].is_in_memory() {
        // A scalar's copies are neither filled nor written back, so no user may lie outside the loop.
        let mut users = before.accesses_to(*array).map(|(id, _)| &before[id]);
        require(users.all(|user| user.loops.contains(within)), Defect::ScalarBesideCopies)?;
        if reads_follow_writes(expansion)? {
            return Ok(());
        }
    }
    let is_inside = |pairs: &Map, end| {
        Ok::<_, Illegal>(
            before
                .statement_named(&pairs.tuple_name(end)?)
                .is_some_and(|id| before[id].loops.contains(within)),
        )
    };
    for pairs in flow(before, *array)?.dependences.maps()? {
        if is_inside(&pairs, Dim::In)? && is_inside(&pairs, Dim::Out)? {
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
    check_written_back(expansion, after)
}

/// Every element that the loop wrote must be written back.
pub(super) fn check_written_back(expansion: &Expansion, after: &Scop) -> Result<(), Illegal> {
    let Expansion { array, within, before, .. } = expansion;
    let written = |scop: &Scop| {
        let writes = scop
            .accesses_to(*array)
            .filter(|(id, access)| access.writes() && scop[*id].loops.contains(within));
        writes
            .map(|(_, access)| access.relation.range().intersect_params(&scop.context))
            .reduce(|union: Set, elements| union.union(&elements))
    };
    let copied_out =
        written(before).zip(written(after)).map(|(wanted, done)| wanted.is_subset(&done));
    require(copied_out.transpose()? == Some(true), Defect::CopyNotWrittenBack)
}

impl Checker<'_> {
    /// A buffer may stand for a temporary if no value has to outlive it, and no two elements that
    /// are in use at once fall on the same place.
    pub(super) fn check_local(
        &self,
        local: &Local,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        let scop = self.scop;
        require(scop[local.array].is_temporary(), Defect::BufferForMemory)?;
        require(self.lanes.is_none() || local.subscripts.is_empty(), Defect::BufferInsideLanes)?;
        self.check_lifetime(local, instances, open)?;
        self.check_capacity(local, instances)
    }

    /// No value may enter or leave the buffer. So each dependence on the array that touches these
    /// instances must still be open, which means that it lies within one run of the node.
    fn check_lifetime(
        &self,
        local: &Local,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        for whole in
            self.plan.dependences().iter().filter(|dependence| dependence.array == local.array)
        {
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
            let is_alike = |candidate: &&Dependence| {
                (candidate.source, candidate.sink, candidate.kind, candidate.array)
                    == (whole.source, whole.sink, whole.kind, whole.array)
            };
            let inside = (open.iter().filter(is_alike))
                .fold(touching.space().empty_map(), |union, alike| union.union(&alike.pairs));
            require(
                touching.is_subset(&self.same_lane(inside, whole.source, whole.sink))?,
                Defect::ValueOutlivesBuffer,
            )?;
        }
        Ok(())
    }

    /// Within one run of the node and one lane, a written element must not share its place in the
    /// buffer with any other element that is accessed.
    fn check_capacity(&self, local: &Local, instances: &Instances) -> Result<(), Illegal> {
        let scop = self.scop;
        let users = scop
            .accesses_to(local.array)
            .filter_map(|(id, access)| Some((id, instances.get(&id)?, access)))
            .collect_vec();
        for &(writer, writing, write) in users.iter().filter(|(_, _, access)| access.writes()) {
            for &(user, using, access) in &users {
                let together =
                    self.same_lane(self.together((writer, writing), (user, using)), writer, user);
                let elements = together.apply_domain(&write.relation).apply_range(&access.relation);
                let space = elements.domain().space();
                let subscripts =
                    local.subscripts.iter().map(|subscript| subscript.to_pw_aff(&scop.ctx, &space));
                let same_place = subscripts.fold(elements, |pairs, subscript| {
                    pairs.intersect(&subscript.eq_map(&subscript))
                });
                require(
                    same_place.is_subset(&space.universe().identity())?,
                    Defect::BufferTooSmall,
                )?;
            }
        }
        Ok(())
    }

    /// Those of `pairs`, from statement `first` to `second`, that lie in one lane of the block
    /// around.
    fn same_lane(&self, pairs: Map, first: StatementId, second: StatementId) -> Map {
        let lanes = self.lanes.iter().flat_map(|lanes| &lanes.lanes);
        lanes.fold(pairs, |pairs, lane| {
            pairs.intersect(&lane.index[&first].eq_map(&lane.index[&second]))
        })
    }

    /// The points that fill the pack's buffer for `users`, under the loops around.
    pub(super) fn fillers(&self, pack: &Pack, users: &Set) -> Set {
        pack.fillers(users, self.plain_loops().map(|around| &around.index[&pack.statement]))
    }

    /// A value may be computed ahead of the `users` that need it if it has no effect and no
    /// condition, each user has a filler that reads the same elements, and none of `instances`
    /// writes those elements in the same run of the node.
    pub(super) fn check_pack(
        &self,
        pack: &Pack,
        users: &Set,
        instances: &Instances,
    ) -> Result<(), Illegal> {
        let (scop, id) = (self.scop, pack.statement);
        let conditional = scop[id].conditional_hazards(scop[id].body.len() - 1);
        let is_pure = |index: &usize| {
            let operation = &scop[id].body[*index];
            operation.predicate.is_none()
                && !conditional.contains_key(index)
                && matches!(
                    operation.op,
                    Op::Invariant(_) | Op::Load(_) | Op::Select | Op::Equal | Op::Compute(_)
                )
        };
        require(scop[id].slice(pack.value).iter().all(is_pure), Defect::PackOfImpureValue)?;
        let fillers = self.fillers(pack, users);
        let user_to_filler =
            pack.axes.iter().fold(self.together((id, users), (id, &fillers)), |pairs, axis| {
                pairs.intersect(&axis.eq_map(axis))
            });
        require(users.is_subset(&user_to_filler.domain())?, Defect::PackNotFilled)?;
        for read in pack.reads(scop) {
            let subscripts = read.subscripts.as_ref().ok_or(Defect::PackOfUnknownElements)?;
            for subscript in subscripts {
                require(
                    user_to_filler.is_subset(&subscript.eq_map(subscript))?,
                    Defect::PackDiffersBetweenUsers,
                )?;
            }
            for (writer, write) in
                scop.accesses_to(read.array).filter(|(_, access)| access.writes())
            {
                if let Some(writing) = instances.get(&writer) {
                    let meets = write.relation.apply_range(&read.relation.reverse());
                    require(
                        meets.is_disjoint(&self.together((writer, writing), (id, users)))?,
                        Defect::PackGoesStale,
                    )?;
                }
            }
        }
        Ok(())
    }
}
