//! The check of a cache. All accesses below it go to its buffer, so only the copying can go wrong.

use super::{Checker, Illegal, require};
use crate::isl::{Dim, Set};
use crate::scop::{Op, Operation};
use crate::transform::{Cache, Instances, Node};
use itertools::Itertools;

impl Checker<'_> {
    pub(super) fn check_cache(
        &self,
        cache: &mut Cache,
        instances: &Instances,
    ) -> Result<(), Illegal> {
        let (scop, array) = (self.scop(), cache.array);
        let has_threads = cache.body.any(&|node| matches!(node, Node::Loop(each) if each.threads));
        require(
            scop[array].is_in_memory() && self.lanes.is_none() && !has_threads,
            "a cache holds a temporary, or meets lanes or threads",
        )?;
        for statement in instances.keys().map(|id| &scop[*id]) {
            let own = |operation: &&Operation| {
                operation.access().is_some_and(|at| statement.accesses[at].array == array)
            };
            for operation in statement.body.iter().filter(own) {
                let known = operation
                    .access()
                    .is_some_and(|at| statement.accesses[at].subscripts.is_some());
                require(known, "a subscript of the array is not affine")?;
                let whole = !matches!(operation.op, Op::Address(_))
                    && operation.scalar.bytes() == scop[array].element;
                require(whole, "the array is not accessed one element at a time")?;
            }
        }
        let footprints = Cache::footprints(scop, array, instances);
        for ((elements, order), writes) in
            footprints.into_iter().zip([&mut cache.fill, &mut cache.drain]).zip([false, true])
        {
            let Some(elements) = elements else { continue };
            require(
                cache.layout.iter().copied().sorted().eq(0..elements.dim(Dim::Out)?),
                "a cache's layout misses a dimension",
            )?;
            let certain = scop.statements.iter().flat_map(|statement| {
                let accesses = statement.accesses.iter().enumerate();
                accesses.filter(|(at, access)| {
                    access.array == array
                        && (access.writes() || !writes)
                        && statement.always_makes(*at)
                })
            });
            let certain = certain.fold(elements.space().empty(), |all: Set, (_, access)| {
                all.union(&access.relation.range())
            });
            require(
                elements.is_subset(&certain)?,
                "the copy would touch elements that the source touches only under a condition",
            )?;
            let strips = self.loops.iter().filter(|(_, strip)| strip.is_some()).cloned().collect();
            Checker { plan: self.plan, scop: self.scop, loops: strips, lanes: None }.node(
                order,
                &Instances::from([(Cache::ELEMENTS, elements)]),
                vec![],
            )?;
        }
        Ok(())
    }
}
