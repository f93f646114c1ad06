//! Runs one stage so that a panic, an error in isl or a spent budget only rejects the nest at hand.

use crate::isl::Ctx;
use crate::scop::{Reason, Rejection};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic into a rejection.
pub fn contained<T>(work: impl FnOnce() -> Result<T, Rejection>) -> Result<T, Rejection> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Reason::Bug(text.unwrap_or("panic").to_owned()).into())
    })
}

/// Runs one stage within a budget, and names the cause of any failure inside isl.
pub fn budgeted<T>(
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
