//! Tests of plans and their steps, on SCoPs that are small enough to work out by hand.
//!
//! Tests that run a plan's loops need lowering, and so are in `ast`.

use super::*;
use crate::isl::{Dim, Linear};
use itertools::{Itertools, iproduct};

const S: StatementId = StatementId(0);
const T: StatementId = StatementId(1);

/// Statements `S` and `T` with these bodies, in one nest over `i` and `j`.
fn square(bodies: &[&str]) -> Scop {
    let line = |(body, name)| format!("{name}: i j: 0 <= i < n and 0 <= j < n: {body}");
    Scop::sample("n", &bodies.iter().zip(["S", "T"]).map(line).join("\n"))
}

/// The shape of a tree, such as `for(S; for(T))`. A buffer shows its number of subscripts.
fn outline(scop: &Scop, node: &Node) -> String {
    let inside = node.children().into_iter().map(|child| outline(scop, child)).join("; ");
    match node {
        Node::Statement(id) => scop[*id].name.clone(),
        Node::Sequence(_) => inside,
        Node::Loop(this) if this.strip.is_some() => format!("strips({inside})"),
        Node::Loop(_) => format!("for({inside})"),
        Node::Lanes(_) => format!("lanes({inside})"),
        Node::Local(local) => format!("local{}({inside})", local.subscripts.len()),
        Node::Pack(_) | Node::Cache(_) => unreachable!("no test here makes one"),
    }
}

/// The node and all below it, parents first.
fn nodes(node: &Node) -> Vec<&Node> {
    [node].into_iter().chain(node.children().into_iter().flat_map(nodes)).collect()
}

/// The points of a set whose coordinates lie from -10 to 10, for these values of the parameters.
fn points(scop: &Scop, set: &Set, parameters: &str) -> Vec<Vec<i32>> {
    let set = set.intersect_params(&scop.ctx.set(parameters));
    let candidates = (0..set.dim(Dim::Out).unwrap()).map(|_| -10..=10).multi_cartesian_product();
    let contains = |point: &Vec<i32>| {
        let fix = |set: Set, (at, value): (usize, &i32)| set.fix(Dim::Out, at, *value);
        !point.iter().enumerate().fold(set.clone(), fix).is_empty().unwrap()
    };
    candidates.filter(contains).collect()
}

#[track_caller]
fn assert_same(scop: &Scop, found: &Set, expected: &str) {
    assert!(found.is_equal(&scop.ctx.set(expected)).unwrap(), "{found} is not {expected}");
}

#[test]
fn the_source_order_shares_the_loops_that_the_source_shares() {
    let scop = Scop::sample(
        "n",
        "S: i: 0 <= i < n: x[i] = y[i]
         T: i j: 0 <= j <= i < n: A[i, j] = x[i]
         U: i j: 0 <= j <= i < n: B[i, j] = x[i]
         V: i k: 0 <= k <= i < n: C[i, k] = x[i]
         W: l: 0 <= l < n: y[l] = x[l]",
    );
    let plan = Plan::new(&scop).unwrap();
    assert_eq!(outline(&scop, &plan.root), "for(S; for(T; U); for(V)); for(W)");
}

#[test]
fn a_statement_that_never_runs_is_dropped() {
    let scop = Scop::sample("n", "S: i: n <= i < 0: A[i] = x[i]\nT: k: 0 <= k < n: B[k] = x[k]");
    let plan = Plan::new(&scop).unwrap();
    assert_eq!(outline(plan.scop(), &plan.root), "for(T)");
    assert_eq!(plan.source().statements.len(), 2);
}

#[test]
fn a_strip_holds_the_indices_from_its_origin() {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: A[i] = B[i]");
    let (strip, index) = (Strip::new("t0".to_owned(), 4), scop.index(S, "i + 1"));
    let held = strip.holds(&scop.ctx, &index);
    assert_eq!(points(&scop, &held, "[t0] -> { : t0 = 4 }"), [[3], [4], [5], [6]]);
    let offsets = held.values(&strip.offset(&scop.ctx, &index));
    assert_eq!(points(&scop, &offsets, "[t0] -> { : t0 = -8 }"), [[0], [1], [2], [3]]);
}

#[test]
fn the_number_of_a_strip_is_rounded_down() {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: A[i] = B[i]");
    let strip = Strip::new("t0".to_owned(), 4);
    // The index runs from -5 to 3.
    let numbers = scop[S].domain.values(&strip.number(&scop.ctx, &scop.index(S, "i - 5")));
    assert_eq!(points(&scop, &numbers, "[n] -> { : n = 9 }"), [[-2], [-1], [0]]);
}

