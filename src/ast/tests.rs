//! Runs the loop trees of small plans, and compares the instances that they reach.

use super::*;
use crate::check::check;
use crate::isl::AstOp;
use crate::scop::{Assumption, AssumptionKind, Claim, Reason, Scop};
use crate::transform::{Node, Part, Plan};
use itertools::{Itertools, iproduct};

impl AstExpr {
    /// The value, where each name has the last value listed for it.
    pub fn value_at(&self, names: &[(&str, i128)]) -> i128 {
        use AstOp::*;
        let (op, operands) = match self {
            AstExpr::Int(value) => return *value,
            AstExpr::Name(name) => {
                return names
                    .iter()
                    .rfind(|(known, _)| known == name)
                    .unwrap_or_else(|| panic!("{name} has no value"))
                    .1;
            }
            AstExpr::Op(op, operands) => (op, operands),
        };
        let mut values = operands.iter().map(|operand| operand.value_at(names));
        let first = values.next().unwrap();
        match op {
            Neg => -first,
            Select => operands[if first != 0 { 1 } else { 2 }].value_at(names),
            _ => values.fold(first, |left, right| match op {
                And => (left != 0 && right != 0).into(),
                Or => (left != 0 || right != 0).into(),
                Max => left.max(right),
                Min => left.min(right),
                Add => left + right,
                Sub => left - right,
                Mul => left * right,
                Div => left / right,
                FloorDiv => left.div_euclid(right),
                Rem => left % right,
                Eq => (left == right).into(),
                Le => (left <= right).into(),
                Lt => (left < right).into(),
                Ge => (left >= right).into(),
                Gt => (left > right).into(),
                Neg | Select => unreachable!(),
            }),
        }
    }
}

/// The number of a statement, and its counters.
type Instance = (usize, Vec<i128>);

/// Interprets the tree, and adds each instance that it runs to `reached`.
fn walk<'t>(
    tree: &'t Tree,
    names: &mut Vec<(&'t str, i128)>,
    lanes: Option<&LaneBlock>,
    reached: &mut Vec<Instance>,
) {
    match tree {
        Tree::Block(trees) => trees.iter().for_each(|tree| walk(tree, names, lanes, reached)),
        Tree::If(test, then, otherwise) => {
            walk(if test.value_at(names) != 0 { then } else { otherwise }, names, lanes, reached)
        }
        Tree::Widened(_) => unreachable!("a sample has no summary"),
        Tree::TestedAhead(parts) => walk(&parts[1], names, lanes, reached),
        Tree::Lanes(block) => walk(&block.body, names, Some(block), reached),
        Tree::For(for_loop) => {
            names.push((&for_loop.variable, for_loop.first.value_at(names)));
            while for_loop.test.value_at(names) != 0 {
                walk(&for_loop.body, names, lanes, reached);
                names.last_mut().unwrap().1 += for_loop.step.value_at(names);
            }
            names.pop();
        }
        Tree::Run(run) => {
            let shapes = lanes.map_or(&[][..], |block| &block.lanes);
            for numbers in
                shapes.iter().map(|lane| 0..i128::from(lane.count)).multi_cartesian_product()
            {
                let numbered = names
                    .iter()
                    .copied()
                    .chain(["i0", "i1"].into_iter().zip(numbers.clone()))
                    .collect_vec();
                let moved = |depth: usize| {
                    shapes
                        .iter()
                        .zip(&numbers)
                        .map(|(lane, number)| number * i128::from(lane.direction[depth]))
                        .sum::<i128>()
                };
                let counters = run
                    .counters
                    .iter()
                    .enumerate()
                    .map(|(depth, first)| first.value_at(names) + moved(depth));
                if lanes.is_none_or(|block| block.active.value_at(&numbered) != 0) {
                    reached.push((run.routine.statement.0, counters.collect()));
                }
            }
        }
    }
}

fn lowered(scop: &Scop, root: Node) -> Program {
    let mut plan = Plan::new(scop).unwrap();
    plan.root = root;
    lower(&check(plan).unwrap()).unwrap()
}

fn instances(program: &Program, n: i128) -> Vec<Instance> {
    let mut reached = vec![];
    walk(&program.tree, &mut vec![("n", n)], None, &mut reached);
    reached
}

fn triangle() -> Scop {
    Scop::sample("n", "S: i j: 0 <= j <= i < n: A[i, j] = B[j]")
}

/// The triangle's instances, in the order of `time`.
fn expected<T: Ord>(n: i128, time: impl Fn(i128, i128) -> T) -> Vec<Instance> {
    let points = iproduct!(0..n, 0..n).filter(|(i, j)| j <= i);
    points.sorted_by_key(|(i, j)| time(*i, *j)).map(|(i, j)| (0, vec![i, j])).collect()
}

#[test]
fn plain_loops_follow_their_indices() {
    let scop = triangle();
    let program = lowered(&scop, scop.nest(&["i + j", "-j"], Node::Statement(StatementId(0))));
    for n in 0..9 {
        assert_eq!(instances(&program, n), expected(n, |i, j| (i + j, -j)));
    }
}

#[test]
fn tiles_cover_partial_and_negative_strips() {
    let scop = triangle();
    let program = lowered(
        &scop,
        scop.nest(&["j - i / 3", "i / 4", "j", "i"], Node::Statement(StatementId(0))),
    );
    for n in 0..14 {
        assert_eq!(
            instances(&program, n),
            expected(n, |i, j| ((j - i).div_euclid(3), i / 4, j, i))
        );
    }
}

