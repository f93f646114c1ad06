//! The check of a [`Cache`]: its buffer must be filled and written back, and the accesses that it
//! serves must exchange no value with those that it does not.

use super::Checker;
use super::illegal::{Defect, Illegal, require};
use crate::analysis::Dependence;
use crate::isl::Dim;
use crate::scop::{Op, Scop, StatementId};
use crate::transform::{Cache, Instances};
use itertools::Itertools;

/// A statement, and an index into its accesses.
type Reference = (StatementId, usize);

impl<'a> Checker<'a> {
    pub(super) fn check_cache(
        &self,
        cache: &'a Cache,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        let (scop, array) = (self.scop, cache.array);
        require(scop[array].is_in_memory() && self.lanes.is_none(), Defect::MisplacedCache)?;
        let (served, others): (Vec<Reference>, Vec<Reference>) = instances
            .keys()
            .flat_map(|id| {
                let on_array = scop[*id].accesses.iter().positions(|access| access.array == array);
                on_array.map(|access| (*id, access))
            })
            .partition(|(id, access)| cache.served.contains(*id, *access));
        served.iter().try_for_each(|reference| check_whole_elements(scop, *reference))?;
        for (inside, outside) in served.iter().cartesian_product(&others) {
            self.check_no_value_passes(*inside, *outside, instances, open)?;
            self.check_no_value_passes(*outside, *inside, instances, open)?;
        }
        // The buffer is filled from one place: memory, or the buffer of one cache around it.
        for outer in self.caches.iter().filter(|outer| outer.array == array) {
            let mut by_outer =
                served.iter().map(|(id, access)| outer.served.contains(*id, *access));
            require(by_outer.all_equal(), Defect::CacheOfMixedPlaces)?;
        }
        let [copied_in, copied_out] = Cache::footprints(scop, array, &cache.served, instances);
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

    /// One of two accesses goes to the buffer, and the other does not. If `write` stores an element that
    /// `other` touches in the same run of the node, then `other` must be a read that comes first.
    fn check_no_value_passes(
        &self,
        (writer, write): Reference,
        (user, other): Reference,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        let (write, other) = (&self.scop[writer].accesses[write], &self.scop[user].accesses[other]);
        if !write.writes() {
            return Ok(());
        }
        let same_run = self.together((user, &instances[&user]), (writer, &instances[&writer]));
        let mut meetings =
            other.relation.apply_range(&write.relation.reverse()).intersect(&same_run);
        if !other.writes() {
            // An instance reads before it writes, and the nodes below keep the open dependences in order.
            let ordered = open.iter().filter(|dependence| {
                (dependence.source, dependence.sink) == (user, writer) && dependence.fixes_order()
            });
            meetings = ordered.fold(meetings, |rest, dependence| rest.subtract(&dependence.pairs));
            if user == writer {
                meetings = meetings.subtract(&instances[&user].identity());
            }
        }
        require(meetings.is_empty()?, Defect::CacheGoesStale)
    }
}

/// An access can go to the buffer only if it loads or stores one whole element, at known subscripts.
fn check_whole_elements(scop: &Scop, (id, index): Reference) -> Result<(), Illegal> {
    let access = &scop[id].accesses[index];
    for operation in scop[id].body.iter().filter(|operation| operation.access() == Some(index)) {
        require(access.subscripts.is_some(), Defect::CacheOfUnknownElements)?;
        let is_whole = !matches!(operation.op, Op::Address(_))
            && operation.scalar.bytes() == scop[access.array].element_bytes;
        require(is_whole, Defect::CacheOfPartialElements)?;
    }
    Ok(())
}
