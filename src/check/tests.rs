//! Each kind of node, once legal and once not.

use super::*;
use crate::isl::Linear;
use crate::scop::LoopId;
use crate::transform::{Cache, Local, Pack, Promoted, Served};

const FIRST: Node = Node::Statement(StatementId(0));
const SQUARE: &str = "0 <= i < n and 0 <= j < n";

/// Statements `S` and `T` with these bodies, in one nest over `i` and `j`.
fn square(bodies: &[&str]) -> Scop {
    let lines =
        bodies.iter().zip(["S", "T"]).map(|(body, name)| format!("{name}: i j: {SQUARE}: {body}"));
    Scop::sample("n", &lines.format("\n").to_string())
}

fn outcome(scop: &Scop, root: Node) -> Result<CheckedPlan, Illegal> {
    let mut plan = Plan::new(scop).unwrap();
    plan.root = root;
    check(plan)
}

#[track_caller]
fn accepts<T>(outcome: Result<T, Illegal>) {
    assert_eq!(outcome.err().map(|why| why.to_string()), None);
}

#[track_caller]
fn refuses<T>(outcome: Result<T, Illegal>, cause: &str) {
    let why = outcome.err().map_or("nothing".to_owned(), |why| why.to_string());
    assert!(why.contains(cause), "expected a refusal for `{cause}`, got {why}");
}

/// A sequence of two nodes, each with all instances of the statement of that number.
fn in_turn(scop: &Scop, parts: [(usize, Node); 2]) -> Node {
    Node::Sequence(
        parts.into_iter().map(|(id, body)| Part::whole(scop, [StatementId(id)], body)).collect(),
    )
}

/// A sequence of the two statements themselves, in this order.
fn both(scop: &Scop, order: [usize; 2]) -> Node {
    in_turn(scop, order.map(|id| (id, Node::Statement(StatementId(id)))))
}

#[test]
fn interchange_and_tiling_need_forward_dependences() {
    let scop = square(&["A[i, j] = A[i - 1, j + 1]"]);
    let with = |indices: &[&str]| outcome(&scop, scop.nest(indices, FIRST));
    accepts(with(&["i", "-j"]));
    accepts(with(&["i + j", "i"]));
    accepts(with(&["i / 4", "i + j / 4", "i", "j"]));
    for illegal in [&["j", "i"][..], &["-i", "j"], &["i / 4", "j / 4", "i", "j"]] {
        refuses(with(illegal), "a dependence on `A` from S to S");
    }
}

#[test]
fn reads_and_overwrites_keep_their_order() {
    for body in ["A[i, j] = A[i, j + 1]", "A[i] = B[j]", "A[i] ?= B[j]"] {
        let scop = square(&[body]);
        accepts(outcome(&scop, scop.nest(&["j", "-i"], FIRST)));
        refuses(outcome(&scop, scop.nest(&["i", "-j"], FIRST)), "a dependence on `A`");
    }
}

#[test]
fn statements_swap_and_part_only_along_dependences() {
    let scop = square(&["A[i, j] = B[i - 1, j]", "B[i, j] = A[i, j]"]);
    let alone = |id, indices: &[&str]| (id, scop.nest(indices, Node::Statement(StatementId(id))));
    accepts(outcome(
        &scop,
        scop.nest(&["i"], in_turn(&scop, [alone(0, &["j"]), alone(1, &["-j"])])),
    ));
    refuses(outcome(&scop, scop.nest(&["i", "j"], both(&scop, [1, 0]))), "on `A` from S to T");
    refuses(
        outcome(&scop, in_turn(&scop, [alone(0, &["i", "j"]), alone(1, &["i", "j"])])),
        "on `B` from T to S",
    );
}

#[test]
fn threads_do_not_nest() {
    let scop = square(&["A[i, j] = B[j]"]);
    let rows =
        |threads| scop.nest(&["i"], scop.nest(&["j"], FIRST).on_threads(true)).on_threads(threads);
    accepts(outcome(&scop, rows(false)));
    refuses(outcome(&scop, rows(true)), "inside another");
}

/// `body` with a buffer for the `served` accesses to the two-dimensional array `A`.
fn cached(scop: &Scop, served: Served, body: Node) -> Node {
    let array = scop.array_named("A");
    let elements = scop.accesses_to(array).next().unwrap().1.relation.range().space();
    let over = |dimension| [(Cache::ELEMENTS, elements.variable(dimension))].into();
    let fill = FIRST.inside(over(1), None).inside(over(0), None);
    Node::Cache(Box::new(Cache {
        array,
        served,
        layout: vec![0, 1],
        drain: fill.clone(),
        fill,
        body,
    }))
}

