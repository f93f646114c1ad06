//! Tests that no written range of memory overlaps another range, where rows have pointers of their own.
//!
//! Most tables of rows pass a test that needs no memory: the rows of each written array follow each
//! other, and no other row lies among them. Rows that are only read may be in any order. Otherwise the ranges of all rows are
//! sorted by their start, and one sweep finds any overlap. The sort is a natural merge sort, so it takes
//! linear time for arrays whose rows were allocated in turn.

use super::Emitter;
use crate::ast::ByteRange;
use crate::isl::{AstExpr, AstOp};
use crate::llvm::bindings::{Opcode::*, Predicate::*, Value, Variable};
use itertools::Itertools;

/// An entry of the table that is sorted has three words: a range's start, its end, and a mask that is
/// all ones if the range is written.
const FIELDS: i64 = 3;
const ENTRY_BYTES: i64 = 8 * FIELDS;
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
                        self.append(
                            scratch.start,
                            filled,
                            [start, end, b.int(-i64::from(range.written))],
                        );
                    });
                }
                let sorted = self.sort(scratch.start, b.offset(scratch.start, table_bytes), count);
                let apart = self.sweep(sorted, count);
                self.return_scratch(scratch);
                Some(apart)
            })
        });
        apart.expect("the sweep has a result")
    }

    fn entry_field(&self, table: Value, index: Value, field: i64) -> Value {
        let b = &self.b;
        b.offset(
            table,
            b.binary(LLVMAdd, b.binary(LLVMMul, index, b.int(ENTRY_BYTES)), b.int(8 * field)),
        )
    }

    fn entry(&self, table: Value, index: Value) -> [Value; FIELDS as usize] {
        [0, 1, 2].map(|field| self.b.load(self.b.word(), self.entry_field(table, index, field), 8))
    }

    /// Stores `entry` at the index `filled`, and advances that.
    fn append(&self, table: Value, filled: Variable<'_>, entry: [Value; FIELDS as usize]) {
        for (field, value) in (0..).zip(entry) {
            self.b.store(value, self.entry_field(table, filled.get(), field), 8);
        }
        filled.add(1);
    }

    /// A natural merge sort between two tables. Returns the one that ends up sorted.
    fn sort(&self, table: Value, spare: Value, count: Value) -> Value {
        let b = &self.b;
        let (from, to, merges) = (b.variable(table), b.variable(spare), b.variable(b.int(2)));
        let pass = || {
            let (source, filled) = (from.get(), b.variable(b.int(0)));
            merges.set(b.int(0));
            b.while_loop(
                || b.compare(LLVMIntSLT, filled.get(), count),
                || {
                    let middle = self.end_of_run(source, filled.get(), count);
                    let end = self.end_of_run(source, middle, count);
                    self.merge(source, to.get(), filled, middle, end);
                    merges.add(1);
                },
            );
            from.set(to.get());
            to.set(source);
        };
        b.while_loop(|| b.compare(LLVMIntSGT, merges.get(), b.int(1)), pass);
        from.get()
    }

    /// The index at which the ascending entries from `first` on end.
    fn end_of_run(&self, table: Value, first: Value, count: Value) -> Value {
        let b = &self.b;
        let (index, previous) = (b.variable(first), b.variable(b.int(0)));
        let start = || self.entry(table, index.get())[0];
        let ascends = || {
            let is_entry = b.compare(LLVMIntSLT, index.get(), count);
            let ascends = b.when(is_entry, || Some(b.compare(LLVMIntULE, previous.get(), start())));
            ascends.expect("a comparison has a value")
        };
        b.while_loop(ascends, || {
            previous.set(start());
            index.add(1);
        });
        index.get()
    }

    /// Merges the runs from `filled` to `middle` and from there to `end` into the same part of `to`.
    fn merge(&self, from: Value, to: Value, filled: Variable<'_>, middle: Value, end: Value) {
        let b = &self.b;
        let (left, right) = (b.variable(filled.get()), b.variable(middle));
        let step = || {
            let has_left = b.compare(LLVMIntSLT, left.get(), middle);
            let has_right = b.compare(LLVMIntSLT, right.get(), end);
            let is_lower = b.when(b.binary(LLVMAnd, has_left, has_right), || {
                let [first, second] = [left, right].map(|index| self.entry(from, index.get())[0]);
                Some(b.compare(LLVMIntULE, first, second))
            });
            let takes_left =
                b.binary(LLVMOr, b.not(has_right), is_lower.expect("a comparison has a value"));
            self.append(
                to,
                filled,
                self.entry(from, b.select(takes_left, left.get(), right.get())),
            );
            for (index, advances) in [(left, takes_left), (right, b.not(takes_left))] {
                index.set(b.binary(LLVMAdd, index.get(), b.resize(advances, b.word(), false)));
            }
        };
        b.while_loop(|| b.compare(LLVMIntSLT, filled.get(), end), step);
    }

    /// Whether no written range overlaps another, and none wraps, in a table that is sorted by start.
    fn sweep(&self, table: Value, count: Value) -> Value {
        let b = &self.b;
        // How far any range reaches so far, and how far a written one does.
        let [index, any_reach, written_reach] = [(); 3].map(|()| b.variable(b.int(0)));
        let found_overlap = b.variable(b.truth(false));
        let umax = |first, second| b.intrinsic("umax", &[first, second]);
        let step = || {
            let [start, end, written] = self.entry(table, index.get());
            // A written range must start past all earlier ones, and any other past the written ones.
            let earliest_start =
                umax(written_reach.get(), b.binary(LLVMAnd, any_reach.get(), written));
            let wraps = b.compare(LLVMIntULT, end, start);
            let overlaps = b.binary(LLVMOr, b.compare(LLVMIntULT, start, earliest_start), wraps);
            found_overlap.set(b.binary(LLVMOr, found_overlap.get(), overlaps));
            any_reach.set(umax(any_reach.get(), end));
            written_reach.set(umax(written_reach.get(), b.binary(LLVMAnd, end, written)));
            index.add(1);
        };
        b.while_loop(|| b.compare(LLVMIntSLT, index.get(), count), step);
        b.not(found_overlap.get())
    }
}
