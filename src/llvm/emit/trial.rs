//! The trial: the program times a fast version against the original loops, and keeps the winner.
//!
//! No model knows how often a condition holds, or whether a guard will pass. But both versions give the
//! same bits, so the program can find out. Calls of about the same sizes share an *entry* in a table:
//!
//! ```text
//! entry = &table[class of the sizes];  order = entry->order;  start = clock();
//! if (start >= order) remember entry, start, ...;   // time this call
//! if (order & 1) fast version; else original loops;
//! if (remembered) record(...);
//! ```
//!
//! An *order* is a deadline whose lowest bit says which version to run. Until the deadline a call writes
//! nothing. After it, `record` takes the entry through the [`steps`] of a round, and sets the next deadline
//! far enough ahead for the round's cost to be a small share of the time. So a verdict ages.
//!
//! Threads share the table by relaxed atomics. A race can spoil a timing, which costs only speed.

use super::Emitter;
use crate::ast::Trial;
use crate::llvm::bindings::{Block, Builder, Function, Opcode::*, Predicate::*, Value};

const CLASSES: i64 = 16;
/// An entry fills a cache line.
const ENTRY_WORDS: i64 = 8;

/// The words of an entry.
#[derive(Clone, Copy)]
enum Entry {
    Order,
    Step,
    /// 1 if the fast version is the present winner.
    Winner,
    /// The least cost in this round: of the winner, and of the challenger.
    WinnerCost,
    ChallengerCost,
    /// How many rounds in a row the winner has won.
    Streak,
}

/// The words that a timed call remembers on its stack.
#[derive(Clone, Copy)]
enum Call {
    /// The address of its entry. It is null unless the call is being timed.
    Entry,
    Start,
    Work,
    Patience,
    IsFast,
}
const CALL_WORDS: i64 = 5;

/// What the next timed call of an entry is for. The first two come only once: they warm the caches, and
/// find out how long a call takes. Each version is then timed twice, since one timing may be disturbed.
mod steps {
    pub const WARM_UP: i64 = 0;
    pub const CALIBRATE: i64 = 1;
    pub const WINNER: i64 = 2;
    pub const CHALLENGER: i64 = 4;
    pub const LAST: i64 = 5;
}

/// A cost is the clock's ticks for each unit of work, in fixed point.
const FRACTION_BITS: i64 = 16;
/// Anything longer is taken for a clock that has jumped.
const MAX_TICKS: i64 = 1 << 40;
/// A call of so many ticks hardly notices cold caches, so one timing shows a clear loss.
const LONG_CALL: i64 = 1 << 20;
/// The next round comes after this many times what one call of the loser wastes. That doubles with each
/// round that the winner wins, up to so many times.
const WAIT_PER_LOSS: i64 = 96;
const MAX_DOUBLINGS: i64 = 5;

fn word(b: &Builder, base: Value, index: i64) -> Value {
    b.offset(base, b.int(8 * index))
}

/// The trials of one nest's versions.
pub(super) struct Stopwatch {
    /// The stack slot for a [`Call`].
    call: Value,
    record: Function,
}

impl Stopwatch {
    /// The builder must be in front of the nest.
    pub fn new(emitter: &Emitter<'_>) -> Self {
        let b = &emitter.b;
        let record = emitter.shared_helper("trial", b.void(), &[b.pointer()], |b, parameters| {
            b.function.add_attribute("cold");
            write_record(b, parameters[0]);
            None
        });
        let stopwatch = Stopwatch { call: b.slot(8 * CALL_WORDS, 8), record };
        // Other paths may join the nest's at its end, and the nest may have been left by a jump last time.
        let at_entry = Builder::new(b.function);
        at_entry.insert_before(b.function.first_after_locals());
        [&at_entry, b].into_iter().for_each(|b| stopwatch.reset(b));
        stopwatch
    }

    fn reset(&self, b: &Builder) {
        b.store(b.pointer().zero(), self.call, 8);
    }

