//! The check of a [`Cache`]. All accesses to the array below the node go to its buffer, so only the
//! copying in and out can go wrong.

use super::Checker;
use super::illegal::{Defect, Illegal, require};
use crate::isl::Dim;
use crate::scop::{ArrayId, Op, Scop, Statement};
use crate::transform::{Cache, Instances, Node};
use itertools::Itertools;

impl<'a> Checker<'a> {
    pub(super) fn check_cache(
        &self,
        cache: &'a Cache,
        instances: &Instances,
    ) -> Result<(), Illegal> {
        let (scop, array) = (self.scop, cache.array);
        let has_threads =
            cache.body.any(&|node| matches!(node, Node::Loop(inner) if inner.threads));
        require(
            scop[array].is_in_memory() && self.lanes.is_none() && !has_threads,
            Defect::MisplacedCache,
        )?;
        for id in instances.keys() {
            check_whole_elements(scop, &scop[*id], array)?;
        }
        let [copied_in, copied_out] = Cache::footprints(scop, array, instances);
        let copies = [(copied_in, &cache.fill, false), (copied_out, &cache.drain, true)];
        for (elements, order, writes_memory) in copies {
            let Some(elements) = elements else { continue };
            require(
                cache.layout.iter().copied().sorted().eq(0..elements.dim(Dim::Out)?),
                Defect::IncompleteLayout,
            )?;
            // An element that the source touches only under a condition may not exist, and one that
            // it writes only under a condition may not be writable.
            let mut certain = elements.space().empty();
            for statement in &scop.statements {
                for (index, access) in statement.accesses.iter().enumerate() {
                    let is_evidence = access.array == array && (access.writes() || !writes_memory);
                    if is_evidence && statement.always_makes(index) {
                        certain = certain.union(&access.relation.range());
                    }
                }
            }
            require(elements.is_subset(&certain)?, Defect::CacheOfConditionalElements)?;
            // The plain loops around have no index for elements, so only the strips are kept.
            let strips = self.loops.iter().copied().filter(|around| around.strip.is_some());
            let copying = Checker { loops: strips.collect(), ..self.clone() };
            copying.node(order, &Instances::from([(Cache::ELEMENTS, elements)]), vec![])?;
        }
        Ok(())
    }
}

/// An access can go to the buffer only if it loads or stores one whole element, at known subscripts.
fn check_whole_elements(scop: &Scop, statement: &Statement, array: ArrayId) -> Result<(), Illegal> {
    for operation in &statement.body {
        let access = operation.access().map(|index| &statement.accesses[index]);
        let Some(access) = access.filter(|access| access.array == array) else { continue };
        require(access.subscripts.is_some(), Defect::CacheOfUnknownElements)?;
        let is_whole = !matches!(operation.op, Op::Address(_))
            && operation.scalar.bytes() == scop[array].element_bytes;
        require(is_whole, Defect::CacheOfPartialElements)?;
    }
    Ok(())
}
