//! The guard's checks on memory: that different arrays do not overlap, and that different
//! subscripts of one array name different bytes.
//!
//! An array is approximated by the range from the first to the last byte that the SCoP may touch.
//! The ranges of two blocks of one matrix interleave, so those get a second test, by their columns.

use super::checks::{APART, Cause, NOT_ERRNO, UNCHANGED};
use super::guard::Guard;
use super::intervals::Range;
use super::{ByteRange, Step};
use crate::isl::expr::{projection, tight_bounds};
use crate::isl::{AstExpr, AstOp, Dim, Set};
use crate::scev::InvariantId;
use crate::scop::{Access, Array, ArrayId, Base, ERRNO_BYTES, Reason, Rejection};
use itertools::Itertools;
use std::collections::BTreeMap;

/// With more pairs of matrices, the test by columns would take more code than it is likely to be worth.
const MAX_PAIRS_BY_COLUMNS: usize = 6;
/// An overlap of any further pair is reported without the arrays' names.
const MAX_NAMED_PAIRS: usize = 32;

/// Where the accesses with known subscripts lie.
pub(super) struct Extent {
    /// The offsets of the first byte, and of the one after the last.
    pub bytes: Range,
    /// The subscripts that pick a pointer.
    row: Option<Range>,
    /// See [`Footprint::dimensions`].
    dimensions: Vec<(AstExpr, AstExpr)>,
}

