//! Checks the model's queries and edits on small SCoPs, against values worked out by hand.

use super::*;
use crate::isl::Dim;
use itertools::Itertools;

const DOUBLE: Scalar = Scalar::Float(64);

/// Checks a set over the parameters `n` and `m`.
#[track_caller]
fn check_set(scop: &Scop, found: &Set, expected: &str) {
    let expected = scop.ctx.set(&format!("[n, m] -> {{ {expected} }}"));
    assert_eq!(found.is_equal(&expected), Ok(true), "{found}, not {expected}");
}

/// Checks a map over the parameters `n` and `m`.
#[track_caller]
fn check_map(scop: &Scop, found: &Map, expected: &str) {
    let expected = scop.ctx.map(&format!("[n, m] -> {{ {expected} }}"));
    assert_eq!(found.is_equal(&expected), Ok(true), "{found}, not {expected}");
}

/// A SCoP of one loop over `0 <= i < n`, with one statement `S`.
fn one_loop(assignment: &str) -> Scop {
    Scop::sample("n m", &format!("S: i: 0 <= i < n: {assignment}"))
}

/// Adds an assumption that fails where `condition` holds.
fn avoid(scop: &mut Scop, kind: AssumptionKind, condition: &str) {
    let claim = Claim::Avoid(scop.ctx.set(&format!("[n, m] -> {{ : {condition} }}")));
    scop.assumptions.push(Assumption { kind, location: None, claim });
}

fn operation(op: Op, operands: &[usize], predicate: Option<usize>, scalar: Scalar) -> Operation {
    Operation {
        op,
        operands: operands.to_vec(),
        predicate,
        value: ValueId(0),
        scalar,
        associative: None,
    }
}

/// The start of a body: operation 0 loads through the first access, and operation 1 tests the value.
fn load_and_test() -> Vec<Operation> {
    vec![
        operation(Op::Load(0), &[], None, DOUBLE),
        operation(Op::Compute(OpClass::Simple), &[0], None, Scalar::Integer(1)),
    ]
}

/// `S` loads and tests `A[i]`, and goes on with `rest`, from operation 2.
fn after_test(rest: impl IntoIterator<Item = Operation>) -> Scop {
    let mut scop = one_loop("B[i] = A[i]");
    scop.statements[0].body = load_and_test().into_iter().chain(rest).collect();
    scop
}

/// The hazards of the first statement's effect.
fn hazards(scop: &Scop) -> Vec<(usize, Vec<Literal>)> {
    let statement = &scop.statements[0];
    statement.conditional_hazards(statement.body.len() - 1).into_iter().collect()
}

/// `S` is `if (C[i]) B[i] = A[i]`, and `later` follows it. Operation 2 is the predicated load.
fn predicated_copy(later: &str) -> Scop {
    let mut scop = Scop::sample("n m", &format!("S: i: 0 <= i < n: B[i] ?= C[i] A[i]\n{later}"));
    scop.statements[0].body = load_and_test();
    scop.statements[0].body.extend([
        operation(Op::Load(1), &[], Some(1), DOUBLE),
        operation(Op::Store(2), &[2], Some(1), DOUBLE),
    ]);
    scop
}

fn predicates(scop: &Scop) -> Vec<Option<usize>> {
    scop.statements[0].body.iter().map(|operation| operation.predicate).collect()
}

#[test]
fn a_perfect_nest_is_scheduled_by_its_counters_alone() {
    let scop = Scop::sample("n m", "S: i j: 0 <= i < n and 0 <= j < m: A[i, j] =");
    check_map(&scop, &scop.source_schedule(StatementId(0)), "S[i, j] -> [i, j]");
}

