//! The guard's checks on memory: that different arrays do not overlap, and that different
//! subscripts of one array name different bytes.
//!
//! An array is approximated by the range from the first to the last byte that the SCoP may touch.

use super::guard::Guard;
use super::{ByteRange, Step};
use crate::isl::expr::{bounds, projection};
use crate::isl::{AstExpr, AstOp, Dim, Set};
use crate::scev::InvariantId;
use crate::scop::{Access, ArrayId, Base, ERRNO_BYTES, Reason, Rejection};
use itertools::Itertools;
use std::collections::BTreeMap;

const APART: &str = "arrays do not overlap";
const NOT_ERRNO: &str = "no pointer leads to errno";
const UNCHANGED: &str = "the nest does not write its own bounds or pointers";

type Range = (AstExpr, AstExpr);

impl Guard<'_> {
    /// The range of each subscript over `accesses`, or `None` if they touch nothing.
    fn ranges<'x>(
        &mut self,
        array: ArrayId,
        accesses: impl Iterator<Item = &'x Access>,
    ) -> Result<Option<Vec<Range>>, Rejection> {
        let touched = accesses
            .map(|access| access.relation.range())
            .reduce(|union: Set, elements| union.union(&elements));
        let Some(touched) = touched else { return Ok(None) };
        if touched.intersect_params(&self.known).is_empty()? {
            return Ok(None);
        }
        let mut ranges = vec![];
        for position in 0..touched.dim(Dim::Out)? {
            let unbounded = || Reason::UnboundedArray(self.scop[array].name_for_message());
            let (low, high) =
                bounds(&projection(&touched, position)?, &self.known)?.ok_or_else(unbounded)?;
            ranges.push((self.named(low)?, self.named(high)?));
        }
        Ok(Some(ranges))
    }

    fn address(&mut self, pointer: InvariantId) -> AstExpr {
        let name = format!("address.{}", pointer.0);
        self.steps.push(Step::Address(name.clone(), pointer));
        AstExpr::Name(name)
    }

    fn errno(&mut self) -> ByteRange {
        let name = "address.errno".to_owned();
        self.steps.push(Step::Errno(name.clone()));
        let start = AstExpr::Name(name);
        ByteRange { rows: None, end: start.clone() + ERRNO_BYTES.into(), start, written: true }
    }

    /// The memory that some accesses to an array may touch.
    fn byte_ranges<'x>(
        &mut self,
        id: ArrayId,
        accesses: impl Iterator<Item = &'x Access>,
    ) -> Result<Vec<ByteRange>, Rejection> {
        let (array, written) = (&self.scop[id], self.scop.is_written(id));
        let Some(mut ranges) = self.ranges(id, accesses)? else { return Ok(vec![]) };
        let row = ranges.drain(..array.pointer_subscripts()).next();
        let (start, last) = self.sum_range(array.strides.iter().zip(ranges).collect())?;
        let (start, end) = (self.named(start)?, self.named(last + array.element_bytes.into())?);
        let pointers = match (&array.base, row) {
            (Base::Rows { .. }, Some((first, last))) => {
                return Ok(vec![ByteRange { rows: Some((id, first, last)), start, end, written }]);
            }
            (Base::Swapped(both), _) => both.to_vec(),
            (base, _) => base.pointers(),
        };
        let absolute = |pointer| {
            let base = self.address(pointer);
            Ok(ByteRange {
                rows: None,
                start: self.named(base.clone() + start.clone())?,
                end: self.named(base + end.clone())?,
                written,
            })
        };
        pointers.into_iter().map(absolute).collect()
    }

    /// Adds all checks that arrays are apart from each other, from what the guard loads, and from
    /// `errno`.
    pub(super) fn overlaps(&mut self) -> Result<(), Rejection> {
        let scop = self.scop;
        for pointer in scop.arrays.iter().flat_map(|array| array.base.pointers()) {
            self.invariant(pointer)?;
        }
        // An array behind several pointers can overlap itself.
        let self_overlapping = scop
            .array_ids()
            .filter(|id| scop[*id].pointer_subscripts() > 0 && scop.is_written(*id));
        let involved = scop
            .may_overlap
            .iter()
            .flat_map(|(first, second)| [*first, *second])
            .chain(self_overlapping)
            .chain(scop.may_hold_errno.iter().copied());
        let mut touched = BTreeMap::new();
        for id in involved.sorted().dedup() {
            let accesses = scop.accesses_to(id).map(|(_, access)| access).chain(&scop[id].hoisted);
            touched.insert(id, self.byte_ranges(id, accesses)?);
        }
        for id in scop.array_ids() {
            if scop.is_written(id) && !scop[id].hoisted.is_empty() {
                self.hoisted_loads_are_unchanged(id)?;
            }
        }
        let absolute =
            |id: &ArrayId| touched[id].iter().filter(|range| range.rows.is_none()).collect_vec();
        let between = scop.may_overlap.iter().flat_map(|(first, second)| {
            absolute(first).into_iter().cartesian_product(absolute(second))
        });
        let within = touched
            .keys()
            .filter(|id| scop.is_written(**id))
            .flat_map(|id| absolute(id).into_iter().tuple_combinations());
        self.require(APART, AstExpr::all(between.chain(within).map(are_apart)))?;
        let errno = (!scop.may_hold_errno.is_empty()).then(|| self.errno());
        let suspects = scop.may_hold_errno.iter().flat_map(absolute);
        self.require(NOT_ERRNO, AstExpr::all(suspects.cartesian_product(&errno).map(are_apart)))?;
        // Rows are too many to compare in pairs, so they get a step of their own, which sorts them.
        if touched.values().flatten().any(|range| range.rows.is_some()) {
            let check = self.check(APART);
            let spans = touched.into_values().flatten().chain(errno).collect();
            self.steps.push(Step::Apart { check, spans });
        }
        Ok(())
    }

    /// The guard loads some elements of the array once, ahead of the loops. This adds the check that
    /// the loops do not write them.
    fn hoisted_loads_are_unchanged(&mut self, id: ArrayId) -> Result<(), Rejection> {
        let scop = self.scop;
        let writes =
            scop.accesses_to(id).map(|(_, access)| access).filter(|access| access.writes());
        let written = self.byte_ranges(id, writes)?;
        for load in &scop[id].hoisted {
            let loaded = self.byte_ranges(id, std::iter::once(load))?;
            if loaded.iter().any(|range| range.rows.is_some()) {
                return Err(Reason::UnsafeHoist.into());
            }
            let pairs = loaded.iter().cartesian_product(&written);
            self.require(UNCHANGED, AstExpr::all(pairs.map(are_apart)))?;
        }
        Ok(())
    }

    /// The condition under which different subscripts name different bytes: each stride exceeds all
    /// that the smaller ones can add up to. For `A[i * n + j]`, the range of `j` must be shorter
    /// than `n`. The order of the strides is known only at run time, so the condition compares them
    /// too.
    pub(super) fn strides_nest(&mut self, id: ArrayId) -> Result<AstExpr, Rejection> {
        let scop = self.scop;
        let known = scop
            .accesses_to(id)
            .map(|(_, access)| access)
            .filter(|access| access.subscripts.is_some());
        let Some(ranges) = self.ranges(id, known)? else { return Ok(AstExpr::TRUE) };
        let mut dimensions = vec![];
        for (stride, (low, high)) in
            scop[id].strides.iter().zip(ranges.into_iter().skip(scop[id].pointer_subscripts()))
        {
            let signed = self.stride(stride)?;
            let step = self.named(signed.clone().with(AstOp::Max, AstExpr::from(0) - signed))?;
            let width = self.named((high - low).with(AstOp::Max, 0.into()))?;
            dimensions.push((step.clone(), width.clone(), self.named(step * width)?));
        }
        let mut conditions = vec![];
        for (position, (step, width, _)) in dimensions.iter().enumerate() {
            let mut covered = AstExpr::from(scop[id].element_bytes);
            for (other, (other_step, _, reach)) in dimensions.iter().enumerate() {
                if other != position {
                    // The comparison is 0 or 1, so only strides that are no larger count.
                    covered = covered + other_step.clone().at_most(step.clone()) * reach.clone();
                }
            }
            let has_one_value = width.clone().at_most(0.into());
            conditions.push(AstExpr::any([has_one_value, covered.at_most(step.clone())]));
        }
        Ok(AstExpr::all(conditions))
    }
}

/// The condition that one of two ranges ends before the other starts.
fn are_apart((first, second): (&ByteRange, &ByteRange)) -> AstExpr {
    AstExpr::any([
        first.end.clone().at_most(second.start.clone()),
        second.end.clone().at_most(first.start.clone()),
    ])
}
