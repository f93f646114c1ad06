//! The check of a loop: no open dependence may run backwards along it, or join two threads.

use super::illegal::{Defect, Illegal, require};
use super::{Checker, LoopFacts, remaining};
use crate::analysis::{Dependence, DependenceKind};
use crate::isl::{self, PwAff};
use crate::scop::StatementId;
use crate::transform::{Instances, Loop, Node, Strip};
use itertools::Itertools;

impl<'a> Checker<'a> {
    pub(super) fn one_loop(
        &self,
        this: &'a Loop,
        instances: &Instances,
        open: Vec<Dependence>,
    ) -> Result<(), Illegal> {
        self.check_form(this, instances)?;
        if this.wavefront {
            self.check_wavefront(this, &open)?;
        }
        let independent = self.check_direction(this, &open)?;
        let (instances, open) = self.one_iteration(this, instances, &open)?;
        // A single value whose buffer lies inside the loop ends up in a register.
        let in_register = |array| {
            this.body.any(&|node| matches!(node, Node::Local(local) if local.array == array && local.subscripts.is_empty()))
        };
        let revisits = open.iter().any(|dependence| {
            dependence.kind != DependenceKind::WriteAfterRead && !in_register(dependence.array)
        });
        self.facts.borrow_mut().insert(this, LoopFacts { independent, revisits });
        let mut inside = self.clone();
        inside.loops.push(this);
        inside.on_threads |= this.threads || this.wavefront;
        inside.node(&this.body, &instances, open)
    }

    /// All that must hold of a loop whatever the dependences.
    fn check_form(&self, this: &Loop, instances: &Instances) -> Result<(), Illegal> {
        for (id, running) in instances {
            let index = this.index.get(id).ok_or(Defect::MissingIndex)?;
            require(running.is_subset(&index.domain())?, Defect::PartialIndex)?;
            for lane in self.lanes.iter().flat_map(|block| &block.lanes) {
                let is_steady =
                    index.linear()?.is_some_and(|index| index.along(&lane.direction) == 0);
                require(
                    is_steady && this.strip.is_none() && !this.threads,
                    Defect::LoopVariesWithLane,
                )?;
            }
            let has_threads = this.threads || this.wavefront;
            require(!has_threads || !self.scop.orders_errno(*id), Defect::ErrnoOnThreads)?;
        }
        // Each thread finds its buffers by its number, which is unique only within one team.
        require(!(self.on_threads && (this.threads || this.wavefront)), Defect::NestedThreads)?;
        // Strips on threads share no dependence, so any of them may be joined. But a buffer has room for only one.
        let stretches = this.strip.as_ref().is_some_and(|strip| strip.stretches);
        require(!stretches || this.threads && !this.body.has_buffer(), Defect::BadStretch)?;
        let is_proper = |strip: &Strip| {
            strip.size > 0 && self.strips().all(|outer| outer.variable != strip.variable)
        };
        require(this.strip.as_ref().is_none_or(is_proper), Defect::BadStrip)
    }

    /// Returns whether the iterations have been shown to be independent too.
    fn check_direction(&self, this: &Loop, open: &[Dependence]) -> Result<bool, Illegal> {
        let iteration = |id: StatementId| -> PwAff {
            let index = &this.index[&id];
            this.strip.as_ref().map_or(index.clone(), |strip| strip.number(&self.scop.ctx, index))
        };
        // Iterations that share no dependence may still share a buffer.
        let mut independent = !this.body.has_loop() && !this.body.has_buffer() || this.threads;
        for dependence @ Dependence { source, sink, pairs, .. } in open {
            let (from, to) = (&this.index[source], &this.index[sink]);
            // Most dependences run forwards in the index itself, which is far cheaper to show.
            let backwards = pairs.intersect(&from.gt_map(to));
            if !backwards.is_empty()? {
                independent = false;
                if dependence.fixes_order() || this.threads {
                    self.forbid(
                        dependence,
                        backwards.intersect(&iteration(*source).gt_map(&iteration(*sink))),
                    )?;
                }
            }
            if this.threads {
                self.forbid(
                    dependence,
                    pairs.intersect(&iteration(*source).lt_map(&iteration(*sink))),
                )?;
            } else if independent {
                independent = pairs.is_disjoint(&from.lt_map(to))?;
            }
        }
        Ok(independent)
    }

    /// The instances that the loop's body has to run, and the dependences that stay open within it.
    fn one_iteration(
        &self,
        this: &Loop,
        instances: &Instances,
        open: &[Dependence],
    ) -> isl::Result<(Instances, Vec<Dependence>)> {
        let Some(strip) = &this.strip else {
            let open = remaining(open, |Dependence { source, sink, pairs, .. }| {
                Some(pairs.intersect(&this.index[source].eq_map(&this.index[sink])))
            })?;
            return Ok((instances.clone(), open));
        };
        let in_strip: Instances = instances
            .keys()
            .map(|id| (*id, strip.holds(&self.scop.ctx, &this.index[id])))
            .collect();
        let open = remaining(open, |Dependence { source, sink, pairs, .. }| {
            Some(pairs.intersect_domain(&in_strip[source]).intersect_range(&in_strip[sink]))
        })?;
        Ok((instances.iter().map(|(id, all)| (*id, all.intersect(&in_strip[id]))).collect(), open))
    }

    /// Tiles on one diagonal are independent if nothing runs backwards along either loop.
    fn check_wavefront(&self, outer: &Loop, open: &[Dependence]) -> Result<(), Illegal> {
        let Node::Loop(inner) = &outer.body else {
            return Err(Illegal::Malformed(Defect::WavefrontOfOneLoop));
        };
        require(
            outer.strip.is_some() && inner.strip.is_some() && !inner.threads,
            Defect::WavefrontWithoutTiles,
        )?;
        for (dependence, each) in open.iter().cartesian_product([outer, inner]) {
            let ends = each.index.get(&dependence.source).zip(each.index.get(&dependence.sink));
            let (source, sink) = ends.ok_or(Defect::MissingIndex)?;
            self.forbid(dependence, dependence.pairs.intersect(&source.gt_map(sink)))?;
        }
        Ok(())
    }
}