#[test]
fn siblings_are_numbered_and_schedules_are_padded() {
    let scop = Scop::sample(
        "n m",
        "S: i: 0 <= i < n: A[i] =
         T: i j: 0 <= i < n and 0 <= j < m: B[i, j] =
         U: i j: 0 <= i < n and 0 <= j < m: C[i, j] =
         V: k: 0 <= k < n: D[k] =",
    );
    check_map(&scop, &scop.source_schedule(StatementId(0)), "S[i] -> [0, i, 0]");
    let expected = [
        "S[i] -> [0, i, 0, 0, 0]",
        "T[i, j] -> [0, i, 1, j, 0]",
        "U[i, j] -> [0, i, 1, j, 1]",
        "V[k] -> [1, k, 0, 0, 0]",
    ];
    for (found, expected) in scop.source_schedules().unwrap().iter().zip_eq(expected) {
        check_map(&scop, found, expected);
    }
}

#[test]
fn half_spaces_are_cut_off_the_valid_context() {
    let mut scop = one_loop("A[i] =");
    check_set(&scop, &scop.invalid_context(), ": false");
    avoid(&mut scop, AssumptionKind::NoWrap, "n > 100");
    avoid(&mut scop, AssumptionKind::WithinRow, "m < n");
    check_set(&scop, &scop.invalid_context(), ": n > 100 or m < n");
    check_set(&scop, &scop.valid_context().unwrap(), ": 0 <= n <= 100 and n <= m <= 1000");
}

#[test]
fn the_valid_context_stays_convex() {
    for hole in ["n = 5", "n > 10 and m > 10"] {
        let mut scop = one_loop("A[i] =");
        avoid(&mut scop, AssumptionKind::NoWrap, hole);
        check_set(&scop, &scop.valid_context().unwrap(), ": 0 <= n <= 1000 and 0 <= m <= 1000");
    }
}

#[test]
fn limits_of_types_are_kept_only_for_statements_with_large_numbers() {
    let cases = [("A[i] =", ": n >= 0"), ("A[i + 4294967296] =", ": 0 <= n <= 2147483647")];
    for (assignment, expected) in cases {
        let mut scop = one_loop(assignment);
        scop.context = scop.ctx.set("[n, m] -> { : 0 <= n <= 9223372036854775807 }");
        avoid(&mut scop, AssumptionKind::NoWrap, "n > 2147483647");
        check_set(&scop, &scop.valid_context().unwrap(), expected);
    }
}

#[test]
fn the_moderate_context_bounds_every_parameter() {
    let mut scop = one_loop("A[i] =");
    scop.context = scop.ctx.set("[n, m] -> { : n >= 0 }");
    let expected = ": 0 <= n <= 281474976710656 and -281474976710656 <= m <= 281474976710656";
    check_set(&scop, &scop.moderate_context(), expected);
}

#[test]
fn the_assumption_that_leaves_no_iteration_is_blamed() {
    let mut scop = one_loop("A[i] =");
    avoid(&mut scop, AssumptionKind::NoWrap, "n > 10");
    assert_eq!(scop.first_failing_assumption(), Ok("the loops run"));
    // This leaves only `n = 0`, for which the loop does not run.
    avoid(&mut scop, AssumptionKind::WithinRow, "1 <= n <= 10");
    avoid(&mut scop, AssumptionKind::LoopEnds, "n >= 0");
    assert_eq!(scop.first_failing_assumption(), Ok("subscripts stay within their rows"));
}

#[test]
fn an_unbounded_subscript_is_refused_only_where_arrays_may_overlap() {
    let mut scop = one_loop("B[i] = A[i]");
    let read = &mut scop.statements[0].accesses[0];
    read.subscripts = None;
    read.relation = scop.ctx.map("[n, m] -> { S[i] -> MemRef_A[e] : 0 <= i < n }");
    assert!(scop.check_bounded_overlaps().is_ok());
    scop.may_overlap.push((scop.array_named("A"), scop.array_named("B")));
    let reason = scop.check_bounded_overlaps().unwrap_err().reason;
    assert_eq!(reason, Reason::NonAffineSubscript("`A`".to_owned()));
}