#[test]
fn no_value_passes_between_a_cache_and_the_accesses_beside_it() {
    // The read is access 0, and the write is access 1.
    for access in [0, 1] {
        let by_rows = |body: &str| {
            let (scop, served) = (square(&[body]), Served::Only([(StatementId(0), access)].into()));
            outcome(&scop, scop.nest(&["i"], cached(&scop, served, scop.nest(&["j"], FIRST))))
        };
        accepts(by_rows("A[i, j] = A[i - 1, j]"));
        accepts(by_rows("A[i, j] = A[i, j]"));
        accepts(by_rows("A[i, j] = A[i, j + 1]"));
        refuses(by_rows("A[i, j] = A[i, j - 1]"), "would miss or undo a store");
    }
}

#[test]
fn iterations_that_share_a_cache_are_not_independent() {
    let scop = square(&["A[i, j] = B[j]"]);
    let is_independent = |body| {
        let plan = outcome(&scop, scop.nest(&["i", "j"], body)).unwrap();
        let Node::Loop(inner) = plan.root.children()[0] else { unreachable!() };
        plan.facts(inner).independent
    };
    assert!(is_independent(FIRST));
    assert!(!is_independent(cached(&scop, Served::All, FIRST)));
}

#[test]
fn every_instance_runs_once() {
    let scop = square(&["A[i, j] = B[j]", "C[i, j] = B[j]"]);
    refuses(
        outcome(&scop, scop.nest(&["i"], both(&scop, [0, 1]))),
        "do not tell a statement's instances apart",
    );
    refuses(outcome(&scop, scop.nest(&["i", "j"], FIRST)), "never run");
    refuses(outcome(&scop, scop.nest(&["i", "j"], both(&scop, [0, 0]))), "repeats instances");
    let first_only = Node::Sequence(vec![Part::whole(&scop, [StatementId(0)], FIRST)]);
    refuses(outcome(&scop, scop.nest(&["i", "j"], first_only)), "drops instances");
}

#[test]
fn a_reduction_may_turn_round_but_not_run_at_once() {
    let scop = square(&["x[i] += B[i, j]"]);
    accepts(outcome(&scop, scop.nest(&["i", "-j"], FIRST)));
    accepts(outcome(&scop, scop.nest(&["i", "j"], FIRST).on_threads(true)));
    refuses(outcome(&scop, scop.nest(&["j", "i"], FIRST).on_threads(true)), "on `x`");
    refuses(
        outcome(&scop, scop.nest(&["i", "j / 4"], scop.lanes(&[("j", 4, Some(4))], FIRST))),
        "on `x`",
    );
}

#[test]
fn threads_share_no_dependence() {
    let scop = square(&["A[i, j] = A[i - 1, j]"]);
    accepts(outcome(&scop, scop.nest(&["j / 8", "i", "j"], FIRST).on_threads(true)));
    refuses(outcome(&scop, scop.nest(&["i / 8", "i", "j"], FIRST).on_threads(true)), "on `A`");
}

#[test]
fn a_dependence_may_cross_unrolled_lanes_but_no_vector() {
    let scop = square(&["A[i, j] = A[i, j - 1]"]);
    let block = |lanes: &[(&str, i64, Option<i64>)]| {
        outcome(&scop, scop.nest(&["i / 4", "j / 4"], scop.lanes(lanes, FIRST)))
    };
    accepts(block(&[("i", 4, None), ("j", 4, None)]));
    accepts(block(&[("j", 4, None), ("i", 4, Some(4))]));
    refuses(block(&[("i", 4, None), ("j", 4, Some(4))]), "on `A`");
    refuses(block(&[("j", 4, None), ("i", 8, Some(4))]), "no strip around");
}

#[test]
fn no_column_of_a_block_may_need_a_later_one() {
    let block = |body: &str| {
        let scop = Scop::sample(
            "n",
            &format!("S: i k j: 0 <= i < n and 0 <= k < n and 0 <= j < 8: {body}"),
        );
        let lanes = scop.lanes(&[("i", 2, None), ("j", 8, Some(4))], scop.nest(&["k"], FIRST));
        outcome(&scop, scop.nest(&["i / 2", "j / 8"], lanes))
    };
    accepts(block("A[i, k, j] = A[i, k - 1, j - 1]"));
    refuses(block("A[i, k, j] = A[i, k - 1, j + 1]"), "on `A`");
}

