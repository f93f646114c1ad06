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

/// For a function of one nest that nobody has singled out, and the most that any one region gets.
const AUTOMATIC: u64 = 5_000_000;
/// Likewise for what the user has asked for: `force`, a script, an imported schedule or a printer.
const REQUESTED: u64 = 20_000_000;
/// A function of up to this many nests has a budget that lasts less than two seconds.
const FEW_NESTS: u64 = 16;
/// What each of those after the first adds. It pays for the model, so that no other nest has to.
const PER_EARLY_NEST: u64 = 50_000;
/// What each further nest adds. A plain product or stencil takes about this much.
const PER_LATER_NEST: u64 = 900_000;
/// For each product that a flag picks in place of the one before, as in a library's routine. A call
/// runs only one of them, so whichever is left out makes some caller several times slower.
const PER_VARIANT: u64 = 4_500_000;
const MAX_VARIANTS: u64 = 16;
pub fn budget(options: &Options) -> u64 {
    options.budget.unwrap_or(REQUESTED)
}

/// The nests among some loops: those loops that have innermost loops inside them, and no others.
pub fn inner_nests(loops: &[Loop]) -> Vec<Loop> {
    let parents: HashSet<Loop> = loops.iter().filter_map(|inner| inner.parent()).collect();
    let higher: HashSet<Loop> = parents.iter().filter_map(|inner| inner.parent()).collect();
    loops.iter().copied().filter(|nest| parents.contains(nest) && !higher.contains(nest)).collect()
}

/// Two nests inside a common loop count as one, since a time step mostly takes a sweep there and one back.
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
    /// For one region, or for as many as share the budget of one.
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
            let more = PER_EARLY_NEST * (nests.clamp(1, FEW_NESTS) - 1)
                + PER_LATER_NEST * nests.saturating_sub(FEW_NESTS);
            account.left.set(account.left.get() + more * (account.per_region / AUTOMATIC));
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

    /// Lets `work` have a third, and takes back what it has not spent.
    pub fn lend<T>(&self, work: impl FnOnce(&Account) -> T) -> T {
        let part = Account::with(self.left() / 3, self.per_region / 3);
        self.take(part.left());
        let result = work(&part);
        self.left.set(self.left() + part.left());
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
        let share = self.left() - if is_last { 0 } else { self.left() / 3 };
        let share = share.min(self.per_stage.get());
        budgeted(ctx, (share as f64 / weight) as u64, || {
            let result = stage();
            self.take((ctx.spent() as f64 * weight) as u64);
            if ctx.failed() && ctx.budget_spent() {
                // An eighth is about what a nest adds to the budget. So however many hopeless
                // nests follow, they waste little more than what they have brought.
                self.per_stage.set((self.per_stage.get() / 3).max(self.per_region / 8));
            }
            result
        })
    }

    /// Refuses a plan whose register blocks alone cost too much, before it is checked and lowered.
    pub fn may_afford(&self, plan: &Plan) -> Result<(), Reason> {
        self.has_room_for(codegen_price::least_for_plan(plan))
    }

    /// Pays for the time that LLVM will spend on a program.
    pub fn afford(&self, scop: &Scop, program: &Program) -> Result<(), Reason> {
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

/// How much longer than usual an operation takes. isl counts a pivot as one, whatever its tableau's size.
pub fn weight(scop: &Scop) -> f64 {
    let loops: usize = scop.statements.iter().map(|statement| statement.depth()).sum();
    let depth = loops as f64 / scop.statements.len().max(1) as f64;
    ((depth + scop.parameters.len() as f64 / 4.0) / 3.0).max(1.0)
}
