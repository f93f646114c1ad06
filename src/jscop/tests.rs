//! Imports files that describe a sample SCoP in other ways than its own export does.

use super::*;
use itertools::Itertools;
use serde_json::{Value, json};

/// A listed statement. `accesses` are separated by `;`, and those that start with `=` write.
/// All arrays but `u` get the prefix `MemRef_`.
fn statement(parameters: &str, instance: &str, domain: &str, time: &str, accesses: &str) -> Value {
    let access = |text: &str| {
        let (kind, element) =
            text.trim().strip_prefix('=').map_or(("read", text), |to| ("write", to));
        let prefix = if element.trim().starts_with("u[") { "" } else { "MemRef_" };
        let element = format!("{prefix}{}", element.trim());
        json!({"kind": kind, "relation": format!("[{parameters}] -> {{ {instance} -> {element} }}")})
    };
    json!({
        "name": instance.split('[').next(),
        "domain": format!("[{parameters}] -> {{ {instance} : {domain} }}"),
        "schedule": format!("[{parameters}] -> {{ {instance} -> [{time}] }}"),
        "accesses": accesses.split(';').map(access).collect_vec(),
    })
}

/// Imports a file that adds the array `u` of one dimension.
fn outcome(
    scop: &Scop,
    parameters: &str,
    statements: &[Value],
) -> Result<CheckedPlan, ImportError> {
    let arrays = [json!({"name": "u", "sizes": ["*"], "type": scop.arrays[0].type_name})];
    let context = format!("[{parameters}] -> {{ : }}");
    import(
        scop,
        &json!({"arrays": arrays, "context": context, "statements": statements}).to_string(),
    )
}

#[track_caller]
fn changed_arrays(outcome: Result<CheckedPlan, ImportError>) -> usize {
    outcome.unwrap().redirection().map_or(0, |redirection| redirection.arrays.len())
}

#[track_caller]
fn refuses(outcome: Result<CheckedPlan, ImportError>, cause: &str) {
    let why =
        outcome.err().map_or("nothing".to_owned(), |why| why.to_string().replace("MemRef_", ""));
    assert!(why.contains(cause), "expected a refusal for `{cause}`, got {why}");
}

/// The sample, with `t` as a local array.
fn with_local(statements: &str) -> Scop {
    let mut scop = Scop::sample("n", statements);
    scop.dead_afterwards.push(scop.array_named("t"));
    scop
}

/// One statement for each list of accesses, each in a loop of its own over `0 <= i < n`.
fn in_turn(scop: &Scop, accesses: &[&str]) -> Result<CheckedPlan, ImportError> {
    let listed = accesses.iter().enumerate().map(|(at, accesses)| {
        statement("n", &format!("Stmt{at}[i]"), "0 <= i < n", &format!("{at}, i"), accesses)
    });
    outcome(scop, "n", &listed.collect_vec())
}

#[test]
fn numbered_parameters_are_identified_by_their_domains() {
    let scop = Scop::sample("m n", "S: i j: 0 <= i < m and 0 <= j < n: A[i, j] = B[j + m]");
    let with = |read| {
        let accesses = format!("{read}; =A[i, j]");
        let listed = statement(
            "p_0, p_1",
            "Stmt0[i, j]",
            "0 <= i < p_1 and 0 <= j < p_0",
            "j, i",
            &accesses,
        );
        outcome(&scop, "p_0, p_1", &[listed])
    };
    assert_eq!(changed_arrays(with("B[j + p_1]")), 0);
    refuses(
        with("B[j + p_0]"),
        "S[0, 0] would not find the source's value of B[1] in B[2], for m = 1, n = 2",
    );
}

#[test]
fn reads_that_change_places_are_changed() {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: A[i] = B[i] C[i]");
    assert_eq!(changed_arrays(in_turn(&scop, &["B[i]; factor[]; C[i]; B[i]; =A[i]"])), 0);
    refuses(in_turn(&scop, &["C[i]; B[i]; =A[i]"]), "the source's value of B[0] in C[0]");
    refuses(in_turn(&scop, &["B[i]; =A[i]"]), "the reads of Stmt0 differ");
    refuses(in_turn(&scop, &["B[i]; C[i]; =A[i]; =B[i]"]), "the writes of Stmt0 differ");
}

#[test]
fn a_repeated_load_changes_as_one() {
    let scop = with_local("S: i: 0 <= i < n: t[i] = A[i] \n T: j: 0 <= j < n: B[j] = t[j] A[j]");
    let reversed = ["A[i]; =u[-i]", "u[-i]; A[i]; u[-i]; =B[i]"];
    assert_eq!(changed_arrays(in_turn(&scop, &reversed)), 2);
    refuses(
        in_turn(&scop, &[reversed[0], "t[i]; A[i]; =B[i]"]),
        "the source's value of t[0] in t[0]",
    );
}

#[test]
fn a_conditional_write_needs_the_old_value() {
    let scop = with_local(
        "S: i: 0 <= i < n: t[i] = A[i] \n T: j: 0 <= j < n: t[j] ?= C[j] \n U: k: 0 <= k < n: B[k] = t[k]",
    );
    let with = |first| in_turn(&scop, &[first, "C[i]; =u[i]", "u[i]; =B[i]"]);
    assert_eq!(changed_arrays(with("A[i]; =u[i]")), 2);
    refuses(with("A[i]; =t[i]"), "T[0] would not find the source's value of t[0] in u[0]");
}

#[test]
fn the_plan_must_keep_the_order_that_the_accesses_were_proved_for() {
    let scop = with_local("S: i: 0 <= i < n: t[i] = A[i] \n T: j: 0 <= j < n: B[j] = t[j]");
    let fused = [("S[i]", "i, 0", "A[i]; =t[0]"), ("T[i]", "i, 1", "t[0]; =B[i]")];
    let fused =
        fused.map(|(name, time, accesses)| statement("n", name, "0 <= i < n", time, accesses));
    let mut plan = Plan::clone(&outcome(&scop, "n", &fused).unwrap());
    plan.reorder(&scop.source_schedules().unwrap()).unwrap();
    assert!(matches!(check(plan), Err(Illegal::Dependence(_))));
}

#[test]
fn shapes_are_compared_by_their_offsets() {
    let ctx = isl::Ctx::new(0);
    let relate = |listed: &[&str], own: &[&str]| {
        let [listed, own] =
            [listed, own].map(|sizes| sizes.iter().map(|size| size.to_string()).collect_vec());
        shape::Reshaping::new(&ctx, &listed, &own).map(|reshaping| reshaping.to_own())
    };
    for (listed, own, expected) in [
        (&["*"][..], &["*", "70"][..], "{ [e] -> [floor(e / 70), e mod 70] }"),
        (&["*", "(zext i32 %n to i64)"], &["*", "(1 + %n)"], "{ [i, j] -> [i, j - i] }"),
        (
            &["*", "%n", "4"],
            &["*", "(4 * (sext i32 %n to i64))<nsw>"],
            "{ [i, j, k] -> [i, 4j + k] }",
        ),
    ] {
        assert_eq!(
            relate(listed, own).unwrap().is_equal(&ctx.map(expected)),
            Ok(true),
            "{listed:?}"
        );
    }
    for other in ["%m", "(%n", "%n %n", "", &"(".repeat(100_000)] {
        assert!(relate(&["*", other], &["*", "%n"]).is_none());
    }
}
