//! The checks of a register block: its shape, and the elements that it keeps in registers.

use super::Checker;
use super::illegal::{Defect, Illegal, require};
use crate::analysis::Dependence;
use crate::isl::{Dim, PwAff, Set};
use crate::scop::{Op, StatementId};
use crate::transform::{Instances, Lane, Lanes, Loop, Node, Promoted};
use itertools::Itertools;

impl Checker<'_> {
    /// The block's loops are generated for one lane and stand for all. So in one run of the block,
    /// every active lane must run the same iterations, and all statements must have the same lanes
    /// active.
    pub(super) fn check_lanes(&self, block: &Lanes, instances: &Instances) -> Result<(), Illegal> {
        require(
            self.lanes.is_none() && !block.body.any(&|node| matches!(node, Node::Pack(_))),
            Defect::NestedInLanes,
        )?;
        let (scop, mut active) = (self.scop, vec![]);
        for (&id, running) in instances {
            for position in 0..block.lanes.len() {
                self.check_dimension(block, position, id, running)?;
            }
            let universe = running.space().universe();
            // A run of the block is identified by the indices of the plain loops around.
            let run = running.map_by(self.plain_loops().map(|around| &around.index[&id])).reverse();
            let iteration = universe.map_by(&block.first_lane(scop, id));
            let lane = universe.map_by(&block.numbers(&scop.ctx, id));
            // Each combination of an iteration and a lane that occur in a run must be an instance.
            let combinations =
                run.apply_range(&iteration).flat_range_product(&run.apply_range(&lane));
            require(
                combinations.is_subset(&run.apply_range(&iteration.flat_range_product(&lane)))?,
                Defect::LanesDifferInIterations,
            )?;
            active.push(run.apply_range(&lane).reset_tuple_id(Dim::In));
        }
        for (first, second) in active.iter().tuple_windows() {
            require(first.is_equal(second)?, Defect::StatementsDifferInLanes)?;
        }
        Ok(())
    }

    /// Checks one dimension of the block for one statement. A step in its direction must lead to
    /// the next lane of this dimension, and change no other lane and no index of a plain loop around.
    fn check_dimension(
        &self,
        block: &Lanes,
        position: usize,
        id: StatementId,
        running: &Set,
    ) -> Result<(), Illegal> {
        let (scop, lane) = (self.scop, &block.lanes[position]);
        let vector_fits = |width: i64| {
            position + 1 == block.lanes.len()
                && lane.strip.size % width == 0
                && scop[id].has_vector_form()
        };
        require(
            lane.width.is_none_or(vector_fits) && lane.direction.len() == scop[id].depth(),
            Defect::LanesDoNotFit,
        )?;
        let moves_by = |index: &PwAff, step| -> Result<bool, Illegal> {
            Ok(index.linear()?.is_some_and(|index| index.along(&lane.direction) == step))
        };
        for (at, dimension) in block.lanes.iter().enumerate() {
            let step = i64::from(at == position);
            require(moves_by(&dimension.index[&id], step)?, Defect::LanesInterfere)?;
        }
        for Loop { index, .. } in self.plain_loops() {
            require(moves_by(&index[&id], 0)?, Defect::LaneLeavesIteration)?;
        }
        require(
            running.is_subset(&lane.strip.holds(&scop.ctx, &lane.index[&id]))?,
            Defect::LanesWithoutStrip,
        )
    }

    /// At an edge, a block's [columns](Lanes::columns) run in turn, so none may need a later one.
    pub(super) fn check_columns(&self, block: &Lanes, open: &[Dependence]) -> Result<(), Illegal> {
        let Some(Lane { index, .. }) = block.columns() else { return Ok(()) };
        for dependence in open.iter().filter(|dependence| dependence.fixes_order()) {
            let backwards = index[&dependence.source].gt_map(&index[&dependence.sink]);
            self.forbid(dependence, dependence.pairs.intersect(&backwards))?;
        }
        Ok(())
    }

    /// A register may stand for an element if one lane has the element to itself for a whole run of the
    /// block, and every access that meets the element uses the register.
    pub(super) fn check_promotions(
        &self,
        block: &Lanes,
        instances: &Instances,
    ) -> Result<(), Illegal> {
        if block.promoted.is_empty() {
            return Ok(());
        }
        let redirected =
            block.promoted.iter().flat_map(|promoted| promoted.accesses.iter().unique());
        require(redirected.collect_vec().iter().all_unique(), Defect::PromotedElementAliased)?;
        let in_one_run = |(id, all): (&StatementId, &Set)| {
            let iterations = self.plain_loops().enumerate().map(|(depth, around)| {
                around.iteration(depth).holds(&self.scop.ctx, &around.index[id])
            });
            (*id, iterations.fold(all.clone(), |run, iteration| run.intersect(&iteration)))
        };
        let run: Instances = instances.iter().map(in_one_run).collect();
        block.promoted.iter().try_for_each(|promoted| self.check_promoted(promoted, block, &run))
    }

    fn check_promoted(
        &self,
        promoted: &Promoted,
        block: &Lanes,
        run: &Instances,
    ) -> Result<(), Illegal> {
        let (scop, writer) = (self.scop, promoted.writer);
        let ((store, index), writing) =
            scop[writer].store().zip(run.get(&writer)).ok_or(Defect::PromotedElementShared)?;
        let write = &scop[writer].accesses[index];
        let element = block.elements(&scop.ctx, writer, writing, write);
        require(
            element.is_single_valued()? && element.is_injective()?,
            Defect::PromotedElementShared,
        )?;
        let has_buffer = block
            .body
            .any(&|node| matches!(node, Node::Local(local) if local.array == write.array));
        let is_of_array = |(id, index): &(StatementId, usize)| {
            run.contains_key(id) && scop[*id].accesses[*index].array == write.array
        };
        require(
            !has_buffer && promoted.accesses.iter().all(is_of_array),
            Defect::PromotedElementAliased,
        )?;
        let mut is_always_touched = false;
        for (&id, running) in run {
            for (operation, index) in scop[id].operations_on(write.array) {
                let access = &scop[id].accesses[index];
                let touched = block.elements(&scop.ctx, id, running, access);
                let is_right = if promoted.accesses.contains(&(id, index)) {
                    is_always_touched |= operation.predicate.is_none();
                    let is_alike =
                        operation.scalar == store.scalar && !matches!(operation.op, Op::Address(_));
                    is_alike && access.subscripts.is_some() && touched.is_equal(&element)?
                } else {
                    touched.range().is_disjoint(&element.range())?
                };
                require(is_right, Defect::PromotedElementAliased)?;
            }
        }
        // The register is loaded when the block starts.
        require(is_always_touched, Defect::PromotedElementConditional)
    }
}