#[test]
fn lanes_past_the_end_are_not_active() {
    let scop = triangle();
    let block = scop.lanes(&[("j", 4, Some(4))], Node::Statement(StatementId(0)));
    let program = lowered(&scop, scop.nest(&["i", "j / 4"], block));
    for n in 0..11 {
        assert_eq!(instances(&program, n), expected(n, |i, j| (i, j)));
    }
}

#[test]
fn loops_print_as_isl_prints_them() {
    let scop = triangle();
    let text =
        lowered(&scop, scop.nest(&["j", "i"], Node::Statement(StatementId(0)))).loops_text(&scop);
    assert_eq!(
        text,
        "for (int c0 = 0; c0 < n; c0 += 1)\n  for (int c1 = c0; c1 < n; c1 += 1)\n    S(c1, c0);\n"
    );
}

/// The triangle, with the assumption that the parameters lie outside `avoided`.
fn assuming(avoided: &str) -> Scop {
    let mut scop = triangle();
    scop.assumptions.push(Assumption {
        kind: AssumptionKind::NoWrap,
        location: None,
        claim: Claim::Avoid(scop.ctx.set(avoided)),
    });
    scop
}

#[test]
fn the_guard_fails_exactly_where_an_assumption_does() {
    let scop = assuming("[n] -> { : n > 100 or n = 7 }");
    let program = lowered(&scop, Plan::new(&scop).unwrap().root);
    let passes = |n: &i128| {
        program.guard.iter().all(|step| !matches!(step, Step::Require { holds, .. } if holds.value_at(&[("n", *n)]) == 0))
    };
    assert_eq!((0..103).filter(|n| !passes(n)).collect_vec(), [7, 101, 102]);
}

#[test]
fn a_guard_that_never_passes_is_refused() {
    let refusal = Plan::new(&assuming("[n] -> { : n > 0 }")).unwrap_err();
    assert_eq!(refusal.reason, Reason::GuardNeverPasses(AssumptionKind::NoWrap.reason()));
}

/// Two statements in one loop, under schedules that are given as text.
fn reordered(schedules: [&str; 2]) -> Program {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: A[i] = x[i]\nT: i: 0 <= i < n: B[i] = x[i]");
    let mut plan = Plan::new(&scop).unwrap();
    plan.reorder(&schedules.map(|text| scop.ctx.map(text))).unwrap();
    lower(&check(plan).unwrap()).unwrap()
}

/// The instances that run, such as `S01 T0`: each is a statement's name and its counters.
fn trace(program: &Program, n: i128) -> String {
    let name = |(statement, counters): Instance| {
        format!("{}{}", ["S", "T", "U"][statement], counters.iter().join(""))
    };
    instances(program, n).into_iter().map(name).join(" ")
}

#[test]
fn the_source_order_of_an_imperfect_nest_is_kept() {
    let scop = Scop::sample(
        "n",
        "S: i: 0 <= i < n: x[i] = y[i]
         T: i j: 0 <= j <= i < n: A[i, j] = x[i]
         U: k: 0 <= k < n: y[k] = x[k]",
    );
    let program = lowered(&scop, Plan::new(&scop).unwrap().root);
    assert_eq!(trace(&program, 2), "S0 T00 S1 T10 T11 U0 U1");
}

#[test]
fn schedules_distribute_reverse_and_shift_loops() {
    let run = |schedules| trace(&reordered(schedules), 3);
    assert_eq!(run(["{ S[i] -> [1, i] }", "{ T[i] -> [0, -i] }"]), "T2 T1 T0 S0 S1 S2");
    assert_eq!(run(["{ S[i] -> [i + 1, 1] }", "{ T[i] -> [i, 0] }"]), "T0 T1 S0 T2 S1 S2");
}

#[test]
fn a_short_time_is_padded_with_zeros() {
    let run = |schedules| trace(&reordered(schedules), 2);
    assert_eq!(run(["{ S[i] -> [i] }", "{ T[i] -> [i, -1] }"]), "T0 S0 T1 S1");
    assert_eq!(run(["{ S[i] -> [i] }", "{ T[i] -> [i, 1] }"]), "S0 T0 S1 T1");
}

#[test]
fn instances_with_equal_times_keep_the_source_order() {
    let halves = ["{ S[i] -> [-floor(i / 2)] }", "{ T[i] -> [-floor(i / 2)] }"];
    assert_eq!(trace(&reordered(halves), 4), "S2 T2 S3 T3 S0 T0 S1 T1");
}

#[test]
fn a_contracted_scalar_gets_a_buffer_as_long_as_a_strip() {
    let scop = Scop::sample("n", "S: i: 0 <= i < n: t[] = A[i]\nT: i: 0 <= i < n: B[i] = t[]");
    let parts = scop
        .statement_ids()
        .map(|id| Part::whole(&scop, [id], scop.nest(&["i"], Node::Statement(id))));
    let program = lowered(&scop, scop.nest(&["i / 3"], Node::sequence(parts)));
    assert_eq!(trace(&program, 5), "S0 S1 S2 T0 T1 T2 S3 S4 T3 T4");
    let extents = program.buffers.iter().map(|buffer| buffer.extents.clone()).collect_vec();
    assert_eq!(extents, [[AstExpr::Int(3)]]);
}