#[test]
fn a_part_takes_only_what_it_is_offered_and_asks_for() {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: A[i] = x[i]\nT: i: 0 <= i < n: B[i] = x[i]");
    let offered = Plan::new(&scop).unwrap().instances();
    let filters = [(S, "{ S[i] : i mod 2 = 1 }"), (T, "{ T[i] : i < 0 }")];
    let instances = filters.map(|(id, text)| (id, scop.ctx.set(text))).into();
    let share = Part { instances, body: Node::Statement(S) }.share(&offered).unwrap();
    assert_eq!(share.keys().collect_vec(), [&S]);
    assert_eq!(points(&scop, &share[&S], "[n] -> { : n = 6 }"), [[1], [3], [5]]);

    let share = Part::whole(&scop, [T], Node::Statement(T)).share(&offered).unwrap();
    assert_eq!(share.keys().collect_vec(), [&T]);
    assert_eq!(points(&scop, &share[&T], "[n] -> { : n = 3 }"), [[0], [1], [2]]);
}

/// The outline of two statements in one loop, after they are given these schedules.
fn reordered(schedules: &[&str]) -> Result<String, BadSchedule> {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: A[i] = x[i]\nT: i: 0 <= i < n: B[i] = x[i]");
    let mut plan = Plan::new(&scop).unwrap();
    plan.reorder(&schedules.iter().map(|text| scop.ctx.map(text)).collect_vec())?;
    Ok(outline(&scop, &plan.root))
}

#[test]
fn a_constant_dimension_of_time_is_a_sequence() {
    assert_eq!(
        reordered(&["{ S[i] -> [7, i] }", "{ T[i] -> [-1, i] }"]).unwrap(),
        "for(T); for(S)"
    );
    assert_eq!(reordered(&["{ S[i] -> [i, 1] }", "{ T[i] -> [i, 0] }"]).unwrap(), "for(T; S)");
}

#[test]
fn a_schedule_that_is_no_order_is_refused() {
    let refusal = |schedule: &str| reordered(&["{ S[i] -> [i] }", schedule]).unwrap_err();
    let name = || "T".to_owned();
    assert_eq!(refusal("{ U[i] -> [i] }"), BadSchedule::Missing(name()));
    for text in ["{ T[i] -> [i] : i > 0 }", "{ T[i] -> [t] : t >= i }", "{ T[i, j] -> [i] }"] {
        assert_eq!(refusal(text), BadSchedule::NoFunction(name()), "{text}");
    }
    assert_eq!(
        refusal("[m] -> { T[i] -> [i + m] }"),
        BadSchedule::UnknownParameter(name(), "m".to_owned())
    );
    let too_long = format!("{{ T[i] -> [i{}] }}", ", 0".repeat(32));
    assert_eq!(refusal(&too_long), BadSchedule::TooLong(name()));
}

fn through_a_scalar() -> Scop {
    square(&["t[] = A[i, j]", "B[i, j] = t[]"])
}

#[test]
fn an_expanded_scalar_links_only_the_statements_of_one_iteration() {
    let scop = through_a_scalar();
    let plan = Plan::new(&scop).unwrap();
    let [dependence] = plan.dependences() else { panic!("{:?}", plan.dependences()) };
    assert_eq!((dependence.source, dependence.sink), (S, T));
    let expected = "[n] -> { [S[i, j] -> T[i, j]] : 0 <= i < n and 0 <= j < n and n <= 1000 }";
    assert_same(&scop, &dependence.pairs.wrap().intersect_params(&scop.context), expected);
}

#[test]
fn an_accumulator_is_expanded_outside_the_loop_that_carries_it() {
    let scop = Scop::sample(
        "n",
        "S: i: 0 <= i < n: t[] = x[i]
         T: i j: 0 <= i < n and 0 <= j < n: t[] += A[i, j]
         U: i: 0 <= i < n: y[i] = t[]",
    );
    let plan = Plan::new(&scop).unwrap();
    assert_eq!(plan.expansions().iter().map(|found| found.within).collect_vec(), [LoopId(0)]);
    let running_sum = square(&["t[] += A[i, j]"]);
    assert!(Plan::new(&running_sum).unwrap().expansions().is_empty());
}

/// Each iteration of `i` runs `fill` for `1 <= j < n`, and then reads all of `t`.
fn scratch_row(fill: &str) -> Scop {
    let use_row = "T: i k: 0 <= i < n and 0 <= k < n: B[i, k] = t[k]";
    Scop::sample("n", &format!("S: i j: 0 <= i < n and 1 <= j < n: {fill}\n{use_row}"))
}