#[test]
fn jammed_lanes_need_equal_loops_and_forward_dependences() {
    let jammed = |scop: &Scop| {
        outcome(
            scop,
            scop.nest(&["i / 2"], scop.lanes(&[("i", 2, None)], scop.nest(&["j"], FIRST))),
        )
    };
    accepts(jammed(&square(&["A[i, j] = A[i - 1, j]"])));
    refuses(jammed(&square(&["A[i, j] = A[i - 1, j + 1]"])), "on `A`");
    refuses(
        jammed(&Scop::sample("n", "S: i j: 0 <= j <= i < n: A[i, j] = B[j]")),
        "lanes differ in their iterations",
    );
}

/// Packs the statement's first load along `axis`, ahead of both loops.
fn packed(scop: &Scop, axis: &str, unused: &str) -> Result<CheckedPlan, Illegal> {
    let statement = StatementId(0);
    let (axes, unused) = (vec![scop.index(statement, axis)], vec![scop.index(statement, unused)]);
    let (fill, body) = (scop.nest(&[axis], FIRST), scop.nest(&["i", "j"], FIRST));
    outcome(
        scop,
        Node::Pack(Box::new(Pack {
            statement,
            value: 0,
            axes,
            unused,
            panel: None,
            fill,
            body,
            otherwise: None,
        })),
    )
}

#[test]
fn a_packed_value_depends_on_its_axes_alone_and_does_not_change() {
    accepts(packed(&square(&["A[i, j] = B[j]"]), "j", "i"));
    refuses(packed(&square(&["A[i, j] = B[j]"]), "i", "j"), "differs between its users");
    refuses(packed(&square(&["B[j + 1] = B[j]"]), "j", "i"), "changed after it is packed");
}

/// A nest whose statement runs only if the value of its first load is true.
fn skipping(body: &str) -> Scop {
    let mut scop = square(&[body]);
    scop.statements[0].body[1..].iter_mut().for_each(|operation| operation.predicate = Some(0));
    scop
}

/// Tests the statement's condition ahead of both loops, and then changes the plan.
fn tested(scop: &Scop, change: impl FnOnce(&mut Pack)) -> Result<CheckedPlan, Illegal> {
    let statement = StatementId(0);
    let mut test = Pack {
        statement,
        value: 0,
        axes: vec![scop.index(statement, "j")],
        unused: vec![scop.index(statement, "i")],
        panel: None,
        fill: scop.nest(&["j"], FIRST),
        body: scop.nest(&["i", "j"], FIRST),
        otherwise: Some(scop.nest(&["i", "j"], FIRST)),
    };
    change(&mut test);
    outcome(scop, Node::Pack(Box::new(test)))
}

#[test]
fn a_test_ahead_is_of_the_whole_condition_as_the_statement_would_see_it() {
    let scop = skipping("A[i, j] ?= x[j] B[i, j]");
    accepts(tested(&scop, |_| {}));
    refuses(tested(&square(&["A[i, j] = x[j]"]), |_| {}), "not of its statement's condition");
    refuses(tested(&skipping("A[i, j] ?= x[i + j]"), |_| {}), "differs between its users");
    refuses(tested(&skipping("x[j + 1] ?= x[j]"), |_| {}), "changed after it is packed");
    refuses(tested(&scop, |test| test.fill = Node::Sequence(vec![])), "drops instances");
}

#[test]
fn both_outcomes_of_a_test_are_checked() {
    let scop = skipping("A[i, j] ?= x[j] A[i - 1, j + 1]");
    let swapped = || scop.nest(&["j", "i"], FIRST);
    accepts(tested(&scop, |_| {}));
    refuses(tested(&scop, |test| test.body = swapped()), "a dependence on `A`");
    refuses(tested(&scop, |test| test.otherwise = Some(swapped())), "a dependence on `A`");
    refuses(tested(&scop, |test| test.otherwise = Some(Node::Sequence(vec![]))), "drops instances");
}

#[test]
fn a_skipped_load_is_packed_only_where_nothing_is_skipped() {
    let scop = skipping("A[i, j] ?= x[j] B[j]");
    let packed =
        |test: &Pack| Node::Pack(Box::new(Pack { value: 1, otherwise: None, ..test.clone() }));
    accepts(tested(&scop, |test| test.body = packed(test)));
    refuses(tested(&scop, |test| test.otherwise = Some(packed(test))), "has an effect");
}

fn through_a_scalar() -> (Scop, Plan) {
    let scop = square(&["t[] = A[i, j]", "B[i, j] = t[]"]);
    let plan = Plan::new(&scop).unwrap();
    (scop, plan)
}

/// A buffer for the plan's first private copy, whose subscripts have these coefficients.
fn buffered(plan: &Plan, subscripts: &[[i64; 2]], body: Node) -> Node {
    let subscripts =
        subscripts.iter().map(|dims| Linear { dims: dims.to_vec(), ..Linear::default() }).collect();
    Node::Local(Box::new(Local { array: plan.expansions()[0].copy, subscripts, body }))
}

