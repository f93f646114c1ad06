//! Lowers a register block: the first lane's loops, which lanes are active, and what stays in registers.

use super::lower::{Lowering, Scope};
use super::{LaneBlock, LaneShape, PromotedElement, Tree};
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
        let (any, own) = instances.first_key_value().ok_or(Reason::NoEffect)?;
        let active = own.map_by(&lanes.numbers(ctx, *any)).range().coalesce();
        let all =
            lanes.lanes.iter().enumerate().fold(active.space().universe(), |all, (at, lane)| {
                all.lower_bound(Dim::Out, at, 0).upper_bound(
                    Dim::Out,
                    at,
                    lane.strip.size as i32 - 1,
                )
            });
        let entered = active.params().coalesce();
        let mut inner = Scope { lanes: Some((lanes, instances.clone())), ..scope.clone() };
        inner.context = scope.context.intersect(&entered.remove_divs().simple_hull().to_set());
        if inner.context.is_empty()? {
            return Ok(Tree::nothing());
        }
        let first_lane = |(id, own): (&StatementId, &Set)| {
            (
                *id,
                own.map_by(&lanes.first_lane(scop, *id))
                    .range()
                    .set_tuple_id(&ctx.id(&scop[*id].name))
                    .coalesce(),
            )
        };
        let first: Instances = instances.iter().map(first_lane).collect();
        let mut promoted = vec![];
        for element in &lanes.promoted {
            if instances.contains_key(&element.writer) {
                promoted.push(self.promoted(element, instances, &first, &mut inner)?);
            }
        }
        let numbered = all.bind(&ctx.counter_names(&all)?);
        let block = LaneBlock {
            lanes: lanes
                .lanes
                .iter()
                .map(|lane| LaneShape {
                    count: lane.strip.size,
                    direction: lane.direction.clone(),
                    width: lane.width,
                })
                .collect(),
            full: condition(
                &inner.context.subtract(&all.subtract(&active).params()),
                &inner.context,
            )?,
            active: condition(
                &active.bind(&ctx.counter_names(&all)?),
                &inner.context.intersect(&numbered),
            )?,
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