#[test]
fn a_slice_follows_operands_and_predicates() {
    let scop = predicated_copy("");
    assert_eq!(scop.statements[0].slice(2), [0, 1, 2]);
    let scop = one_loop("C[i] = A[i] B[i]");
    assert_eq!(scop.statements[0].slice(1), [1]);
    assert_eq!(scop.statements[0].slice(3), [0, 1, 2, 3]);
}

#[test]
fn a_division_in_one_arm_of_a_select_has_its_condition() {
    let select = |arms: [usize; 2]| {
        hazards(&after_test([
            operation(Op::Compute(OpClass::Divide), &[0, 0], None, DOUBLE),
            operation(Op::Select, &[1, arms[0], arms[1]], None, DOUBLE),
            operation(Op::Store(1), &[3], None, DOUBLE),
        ]))
    };
    assert_eq!(select([2, 0]), [(2, vec![(1, true)])]);
    assert_eq!(select([0, 2]), [(2, vec![(1, false)])]);
    assert_eq!(select([2, 2]), []);
}

#[test]
fn a_narrowing_conversion_is_conditional_only_under_a_predicate() {
    let convert = |to| operation(Op::Compute(OpClass::Float), &[0], None, to);
    let predicated =
        |to| hazards(&after_test([convert(to), operation(Op::Store(1), &[2], Some(1), to)]));
    assert_eq!(predicated(Scalar::Float(32)), [(2, vec![(1, true)])]);
    assert_eq!(predicated(Scalar::Integer(64)), [(2, vec![(1, true)])]);
    assert_eq!(predicated(Scalar::Float(128)), []);
    let flag = Scalar::Integer(1);
    let selected = after_test([
        convert(flag),
        operation(Op::Select, &[1, 2, 1], None, flag),
        operation(Op::Store(1), &[3], None, flag),
    ]);
    assert!(selected.statements[0].has_hazard());
    assert_eq!(hazards(&selected), []);
}

#[test]
fn a_sum_is_a_reduction() {
    // The accesses are `A[i]`, the read of `s[0]`, and its write. Operation 2 adds.
    let scop = one_loop("s[0] += A[i]");
    assert_eq!(reduction(&scop.statements[0]), Ok(Some((1, 2))));
    assert_eq!(reduction_operator(&scop.statements[0]), Ok(Some((1, Associative::Add))));
}

#[test]
fn a_reduction_needs_an_associative_step_on_the_written_element() {
    assert_eq!(reduction(&one_loop("s[0] = A[i] s[0]").statements[0]), Ok(None));
    let mut shifted = one_loop("s[i] = A[i] s[i - 1]");
    shifted.statements[0].body[2].associative = Some(Associative::Add);
    assert_eq!(reduction(&shifted.statements[0]), Ok(None));
    let mut doubled = one_loop("s[0] += A[i]");
    doubled.statements[0].body[2].operands = vec![1, 1];
    assert_eq!(reduction(&doubled.statements[0]), Ok(None));
}

#[test]
fn a_subtraction_reduces_only_its_first_operand() {
    let mut scop = one_loop("s[0] += A[i]");
    let statement = &mut scop.statements[0];
    statement.body[2].associative = Some(Associative::Subtract);
    assert_eq!(reduction(statement), Ok(None));
    statement.body[2].operands.reverse();
    assert_eq!(reduction(statement), Ok(Some((1, 2))));
    assert_eq!(reduction_operator(statement), Ok(None));
}

#[test]
fn a_read_of_a_partial_sum_leaves_no_operator() {
    let operator = |assignment| reduction_operator(&one_loop(assignment).statements[0]);
    assert_eq!(operator("A[0] += A[i]"), Ok(None));
    assert_eq!(operator("A[0] += A[i + 1]"), Ok(Some((1, Associative::Add))));
}

