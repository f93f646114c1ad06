//! Shares a function's budget among its regions, so that compile time grows in step with its nests.
//!
//! The unit is one isl operation on a small problem. Other work is converted to it, by rates that
//! `tests/compile_time.py` checks.

mod codegen_price;
mod stage;

pub use stage::{budgeted, contained};

use crate::ast::Program;
use crate::isl::Ctx;
use crate::llvm::bindings::Loop;
use crate::scop::{Reason, Rejection, Scop};
use crate::transform::Plan;
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::cell::Cell;
use std::collections::HashSet;

/// The default budget of a function with one nest, and the most that any one region gets.
const AUTOMATIC: u64 = 5_000_000;
/// The same where the user has asked for the work, by `force`, a script, an imported schedule or a
/// printer.
const REQUESTED: u64 = 20_000_000;
/// A function of up to this many nests has a budget that lasts less than two seconds.
const FEW_NESTS: u64 = 16;
/// What the second nest and each one up to [`FEW_NESTS`] add to the budget. It pays for modelling
/// that nest, so that the others lose nothing by it.
const PER_EARLY_NEST: u64 = 50_000;
/// What each further nest adds. Optimising a plain matrix product or stencil takes about this much.
const PER_LATER_NEST: u64 = 900_000;
/// What each variant after the first adds. Variants are products of which a flag picks one, as in a
/// `gemm` with flags for transposing. A call runs only one of them, so leaving any out makes some
/// caller several times slower.
const PER_VARIANT: u64 = 4_500_000;
const MAX_VARIANTS: u64 = 16;

/// The budget for one stage of work that the user has asked for.
pub fn budget(options: &Options) -> u64 {
    options.budget.unwrap_or(REQUESTED)
}

/// The loops that contain loops, all of which are innermost. In `for t { for i { for j } }`, that
/// is the loop over `i`.
pub fn inner_nests(loops: &[Loop]) -> Vec<Loop> {
    let parents: HashSet<Loop> = loops.iter().filter_map(|inner| inner.parent()).collect();
    let grandparents: HashSet<Loop> = parents.iter().filter_map(|inner| inner.parent()).collect();
    loops
        .iter()
        .copied()
        .filter(|nest| parents.contains(nest) && !grandparents.contains(nest))
        .collect()
}

/// The number of nests that the budget grows with. Exactly two inside one outermost loop count as
/// one, since a time step usually has one sweep from `a` to `b` and another one back.
fn count_nests(loops: &[Loop]) -> u64 {
    let by_outermost = inner_nests(loops).into_iter().counts_by(|nest| nest.ancestry().last());
    by_outermost.into_values().map(|count| if count == 2 { 1 } else { count as u64 }).sum()
}

/// What is left of one function's budget.
pub struct Account {
    left: Cell<u64>,
    /// The most that one region may take for a stage, or for LLVM's work.
    per_region: u64,
    /// The most that the next stage may take. It falls each time that a stage runs out.
    per_stage: Cell<u64>,
}

impl Account {
    /// An account with the budget of a single region.
    pub fn new(options: &Options) -> Self {
        let default = if options.force { REQUESTED } else { AUTOMATIC };
        let budget = options.budget.unwrap_or(default);
        Account::with(budget, budget)
    }

    /// For a function with these loops. A budget that the user has set does not grow.
    pub fn for_loops(loops: &[Loop], options: &Options) -> Self {
        let account = Account::new(options);
        if options.budget.is_none() {
            let nests = count_nests(loops);
            let extra = PER_EARLY_NEST * (nests.clamp(1, FEW_NESTS) - 1)
                + PER_LATER_NEST * nests.saturating_sub(FEW_NESTS);
            account.left.set(account.left.get() + extra * (account.per_region / AUTOMATIC));
        }
        account
    }

    /// Makes room for a function's variants, unless the user has set the budget.
    pub fn allow_variants(&self, count: u64, options: &Options) {
        if options.budget.is_none() {
            self.left.set(self.left() + PER_VARIANT * (count.clamp(1, MAX_VARIANTS) - 1));
        }
    }

    fn with(left: u64, per_region: u64) -> Self {
        Account { left: Cell::new(left), per_region, per_stage: Cell::new(per_region) }
    }

    pub fn left(&self) -> u64 {
        self.left.get()
    }

    /// Gives `work` an account with a third of this one, and takes back what it has not spent.
    pub fn lend<T>(&self, work: impl FnOnce(&Account) -> T) -> T {
        let part = Account::with(self.left() / 3, self.per_region / 3);
        self.take(part.left());
        let result = work(&part);
        self.left.set(self.left() + part.left());
        result
    }

    /// Runs a stage, and charges `weight` for each of its isl operations. Unless it `is_last`, it
    /// must leave a third of the account, so that a region that is too costly does not starve later
    /// ones.
    pub fn spend<T>(
        &self,
        ctx: &Ctx,
        weight: f64,
        is_last: bool,
        stage: impl FnOnce() -> Result<T, Rejection>,
    ) -> Result<T, Rejection> {
        let share = self.left() - if is_last { 0 } else { self.left() / 3 };
        let share = share.min(self.per_stage.get());
        budgeted(ctx, (share as f64 / weight) as u64, || {
            let result = stage();
            self.take((ctx.spent() as f64 * weight) as u64);
            if ctx.failed() && ctx.budget_spent() {
                // Later stages get less, down to an eighth of a region's budget. That is about what
                // a nest adds to the budget, so a series of nests that all run out wastes little
                // more than they have added.
                self.per_stage.set((self.per_stage.get() / 3).max(self.per_region / 8));
            }
            result
        })
    }

    /// Refuses a plan whose register blocks alone cost too much, before it is checked and lowered.
    pub fn check_codegen_price(&self, plan: &Plan) -> Result<(), Reason> {
        self.has_room_for(codegen_price::least_for_plan(plan))
    }

    /// Pays for the time that LLVM will spend on a program.
    pub fn pay_for_codegen(&self, scop: &Scop, program: &Program) -> Result<(), Reason> {
        let price = codegen_price::of_program(scop, program);
        self.has_room_for(price).map(|()| self.take(price))
    }

    fn has_room_for(&self, price: u64) -> Result<(), Reason> {
        if price > self.left().min(self.per_region) { Err(Reason::Budget) } else { Ok(()) }
    }

    fn take(&self, operations: u64) {
        self.left.set(self.left().saturating_sub(operations));
    }
}

/// How much longer than usual an isl operation takes on this SCoP. isl counts a simplex pivot as
/// one operation whatever the size of the tableau, which grows with loops and parameters.
pub fn weight(scop: &Scop) -> f64 {
    let loops: usize = scop.statements.iter().map(|statement| statement.depth()).sum();
    let depth = loops as f64 / scop.statements.len().max(1) as f64;
    ((depth + scop.parameters.len() as f64 / 4.0) / 3.0).max(1.0)
}
