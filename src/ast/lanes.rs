//! Lowers a register block.
//!
//! The loops inside are generated for the first lane alone, and emission repeats each statement for
//! the others. At the edge of the domain some lanes have no instances, so the block also gets
//! conditions that say which lanes are active.

use super::lower::{Lowering, Scope};
use super::{LaneBlock, LaneDimension, PromotedElement, Tree};
use crate::isl::expr::condition;
use crate::isl::{AstExpr, Dim, Set};
use crate::scop::{AccessKind, Reason, Rejection, StatementId};
use crate::transform::{Instances, Lanes, Promoted};

impl Lowering<'_> {
    pub(super) fn lanes<'p>(
        &mut self,
        lanes: &'p Lanes,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let (scop, ctx) = (self.scop, &self.scop.ctx);
        // The checker has shown that all statements have the same lanes active, so any one will do.
        let (id, running) = instances.first_key_value().ok_or(Reason::NoEffect)?;
        let active = running.map_by(&lanes.numbers(ctx, *id)).range().coalesce();
        let mut every_lane = active.space().universe();
        for (at, lane) in lanes.lanes.iter().enumerate() {
            let last = lane.strip.size as i32 - 1;
            every_lane = every_lane.lower_bound(Dim::Out, at, 0).upper_bound(Dim::Out, at, last);
        }
        let entered = active.params().coalesce();
        let mut inner = Scope { lanes: Some((lanes, instances.clone())), ..scope.clone() };
        inner.context = scope.context.intersect(&entered.remove_divs().simple_hull().to_set());
        if inner.context.is_empty()? {
            return Ok(Tree::nothing());
        }
        let in_first_lane = |(id, running): (&StatementId, &Set)| {
            let points = running.map_by(&lanes.first_lane(scop, *id)).range();
            (*id, points.set_tuple_id(&ctx.id(&scop[*id].name)).coalesce())
        };
        let first: Instances = instances.iter().map(in_first_lane).collect();
        let mut promoted = vec![];
        for element in &lanes.promoted {
            if instances.contains_key(&element.writer) {
                promoted.push(self.promoted(element, instances, &first, &mut inner)?);
            }
        }
        let lane_numbers = every_lane.bind(&ctx.counter_names(&every_lane)?);
        let block = LaneBlock {
            lanes: lanes
                .lanes
                .iter()
                .map(|lane| LaneDimension {
                    count: lane.strip.size,
                    direction: lane.direction.clone(),
                    width: lane.width,
                })
                .collect(),
            full: condition(
                &inner.context.subtract(&every_lane.subtract(&active).params()),
                &inner.context,
            )?,
            active: condition(
                &active.bind(&ctx.counter_names(&every_lane)?),
                &inner.context.intersect(&lane_numbers),
            )?,
            has_narrow_edges: lanes.columns().is_some(),
            promoted,
            body: self.node(&lanes.body, &first, &inner)?,
        };
        Ok(Tree::Lanes(Box::new(block)).only_if(condition(&entered, &scope.context)?))
    }

    /// Gives a promoted element its register, and sends its accesses there.
    fn promoted(
        &mut self,
        Promoted { writer, accesses }: &Promoted,
        instances: &Instances,
        first_lane: &Instances,
        scope: &mut Scope<'_>,
    ) -> Result<PromotedElement, Rejection> {
        let (scop, writer) = (self.scop, *writer);
        let (store, access) = scop[writer].store().ok_or(Reason::NoEffect)?;
        // Any instance of the first lane gives the element's address, so take the least.
        let sample = first_lane[&writer].as_domain().reverse().lexmin().as_function();
        let build = scope.context.ast_build();
        let counters = (0..scop[writer].depth())
            .map(|depth| build.value(&sample.at(depth).project_domain_on_params()));
        let counters: Vec<AstExpr> = counters.collect::<Result<_, _>>()?;
        self.registers += 1;
        let place =
            self.access_place(writer, access, store.scalar.bytes(), &instances[&writer], scope)?;
        let conditional = accesses
            .iter()
            .all(|(id, index)| scop[*id].accesses[*index].kind != AccessKind::MustWrite);
        scope.promoted.extend(accesses.iter().map(|access| (*access, self.registers)));
        Ok(PromotedElement { register: self.registers, writer, counters, place, conditional })
    }
}