#[test]
fn renaming_reaches_every_set_and_map() {
    let mut scop = one_loop("A[i + 1] =");
    let mut statement = scop.statements.remove(0);
    statement.body[0].op = Op::Within(scop.ctx.set("{ S[i] : i > 2 }"));
    let statement = statement.renamed(&scop.ctx, "T".to_owned());
    assert_eq!(statement.name, "T");
    check_set(&scop, &statement.domain, "T[i] : 0 <= i < n");
    let write = &statement.accesses[0];
    check_map(&scop, &write.relation, "T[i] -> MemRef_A[i + 1] : 0 <= i < n");
    check_map(&scop, &write.subscripts.as_ref().unwrap()[0].to_map(), "T[i] -> [i + 1]");
    let Op::Within(set) = &statement.body[0].op else { panic!("the operation has changed") };
    check_set(&scop, set, "T[i] : i > 2");
}

#[test]
fn sorting_reads_renumbers_the_loads() {
    let mut scop = one_loop("D[i] = A[i] B[i] C[i]");
    scop.statements[0].sort_accesses_by(|load| [3, 1, 2, 0][load.access().unwrap()]);
    let statement = &scop.statements[0];
    let arrays = statement.accesses.iter().map(|access| &scop[access.array].source_name).join(" ");
    assert_eq!(arrays, "B C A D");
    assert_eq!(statement.body.iter().filter_map(Operation::access).collect_vec(), [2, 0, 1, 3]);
}

#[test]
fn a_load_loses_its_predicate_only_if_all_its_elements_are_touched_anyway() {
    let cases = [
        ("T: j: 0 <= j < n: D[j] = A[j]", None),
        ("T: j: 0 <= j < n: A[j] =", None),
        ("T: j: 0 <= j < n - 1: D[j] = A[j]", Some(1)),
        ("T: j: 0 <= j < n: A[j] ?=", Some(1)),
        ("", Some(1)),
    ];
    for (later, expected) in cases {
        let mut scop = predicated_copy(later);
        scop.drop_needless_predicates().unwrap();
        assert_eq!(predicates(&scop), [None, None, expected, Some(1)], "{later}");
    }
}

#[test]
fn assuming_the_condition_makes_every_access_certain() {
    let certain = |scop: &Scop| [0, 1, 2].map(|access| scop.statements[0].always_makes(access));
    let scop = predicated_copy("");
    assert_eq!(certain(&scop), [true, false, false]);
    let scop = scop.assuming_condition(StatementId(0));
    assert_eq!(predicates(&scop), [None; 4]);
    assert_eq!(certain(&scop), [true; 3]);
}

#[test]
fn restricting_drops_what_the_context_implies() {
    let mut scop = Scop::sample(
        "n m",
        "S: i: 0 <= i < n and i < m: A[i] =
         T: i: 0 <= i < n and i < m: B[i] =
         U: i: 1 <= i < m: C[i] =",
    );
    // Without subscripts, a relation is simplified by a gist and not built again.
    scop.statements[0].accesses[0].subscripts = None;
    let scop = scop.restricted(&scop.ctx.set("[n, m] -> { : n <= m }"));
    check_set(&scop, &scop.context, ": n <= m");
    let domains = ["S[i] : 0 <= i < n", "T[i] : 0 <= i < n", "U[i] : 1 <= i < m"];
    for (statement, expected) in scop.statements.iter().zip_eq(domains) {
        check_set(&scop, &statement.domain, expected);
    }
    let relation = |index: usize| &scop.statements[index].accesses[0].relation;
    check_map(&scop, relation(0), "S[i] -> MemRef_A[i] : 0 <= i < n");
    check_map(&scop, relation(1), "T[i] -> MemRef_B[i] : 0 <= i < n");
}

