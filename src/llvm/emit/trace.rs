//! The option `trace`: counts how often each version of a nest runs and which checks fail, and prints
//! one line for the nest when the program exits.
//!
//! The user's function gets nothing but calls that the inliner takes to be free. So it is inlined as it
//! would be without the option, and no verdict changes.

use super::call::Site;
use super::line::{Line, NUMBER_BYTES};
use super::{Emitter, Replacement};
use crate::ast::{Cause, MAX_NUMBERS, Step};
use crate::llvm::bindings::{Block, Builder, Function, Opcode::*, Value};
use itertools::Itertools;
use std::path::PathBuf;

// The indices of the counters.
const FAST: usize = 0;
const ORIGINAL: usize = 1;
const TICKS: usize = 2;
/// From here on each message has a counter, and then the numbers of its last failure.
const MESSAGES: usize = 3;

const OVERFLOW: &str = "the guard's arithmetic did not fit in 64 bits";
const OTHER_CPU: &str = "the CPU lacks the instructions that its fast versions use";

/// Where and how a nest's line is printed.
#[derive(Clone)]
pub struct Tracing {
    /// What comes before `fast N, original M`.
    pub label: String,
    /// If `None`, it is standard error.
    pub file: Option<PathBuf>,
    /// Whether the line starts with the ticks of the clock that the nest has taken.
    pub is_timed: bool,
}

pub(super) struct Trace {
    /// The global array of counters.
    counts: Value,
    /// The [words](Cause::words) for all failures of all the nest's versions.
    messages: Vec<Vec<String>>,
    /// The destructor that prints them.
    pub report: Function,
}