/// The memory that some accesses to an array may touch.
#[derive(Default)]
struct Footprint {
    /// One for each of the array's pointers, or one for all its rows.
    bytes: Vec<ByteRange>,
    /// For each dimension, the magnitude of its stride, and the distance in bytes from its first
    /// element to its last.
    dimensions: Vec<(AstExpr, AstExpr)>,
}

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
            let values = projection(&touched, position)?;
            let (low, high) = tight_bounds(&values, &self.known)?.ok_or_else(unbounded)?;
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

    /// `None` if the accesses touch nothing.
    pub(super) fn extent<'x>(
        &mut self,
        id: ArrayId,
        accesses: impl Iterator<Item = &'x Access>,
    ) -> Result<Option<Extent>, Rejection> {
        let array = &self.scop[id];
        let Some(mut ranges) = self.ranges(id, accesses)? else { return Ok(None) };
        let row = ranges.drain(..array.pointer_subscripts()).next();
        let mut dimensions = vec![];
        for (stride, (low, high)) in array.strides.iter().zip(&ranges) {
            let step = magnitude(stride.value(&self.known)?);
            dimensions.push((step.clone(), step * (high.clone() - low.clone())));
        }
        let (start, last) = self.sum_range(array.strides.iter().zip(ranges).collect())?;
        let bytes = (self.named(start)?, self.named(last + array.element_bytes.into())?);
        Ok(Some(Extent { bytes, row, dimensions }))
    }

    fn footprint<'x>(
        &mut self,
        id: ArrayId,
        accesses: impl Iterator<Item = &'x Access>,
    ) -> Result<Footprint, Rejection> {
        let (array, written) = (&self.scop[id], self.scop.is_written(id));
        let (from_data, known): (Vec<_>, Vec<_>) = accesses
            .partition(|access| access.subscripts.is_none() && !array.data_offsets.is_empty());
        let mut extent = self.extent(id, known.into_iter())?;
        for access in array.data_offsets.iter().filter(|_| !from_data.is_empty()) {
            let (mut start, mut end) = self.data_range(access)?;
            if let Some(Extent { bytes: (first, last), .. }) = extent {
                (start, end) = (start.with(AstOp::Min, first), end.with(AstOp::Max, last));
            }
            let bytes = (self.named(start)?, self.named(end)?);
            extent = Some(Extent { bytes, row: None, dimensions: vec![] });
        }
        let Some(Extent { bytes: (start, end), row, dimensions }) = extent else {
            return Ok(Footprint::default());
        };
        let (start, end) = (start - array.flipped_bits.into(), end + array.flipped_bits.into());
        let pointers = match (&array.base, row) {
            (Base::Rows { .. }, Some((first, last))) => {
                let bytes = vec![ByteRange { rows: Some((id, first, last)), start, end, written }];
                return Ok(Footprint { bytes, dimensions });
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
        let bytes = pointers.into_iter().map(absolute).collect::<Result<_, Rejection>>()?;
        Ok(Footprint { bytes, dimensions })
    }

    /// The condition that two arrays lie in different columns of a matrix, or `None` unless both may be
    /// parts of one.
    ///
    /// The largest stride of either is taken for the matrix's pitch. Modulo the pitch, an array's bytes
    /// form one run, whose length comes from its smaller strides. Whatever the pitch is, arrays whose
    /// runs are apart share no byte.
    fn in_other_columns(&self, pair: [(ArrayId, &Footprint); 2]) -> Option<AstExpr> {
        let has_rows = |(id, _): &(ArrayId, _)| {
            let strides = &self.scop[*id].strides;
            strides.len() > 1 || strides.iter().any(|stride| stride.as_constant().is_none())
        };
        let is_regular =
            |id: ArrayId| self.scop[id].data_offsets.is_empty() && self.scop[id].flipped_bits == 0;
        let [first, second] = pair.map(|(id, footprint)| match &footprint.bytes[..] {
            [ByteRange { rows: None, start, .. }] if is_regular(id) => Some(start.clone()),
            _ => None,
        });
        let distance = second? - first.filter(|_| pair.iter().any(has_rows))?;
        let dimensions = pair.iter().flat_map(|(_, footprint)| &footprint.dimensions);
        let steps = dimensions.map(|(step, _)| step.clone()).unique();
        let pitch = steps.fold(AstExpr::from(1), |most, step| most.with(AstOp::Max, step));
        let [first_run, second_run] = pair.map(|(id, footprint)| {
            let within_row = |(step, reach): &(AstExpr, AstExpr)| {
                (step.clone() + 1.into()).at_most(pitch.clone()) * reach.clone()
            };
            let element = AstExpr::from(self.scop[id].element_bytes);
            footprint.dimensions.iter().map(within_row).fold(element, |sum, reach| sum + reach)
        });
        let rows = distance.clone().with(AstOp::FloorDiv, pitch.clone());
        let column = distance - rows * pitch.clone();
        Some(AstExpr::all([
            first_run.at_most(column.clone()),
            (column + second_run).at_most(pitch),
        ]))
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
            touched.insert(id, self.footprint(id, accesses)?);
        }
        for id in scop.array_ids() {
            if scop.is_written(id) && !scop[id].hoisted.is_empty() {
                self.hoisted_loads_are_unchanged(id)?;
            }
        }
        let absolute = |id: &ArrayId| {
            touched[id].bytes.iter().filter(|range| range.rows.is_none()).collect_vec()
        };
        let (mut by_ranges, mut by_columns) = (vec![], vec![]);
        for (first, second) in &scop.may_overlap {
            let pairs = absolute(first).into_iter().cartesian_product(absolute(second));
            by_ranges.push(AstExpr::all(pairs.map(are_apart)));
            by_columns.push(self.in_other_columns([first, second].map(|id| (*id, &touched[id]))));
        }
        if by_columns.iter().flatten().count() > MAX_PAIRS_BY_COLUMNS {
            by_columns.fill(None);
        }
        let within = touched
            .keys()
            .filter(|id| scop.is_written(**id))
            .flat_map(|id| absolute(id).into_iter().tuple_combinations());
        let within = within.map(are_apart).collect_vec();
        let by_either = by_ranges.iter().cloned().zip(by_columns).map(|(ranges, columns)| {
            columns.map_or(ranges.clone(), |columns| AstExpr::any([ranges, columns]))
        });
        let by_either = by_either.collect_vec();
        let causes = scop.may_overlap.iter().zip(&by_either).filter_map(|(pair, is_apart)| {
            let ranges = absolute(&pair.0).into_iter().zip(absolute(&pair.1)).next()?;
            Some(overlap_of([&scop[pair.0], &scop[pair.1]], ranges, is_apart))
        });
        let causes = causes.take(MAX_NAMED_PAIRS).collect();
        let tests =
            [by_ranges, by_either].map(|pairs| AstExpr::all([pairs, within.clone()].concat()));
        self.require_either(APART, tests, causes)?;
        let errno = (!scop.may_hold_errno.is_empty()).then(|| self.errno());
        let suspects = scop.may_hold_errno.iter().flat_map(absolute);
        self.require(NOT_ERRNO, AstExpr::all(suspects.cartesian_product(&errno).map(are_apart)))?;
        // Rows are too many to compare in pairs, so they get a step of their own, which sorts them.
        let ranges = touched.into_values().flat_map(|footprint| footprint.bytes);
        let spans = ranges.chain(errno).collect_vec();
        if spans.iter().any(|range| range.rows.is_some()) {
            let check = self.check(APART);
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
        let written = self.footprint(id, writes)?.bytes;
        for load in &scop[id].hoisted {
            let loaded = self.footprint(id, std::iter::once(load))?.bytes;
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
            let step = self.named(magnitude(signed))?;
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

fn magnitude(value: AstExpr) -> AstExpr {
    value.clone().with(AstOp::Max, AstExpr::from(0) - value)
}

/// The condition that one of two ranges ends before the other starts.
fn are_apart((first, second): (&ByteRange, &ByteRange)) -> AstExpr {
    AstExpr::any([
        first.end.clone().at_most(second.start.clone()),
        second.end.clone().at_most(first.start.clone()),
    ])
}

fn overlap_of(
    arrays: [&Array; 2],
    (first, second): (&ByteRange, &ByteRange),
    is_apart: &AstExpr,
) -> Cause {
    let names = match arrays.map(Array::name_for_message) {
        [first, second] if first == second => "two arrays".to_owned(),
        [first, second] => format!("{first} and {second}"),
    };
    let end = first.end.clone().with(AstOp::Min, second.end.clone());
    let bytes = end - first.start.clone().with(AstOp::Max, second.start.clone());
    let cause = Cause::new(is_apart.clone().negated(), &format!("{names} overlapped by "));
    cause.number(bytes.with(AstOp::Max, 0.into())).text(" bytes")
}
