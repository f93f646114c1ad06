//! Compares the analyses with traces of small random nests.

use super::*;
use crate::isl::{Map, UnionMap};
use crate::scop::{LoopId, Scop};
use fastrand::Rng;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

const ITERATIONS: i64 = 3;

/// `a * i + b * j + c`
#[derive(Clone, Copy, Debug)]
struct Affine([i64; 3]);

impl Affine {
    fn at(self, i: i64, j: i64) -> i64 {
        self.0[0] * i + self.0[1] * j + self.0[2]
    }

    fn text(self, j: &str) -> String {
        format!("{} * i + {} * {j} + {}", self.0[0], self.0[1], self.0[2])
    }
}

/// An inner loop of its own over one statement, which may read and may write `t`.
#[derive(Clone, Debug)]
struct Line {
    first: Affine,
    last: Affine,
    read: Option<Affine>,
    write: Option<Affine>,
    /// It runs only if the outer iteration's condition on data has this value.
    when: Option<bool>,
}

/// One access to `t` in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    i: i64,
    line: usize,
    j: i64,
    writes: bool,
    element: i64,
}

fn random_nest(rng: &mut Rng) -> Vec<Line> {
    let count = rng.usize(2..5);
    let line = |index| {
        let subscript = |rng: &mut Rng| {
            Affine([
                i64::from(rng.u8(..6) == 0),
                [1, 1, 1, 2, 0][rng.usize(..5)],
                i64::from(rng.u8(..4) == 0),
            ])
        };
        let reads = index + 1 == count || rng.u8(..5) == 0;
        Line {
            first: Affine([i64::from(rng.u8(..5) == 0), 0, i64::from(rng.u8(..5) == 0)]),
            last: Affine([
                -i64::from(rng.u8(..5) == 0),
                0,
                if reads { rng.i64(1..4) } else { rng.i64(3..6) },
            ]),
            read: reads.then(|| subscript(rng)),
            write: (index + 1 < count).then(|| subscript(rng)),
            when: rng.bool().then(|| rng.bool()),
        }
    };
    (0..count).map(line).collect()
}

fn modelled(nest: &[Line]) -> Scop {
    let line = |(index, line): (usize, &Line)| {
        let j = format!("j{index}");
        let element = |subscript: Affine| format!("t[{}]", subscript.text(&j));
        let (target, source) = (
            line.write.map_or(format!("B{index}[i, {j}]"), element),
            line.read.map(element).unwrap_or_default(),
        );
        let operator = line.when.map_or("", |when| if when { "?" } else { "!" });
        format!(
            "S{index}: i {j}: 0 <= i < {ITERATIONS} and {} <= {j} <= {}: {target} {operator}= {source}",
            line.first.text(&j),
            line.last.text(&j)
        )
    };
    Scop::sample("", &nest.iter().enumerate().map(line).join("\n"))
}

/// The accesses to `t` in order, where bit `i` of `data` is the condition in iteration `i`.
fn trace(nest: &[Line], data: u32) -> Vec<Event> {
    let mut events = vec![];
    for (i, (line, inner)) in (0..ITERATIONS).cartesian_product(nest.iter().enumerate()) {
        for j in (inner.first.at(i, 0)..=inner.last.at(i, 0))
            .filter(|_| inner.when.is_none_or(|when| when == (data >> i & 1 == 1)))
        {
            let event = |subscript: Option<Affine>, writes| {
                subscript.map(|subscript| Event { i, line, j, writes, element: subscript.at(i, j) })
            };
            events.extend(event(inner.read, false).into_iter().chain(event(inner.write, true)));
        }
    }
    events
}

/// Each event, with the last write of its element before it.
fn with_sources(events: &[Event]) -> Vec<(Event, Option<Event>)> {
    let source = |at: usize| {
        events[..at]
            .iter()
            .rfind(|earlier| earlier.writes && earlier.element == events[at].element)
            .copied()
    };
    (0..events.len()).map(|at| (events[at], source(at))).collect()
}

#[track_caller]
fn assert_section(scop: &Scop, found: &Map, expected: &BTreeSet<(i64, i64)>, what: &str) {
    let pairs =
        expected.iter().map(|(i, element)| format!("; [{i}] -> MemRef_t[{element}]")).join("");
    let expected = scop.ctx.map(&format!("{{ [i] -> MemRef_t[e] : false {pairs} }}"));
    assert_eq!(found.is_equal(&expected), Ok(true), "{what}: {found}, not {expected}");
}

