//! Shares a function's budget among its regions, so that its compile time has a bound.
//!
//! The unit is one isl operation on a small problem. Other work is converted to it, by rates that
//! `tests/compile_time.py` checks.

use super::entry::contained;
use crate::ast::{Program, Tree};
use crate::isl::Ctx;
use crate::scop::{Reason, Rejection, Scop};
use crate::transform::{Node, Plan};
use scoptile_formats::options::Options;
use std::cell::Cell;

/// For a function that nobody has singled out, unless the option `budget` says otherwise.
const AUTOMATIC: u64 = 5_000_000;
/// For what the user has asked for: `force`, a script, an imported schedule or a printer.
const REQUESTED: u64 = 20_000_000;
/// For each nest that a flag picks in place of the one before, as in a library's routine.
const PER_VARIANT: u64 = 3_500_000;
const MAX_VARIANTS: usize = 16;
/// What LLVM's own passes take for one more innermost loop, which they vectorise and unroll.
const PER_NEW_LOOP: u64 = 30_000;
/// And for each copy of an operation in a register block.
const PER_BLOCK_OPERATION: u64 = 2_200;

pub(super) fn budget(options: &Options) -> u64 {
    options.budget.unwrap_or(REQUESTED)
}

/// Runs one stage within a budget, and names the cause of any failure inside isl.
pub(super) fn budgeted<T>(
    ctx: &Ctx,
    budget: u64,
    stage: impl FnOnce() -> Result<T, Rejection>,
) -> Result<T, Rejection> {
    ctx.renew(budget.max(1));
    let result = contained(stage);
    let result = match ctx.failed() {
        true if ctx.budget_spent() => Err(Reason::Budget.into()),
        true => Err(Reason::Isl.into()),
        false => result,
    };
    ctx.renew(0);
    result
}

/// What is left of one function's budget.
pub(super) struct Account(Cell<u64>);

impl Account {
    pub fn new(options: &Options) -> Self {
        let default = if options.force { REQUESTED } else { AUTOMATIC };
        Account(Cell::new(options.budget.unwrap_or(default)))
    }

    /// Gives a function's `number`th variant its own allowance, unless the user has set the budget.
    pub fn allow_variant(&self, number: usize, options: &Options) {
        if (2..=MAX_VARIANTS).contains(&number) && options.budget.is_none() {
            self.0.set(self.0.get() + PER_VARIANT);
        }
    }

    /// Lets `work` have a third, and takes back what it has not spent.
    pub fn lend<T>(&self, work: impl FnOnce(&Account) -> T) -> T {
        let part = Account(Cell::new(self.0.get() / 3));
        self.take(part.0.get());
        let result = work(&part);
        self.0.set(self.0.get() + part.0.get());
        result
    }

    /// Runs a stage whose operations each count `weight` times. Unless it `is_last`, it has to
    /// leave a third, so that a hopeless region does not starve those after it.
    pub fn spend<T>(
        &self,
        ctx: &Ctx,
        weight: f64,
        is_last: bool,
        stage: impl FnOnce() -> Result<T, Rejection>,
    ) -> Result<T, Rejection> {
        let share = self.0.get() - if is_last { 0 } else { self.0.get() / 3 };
        budgeted(ctx, (share as f64 / weight) as u64, || {
            let result = stage();
            self.take((ctx.spent() as f64 * weight) as u64);
            result
        })
    }

    /// Refuses a plan whose register blocks alone cost too much, before it is checked and lowered.
    pub fn may_afford(&self, plan: &Plan) -> Result<(), Reason> {
        let price = PER_BLOCK_OPERATION * planned_block_operations(plan.scop(), &plan.root, 0);
        if price > self.0.get() { Err(Reason::Budget) } else { Ok(()) }
    }

    /// Pays for the time that LLVM will spend on a program.
    pub fn afford(&self, scop: &Scop, program: &Program) -> Result<(), Reason> {
        let price = PER_NEW_LOOP * innermost_loops(&program.tree)
            + PER_BLOCK_OPERATION * block_operations(scop, &program.tree, 0);
        self.0.set(self.0.get().checked_sub(price).ok_or(Reason::Budget)?);
        Ok(())
    }

    fn take(&self, operations: u64) {
        self.0.set(self.0.get().saturating_sub(operations));
    }
}

/// How much longer than usual an operation takes. isl counts a pivot as one, whatever its tableau's size.
pub(super) fn weight(scop: &Scop) -> f64 {
    let loops: usize = scop.statements.iter().map(|statement| statement.depth()).sum();
    let depth = loops as f64 / scop.statements.len().max(1) as f64;
    ((depth + scop.parameters.len() as f64 / 4.0) / 3.0).max(1.0)
}

fn innermost_loops(tree: &Tree) -> u64 {
    let below: u64 = tree.children().into_iter().map(innermost_loops).sum();
    below.max(matches!(tree, Tree::For(_)).into())
}

/// Lowering may write a block more than once, so this is the least that [`block_operations`] gives.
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

/// `copies` is how many the block around makes of each statement.
fn block_operations(scop: &Scop, tree: &Tree, copies: u64) -> u64 {
    let copies = match tree {
        Tree::Run(run) => return copies * scop[run.routine.statement].body.len() as u64,
        Tree::Lanes(block) => {
            block.lanes.iter().map(|lane| (lane.count / lane.width.unwrap_or(1)) as u64).product()
        }
        _ => copies,
    };
    tree.children().into_iter().map(|child| block_operations(scop, child, copies)).sum()
}
