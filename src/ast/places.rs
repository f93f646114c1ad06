//! Where each access of a statement goes, at one leaf of the plan.

use super::buffers::PackBuffer;
use super::lower::{Lowering, Scope};
use super::{AccessPattern, Place, Routine, Storage};
use crate::isl::expr::condition;
use crate::isl::{AstExpr, AstOp, PwAff, Set};
use crate::scop::reduction;
use crate::scop::{Op, Reason, Rejection, StatementId};
use crate::transform::{MAX_SHUFFLED_STRIDE, can_transpose};
use std::collections::BTreeMap;

/// A subscript, and its step from one lane of a vector to the next if that is constant.
type Subscript = (AstExpr, Option<i64>);

impl Scope<'_> {
    fn vector_direction(&self) -> Option<&[i64]> {
        let last = self.lanes.as_ref()?.0.lanes.last()?;
        last.width.map(|_| last.direction.as_slice())
    }

    /// Whether the unrolled lanes of a block, which can be transposed, touch one element after another.
    fn unrolls_along_row(
        &self,
        subscripts: &[PwAff],
        own: &Set,
        unit: i64,
    ) -> Result<bool, Rejection> {
        let Some([rows, vector]) = self.lanes.as_ref().map(|(lanes, _)| &lanes.lanes[..]) else {
            return Ok(false);
        };
        let mut follows =
            unit != 0 && vector.width.is_some_and(|width| can_transpose(rows.strip.size, width));
        for (position, subscript) in subscripts.iter().rev().enumerate() {
            let step = if position == 0 { unit } else { 0 };
            follows = follows
                && subscript
                    .linear_on(own)?
                    .is_some_and(|linear| linear.along(&rows.direction) == step);
        }
        Ok(follows)
    }
}

/// `unit` is how many elements one value covers.
fn place(storage: Storage, subscripts: Vec<Subscript>, unit: i64) -> Place {
    let (subscripts, steps): (Vec<_>, Vec<_>) = subscripts.into_iter().unzip();
    let pattern = match steps.split_last() {
        _ if steps.iter().all(|step| *step == Some(0)) => AccessPattern::Still,
        Some((_, outer)) if outer.iter().any(|step| *step != Some(0)) => AccessPattern::Scattered,
        Some((last, _)) if *last == Some(unit) => AccessPattern::Forwards,
        Some((last, _)) if *last == Some(-unit) => AccessPattern::Backwards,
        Some((Some(last), _)) if (2..=MAX_SHUFFLED_STRIDE).any(|stride| *last == stride * unit) => {
            AccessPattern::Strided(last / unit)
        }
        _ => AccessPattern::Scattered,
    };
    Place { storage, subscripts, pattern }
}

