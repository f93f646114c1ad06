//! Lowers a register block: the first lane's loops, which lanes are active, and what stays in registers.

use super::expr::condition;
use super::lower::{Lowering, Scope};
use super::{Held, LaneBlock, LaneShape, Tree};
use crate::isl::{AstExpr, Dim, Set};
use crate::scop::{AccessKind, Op, Reason, Rejection, Scalar, StatementId};
use crate::transform::{Instances, Lanes, Node};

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
        let held = if lanes.body.has_loop() && !scope.filling {
            self.hold(lanes, instances, &first, &mut inner)?
        } else {
            vec![]
        };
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
            held,
            body: self.node(&lanes.body, &first, &inner)?,
        };
        Ok(Tree::Lanes(Box::new(block)).only_if(condition(&entered, &scope.context)?))
    }

    /// Keeps in a register each written element that belongs to one lane for the whole block.
    fn hold(
        &mut self,
        lanes: &Lanes,
        instances: &Instances,
        first: &Instances,
        scope: &mut Scope<'_>,
    ) -> Result<Vec<Held>, Rejection> {
        let (scop, mut held) = (self.scop, vec![]);
        'writers: for (&writer, own) in instances {
            let Some((store, &Op::Store(index))) =
                scop[writer].body.last().map(|store| (store, &store.op))
            else {
                continue;
            };
            let write = &scop[writer].accesses[index];
            let is_local = lanes
                .body
                .any(&|node| matches!(node, Node::Local(local) if local.array == write.array));
            if is_local || write.subscripts.is_none() || scope.held.contains_key(&(writer, index)) {
                continue;
            }
            let by_lane = |id: StatementId, relation: &crate::isl::Map| {
                instances[&id]
                    .intersect_params(&scope.context)
                    .map_by(&lanes.numbers(&scop.ctx, id))
                    .reverse()
                    .apply_range(relation)
            };
            let element = by_lane(writer, &write.relation);
            if !element.is_single_valued()? || !element.is_injective()? {
                continue;
            }
            let (mut members, mut certain, mut conditional) = (vec![], false, true);
            for id in instances.keys().copied() {
                for operation in &scop[id].body {
                    let Some(index) = operation
                        .access()
                        .filter(|index| scop[id].accesses[*index].array == write.array)
                    else {
                        continue;
                    };
                    let access = &scop[id].accesses[index];
                    let touched = by_lane(id, &access.relation);
                    let same_type =
                        operation.scalar == store.scalar && !matches!(operation.op, Op::Address(_));
                    if same_type && access.subscripts.is_some() && touched.is_equal(&element)? {
                        members.push((id, index));
                        certain |= operation.guard.is_none();
                        conditional &= access.kind != AccessKind::MustWrite;
                    } else if !touched.range().is_disjoint(&element.range())? {
                        continue 'writers;
                    }
                }
            }
            let linear = write
                .subscripts
                .iter()
                .flatten()
                .map(|each| each.linear_on(own))
                .collect::<Result<Option<Vec<_>>, _>>()?;
            // Only numbers can be compared with their first value when the block ends.
            if !certain
                || linear.is_none()
                || conditional && matches!(store.scalar, Scalar::Other(_))
            {
                continue;
            }
            let sample = first[&writer].as_domain().reverse().lexmin().as_function();
            let build = scope.context.ast_build();
            let counters = (0..scop[writer].depth())
                .map(|depth| build.value(&sample.at(depth).project_domain_on_params()));
            let counters: Vec<AstExpr> = counters.collect::<Result<_, _>>()?;
            self.registers += 1;
            let place = self.access_place(writer, index, store.scalar.bytes(), own, scope)?;
            held.push(Held { register: self.registers, writer, counters, place, conditional });
            scope.held.extend(members.into_iter().map(|member| (member, self.registers)));
        }
        Ok(held)
    }
}
