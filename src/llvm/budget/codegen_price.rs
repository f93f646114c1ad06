//! Estimates the time that LLVM's later passes will spend on a fast version, in the budget's unit.

use crate::ast::{AccessPattern, Program, Tree};
use crate::isl::AstExpr;
use crate::scop::Scop;
use crate::transform::{Node, Plan};

/// What LLVM's own passes take for one more innermost loop, which they vectorise and unroll.
const PER_NEW_LOOP: u64 = 45_000;
/// The price of each node in the bounds of any loop. Strength reduction is slow on the long bounds
/// of skewed tiles.
const PER_BOUND_NODE: u64 = 2_500;
/// The price of each copy of an operation in a register block.
const PER_BLOCK_OPERATION: u64 = 4_000;
/// The price of each instruction of a long body, which is written once on vectors and once on scalars.
const PER_WIDENED_OPERATION: u64 = 700;
/// An access whose lanes lie apart is written as about this many more operations, to gather them.
const OPERATIONS_TO_GATHER: u64 = 8;

pub(super) fn of_program(scop: &Scop, program: &Program) -> u64 {
    let widened = scop.summary.as_ref().map_or(0, |summary| summary.work.len() as u64);
    PER_WIDENED_OPERATION * widened
        + price_of_loops(&program.tree)
        + PER_BLOCK_OPERATION * block_operations(scop, &program.tree, 0)
}

/// The price of a plan's register blocks alone, which is known before it is checked and lowered.
pub(super) fn least_for_plan(plan: &Plan) -> u64 {
    PER_BLOCK_OPERATION * planned_block_operations(plan.scop(), &plan.root, 0)
}

fn price_of_loops(tree: &Tree) -> u64 {
    let below = tree.children().into_iter().map(price_of_loops).sum();
    let Tree::For(header) = tree else { return below };
    below.max(PER_NEW_LOOP)
        + PER_BOUND_NODE * (count_nodes(&header.first) + count_nodes(&header.test))
}

fn count_nodes(expr: &AstExpr) -> u64 {
    match expr {
        AstExpr::Op(_, operands) => 1 + operands.iter().map(count_nodes).sum::<u64>(),
        _ => 1,
    }
}

/// A lower bound on what [`block_operations`] gives after lowering, which may write a block more
/// than once.
fn planned_block_operations(scop: &Scop, node: &Node, copies: u64) -> u64 {
    let copies = match node {
        Node::Statement(id) => return copies * scop[*id].body.len() as u64,
        Node::Lanes(block) => (block.lanes.iter())
            .map(|lane| (lane.strip.size / lane.width.unwrap_or(1)) as u64)
            .product(),
        _ => copies,
    };
    node.children().into_iter().map(|child| planned_block_operations(scop, child, copies)).sum()
}

/// Counts the operations in register blocks. `copies` is how many copies of each statement the
/// enclosing block makes, and 0 outside any block.
fn block_operations(scop: &Scop, tree: &Tree, copies: u64) -> u64 {
    let copies = match tree {
        Tree::Run(run) => {
            let places = run.routine.places.values();
            let apart = places.filter(|place| {
                matches!(place.pattern, AccessPattern::Transposed | AccessPattern::Scattered)
            });
            let operations = scop[run.routine.statement].body.len() as u64;
            return copies * (operations + OPERATIONS_TO_GATHER * apart.count() as u64);
        }
        Tree::Lanes(block) => {
            block.lanes.iter().map(|lane| (lane.count / lane.width.unwrap_or(1)) as u64).product()
        }
        _ => copies,
    };
    tree.children().into_iter().map(|child| block_operations(scop, child, copies)).sum()
}
