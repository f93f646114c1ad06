//! The stages that know no LLVM: the optimiser makes a plan, the checker proves it, and lowering turns
//! it into a program.

use super::dispatch::{Request, for_all_cpus};
use crate::ast::{Program, lower};
use crate::check::{CheckedPlan, check};
use crate::isl::AstExpr;
use crate::llvm::budget::{Account, weight};
use crate::optimize::{Ranking, Versions, Widening, choose_versions, specialised};
use crate::scop::{Rejection, Scop};
use crate::target::Target;
use crate::transform::Plan;
use scoptile_formats::options::Options;
use scoptile_formats::profile::Candidate;

/// A proved plan, and the guard and loops that carry it out.
#[derive(Clone)]
pub struct FastVersion {
    pub plan: CheckedPlan,
    pub program: Program,
}

impl FastVersion {
    pub fn new(plan: Plan) -> Result<Self, Rejection> {
        let plan = check(plan)?;
        Ok(FastVersion { program: lower(&plan)?, plan })
    }
}

/// What the optimiser made of a SCoP.
#[derive(Clone)]
pub struct Decision {
    /// One or more, each for its own sizes. `Err` says why the nest is better left alone.
    pub fast: Result<Vec<FastVersion>, String>,
    /// The candidates that were weighed, for a remark.
    pub analysis: Option<String>,
    /// What `scoptile tune` may run in place of the present choice.
    pub candidates: Vec<Candidate>,
}

impl Decision {
    pub fn new(fast: Result<Vec<FastVersion>, String>, analysis: Option<String>) -> Self {
        Decision { fast, analysis, candidates: vec![] }
    }

    pub fn leave(why: &str) -> Self {
        Decision::new(Err(why.to_owned()), None)
    }
}

impl From<FastVersion> for Decision {
    fn from(fast: FastVersion) -> Self {
        Decision::new(Ok(vec![fast]), None)
    }
}

/// `may_try` tells whether the program may time its versions.
///
/// The SCoP has to leave some of the `account` for so many `later` ones in its function.
pub fn decide(
    scop: &Scop,
    target: &Target,
    options: &Options,
    account: &Account,
    later: usize,
    may_try: bool,
) -> Result<Decision, Rejection> {
    let versions_of = |scop: &Scop, later: usize, restrict: &dyn Fn(&mut Plan)| {
        for_all_cpus(target, account, later, |request| {
            let realise = |mut plan: Plan| {
                restrict(&mut plan);
                plan.worthwhile
                    .extend(Some(request.test.clone()).filter(|test| *test != AstExpr::TRUE));
                account.check_codegen_price(&plan)?;
                let fast = FastVersion::new(plan)?;
                log::debug!(
                    "{}: {} operations after checking and lowering",
                    scop.region.0,
                    scop.ctx.spent()
                );
                account.pay_for_codegen(fast.plan.scop(), &fast.program)?;
                Ok(fast)
            };
            account.spend(&scop.ctx, weight(scop), later == 0, || {
                plan_for(scop, &request, options, may_try, realise)
            })
        })
    };
    let specialised = account.spend(&scop.ctx, 1.0, false, || Ok(specialised(scop)?))?;
    let special = specialised
        .map(|special| versions_of(&special.scop, later + 1, &|plan| special.restrict(plan)));
    match (special, versions_of(scop, later, &|_| {})) {
        (Some(Ok(Versions { versions: Ok(mut first), analysis, .. })), general) => {
            first.extend(general.into_iter().flat_map(|general| general.versions).flatten());
            Ok(Decision::new(Ok(first), analysis))
        }
        (_, general) => general.map(|general| Decision::new(general.versions, general.analysis)),
    }
}

/// The versions for one CPU. `realise` checks and lowers a plan.
fn plan_for(
    scop: &Scop,
    request: &Request<'_>,
    options: &Options,
    may_try: bool,
    realise: impl Fn(Plan) -> Result<FastVersion, Rejection>,
) -> Result<Versions<FastVersion>, Rejection> {
    let target = request.target;
    if let Some(summary) = &scop.summary {
        let Some(widening) = Widening::of(scop, summary, target, options)? else {
            return Ok(Versions::none(
                "its iterations would gain too little in the lanes of vectors",
            ));
        };
        return Ok(
            widening.versions(realise(widening.plan(scop, summary, target, options, may_try)?)?)
        );
    }
    let ranking = Ranking::new(scop, target, options)?;
    log::debug!("{}: {} operations after the search", scop.region.0, scop.ctx.spent());
    let is_good_enough = request.to_beat.is_none_or(|cycles| ranking.best_cycles().0 < cycles);
    choose_versions(
        &ranking,
        options,
        may_try,
        if is_good_enough { request.most_versions } else { 0 },
        realise,
    )
}