impl Lowering<'_> {
    /// `own` are the instances that the leaf runs; inside lanes, those of the first lane.
    pub(super) fn routine(
        &self,
        id: StatementId,
        own: &Set,
        scope: &Scope<'_>,
    ) -> Result<Routine, Rejection> {
        let statement = &self.scop[id];
        let own =
            scope.lanes.as_ref().map_or(own, |(_, all)| &all[&id]).intersect_params(&scope.context);
        let (mut places, mut tests, mut packed) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for buffer in scope.packs.iter().filter(|buffer| buffer.pack.statement == id) {
            packed.insert(buffer.pack.value, self.packed_place(buffer, &own, scope)?);
        }
        let fills = scope
            .packs
            .last()
            .filter(|_| scope.filling)
            .and_then(|buffer| packed.remove_entry(&buffer.pack.value));
        let root = fills.as_ref().map(|(value, _)| *value).or(scope.tested);
        for index in statement.slice(root.unwrap_or(statement.body.len() - 1)) {
            let operation = &statement.body[index];
            if let Op::Within(set) = &operation.op {
                tests.insert(
                    index,
                    condition(&set.bind(&self.scop.ctx.counter_names(set)?), &self.scop.context)?,
                );
            }
            if let Some(access) =
                operation.access().filter(|access| statement.accesses[*access].subscripts.is_some())
            {
                let place = match scope.promoted.get(&(id, access)) {
                    Some(register) => place(Storage::Register(*register), vec![], 1),
                    None => self.access_place(id, access, operation.scalar.bytes(), &own, scope)?,
                };
                // Under a condition, nothing says that the other lanes' elements may be read.
                let is_unsure = operation.guard.is_some() || statement.condition().is_some();
                let place = if is_unsure && place.pattern == AccessPattern::Across {
                    Place { pattern: AccessPattern::Scattered, ..place }
                } else {
                    place
                };
                places.insert(access, place);
            }
        }
        Ok(Routine {
            statement: id,
            places,
            tests,
            packed,
            fills,
            tested: scope.tested,
            holding: scope.holding.get(&id).copied(),
            reordered: reduction(statement)?.map(|(_, step)| step),
        })
    }

    pub(super) fn access_place(
        &self,
        id: StatementId,
        access: usize,
        bytes: i64,
        own: &Set,
        scope: &Scope<'_>,
    ) -> Result<Place, Rejection> {
        let (access, ctx) = (&self.scop[id].accesses[access], &self.scop.ctx);
        let (array, functions) =
            (&self.scop[access.array], access.subscripts.as_deref().unwrap_or_default());
        let Some(local) = scope.locals.iter().rfind(|local| local.array == access.array) else {
            if matches!(array.base, crate::scop::Base::Private { .. }) {
                return Err(Reason::Bug("a private copy has no buffer".into()).into());
            }
            let subscripts = functions.iter().map(|function| self.subscript(function, own, scope));
            let unit = if bytes % array.element == 0 { bytes / array.element } else { 0 };
            let found =
                place(Storage::Array(access.array), subscripts.collect::<Result<_, _>>()?, unit);
            let is_across = found.pattern == AccessPattern::Scattered
                && scope.unrolls_along_row(functions, own, unit)?;
            return Ok(if is_across {
                Place { pattern: AccessPattern::Across, ..found }
            } else {
                found
            });
        };
        let folded = |(form, origin): &(crate::isl::Linear, AstExpr)| {
            let rest =
                crate::isl::Linear { dims: vec![], ..form.clone() }.to_pw_aff(ctx, &own.space());
            let sum = form.dims.iter().zip(functions).filter(|(factor, _)| **factor != 0);
            let (value, step) = self.subscript(
                &sum.fold(rest, |sum, (factor, function)| {
                    sum.add(&function.scale(&ctx.val(*factor)))
                }),
                own,
                scope,
            )?;
            Ok((value - origin.clone(), step))
        };
        Ok(place(
            local.storage,
            local.subscripts.iter().map(folded).collect::<Result<_, Rejection>>()?,
            1,
        ))
    }

    fn packed_place(
        &self,
        buffer: &PackBuffer<'_>,
        own: &Set,
        scope: &Scope<'_>,
    ) -> Result<Place, Rejection> {
        let pack = buffer.pack;
        let mut axes = pack.axes.clone();
        if let Some(panel) = &pack.panel {
            let lane = panel.strip.offset(&self.scop.ctx, &panel.index[&pack.statement]);
            axes[0] = axes[0].sub(&lane);
            axes.push(lane);
        }
        let mut subscripts = vec![];
        for (position, (axis, origin)) in axes.iter().zip(&buffer.origins).enumerate() {
            let (value, step) = self.subscript(axis, own, scope)?;
            let strips =
                pack.panel.as_ref().filter(|_| position == 0).map_or(1, |panel| panel.strip.size);
            subscripts.push((value.with(AstOp::FloorDiv, strips.into()) - origin.clone(), step));
        }
        let place = place(Storage::Buffer(buffer.buffer), subscripts, 1);
        Ok(if pack.panel.is_some() && place.pattern == AccessPattern::Forwards {
            Place { pattern: AccessPattern::Padded, ..place }
        } else {
            place
        })
    }

    fn subscript(
        &self,
        function: &PwAff,
        own: &Set,
        scope: &Scope<'_>,
    ) -> Result<Subscript, Rejection> {
        if let Some(linear) = function.linear_on(own)? {
            return Ok((
                (&linear).into(),
                Some(scope.vector_direction().map_or(0, |direction| linear.along(direction))),
            ));
        }
        let mut still = true;
        for (depth, _) in scope
            .vector_direction()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(_, step)| **step != 0)
        {
            still &= !function.involves_dims(crate::isl::Dim::In, depth, 1)?;
        }
        let bound = function.bind_domain(&self.scop.ctx.counter_names(own)?);
        Ok((self.scop.context.ast_build().value(&bound)?, still.then_some(0)))
    }
}
