//! Tests that no written range of memory overlaps another range, where rows have pointers of their own.
//!
//! Most tables of rows pass a test that needs no memory: the rows of each written array follow each
//! other, and no other row lies among them. Rows that are only read may be in any order. Otherwise the ranges of all rows go
//! into a [table](super::range_table) that is sorted.

use super::Emitter;
use super::range_table::{ENTRY_BYTES, append, are_apart};
use crate::ast::ByteRange;
use crate::isl::{AstExpr, AstOp};
use crate::llvm::bindings::{Opcode::*, Predicate::*, Value};
use itertools::Itertools;

/// The most rows that the guard sorts.
const MAX_ROWS: i64 = 1 << 21;

/// The first and the last row. A range without rows counts as one row at address zero.
fn rows(range: &ByteRange) -> (AstExpr, AstExpr) {
    range.rows.clone().map_or((0.into(), 0.into()), |(_, first, last)| (first, last))
}

/// The smallest interval of addresses that holds a written range in all its rows.
struct Hull {
    start: Value,
    end: Value,
    /// Whether no row wraps around the address space, and each lies wholly above or below all before it.
    is_orderly: Value,
}

impl Emitter<'_> {
    pub(super) fn ranges_are_apart(&self, ranges: &[ByteRange]) -> Value {
        let b = &self.b;
        let (written, read): (Vec<_>, Vec<_>) = ranges.iter().partition(|range| range.written);
        let hulls = written.into_iter().map(|range| self.hull(range)).collect_vec();
        let pairs = hulls.iter().tuple_combinations();
        let mut tests = pairs
            .map(|(first, second): (&Hull, &Hull)| self.misses(first, second.start, second.end))
            .collect_vec();
        tests.extend(hulls.iter().map(|hull| hull.is_orderly));
        tests.extend(read.into_iter().map(|range| self.rows_miss(range, &hulls)));
        let hulls_are_apart =
            tests.into_iter().fold(b.truth(true), |so_far, test| b.binary(LLVMAnd, so_far, test));
        let sorted = b.when(b.not(hulls_are_apart), || Some(self.are_apart_when_sorted(ranges)));
        b.binary(LLVMOr, hulls_are_apart, sorted.expect("the sweep has a result"))
    }

    /// Calls `visit` with the start and the end of the range in each of its rows.
    fn for_each_row(&self, range: &ByteRange, visit: impl FnOnce(Value, Value)) {
        let (b, (first, last)) = (&self.b, rows(range));
        let last = self.integer(&last);
        let back_edge = b.repeat(
            self.integer(&first),
            |row| b.compare(LLVMIntSLE, row, last),
            |row| {
                let base = range.rows.as_ref().map_or(b.int(0), |(array, ..)| {
                    b.freeze(self.address_number(self.row_pointer(*array, row, None)))
                });
                let [start, end] = [&range.start, &range.end]
                    .map(|end| b.binary(LLVMAdd, base, self.integer(end)));
                visit(start, end);
                b.binary(LLVMAdd, row, b.int(1))
            },
        );
        b.keep_rolled(back_edge);
    }

    /// Whether the bytes from `start` to `end` lie outside `hull`.
    fn misses(&self, hull: &Hull, start: Value, end: Value) -> Value {
        let b = &self.b;
        b.binary(
            LLVMOr,
            b.compare(LLVMIntULE, hull.end, start),
            b.compare(LLVMIntULE, end, hull.start),
        )
    }

    /// Whether each row of a range lies outside all `hulls`, and does not wrap around the address space.
    fn rows_miss(&self, range: &ByteRange, hulls: &[Hull]) -> Value {
        let b = &self.b;
        let all_miss = b.variable(b.truth(true));
        self.for_each_row(range, |start, end| {
            let tests = hulls
                .iter()
                .map(|hull| self.misses(hull, start, end))
                .chain([b.compare(LLVMIntULE, start, end)]);
            all_miss
                .set(tests.fold(all_miss.get(), |so_far, test| b.binary(LLVMAnd, so_far, test)));
        });
        all_miss.get()
    }

    fn hull(&self, range: &ByteRange) -> Hull {
        let b = &self.b;
        let [lowest, highest] = [-1, 0].map(|bound| b.variable(b.int(bound)));
        let is_orderly = b.variable(b.truth(true));
        let so_far =
            || Hull { start: lowest.get(), end: highest.get(), is_orderly: is_orderly.get() };
        self.for_each_row(range, |start, end| {
            let fits = b.binary(
                LLVMAnd,
                b.compare(LLVMIntULE, start, end),
                self.misses(&so_far(), start, end),
            );
            is_orderly.set(b.binary(LLVMAnd, is_orderly.get(), fits));
            lowest.set(b.intrinsic("umin", &[lowest.get(), start]));
            highest.set(b.intrinsic("umax", &[highest.get(), end]));
        });
        so_far()
    }

    /// The exact test. It also fails if there are too many rows, or no memory to sort them in.
    fn are_apart_when_sorted(&self, ranges: &[ByteRange]) -> Value {
        let b = &self.b;
        let count_of = |(first, last): (AstExpr, AstExpr)| {
            (last - first + 1.into()).with(AstOp::Max, 0.into())
        };
        let counts = ranges.iter().map(rows).map(count_of);
        let count = self.integer(&counts.fold(0.into(), |sum: AstExpr, count| sum + count));
        let apart = b.when(b.compare(LLVMIntSLE, count, b.int(MAX_ROWS)), || {
            let table_bytes = b.binary(LLVMMul, count, b.int(ENTRY_BYTES));
            let scratch = self.borrow_scratch(b.binary(LLVMAdd, table_bytes, table_bytes));
            b.when(scratch.exists, || {
                let filled = b.variable(b.int(0));
                for range in ranges {
                    self.for_each_row(range, |start, end| {
                        append(
                            b,
                            scratch.start,
                            filled,
                            [start, end, b.int(-i64::from(range.written))],
                        );
                    });
                }
                let types = [b.pointer(), b.pointer(), b.word()];
                let test = self.shared_helper("sort", b.truth(true).ty(), &types, |b, given| {
                    Some(are_apart(b, given[0], given[1], given[2]))
                });
                let spare = b.offset(scratch.start, table_bytes);
                let apart = b.call(test, &[scratch.start, spare, count]);
                self.return_scratch(scratch);
                Some(apart)
            })
        });
        apart.expect("the sweep has a result")
    }
}
