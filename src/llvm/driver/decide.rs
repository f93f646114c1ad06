//! The stages that know no LLVM: the optimiser makes a plan, the checker proves it, and lowering turns
//! it into a program.

use crate::ast::{Program, lower};
use crate::check::{CheckedPlan, check};
use crate::llvm::budget::{Account, weight};
use crate::optimize::{self, Choice};
use crate::scop::{Rejection, Scop};
use crate::target::Target;
use scoptile_formats::options::Options;

/// A proved plan, and the guard and loops that carry it out.
#[derive(Clone)]
pub struct FastVersion {
    pub plan: CheckedPlan,
    pub program: Program,
}

/// What the optimiser made of a SCoP.
#[derive(Clone)]
pub struct Decision {
    /// `Err` says why the nest is better left alone.
    pub fast: Result<FastVersion, String>,
    /// The candidates that were weighed, for a remark.
    pub analysis: Option<String>,
}

impl Decision {
    pub fn leave(why: &str) -> Self {
        Decision { fast: Err(why.to_owned()), analysis: None }
    }
}

impl From<FastVersion> for Decision {
    fn from(fast: FastVersion) -> Self {
        Decision { fast: Ok(fast), analysis: None }
    }
}

/// Unless the SCoP `is_last` in its function, it has to leave some of the `account` for the others.
pub fn decide(
    scop: &Scop,
    target: &Target,
    options: &Options,
    account: &Account,
    is_last: bool,
) -> Result<Decision, Rejection> {
    let log_spent =
        |stage| log::debug!("{}: {} operations after {stage}", scop.region.0, scop.ctx.spent());
    let decision = account.spend(&scop.ctx, weight(scop), is_last, || {
        let Choice { plan, analysis } = optimize::choose(scop, target, options)?;
        log_spent("the search");
        let plan = match plan {
            Ok(plan) => plan,
            Err(why) => return Ok(Decision { fast: Err(why), analysis }),
        };
        account.may_afford(&plan)?;
        let plan = check(plan)?;
        log_spent("the check");
        let program = lower(&plan)?;
        log_spent("lowering");
        Ok(Decision { fast: Ok(FastVersion { plan, program }), analysis })
    })?;
    if let Ok(fast) = &decision.fast {
        account.afford(fast.plan.scop(), &fast.program)?;
    }
    Ok(decision)
}
