//! Finds an overlap in a table of ranges of memory: they are sorted by their start, and then swept once.
//!
//! The sort is a natural merge sort, so it takes linear time for arrays whose rows were allocated in turn.

use crate::llvm::bindings::{Builder, Opcode::*, Predicate::*, Value, Variable};

/// An entry of the table has three words: a range's start, its end, and a mask that is
/// all ones if the range is written.
const FIELDS: i64 = 3;
pub(super) const ENTRY_BYTES: i64 = 8 * FIELDS;

/// Whether no written range among the `count` in `table` overlaps another. `spare` is as large as the table.
pub(super) fn are_apart(b: &Builder, table: Value, spare: Value, count: Value) -> Value {
    sweep(b, sort(b, table, spare, count), count)
}

fn entry_field(b: &Builder, table: Value, index: Value, field: i64) -> Value {
    b.offset(
        table,
        b.binary(LLVMAdd, b.binary(LLVMMul, index, b.int(ENTRY_BYTES)), b.int(8 * field)),
    )
}

fn entry(b: &Builder, table: Value, index: Value) -> [Value; FIELDS as usize] {
    [0, 1, 2].map(|field| b.load(b.word(), entry_field(b, table, index, field), 8))
}

/// Stores `entry` at the index `filled`, and advances that.
pub(super) fn append(
    b: &Builder,
    table: Value,
    filled: Variable<'_>,
    entry: [Value; FIELDS as usize],
) {
    for (field, value) in (0..).zip(entry) {
        b.store(value, entry_field(b, table, filled.get(), field), 8);
    }
    filled.add(1);
}

/// A natural merge sort between two tables. Returns the one that ends up sorted.
fn sort(b: &Builder, table: Value, spare: Value, count: Value) -> Value {
    let (from, to, merges) = (b.variable(table), b.variable(spare), b.variable(b.int(2)));
    let pass = || {
        let (source, filled) = (from.get(), b.variable(b.int(0)));
        merges.set(b.int(0));
        b.while_loop(
            || b.compare(LLVMIntSLT, filled.get(), count),
            || {
                let middle = end_of_run(b, source, filled.get(), count);
                let end = end_of_run(b, source, middle, count);
                merge(b, source, to.get(), filled, middle, end);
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
fn end_of_run(b: &Builder, table: Value, first: Value, count: Value) -> Value {
    let (index, previous) = (b.variable(first), b.variable(b.int(0)));
    let start = || entry(b, table, index.get())[0];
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
fn merge(b: &Builder, from: Value, to: Value, filled: Variable<'_>, middle: Value, end: Value) {
    let (left, right) = (b.variable(filled.get()), b.variable(middle));
    let step = || {
        let has_left = b.compare(LLVMIntSLT, left.get(), middle);
        let has_right = b.compare(LLVMIntSLT, right.get(), end);
        let is_lower = b.when(b.binary(LLVMAnd, has_left, has_right), || {
            let [first, second] = [left, right].map(|index| entry(b, from, index.get())[0]);
            Some(b.compare(LLVMIntULE, first, second))
        });
        let takes_left =
            b.binary(LLVMOr, b.not(has_right), is_lower.expect("a comparison has a value"));
        append(b, to, filled, entry(b, from, b.select(takes_left, left.get(), right.get())));
        for (index, advances) in [(left, takes_left), (right, b.not(takes_left))] {
            index.set(b.binary(LLVMAdd, index.get(), b.resize(advances, b.word(), false)));
        }
    };
    b.while_loop(|| b.compare(LLVMIntSLT, filled.get(), end), step);
}

/// Whether no written range overlaps another, and none wraps, in a table that is sorted by start.
fn sweep(b: &Builder, table: Value, count: Value) -> Value {
    // How far any range reaches so far, and how far a written one does.
    let [index, any_reach, written_reach] = [(); 3].map(|()| b.variable(b.int(0)));
    let found_overlap = b.variable(b.truth(false));
    let umax = |first, second| b.intrinsic("umax", &[first, second]);
    let step = || {
        let [start, end, written] = entry(b, table, index.get());
        // A written range must start past all earlier ones, and any other past the written ones.
        let earliest_start = umax(written_reach.get(), b.binary(LLVMAnd, any_reach.get(), written));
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