#[test]
fn private_arrays_agree_with_traces_for_all_data() {
    let mut verdicts = BTreeMap::<String, u32>::new();
    for seed in 0..300 {
        let nest = random_nest(&mut Rng::with_seed(seed));
        let traces =
            (0..1 << ITERATIONS).map(|data| with_sources(&trace(&nest, data))).collect_vec();
        let foreign = |writes: bool| {
            traces.iter().flatten().any(|(event, source)| {
                event.writes == writes && source.is_some_and(|source| source.i != event.i)
            })
        };
        let scop = modelled(&nest);
        let array = scop.array_named("t");
        let expected = match (foreign(true), foreign(false)) {
            (false, _) => Privacy::NeverOverwritten,
            (true, true) => Privacy::CarriesValues,
            (true, false) => Privacy::Private,
        };
        assert_eq!(privacy(&scop, array, LoopId(0)), Ok(expected), "seed {seed}: {nest:?}");
        let found = private_arrays(&scop)
            .unwrap()
            .into_iter()
            .find(|entry| (entry.array, entry.within) == (array, LoopId(0)))
            .unwrap();
        let written = |trace: &Vec<(Event, _)>| {
            trace
                .iter()
                .filter(|(event, _)| event.writes)
                .map(|(event, _)| (event.i, event.element))
                .collect::<BTreeSet<_>>()
        };
        let def = traces.iter().map(written).reduce(|common, next| &common & &next).unwrap();
        let exposed = traces.iter().flatten().filter(|(event, source)| {
            !event.writes && source.is_none_or(|source| source.i != event.i)
        });
        assert_section(&scop, &found.def, &def, &format!("def, seed {seed}"));
        assert_section(
            &scop,
            &found.uses,
            &exposed.map(|(event, _)| (event.i, event.element)).collect(),
            &format!("use, seed {seed}"),
        );
        *verdicts.entry(format!("{:?}", found.verdict)).or_default() += 1;
    }
    assert!(
        verdicts.len() == 4 && verdicts["Ok(())"] >= 30,
        "the nests are too alike: {verdicts:?}"
    );
}

#[test]
fn direct_dependences_agree_with_traces() {
    for seed in 0..100 {
        let nest = random_nest(&mut Rng::with_seed(seed))
            .into_iter()
            .map(|line| Line { when: None, ..line })
            .collect_vec();
        let (scop, events) = (modelled(&nest), trace(&nest, 0));
        let instance = |event: &Event| format!("S{}[{}, {}]", event.line, event.i, event.j);
        let agree = |kind: &str, found: &UnionMap, pairs: Vec<(Event, Event)>| {
            let expected = scop.ctx.union_map(&format!(
                "{{ {} }}",
                pairs
                    .iter()
                    .map(|(from, to)| format!("{} -> {}", instance(from), instance(to)))
                    .join("; ")
            ));
            let difference = found.subtract(&expected).union(&expected.subtract(found));
            assert_eq!(difference.is_empty(), Ok(true), "{kind}, seed {seed}: {difference}");
        };
        let after_write = |writes: bool| {
            with_sources(&events)
                .into_iter()
                .filter(|(event, _)| event.writes == writes)
                .filter_map(|(event, source)| Some((source?, event)))
                .collect()
        };
        let overwriter = |(at, read): (usize, &Event)| {
            let later = events[at..].iter().find(|later| {
                later.writes && later.element == read.element && instance(later) != instance(read)
            })?;
            (!read.writes).then_some((*read, *later))
        };
        let found = DirectDependences::of(&scop).unwrap();
        agree("RAW", &found.read_after_write, after_write(false));
        agree("WAW", &found.write_after_write, after_write(true));
        agree(
            "WAR",
            &found.write_after_read,
            events.iter().enumerate().filter_map(overwriter).collect(),
        );
    }
}

#[test]
fn only_values_that_are_needed_later_are_live_out() {
    let scop = Scop::sample(
        "n",
        "S: i j: 0 <= i < 5 and 0 <= j < 10: t[j] = A[i, j]
         R: k: 0 <= k < 2: B[k] = t[k]
         W: l: 0 <= l < 7: t[l] =",
    );
    let found = private_arrays(&scop).unwrap().remove(0);
    assert_eq!(
        found.live_out.is_equal(&scop.ctx.map("{ [] -> MemRef_t[e] : 0 <= e < 2 or 7 <= e < 10 }")),
        Ok(true),
        "{}",
        found.live_out
    );
}

#[test]
fn each_carried_array_has_its_kind() {
    let scop = Scop::sample(
        "n",
        "S: i: 0 <= i < n: t[] = A[i]
         T: i: 0 <= i < n: sum[0] += t[]
         U: i: 0 <= i < n: B[i] = B[i - 1]",
    );
    let [private, reduced, ordered] = ["t", "sum", "B"].map(|name| vec![scop.array_named(name)]);
    assert_eq!(
        parallelism(&scop, &dependences(&scop).unwrap(), LoopId(0)),
        Ok(Parallelism { private, reduced, ordered })
    );
}