#[test]
fn only_a_scratch_array_that_is_filled_anew_is_privatisable() {
    let scop = scratch_row("t[j] = A[i, j]");
    assert_eq!(privatisable(&scop).unwrap(), [(scop.array_named("t"), LoopId(0))]);
    for fill in ["t[j] += A[i, j]", "t[j] ?= A[i, j]"] {
        assert_eq!(privatisable(&scratch_row(fill)).unwrap(), [], "{fill}");
    }
}

#[test]
fn conditional_writes_are_copied_out_in_the_cheapest_way_that_is_right() {
    let way = |fill: &[&str], use_row: &str, is_dead: bool| {
        let fills = fill
            .iter()
            .zip(["R", "S"])
            .map(|(fill, name)| format!("{name}: i j: 0 <= i < n and 0 <= j < n: {fill}\n"));
        let text = format!("{}T: i k: 0 <= i < n and 0 <= k < n: {use_row}", fills.format(""));
        let mut scop = Scop::sample("n", &text);
        scop.dead_afterwards.extend(is_dead.then_some(scop.array_named("t")));
        Plan::with(&scop, &scop.context, privatisable).unwrap().expansions()[0].copy_out
    };
    let (zeroed, branch) = (["t[j] = x[j]", "t[j] ?= A[i, j]"], ["t[j] ?= A[i, j]"]);
    assert_eq!(way(&zeroed, "B[i, k] = t[k]", false), CopyOut::LastWrites);
    assert_eq!(way(&zeroed, "B[i, k] = t[k]", true), CopyOut::Nothing);
    assert_eq!(way(&branch, "B[i, k] ?= t[k]", false), CopyOut::EveryWrite);
    assert_eq!(way(&branch, "B[i, k] ?= t[k]", true), CopyOut::Nothing);
}

#[test]
fn an_expanded_array_is_copied_in_where_unwritten_and_out_where_last_written() {
    let scop = scratch_row("t[j] = A[i, j]");
    let plan = Plan::with(&scop, &scop.context, privatisable).unwrap();
    let [_, copy_out, copy_in, _] = &plan.scop().statements[..] else {
        panic!("{}", outline(plan.scop(), &plan.root))
    };
    let three = "[n] -> { : n = 3 }";
    assert_eq!(points(&scop, &copy_out.domain, three), [[2, 1], [2, 2]]);
    assert_eq!(points(&scop, &copy_in.domain, three), [[0, 0], [1, 0], [2, 0]]);
    let (array, copy) = (scop.array_named("t"), plan.expansions()[0].copy);
    let ends = [copy_in, copy_out].map(|moving| [0, 1].map(|end| moving.accesses[end].array));
    assert_eq!(ends, [[array, copy], [copy, array]]);
}

/// `S` and then `T`, each in its own loops over `indices`.
fn distributed(scop: &Scop, indices: &[&str]) -> Node {
    Node::sequence(
        [S, T].map(|id| Part::whole(scop, [id], scop.nest(indices, Node::Statement(id)))),
    )
}

fn finished(scop: &Scop, root: Node) -> Plan {
    Plan { root, ..Plan::new(scop).unwrap() }.finish().unwrap()
}

/// The subscripts of the plan's first buffer.
fn buffer_subscripts(plan: &Plan) -> Vec<Linear> {
    let subscripts = |node: &Node| match node {
        Node::Local(local) => Some(local.subscripts.clone()),
        _ => None,
    };
    nodes(&plan.root).into_iter().find_map(subscripts).expect("the plan has a buffer")
}

#[test]
fn contraction_drops_a_subscript_for_each_shared_loop() {
    let scop = through_a_scalar();
    let contracted = |shared: &[&str], separate: &[&str]| {
        let plan = finished(&scop, scop.nest(shared, distributed(&scop, separate)));
        let forms = buffer_subscripts(&plan).into_iter().map(|form| form.dims).collect_vec();
        format!("{} {forms:?}", outline(&scop, &plan.root))
    };
    assert_eq!(contracted(&["i", "j"], &[]), "for(for(local0(S; T))) []");
    assert_eq!(contracted(&["i"], &["j"]), "for(local1(for(S); for(T))) [[0, 1]]");
    assert_eq!(contracted(&["j"], &["i"]), "for(local1(for(S); for(T))) [[1, 0]]");
    assert_eq!(contracted(&["i + j"], &["j"]), "for(local1(for(S); for(T))) [[1, 0]]");
    assert_eq!(contracted(&[], &["i", "j"]), "local2(for(for(S)); for(for(T))) [[1, 0], [0, 1]]");
}