    /// Returns whether this call is to run the fast version.
    pub fn choose(&self, emitter: &Emitter<'_>, trial: &Trial) -> Value {
        let b = &emitter.b;
        let (mut class, mut work) = (b.int(0), b.int(1));
        for trips in &trial.trips {
            let trips = b.intrinsic("smax", &[emitter.integer(trips), b.int(1)]);
            let magnitude = b.intrinsic("ctlz", &[trips, b.truth(true)]);
            class = b.binary(LLVMAdd, b.binary(LLVMMul, class, b.int(5)), magnitude);
            work = b.binary(LLVMMul, work, trips);
        }
        let class = b.binary(LLVMAnd, class, b.int(CLASSES - 1));
        let table = b.counters((CLASSES * ENTRY_WORDS) as usize);
        let entry = b.offset(table, b.binary(LLVMMul, class, b.int(8 * ENTRY_WORDS)));
        let (order, start) = (b.load_shared(entry), b.clock());
        let is_fast = b.variable(b.binary(LLVMAnd, order, b.int(1)));
        let before = b.current();
        b.only_if(b.compare(LLVMIntUGE, start, order), || {
            let patience = emitter.integer(&trial.patience);
            let by_model = b.resize(b.compare(LLVMIntSGT, patience, b.int(0)), b.word(), false);
            is_fast.set(b.select(b.is_nonzero(order), is_fast.get(), by_model));
            let patience = b.intrinsic("abs", &[patience, b.truth(false)]);
            let remembered = [
                (Call::Entry, entry),
                (Call::Start, start),
                (Call::Work, work),
                (Call::Patience, patience),
                (Call::IsFast, is_fast.get()),
            ];
            for (field, value) in remembered {
                b.store(value, word(b, self.call, field as i64), 8);
            }
        });
        b.expect(before, false);
        b.is_nonzero(is_fast.get())
    }

    /// Records a timed call at the start of `tail`, where all versions continue. Returns the call that does.
    pub fn stop_at(&self, b: &Builder, tail: Block) -> Value {
        let rest = b.split_before(tail.instructions()[0]);
        b.erase(tail.terminator());
        b.enter(tail);
        let timed = b.block();
        b.branch(b.is_nonzero(b.load(b.pointer(), self.call, 8)), timed, rest);
        b.expect(tail, false);
        b.enter(timed);
        let call = b.call(self.record, &[self.call]);
        self.reset(b);
        b.jump(rest);
        call
    }
}

/// One entry of the table, in the function that records a call.
struct Recorder<'b> {
    b: &'b Builder,
    entry: Value,
    now: Value,
    ticks: Value,
    work: Value,
}

fn write_record(b: &Builder, call: Value) {
    let remembered = |field: Call| b.load(b.word(), word(b, call, field as i64), 8);
    let now = b.clock();
    let ticks =
        b.intrinsic("umin", &[b.binary(LLVMSub, now, remembered(Call::Start)), b.int(MAX_TICKS)]);
    let work = b.intrinsic("umax", &[remembered(Call::Work), b.int(1)]);
    let recorder = Recorder { b, entry: b.load(b.pointer(), call, 8), now, ticks, work };
    let (step, is_fast) = (recorder.get(Entry::Step), remembered(Call::IsFast));
    let is_at = |wanted: i64| b.compare(LLVMIntEQ, step, b.int(wanted));
    b.only_if(is_at(steps::WARM_UP), || {
        recorder.set(Entry::Winner, is_fast);
        recorder.go_on(b.int(steps::CALIBRATE), is_fast, None);
    });
    b.only_if(is_at(steps::CALIBRATE), || {
        recorder.go_on(
            b.int(steps::WINNER),
            is_fast,
            Some(b.binary(LLVMMul, ticks, remembered(Call::Patience))),
        );
    });
    // Another thread may have moved the entry on while this call ran.
    let is_challenging =
        b.resize(b.compare(LLVMIntUGE, step, b.int(steps::CHALLENGER)), b.word(), false);
    let is_expected = b.compare(
        LLVMIntEQ,
        is_fast,
        b.binary(LLVMXor, recorder.get(Entry::Winner), is_challenging),
    );
    let is_in_round = b.compare(LLVMIntUGE, step, b.int(steps::WINNER));
    b.only_if(b.binary(LLVMAnd, is_in_round, is_expected), || {
        recorder.take_step(step, is_challenging)
    });
}