impl Trace {
    pub fn new(emitter: &Emitter<'_>, tracing: &Tracing, versions: &[Replacement<'_>]) -> Self {
        let programs = versions.iter().map(|version| version.program);
        let checks =
            programs.clone().flat_map(|program| &program.checks).map(|check| check.failure);
        let plain =
            [OVERFLOW, OTHER_CPU].into_iter().chain(checks).map(|text| vec![text.to_owned()]);
        let steps = programs.flat_map(|program| program.entry.iter().chain(&program.guard));
        let detailed = steps.flat_map(Step::causes).map(|cause| cause.words.clone());
        let messages = plain.chain(detailed).unique().collect_vec();
        let b = &emitter.helper("trace", emitter.b.void(), &[]).b;
        let trace =
            Trace { counts: b.counters(place(messages.len())), messages, report: b.function };
        let count = |index| b.load(b.size_type(), trace.counter(b, index), 4);

        let words = trace.messages.iter().flatten().chain([&tracing.label]);
        let line = Line::new(b, words.map(|words| words.len() + 4 * NUMBER_BYTES).sum());
        for (index, words) in trace.messages.iter().enumerate().rev() {
            b.only_if(b.is_nonzero(count(place(index))), || {
                for (position, text) in words.iter().enumerate().skip(1).rev() {
                    line.prepend_text(text);
                    line.prepend_signed(count(place(index) + position));
                }
                line.prepend_text(&format!(": {}", words[0]));
                line.prepend_number(count(place(index)));
                line.prepend_text("; failed ");
            });
        }
        line.prepend_number(count(ORIGINAL));
        line.prepend_text(", original ");
        line.prepend_number(count(FAST));
        line.prepend_text("fast ");
        if tracing.is_timed {
            line.prepend_text(" ");
            line.prepend_number(count(TICKS));
        }
        line.prepend_text(&tracing.label);
        line.print(emitter.context.platform, tracing.file.as_deref());
        b.finish(None);
        trace
    }

    fn counter(&self, b: &Builder, index: usize) -> Value {
        b.advance(self.counts, b.size_type(), b.int(index as i64))
    }

    pub fn count_fast(&self, b: &Builder) {
        b.fetch_add(self.counter(b, FAST), b.size(1));
    }

    /// Counts a run of the original loops that a trial has asked for.
    pub fn count_lost_trial(&self, emitter: &Emitter<'_>) {
        let b = &emitter.helper("count", emitter.b.void(), &[]).b;
        b.fetch_add(self.counter(b, ORIGINAL), b.size(1));
        b.finish(None);
        emitter.call_for_free(b.function, &[]);
    }

    /// Counts a run of the original loops, under the first of the `causes` that applies, or else under the
    /// `failure` of the check. `None` stands for an overflow that was found outside any check.
    pub fn count_failure(&self, emitter: &Emitter<'_>, failure: Option<&str>, causes: &[Cause]) {
        let (b, done) = (&emitter.b, emitter.b.block());
        for cause in causes {
            let (applies, next) = (b.block(), b.block());
            b.branch(b.freeze(emitter.condition(&cause.when)), applies, next);
            b.enter(applies);
            let numbers = cause.numbers.iter().map(|number| emitter.integer(number));
            self.count_message(b, &cause.words, &numbers.collect_vec());
            b.jump(done);
            b.enter(next);
        }
        self.count_message(b, &[failure.unwrap_or(OVERFLOW).to_owned()], &[]);
        b.jump(done);
        b.enter(done);
    }

    fn count_message(&self, b: &Builder, words: &[String], numbers: &[Value]) {
        let first = place(self.messages.iter().position(|known| known == words).unwrap_or(0));
        for index in [ORIGINAL, first] {
            b.fetch_add(self.counter(b, index), b.size(1));
        }
        for (index, number) in (first + 1..).zip(numbers) {
            b.exchange(self.counter(b, index), b.resize(b.freeze(*number), b.size_type(), true));
        }
    }

    /// For a call whose sizes suit none of the `versions`: calls a function that repeats the tests of the first
    /// version for this CPU, and counts the one that fails.
    pub fn count_other_sizes(&self, versions: &[Emitter<'_>], site: &Site) {
        let caller = &versions[0];
        let inputs = site.inputs.concat().into_iter().unique().collect_vec();
        let explain = caller.helper("explain", caller.b.void(), &caller.types_of(&inputs));
        let received = explain.receive(&inputs);
        let mut block = explain.b.current();
        for (version, own) in versions.iter().zip(&site.inputs) {
            let tests =
                Emitter::new(explain.b.function, version.nest, version.scopes, version.context);
            let (b, entry) = (&tests.b, &version.nest.program.entry);
            let own = own.iter().map(|input| {
                (input.0, received[inputs.iter().position(|known| known == input).unwrap_or(0)])
            });
            b.enter(block);
            block = b.block();
            if let Some(at) = entry.iter().position(|step| matches!(step, Step::CpuLevel)) {
                tests.guard(&entry[at..at + 2], &Default::default(), None, &|| b.jump(block));
            }
            tests.guard(entry, &own.collect(), Some(self), &|| b.finish(None));
            b.jump(block);
        }
        explain.b.enter(block);
        self.count_message(&explain.b, &[OTHER_CPU.to_owned()], &[]);
        explain.b.finish(None);
        explain.add_debug_info();
        caller.call_for_free(explain.b.function, &caller.send(&inputs));
    }

    /// Adds up the time from the builder's position to `tail`. Other paths may join the nest's there, so the
    /// start is zero while the clock does not run.
    pub fn time_until(&self, b: &Builder, tail: Block) {
        let (start, elsewhere) = (b.slot(8, 8), Builder::new(b.function));
        b.store(b.clock(), start, 8);
        elsewhere.insert_before(b.function.first_after_locals());
        elsewhere.store(b.int(0), start, 8);
        let b = &elsewhere;
        b.insert_before(tail.instructions()[0]);
        let since = b.load(b.word(), start, 8);
        let ticks = b.select(b.is_nonzero(since), b.binary(LLVMSub, b.clock(), since), b.int(0));
        b.fetch_add(self.counter(b, TICKS), b.resize(ticks, b.size_type(), false));
        b.store(b.int(0), start, 8);
    }
}

/// The index of a message's counter.
fn place(message: usize) -> usize {
    MESSAGES + message * (1 + MAX_NUMBERS)
}