#[test]
fn a_buffer_inside_a_strip_is_indexed_from_the_origin() {
    let scop = through_a_scalar();
    let plan = finished(&scop, scop.nest(&["i", "j / 4"], distributed(&scop, &["j"])));
    assert_eq!(outline(&scop, &plan.root), "for(strips(local1(for(S); for(T))))");
    let [subscript] = &buffer_subscripts(&plan)[..] else { unreachable!() };
    assert_eq!(subscript.dims, [0, 1]);
    assert_eq!(subscript.parameters.values().collect_vec(), [&-1]);
}

#[test]
fn the_subscript_that_varies_fastest_goes_last() {
    let scop = through_a_scalar();
    let mut plan = Plan::new(&scop).unwrap();
    (plan.root, plan.fastest) = (distributed(&scop, &["j", "i"]), vec![(T, vec![1, 0])]);
    let subscripts = buffer_subscripts(&plan.finish().unwrap());
    assert_eq!(subscripts.into_iter().map(|form| form.dims).collect_vec(), [[0, 1], [1, 0]]);
}

#[test]
fn a_buffer_goes_inside_lanes_only_as_a_single_value() {
    let scop = through_a_scalar();
    let shape = |body| {
        let root = scop.nest(&["i / 2"], scop.lanes(&[("i", 2, None)], body));
        outline(&scop, &finished(&scop, root).root)
    };
    assert_eq!(
        shape(scop.nest(&["j"], distributed(&scop, &[]))),
        "strips(lanes(for(local0(S; T))))"
    );
    assert_eq!(shape(distributed(&scop, &["j"])), "strips(local2(lanes(for(S); for(T))))");
}

/// The accesses that go to registers, in a block of four columns around the loop over `i`. A
/// statement's reads come first, with that of `+=` as the last of them, and then its write.
fn promoted(body: &str) -> Vec<usize> {
    let scop = square(&[body]);
    let block = scop.lanes(&[("j", 4, None)], scop.nest(&["i"], Node::Statement(S)));
    let plan = finished(&scop, scop.nest(&["j / 4"], block));
    let Node::Lanes(block) = plan.root.children()[0] else { unreachable!() };
    block.promoted.iter().flat_map(|element| &element.accesses).map(|(_, index)| *index).collect()
}

#[test]
fn an_element_is_promoted_only_if_one_lane_has_it_to_itself() {
    assert_eq!(promoted("C[j] += A[i, j]"), [1, 2]);
    // `i` stays below `n`, so the read of `C[i, j]` never meets the sum.
    assert_eq!(promoted("C[n, j] += C[i, j]"), [1, 2]);
    for body in ["C[i, j] += A[i, j]", "C[0] += A[i, j]", "C[j] += C[i]"] {
        assert!(promoted(body).is_empty(), "{body}");
    }
}

#[test]
fn a_span_grows_only_by_independent_vectors() {
    let mut span = LinearSpan::default();
    let vectors = [[0, 0, 0], [0, 2, 4], [0, -1, -2], [3, 1, 0], [3, 2, 2], [0, 0, 5], [7, 8, 9]];
    let grew = vectors.map(|vector| span.extend(&vector));
    assert_eq!(grew, [false, true, false, true, false, true, false]);
}

#[test]
fn only_a_power_of_two_that_divides_the_width_can_be_transposed() {
    let shapes = iproduct!(1..=8, [4, 6]).filter(|(rows, width)| can_transpose(*rows, *width));
    assert_eq!(shapes.collect_vec(), [(1, 4), (1, 6), (2, 4), (2, 6), (4, 4)]);
}

/// Whether the scalar `t` of a triangular solve moves into `X[i]`, with this statement ahead of the last.
fn sum_moves(between: &str, last: &str) -> bool {
    let text = format!(
        "F: i: 0 <= i < n: t[] = X[i]
         S: i k: 0 <= k < i < n: t[] += A[i, k] X[k]
         {between}
         L: i: {last}"
    );
    let scop = Scop::sample("n", &text);
    let plan = Plan::normalised(&scop, &scop.context).unwrap();
    !plan.moved_accesses().is_empty()
}

#[test]
fn a_sum_moves_only_into_an_element_that_it_has_to_itself() {
    let stores = "0 <= i < n: X[i] = t[]";
    assert!(sum_moves("", stores));
    assert!(sum_moves("U: i: 1 <= i < n: Y[i] = X[i - 1]", stores));
    assert!(!sum_moves("U: i: 0 <= i < n: Y[i] = X[i]", stores));
    assert!(!sum_moves("", "0 <= i < n: X[i] = t[] X[i]"));
    assert!(!sum_moves("", "0 <= i < n: X[i] ?= t[]"));
    assert!(!sum_moves("", "1 <= i < n: X[i] = t[]"));
    assert!(!sum_moves("", "0 <= i < n: X[0] = t[]"));
}
