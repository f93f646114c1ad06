//! The option `record`: has the source's own loops count their iterations, for a profile.
//!
//! ```text
//! for (i …) {                       for (i …) {
//!   for (j …) if (c) …;      =>       longest = max(longest, trips);  trips = 0;
//! }                                   for (j …) { if (c) { taken++; … }  trips++; }
//!                                   }
//!                                   add the counts to those of calls of about this size;
//! ```
//!
//! [`scoptile_formats::counts`] describes the table, which the program prints as it exits.

use super::line::{Line, NUMBER_BYTES};
use super::{Emitted, helper, validate};
use crate::llvm::bindings::{Builder, Function, Opcode::*, Predicate::*, Value};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::Region;
use crate::llvm::host::{marks::DONE, platform::Platform};
use crate::scop::Rejection;
use itertools::Itertools;
use scoptile_formats::counts::{CLASSES, LEADING_WORDS};
use std::path::Path;

pub struct Recorded<'a> {
    pub region: &'a Region,
    /// What its line starts with.
    pub label: String,
}

/// On an error, the copy must be dropped.
pub fn record_loops(
    copy: &mut PrivateCopy,
    regions: &[Recorded<'_>],
    file: &Path,
) -> Result<Emitted, Rejection> {
    let (function, analyses, user) = (copy.function, copy.analyses, copy.original);
    let platform = Platform::of(user, analyses);
    let (mut added, mut destructors) = (vec![], vec![]);
    let b = Builder::new(function);
    for Recorded { region, label } in regions {
        let words = LEADING_WORDS + region.loops.len();
        let table = b.counters(CLASSES * words);
        let [add, print] =
            [("add", &[b.pointer()][..]), ("print", &[])].map(|(role, parameters)| {
                helper::define(&b, user, &format!("scoptile.{role}"), b.void(), parameters)
            });
        count_in_region(&b, copy, region, add);
        write_addition(&Builder::new(add), table, words);
        write_printer(&Builder::new(print), (table, CLASSES * words), label, platform, file);
        region.loops.iter().for_each(|counted| counted.add_tag(DONE));
        added.extend([add, print]);
        destructors.push(print);
    }
    drop(b);
    analyses.invalidate(function);
    added.iter().for_each(|helper| copy.register_function(*helper));
    validate(function, &added)?;
    Ok(Emitted { user, destructors, has_effects: true })
}

/// Adds no block, so the analyses stay true. At the region's end, `add` gets the words of this call.
fn count_in_region(b: &Builder, copy: &PrivateCopy, region: &Region, add: Function) {
    b.insert_before(copy.function.first_after_locals());
    let counter = || b.variable(b.size(0));
    let [iterations, taken, offered] = [(); 3].map(|()| counter());
    let loops = region.loops.iter().map(|_| [counter(), counter()]).collect_vec();
    let end_run = |index: usize| {
        let [trips, longest] = loops[index];
        longest.set(b.intrinsic("umax", &[longest.get(), trips.get()]));
        iterations.set(b.binary(LLVMAdd, iterations.get(), trips.get()));
        trips.set(b.size(0));
    };
    for (index, counted) in region.loops.iter().enumerate() {
        for from in counted.header().predecessors() {
            b.insert_before(from.terminator());
            match copy.analyses.contains(*counted, from) {
                true => loops[index][0].add(1),
                false => end_run(index),
            }
        }
    }
    for (block, count) in
        region.main_condition(copy.analyses).into_iter().flatten().zip([taken, offered])
    {
        b.insert_before(block.terminator());
        count.add(1);
    }
    b.insert_before(region.last().instructions()[region.last().phis().count()]);
    (0..loops.len()).for_each(end_run);
    let call = b.slot(8 * (LEADING_WORDS + loops.len()) as i64, 8);
    b.store(b.size(1), call, 4);
    let counts = [iterations, taken, offered].into_iter().chain(loops.iter().map(|pair| pair[1]));
    for (index, count) in (1..).zip(counts) {
        b.store(count.get(), word(b, call, b.size(index)), 4);
        count.set(b.size(0));
    }
    b.join_funclet(b.call(add, &[call]));
}

fn word(b: &Builder, base: Value, index: Value) -> Value {
    b.advance(base, b.size_type(), index)
}

/// Threads may lose each other's counts, which does little to the means.
fn write_addition(b: &Builder, table: Value, words: usize) {
    let (call, size) = (b.function.parameters()[0], b.size_type());
    let iterations = b.load(size, word(b, call, b.size(1)), 4);
    b.only_if(b.is_nonzero(iterations), || {
        let width = b.size(b.module.pointer_bits().into());
        let bits = b.binary(LLVMSub, width, b.intrinsic("ctlz", &[iterations, b.truth(true)]));
        let class = b.binary(LLVMLShr, bits, b.size(1));
        let class = b.intrinsic("umin", &[class, b.size(CLASSES as i64 - 1)]);
        let row = word(b, table, b.binary(LLVMMul, class, b.size(words as i64)));
        for index in (0..words as i64).map(|index| b.size(index)) {
            let [sum, part] = [row, call].map(|base| b.load(size, word(b, base, index), 4));
            b.store(b.binary(LLVMAdd, sum, part), word(b, row, index), 4);
        }
    });
    b.finish(None);
}

fn write_printer(
    b: &Builder,
    (table, words): (Value, usize),
    label: &str,
    platform: Platform,
    file: &Path,
) {
    let (line, left) =
        (Line::new(b, label.len() + words * NUMBER_BYTES), b.variable(b.size(words as i64)));
    b.while_loop(
        || b.compare(LLVMIntNE, left.get(), b.size(0)),
        || {
            left.add(-1);
            line.prepend_text(" ");
            line.prepend_number(b.load(b.size_type(), word(b, table, left.get()), 4));
        },
    );
    line.prepend_text(label);
    line.print(platform, Some(file));
    b.finish(None);
}
