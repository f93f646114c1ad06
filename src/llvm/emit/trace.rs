//! Counts how often each version of a nest runs, and prints that when the program exits.

use super::Emitter;
use super::builder::{Builder, Predicate};
use crate::llvm::ir::{Function, Value};

const FAST: usize = 0;
const ORIGINAL: usize = 1;
const OVERFLOW: usize = 2;
const FIRST_CHECK: usize = 3;

pub(super) struct Trace {
    counts: Value,
    pub report: Function,
}

impl Trace {
    pub fn new(emitter: &Emitter<'_>, nest: &str) -> Self {
        let checks = &emitter.nest.program.checks;
        let report = emitter.helper("trace", emitter.b.void(), &[]);
        let b = &report.b;
        let trace = Trace { counts: b.counters(FIRST_CHECK + checks.len()), report: b.function };
        let int = b.module.integer(32);
        let count = |index| b.load(b.word(), trace.counter(b, index), 8);
        // `dprintf` needs no `stderr`, whose symbol differs between C libraries.
        let print = |format: &str, arguments: &[Value]| {
            Some(b.call_external(
                "dprintf",
                int,
                &[&[int.constant(2), b.text(format)], arguments].concat(),
                Some(2),
            ))
        };
        print(
            "scoptile: %s: fast %llu, original %llu",
            &[b.text(nest), count(FAST), count(ORIGINAL)],
        );
        for (index, check) in
            (OVERFLOW..).zip(["the guard's arithmetic fits in 64 bits"].iter().chain(checks))
        {
            b.when(b.compare(Predicate::LLVMIntNE, count(index), b.int(0)), || {
                print("; failed %llu: %s", &[count(index), b.text(check)])
            });
        }
        print("\n", &[]);
        b.finish(None);
        trace
    }

    fn counter(&self, b: &Builder, index: usize) -> Value {
        b.advance(self.counts, b.word(), b.int(index as i64))
    }

    pub fn count_fast(&self, b: &Builder) {
        b.fetch_add(self.counter(b, FAST), b.int(1));
    }

    /// `None` stands for an overflow that no check has seen.
    pub fn count_failure(&self, b: &Builder, check: Option<usize>) {
        b.fetch_add(self.counter(b, ORIGINAL), b.int(1));
        b.fetch_add(self.counter(b, check.map_or(OVERFLOW, |check| FIRST_CHECK + check)), b.int(1));
    }
}
