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
        let footprints = Cache::footprints(self.scop, cache.array, &cache.served, instances);
        let touched = footprints
            .iter()
            .flatten()
            .cloned()
            .reduce(|union, elements| union.union(&elements).coalesce());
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
            Storage::Buffer(self.add_buffer(self.scop[cache.array].element_bytes, &ranges, scope));
        let buffer =
            LocalBuffer { array: cache.array, served: cache.served.clone(), storage, subscripts };
        // The checker has shown that all accesses which the cache serves would go to the same place without it.
        let mut accesses = instances
            .keys()
            .flat_map(|id| (0..self.scop[*id].accesses.len()).map(|access| (*id, access)));
        let served = accesses.find(|(id, access)| {
            self.scop[*id].accesses[*access].array == cache.array
                && cache.served.contains(*id, *access)
        });
        let home = served.and_then(|(id, access)| scope.buffer_for(self.scop, id, access));
        let (outside, in_buffer) =
            (element(cache.array, rank, home), element(cache.array, rank, Some(&buffer)));
        let mut inner = scope.clone();
        inner.locals.push(buffer);
        let [fill, drain] = footprints.map(|elements| {
            elements.map(|elements| (Cache::ELEMENTS, elements)).into_iter().collect::<Instances>()
        });
        let copying = |from, to| {
            Ok::<_, Rejection>(Scope {
                transfer: Some(Rc::new(self.transfer(cache.array, from, to)?)),
                ..scope.clone()
            })
        };
        let (inwards, outwards) =
            (copying(outside.clone(), in_buffer.clone())?, copying(in_buffer, outside)?);
        Ok(Tree::Block(vec![
            self.node(&cache.fill, &fill, &inwards)?,
            self.node(&cache.body, instances, &inner)?,
            self.node(&cache.drain, &drain, &outwards)?,
        ]))
    }

    /// A routine that copies one element. It poses as an unconditional access of the source to the
    /// array, which gives it a type and an alignment: the access's value is taken as packed in
    /// `from`, and fills `to`.
    fn transfer(&self, array: ArrayId, from: Place, to: Place) -> Result<Routine, Rejection> {
        let template = self.scop.statement_ids().find_map(|id| {
            let statement = &self.scop[id];
            let on_array = |access: usize| statement.accesses[access].array == array;
            let is_plain = |operation: &Operation| {
                operation.predicate.is_none() && !matches!(operation.op, Op::Address(_))
            };
            let fits = |operation: &Operation| {
                is_plain(operation)
                    && operation.access().is_some_and(on_array)
                    && operation.scalar.bytes() == self.scop[array].element_bytes
            };
            Some((id, statement.body.iter().position(fits)?))
        });
        let (statement, operation) = template.ok_or(Reason::TooComplex)?;
        let packed = BTreeMap::from([(operation, from)]);
        Ok(Routine {
            statement,
            places: BTreeMap::new(),
            tests: BTreeMap::new(),
            packed,
            fills: Some((operation, to)),
            tested: None,
            known_true: None,
            reordered: None,
            combines_lanes: false,
        })
    }
}

/// The element whose subscripts are the counters, in `buffer` or else in memory.
fn element(array: ArrayId, rank: usize, buffer: Option<&LocalBuffer>) -> Place {
    let (storage, subscripts) = match buffer {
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
    Place { storage, subscripts, pattern: AccessPattern::Uniform }
}