#[test]
fn an_equality_in_the_context_simplifies_subscripts() {
    let scop = one_loop("A[i + m] =");
    let scop = scop.restricted(&scop.ctx.set("[n, m] -> { : m = 4 }"));
    let write = &scop.statements[0].accesses[0];
    check_map(&scop, &write.subscripts.as_ref().unwrap()[0].to_map(), "S[i] -> [i + 4]");
    assert_eq!(write.relation.tuple_name(Dim::Out).as_deref(), Ok("MemRef_A"));
}

#[test]
fn assumptions_that_allow_nothing_leave_the_context() {
    for (avoided, greatest) in [("n > 7", 7), ("n >= 0", 1000)] {
        let mut scop = one_loop("A[i] =");
        avoid(&mut scop, AssumptionKind::NoWrap, avoided);
        let expected = format!(": 0 <= n <= {greatest} and 0 <= m <= 1000");
        check_set(&scop, &scop.under_assumptions().unwrap().context, &expected);
    }
}

/// Checks that the printed SCoP has these lines in a row, apart from white space.
#[track_caller]
fn check_printed(scop: &Scop, expected: &str) {
    let squeeze =
        |text: &str| text.lines().map(|line| line.split_whitespace().join(" ")).join("\n");
    assert!(squeeze(&scop.to_string()).contains(&squeeze(expected)), "{scop}\nlacks\n{expected}");
}

#[test]
fn statements_print_in_pollys_layout() {
    let scop = Scop::sample("n", "S: i j: 0 <= i < n and 0 <= j < 8: s[i] += A[i, j]");
    check_printed(&scop, "Function: sample\nRegion: %first---%last\nMax Loop Depth: 2");
    check_printed(
        &scop,
        "Arrays {
           double MemRef_A[*][4096]; // Element size 8
           double MemRef_s[*]; // Element size 8
         }",
    );
    check_printed(
        &scop,
        "Alias Groups (0):
           n/a
         Statements {
           S
             Domain :=
               [n] -> { S[i, j] : 0 <= i < n and 0 <= j <= 7 };
             Schedule :=
               [n] -> { S[i, j] -> [i, j] };
             ReadAccess := [Reduction Type: NONE] [Scalar: 0]
               [n] -> { S[i, j] -> MemRef_A[i, j] };
             ReadAccess := [Reduction Type: +] [Scalar: 0]
               [n] -> { S[i, j] -> MemRef_s[i] };
             MustWriteAccess := [Reduction Type: +] [Scalar: 0]
               [n] -> { S[i, j] -> MemRef_s[i] };
         }",
    );
}

#[test]
fn alias_groups_print_one_line_for_each_array_that_is_only_read() {
    let mut scop = Scop::sample("", "S: i: 0 <= i < 10: C[i] = A[i + 2] B[0]");
    let [a, b, c] = ["A", "B", "C"].map(|name| scop.array_named(name));
    scop.may_overlap = vec![(a, c), (b, c)];
    check_printed(
        &scop,
        "Alias Groups (2):
           [[ <{ MemRef_A[(2)] }, { MemRef_A[(12)] }> <{ MemRef_C[(0)] }, { MemRef_C[(10)] }> ]]
           [[ <{ MemRef_B[(0)] }, { MemRef_B[(1)] }> <{ MemRef_C[(0)] }, { MemRef_C[(10)] }> ]]",
    );
}

#[test]
fn assumptions_print_with_their_reasons() {
    let mut scop = one_loop("A[i] =");
    avoid(&mut scop, AssumptionKind::NoWrap, "n > 100");
    check_printed(&scop, "index arithmetic does not wrap: fails for [n, m] -> { : n >= 101 }");
}

#[test]
fn source_names_replace_whole_words_and_stay_distinct() {
    let mut scop = Scop::sample("n m k", "S: i: 0 <= i < n: A[i] =");
    for (invariant, name) in scop.invariants.iter_mut().zip(["size", "size", "c1"]) {
        invariant.source_name = Some(name.to_owned());
    }
    assert_eq!(scop.in_source_names("S(min(n, m) + k)"), "S(min(size, size') + k)");
}
