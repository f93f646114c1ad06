//! The option `trace`: counts how often each version of a nest runs and which checks fail, and prints
//! one line for the nest when the program exits.

use super::{Emitter, Replacement, system};
use crate::llvm::bindings::{Builder, Function, Opcode::*, Predicate::*, Value, Variable};
use itertools::Itertools;

// The indices of the counters. The program's checks have one each, after `OVERFLOW`.
const FAST: usize = 0;
const ORIGINAL: usize = 1;
const OVERFLOW: usize = 2;
const OVERFLOW_CHECK: &str = "the guard's arithmetic fits in 64 bits";

pub(super) struct Trace {
    /// The global array of counters.
    counts: Value,
    /// The checks of all the nest's versions.
    checks: Vec<&'static str>,
    /// The destructor that prints them.
    pub report: Function,
}

/// A line of text that the generated code builds backwards, since division yields a number's last
/// digit first. It calls nothing like `printf`: the program may have its own function of that name.
struct Line<'b> {
    b: &'b Builder,
    end: Value,
    start: Variable<'b>,
}

impl<'b> Line<'b> {
    fn new(b: &'b Builder, capacity: i64) -> Self {
        let end = b.offset(b.slot(capacity, 1), b.int(capacity));
        Line { b, end, start: b.variable(end) }
    }

    fn prepend_byte(&self, byte: Value) {
        self.start.set(self.b.offset(self.start.get(), self.b.int(-1)));
        self.b.store(byte, self.start.get(), 1);
    }

    fn prepend_text(&self, text: &str) {
        let b = self.b;
        let (bytes, remaining) = (b.text(text), b.variable(b.int(text.len() as i64)));
        let copy_one = || {
            remaining.add(-1);
            self.prepend_byte(b.load(b.module.integer(8), b.offset(bytes, remaining.get()), 1));
        };
        b.while_loop(|| b.is_nonzero(remaining.get()), copy_one);
    }

    fn prepend_number(&self, number: Value) {
        let b = self.b;
        let (rest, end) = (b.variable(number), self.start.get());
        let has_digits = || {
            b.binary(LLVMOr, b.is_nonzero(rest.get()), b.compare(LLVMIntEQ, self.start.get(), end))
        };
        b.while_loop(has_digits, || {
            let digit =
                b.binary(LLVMAdd, b.binary(LLVMURem, rest.get(), b.size(10)), b.size(b'0'.into()));
            self.prepend_byte(b.resize(digit, b.module.integer(8), false));
            rest.set(b.binary(LLVMUDiv, rest.get(), b.size(10)));
        });
    }
}

impl Trace {
    pub fn new(emitter: &Emitter<'_>, nest: &str, versions: &[Replacement<'_>]) -> Self {
        let own_checks = versions.iter().flat_map(|version| &version.program.checks).copied();
        let checks = [OVERFLOW_CHECK].into_iter().chain(own_checks).unique().collect_vec();
        let report = emitter.helper("trace", emitter.b.void(), &[]);
        let b = &report.b;
        let trace = Trace {
            counts: b.counters(OVERFLOW + checks.len()),
            checks: checks.clone(),
            report: b.function,
        };
        let count = |index| b.load(b.size_type(), trace.counter(b, index), 4);
        // Each part has room for its two numbers and the words around them.
        let capacity: usize = checks.iter().chain([&nest]).map(|part| part.len() + 80).sum();
        let line = Line::new(b, capacity as i64);
        line.prepend_text("\n");
        for (index, check) in checks.iter().enumerate().rev() {
            b.only_if(b.is_nonzero(count(OVERFLOW + index)), || {
                line.prepend_text(&format!(": {check}"));
                line.prepend_number(count(OVERFLOW + index));
                line.prepend_text("; failed ");
            });
        }
        line.prepend_number(count(ORIGINAL));
        line.prepend_text(", original ");
        line.prepend_number(count(FAST));
        line.prepend_text(&format!("scoptile: {nest}: fast "));
        let length = b.binary(LLVMSub, b.address_of(line.end), b.address_of(line.start.get()));
        system::print(b, emitter.context.platform, line.start.get(), length);
        b.finish(None);
        trace
    }

    fn counter(&self, b: &Builder, index: usize) -> Value {
        b.advance(self.counts, b.size_type(), b.int(index as i64))
    }

    pub fn count_fast(&self, b: &Builder) {
        b.fetch_add(self.counter(b, FAST), b.size(1));
    }

    pub fn count_original(&self, b: &Builder) {
        b.fetch_add(self.counter(b, ORIGINAL), b.size(1));
    }

    /// Counts a run of the original loops, and the `check` that caused it. `None` stands for an overflow
    /// that was found outside any check.
    pub fn count_failure(&self, b: &Builder, check: Option<&str>) {
        self.count_original(b);
        let position = self.checks.iter().position(|known| Some(*known) == check);
        b.fetch_add(self.counter(b, OVERFLOW + position.unwrap_or(0)), b.size(1));
    }
}
