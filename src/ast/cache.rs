//! Lowers a cache: its buffer, and the loops that copy elements in and back.

use super::buffers::LocalBuffer;
use super::lower::{Lowering, Scope};
use super::{AccessPattern, Place, Routine, Storage, Tree};
use crate::isl::expr::projection;
use crate::isl::{AstExpr, Linear};
use crate::scop::{ArrayId, Op, Operation, Reason, Rejection};
use crate::transform::{Cache, Instances};
use std::collections::BTreeMap;
use std::rc::Rc;

impl Lowering<'_> {
    pub(super) fn cache<'p>(
        &mut self,
        cache: &'p Cache,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let footprints = Cache::footprints(self.scop, cache.array, instances);
        let touched =
            footprints.iter().flatten().cloned().reduce(|all, more| all.union(&more).coalesce());
        let Some(touched) = touched
            .filter(|touched| touched.intersect_params(&scope.context).is_empty() != Ok(true))
        else {
            return self.node(&cache.body, instances, scope);
        };
        let (rank, mut ranges, mut subscripts) = (cache.layout.len(), vec![], vec![]);
        for &dimension in &cache.layout {
            // The buffer starts at the least subscript of each run, and is as long as the widest run.
            let values = projection(&touched, dimension)?.reset_tuple_id().coalesce();
            ranges.push((0.into(), self.extent(&values.to(&values).deltas().coalesce())?.1));
            let least = values.intersect_params(&scope.context).dim_min(0).coalesce();
            let origin = least.domain().ast_build().value(&least)?;
            subscripts.push((
                Linear {
                    dims: (0..rank).map(|at| i64::from(at == dimension)).collect(),
                    ..Linear::default()
                },
                origin,
            ));
        }
        let storage =
            Storage::Buffer(self.add_buffer(self.scop[cache.array].element, &ranges, scope));
        let mut inner = scope.clone();
        inner.locals.push(LocalBuffer { array: cache.array, storage, subscripts });
        let (far, near) = (element(cache.array, rank, scope), element(cache.array, rank, &inner));
        let [fill, drain] = footprints.map(|elements| {
            elements.map(|elements| (Cache::ELEMENTS, elements)).into_iter().collect::<Instances>()
        });
        let copying = |from, to| {
            Ok::<_, Rejection>(Scope {
                transfer: Some(Rc::new(self.transfer(cache.array, from, to)?)),
                ..scope.clone()
            })
        };
        let (inwards, outwards) = (copying(far.clone(), near.clone())?, copying(near, far)?);
        Ok(Tree::Block(vec![
            self.node(&cache.fill, &fill, &inwards)?,
            self.node(&cache.body, instances, &inner)?,
            self.node(&cache.drain, &drain, &outwards)?,
        ]))
    }

    /// Moves one element. An unconditional access of the source lends its type and alignment.
    fn transfer(&self, array: ArrayId, from: Place, to: Place) -> Result<Routine, Rejection> {
        let model = self.scop.statement_ids().find_map(|id| {
            let statement = &self.scop[id];
            let on_array = |access: usize| statement.accesses[access].array == array;
            let plain =
                |each: &Operation| each.guard.is_none() && !matches!(each.op, Op::Address(_));
            let fits = |each: &Operation| {
                plain(each)
                    && each.access().is_some_and(on_array)
                    && each.scalar.bytes() == self.scop[array].element
            };
            Some((id, statement.body.iter().position(fits)?))
        });
        let (statement, operation) = model.ok_or(Reason::TooComplex)?;
        let packed = BTreeMap::from([(operation, from)]);
        Ok(Routine {
            statement,
            places: BTreeMap::new(),
            tests: BTreeMap::new(),
            packed,
            fills: Some((operation, to)),
            tested: None,
            holding: None,
            reordered: None,
        })
    }
}

/// Where `scope` keeps the element whose subscripts are the counters.
fn element(array: ArrayId, rank: usize, scope: &Scope<'_>) -> Place {
    let (storage, subscripts) = match scope.locals.iter().rfind(|local| local.array == array) {
        Some(local) => (
            local.storage,
            local
                .subscripts
                .iter()
                .map(|(form, origin)| AstExpr::from(form) - origin.clone())
                .collect(),
        ),
        None => (Storage::Array(array), (0..rank).map(AstExpr::counter).collect()),
    };
    Place { storage, subscripts, pattern: AccessPattern::Still }
}