impl Recorder<'_> {
    fn get(&self, field: Entry) -> Value {
        self.b.load_shared(word(self.b, self.entry, field as i64))
    }

    fn set(&self, field: Entry, value: Value) {
        self.b.store_shared(value, word(self.b, self.entry, field as i64));
    }

    /// Has later calls run one version, and be timed for `step`: at once, or after so many ticks.
    fn go_on(&self, step: Value, is_fast: Value, wait: Option<Value>) {
        let b = self.b;
        let deadline = wait.map_or(b.int(2), |wait| {
            b.binary(LLVMAnd, b.binary(LLVMAdd, self.now, wait), b.int(-2))
        });
        self.set(Entry::Step, step);
        self.set(Entry::Order, b.binary(LLVMOr, deadline, is_fast));
    }

    fn take_step(&self, step: Value, is_challenging: Value) {
        let b = self.b;
        let cost =
            b.binary(LLVMUDiv, b.binary(LLVMShl, self.ticks, b.int(FRACTION_BITS)), self.work);
        let least = word(
            b,
            b.offset(self.entry, b.binary(LLVMMul, is_challenging, b.int(8))),
            Entry::WinnerCost as i64,
        );
        let is_second = b.is_nonzero(b.binary(LLVMAnd, step, b.int(1)));
        let cost = b.select(is_second, b.intrinsic("umin", &[cost, b.load_shared(least)]), cost);
        b.store_shared(cost, least);

        let (winner, winning) = (self.get(Entry::Winner), self.get(Entry::WinnerCost));
        let next = b.binary(LLVMAdd, step, b.int(1));
        let challenges_next =
            b.resize(b.compare(LLVMIntUGE, next, b.int(steps::CHALLENGER)), b.word(), false);
        self.go_on(next, b.binary(LLVMXor, winner, challenges_next), None);

        let is_far_behind = b.compare(LLVMIntUGT, cost, self.and_a_share(winning, 2));
        let has_lost =
            b.binary(LLVMAnd, is_far_behind, b.compare(LLVMIntUGT, self.ticks, b.int(LONG_CALL)));
        let is_over = b.binary(LLVMOr, has_lost, b.compare(LLVMIntUGE, step, b.int(steps::LAST)));
        b.only_if(b.binary(LLVMAnd, b.is_nonzero(is_challenging), is_over), || {
            self.end_round(winner, winning)
        });
    }

    /// `value` and its `2^bits`th part.
    fn and_a_share(&self, value: Value, bits: i64) -> Value {
        self.b.binary(LLVMAdd, value, self.b.binary(LLVMLShr, value, self.b.int(bits)))
    }

    fn end_round(&self, winner: Value, winning: Value) {
        let (b, challenging) = (self.b, self.get(Entry::ChallengerCost));
        let is_beaten = b.compare(LLVMIntULT, self.and_a_share(challenging, 5), winning);
        let winner = b.binary(LLVMXor, winner, b.resize(is_beaten, b.word(), false));
        let longer = b.intrinsic(
            "umin",
            &[b.binary(LLVMAdd, self.get(Entry::Streak), b.int(1)), b.int(MAX_DOUBLINGS)],
        );
        let streak = b.select(is_beaten, b.int(0), longer);
        self.set(Entry::Winner, winner);
        self.set(Entry::Streak, streak);
        // One disturbed timing must not put the next round off for good, and a tie must not bring it on at once.
        let [lower, higher] =
            ["umin", "umax"].map(|extreme| b.intrinsic(extreme, &[winning, challenging]));
        let gap = b.intrinsic(
            "umin",
            &[b.binary(LLVMSub, higher, lower), b.binary(LLVMShl, lower, b.int(6))],
        );
        let gap = b.intrinsic("umax", &[gap, b.binary(LLVMLShr, lower, b.int(2))]);
        let loss = b.binary(LLVMLShr, b.binary(LLVMMul, gap, self.work), b.int(FRACTION_BITS));
        let wait = b.binary(LLVMShl, b.binary(LLVMMul, loss, b.int(WAIT_PER_LOSS)), streak);
        self.go_on(b.int(steps::WINNER), winner, Some(wait));
    }
}
