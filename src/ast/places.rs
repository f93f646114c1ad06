//! Works out where each access of a statement goes at one leaf of the plan: to memory, a buffer or
//! a register, at which subscripts, and in which pattern across the lanes of a vector.

use super::buffers::PackBuffer;
use super::lower::{Lowering, Scope};
use super::{AccessPattern, Place, Routine, Storage};
use crate::isl::expr::condition;
use crate::isl::{AstExpr, AstOp, Dim, Linear, PwAff, Set};
use crate::scop::{Base, Op, Reason, Rejection, StatementId, reduction, scalar_reduction};
use crate::transform::can_transpose;
use std::collections::BTreeMap;

/// A subscript, and its step from one lane of a vector to the next if that is constant.
type Subscript = (AstExpr, Option<i64>);

impl Scope<'_> {
    /// The step in the counters from one lane of the vector to the next, if the node is in a
    /// vector.
    fn vector_direction(&self) -> Option<&[i64]> {
        let last = self.lanes.as_ref()?.0.lanes.last()?;
        last.width.map(|_| last.direction.as_slice())
    }

    /// Whether the block around has a shape that can be transposed, and its unrolled lanes touch
    /// one value after another along a row. See [`AccessPattern::Transposed`].
    fn unrolls_along_row(
        &self,
        subscripts: &[PwAff],
        running: &Set,
        elements_per_value: i64,
    ) -> Result<bool, Rejection> {
        let Some([rows, vector]) = self.lanes.as_ref().map(|(lanes, _)| &lanes.lanes[..]) else {
            return Ok(false);
        };
        let mut follows = elements_per_value != 0
            && vector.width.is_some_and(|width| can_transpose(rows.strip.size, width));
        for (position, subscript) in subscripts.iter().rev().enumerate() {
            let step = if position == 0 { elements_per_value } else { 0 };
            follows = follows
                && subscript
                    .linear_on(running)?
                    .is_some_and(|linear| linear.along(&rows.direction) == step);
        }
        Ok(follows)
    }
}

/// A place, with the pattern that the steps of its subscripts make.
fn place(
    storage: Storage,
    subscripts: Vec<Subscript>,
    (value_bytes, element_bytes): (i64, i64),
) -> Place {
    let (subscripts, steps): (Vec<_>, Vec<_>) = subscripts.into_iter().unzip();
    Place { storage, subscripts, pattern: AccessPattern::of(&steps, value_bytes, element_bytes) }
}

impl Lowering<'_> {
    /// How a leaf runs its statement. Inside lanes, `running` holds only the first lane's
    /// instances, so those of all lanes are taken from the scope.
    pub(super) fn routine(
        &self,
        id: StatementId,
        running: &Set,
        scope: &Scope<'_>,
    ) -> Result<Routine, Rejection> {
        let statement = &self.scop[id];
        let running = scope
            .lanes
            .as_ref()
            .map_or(running, |(_, in_all_lanes)| &in_all_lanes[&id])
            .intersect_params(&scope.context);
        let (mut places, mut tests, mut packed) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for buffer in scope.packs.iter().filter(|buffer| buffer.pack.statement == id) {
            packed.insert(buffer.pack.value, self.packed_place(buffer, &running, scope)?);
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
                    Some(register) => place(Storage::Register(*register), vec![], (1, 1)),
                    None => {
                        self.access_place(id, access, operation.scalar.bytes(), &running, scope)?
                    }
                };
                // A transposition loads the elements of other lanes too. Under a condition, nothing
                // says that they may be read.
                let is_conditional =
                    operation.predicate.is_some() || statement.condition().is_some();
                let place = if is_conditional && place.pattern == AccessPattern::Transposed {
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
            known_true: scope.holding.get(&id).copied(),
            combines_lanes: root.is_none()
                && scope.vector_direction().is_some()
                && scalar_reduction(self.scop, id)?.is_some(),
            reordered: reduction(statement)?.map(|(_, step)| step),
        })
    }

    /// The place of an access that moves `bytes`: in the innermost buffer for its array, or else in
    /// the array itself.
    pub(super) fn access_place(
        &self,
        id: StatementId,
        access: usize,
        bytes: i64,
        running: &Set,
        scope: &Scope<'_>,
    ) -> Result<Place, Rejection> {
        let buffer = scope.buffer_for(self.scop, id, access);
        let (access, ctx) = (&self.scop[id].accesses[access], &self.scop.ctx);
        let (array, functions) =
            (&self.scop[access.array], access.subscripts.as_deref().unwrap_or_default());
        let Some(local) = buffer else {
            if matches!(array.base, Base::Private { .. }) {
                return Err(Reason::Bug("a private copy has no buffer".into()).into());
            }
            let subscripts =
                functions.iter().map(|function| self.subscript(function, running, scope));
            let elements_per_value =
                if bytes % array.element_bytes == 0 { bytes / array.element_bytes } else { 0 };
            let found = place(
                Storage::Array(access.array),
                subscripts.collect::<Result<_, _>>()?,
                (bytes, array.element_bytes),
            );
            let is_across = found.pattern == AccessPattern::Scattered
                && scope.unrolls_along_row(functions, running, elements_per_value)?;
            return Ok(if is_across {
                Place { pattern: AccessPattern::Transposed, ..found }
            } else {
                found
            });
        };
        let mut subscripts = vec![];
        for (form, origin) in &local.subscripts {
            // The buffer's subscript is a linear form in the array's, which are substituted into it.
            let mut sum = Linear { dims: vec![], ..form.clone() }.to_pw_aff(ctx, &running.space());
            for (factor, function) in form.dims.iter().zip(functions) {
                if *factor != 0 {
                    sum = sum.add(&function.scale(&ctx.val(*factor)));
                }
            }
            let (value, step) = self.subscript(&sum, running, scope)?;
            subscripts.push((value - origin.clone(), step));
        }
        Ok(place(local.storage, subscripts, (1, 1)))
    }

    /// The place of a packed value. In a panel, the first subscript is the number of a strip, and
    /// the last is the lane within it.
    fn packed_place(
        &self,
        buffer: &PackBuffer<'_>,
        running: &Set,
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
            let (value, step) = self.subscript(axis, running, scope)?;
            let strip_size =
                pack.panel.as_ref().filter(|_| position == 0).map_or(1, |panel| panel.strip.size);
            subscripts
                .push((value.with(AstOp::FloorDiv, strip_size.into()) - origin.clone(), step));
        }
        let place = place(Storage::Buffer(buffer.buffer), subscripts, (1, 1));
        Ok(if pack.panel.is_some() && place.pattern == AccessPattern::Forwards {
            Place { pattern: AccessPattern::Padded, ..place }
        } else {
            place
        })
    }

    fn subscript(
        &self,
        function: &PwAff,
        running: &Set,
        scope: &Scope<'_>,
    ) -> Result<Subscript, Rejection> {
        if let Some(linear) = function.linear_on(running)? {
            return Ok((
                (&linear).into(),
                Some(scope.vector_direction().map_or(0, |direction| linear.along(direction))),
            ));
        }
        // The step of any other function is known only if it ignores the counters that the vector moves.
        let mut still = true;
        for (depth, step) in scope.vector_direction().unwrap_or_default().iter().enumerate() {
            if *step != 0 {
                still &= !function.involves_dims(Dim::In, depth, 1)?;
            }
        }
        let bound = function.bind_domain(&self.scop.ctx.counter_names(running)?);
        Ok((self.scop.context.ast_build().value(&bound)?, still.then_some(0)))
    }
}
