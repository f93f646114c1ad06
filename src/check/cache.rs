//! The check of a cache. All accesses below it go to its buffer, so only the copying can go wrong.

use super::Checker;
use super::illegal::{Defect, Illegal, require};
use crate::isl::{Dim, Set};
use crate::scop::{Op, Operation};
use crate::transform::{Cache, Instances, Node};
use itertools::Itertools;

impl<'a> Checker<'a> {
    pub(super) fn check_cache(
        &self,
        cache: &'a Cache,
        instances: &Instances,
    ) -> Result<(), Illegal> {
        let (scop, array) = (self.scop, cache.array);
        let has_threads = cache.body.any(&|node| matches!(node, Node::Loop(each) if each.threads));
        require(
            scop[array].is_in_memory() && self.lanes.is_none() && !has_threads,
            Defect::MisplacedCache,
        )?;
        for statement in instances.keys().map(|id| &scop[*id]) {
            let own = |operation: &&Operation| {
                operation.access().is_some_and(|at| statement.accesses[at].array == array)
            };
            for operation in statement.body.iter().filter(own) {
                let known = operation
                    .access()
                    .is_some_and(|at| statement.accesses[at].subscripts.is_some());
                require(known, Defect::CacheOfUnknownElements)?;
                let whole = !matches!(operation.op, Op::Address(_))
                    && operation.scalar.bytes() == scop[array].element;
                require(whole, Defect::CacheOfPartialElements)?;
            }
        }
        let footprints = Cache::footprints(scop, array, instances);
        for ((elements, order), writes) in
            footprints.into_iter().zip([&cache.fill, &cache.drain]).zip([false, true])
        {
            let Some(elements) = elements else { continue };
            require(
                cache.layout.iter().copied().sorted().eq(0..elements.dim(Dim::Out)?),
                Defect::IncompleteLayout,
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
            require(elements.is_subset(&certain)?, Defect::CacheOfConditionalElements)?;
            let strips =
                self.loops.iter().copied().filter(|around| around.strip.is_some()).collect();
            Checker { loops: strips, ..self.clone() }.node(
                order,
                &Instances::from([(Cache::ELEMENTS, elements)]),
                vec![],
            )?;
        }
        Ok(())
    }
}