#[test]
fn a_buffer_keeps_live_values_apart() {
    let (scop, plan) = through_a_scalar();
    let rows = || {
        in_turn(&scop, [0, 1].map(|id| (id, scop.nest(&["j"], Node::Statement(StatementId(id))))))
    };
    let with = |root| {
        let mut plan = plan.clone();
        plan.root = root;
        check_order(&plan)
    };
    accepts(with(scop.nest(&["i"], buffered(&plan, &[[0, 1]], rows()))));
    refuses(with(scop.nest(&["i"], buffered(&plan, &[], rows()))), "share a place");
    refuses(
        with(scop.nest(
            &["i", "j"],
            in_turn(
                &scop,
                [(0, buffered(&plan, &[], FIRST)), (1, Node::Statement(StatementId(1)))],
            ),
        )),
        "misses a user",
    );
}

#[test]
fn only_a_private_array_may_be_copied() {
    let copied = |fill: &str| {
        let scop = Scop::sample(
            "n",
            &format!("S: i j: {SQUARE}: {fill}\nT: i k: 0 <= i < n and 0 <= k < n: B[i, k] = t[k]"),
        );
        check(
            Plan::with(&scop, &scop.context, |_| Ok(vec![(scop.array_named("t"), LoopId(0))]))
                .unwrap(),
        )
    };
    accepts(copied("t[j] = A[i, j]"));
    refuses(copied("t[j] = t[j] A[i, j]"), "flows between private copies");
}

#[test]
fn a_conditional_write_needs_a_certain_one_or_its_other_branch() {
    let copied = |writes: [&str; 2]| {
        let [first, second] = writes;
        let read = "U: i k: 0 <= i < n and 0 <= k < n: B[i, k] = t[k]";
        let scop = Scop::sample(
            "n",
            &format!("S: i j: {SQUARE}: {first}\nT: i j: {SQUARE}: {second}\n{read}"),
        );
        check(
            Plan::with(&scop, &scop.context, |_| Ok(vec![(scop.array_named("t"), LoopId(0))]))
                .unwrap(),
        )
    };
    accepts(copied(["t[j] = A[i, j]", "t[j] ?= C[i, j]"]));
    accepts(copied(["t[j] ?= A[i, j]", "t[j] != C[i, j]"]));
    refuses(copied(["t[j] ?= A[i, j]", "t[j] ?= C[i, j]"]), "flows between private copies");
    refuses(copied(["t[j] ?= A[i, j]", "t[j + 1] != C[i, j]"]), "flows between private copies");
}

#[test]
fn a_scalar_with_copies_has_no_other_user() {
    let scop = Scop::sample(
        "n",
        &format!("S: i j: {SQUARE}: t[] = A[i, j]\nT: k: 0 <= k < n: B[k] = t[]"),
    );
    let copied = Plan::with(&scop, &scop.context, |_| Ok(vec![(scop.array_named("t"), LoopId(0))]));
    refuses(check(copied.unwrap()), "used beside its copies");
}

/// A block of four columns around the loop over `i`, which keeps the listed accesses in a register.
fn promoting(body: &str, accesses: &[usize]) -> Result<(), Illegal> {
    // With a single strip, the loop over strips can break no dependence before the block is reached.
    let scop = Scop::sample("n", &format!("S: i j: 0 <= i < n and 0 <= j < 4: {body}"));
    let mut block = scop.lanes(&[("j", 4, None)], scop.nest(&["i"], FIRST));
    let Node::Lanes(lanes) = &mut block else { unreachable!() };
    let accesses = accesses.iter().map(|index| (StatementId(0), *index)).collect();
    lanes.promoted.push(Promoted { writer: StatementId(0), accesses });
    let mut plan = Plan::new(&scop).unwrap();
    plan.root = scop.nest(&["j / 4"], block);
    check_order(&plan)
}

#[test]
fn a_register_stands_for_all_accesses_to_one_lanes_element() {
    let defect = |outcome| match outcome {
        Err(Illegal::Malformed(defect)) => Some(defect),
        outcome => outcome.map(|()| None).unwrap(),
    };
    assert_eq!(defect(promoting("C[j] += A[i, j]", &[1, 2])), None);
    assert_eq!(defect(promoting("C[j] += A[i, j]", &[2])), Some(Defect::PromotedElementAliased));
    assert_eq!(defect(promoting("C[j] += C[i]", &[1, 2])), Some(Defect::PromotedElementAliased));
    assert_eq!(defect(promoting("C[i, j] = A[i, j]", &[1])), Some(Defect::PromotedElementShared));
}
