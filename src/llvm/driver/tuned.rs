//! Builds what `scoptile tune` has chosen for a SCoP, and under the option `candidates` what may beat that.

use super::decide::{Decision, FastVersion, decide};
use crate::isl::{AstExpr, AstOp};
use crate::llvm::budget::{Account, budget, budgeted, weight};
use crate::optimize::{Ranking, Schedule, Specialised, specialised};
use crate::scop::{Observed, Reason, Rejection, Scop};
use crate::target::{Extension, Target};
use crate::transform::{CANDIDATE, CPU_LEVEL, Plan};
use scoptile_formats::counts::MAX_CANDIDATES;
use scoptile_formats::options::Options;
use scoptile_formats::profile::{Candidate, Copy};
use serde::{Deserialize, Serialize};

const ORIGINAL_WON: &str = "`scoptile tune` found the original loops to be the fastest";

/// What a user has without `tune`. These are timed first, so that `tune` cannot end up slower than either.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Baseline {
    /// No fast version.
    Original,
    /// The optimiser's choice if it is told no sizes or rates.
    Unprofiled,
}

/// Each schedule and baseline has a budget of its own, since the user has asked for it.
pub struct Tuner<'a> {
    pub scop: &'a Scop,
    pub entry: &'a Copy,
    pub target: &'a Target,
    pub options: &'a Options,
    pub may_try: bool,
}

/// What it takes to turn schedules into versions.
struct Planner<'a> {
    special: Option<Specialised>,
    ranking: Ranking<'a>,
}

impl Tuner<'_> {
    /// `own` gives the optimiser's choice for the profile. `refuse` is told why the tuned choice cannot be built.
    pub fn decide(
        &self,
        own: impl FnOnce() -> Result<Decision, Rejection>,
        refuse: impl Fn(&str),
    ) -> Result<Decision, Rejection> {
        let is_timed =
            self.entry.region.as_ref().is_some_and(|code| self.options.candidates.contains(code));
        let wide = self.target.with(Extension::Avx2).unwrap_or(self.target.clone());
        let stored = self.entry.tuned.as_ref().filter(|stored| {
            let fits = stored.vector_bits == wide.vector_bits;
            if !fits {
                refuse(&format!("it is for vectors of {} bits", stored.vector_bits));
            }
            fits
        });
        let baseline = stored.and_then(|stored| Baseline::deserialize(&stored.schedule).ok());
        let stored = stored.filter(|_| baseline.is_none());
        let mut present = baseline.map_or_else(own, |baseline| self.baseline(baseline));
        if stored.is_none() && !is_timed {
            return present;
        }

        let planner = self.planner(&wide);
        let best = stored.map(|stored| {
            let planner = planner.as_ref().map_err(Rejection::to_string)?;
            self.stored_version(planner, &wide, stored)
        });
        let (schedule, version) =
            best.and_then(|built| built.map_err(|why| refuse(&why)).ok()).unzip();
        present = in_front(version.into_iter().collect(), present);
        if !is_timed {
            return present;
        }

        let mut contest = Contest::new(self.entry, wide.vector_bits);
        let baselines = [Baseline::Original, Baseline::Unprofiled];
        let present_baseline =
            baseline.or(versions(present.clone()).is_empty().then_some(Baseline::Original));
        for other in baselines.into_iter().filter(|other| Some(*other) != present_baseline) {
            contest.enter(other, |test| self.only_if(test, versions(self.baseline(other))));
        }
        // Where a baseline has no version for a call, the original loops must run, and not the present choice.
        let last_baseline = AstExpr::from(contest.candidates.len() as i64);
        let is_present =
            AstExpr::any([number().at_most(0.into()), number().at_most(last_baseline).negated()]);
        if let Ok(planner) = &planner {
            let challengers = || Ok(planner.ranking.challengers(schedule.as_ref()));
            let limit = 4 * budget(self.options);
            for schedule in budgeted(&self.scop.ctx, limit, challengers).unwrap_or_default() {
                contest.enter(&schedule, |test| {
                    self.only_if(test, vec![self.version(planner, &wide, &schedule)?])
                });
            }
        }
        let Contest { versions: mut fast, candidates, .. } = contest;
        fast.extend(self.only_if(&is_present, versions(present.clone()))?);
        if fast.is_empty() {
            return present;
        }
        Ok(Decision { fast: Ok(fast), analysis: None, candidates })
    }

    fn baseline(&self, baseline: Baseline) -> Result<Decision, Rejection> {
        if baseline == Baseline::Original {
            return Ok(Decision::leave(ORIGINAL_WON));
        }
        let scop = Scop { observed: Observed::default(), ..self.scop.clone() };
        decide(&scop, self.target, self.options, &Account::new(self.options), 0, self.may_try)
    }

    fn planner<'a>(&'a self, target: &'a Target) -> Result<Planner<'a>, Rejection> {
        if self.scop.summary.is_some() {
            return Err(Reason::Misfit.into());
        }
        let (ctx, limit) = (&self.scop.ctx, budget(self.options));
        let special = budgeted(ctx, limit, || Ok(specialised(self.scop)?)).ok().flatten();
        let scop = special.as_ref().map_or(self.scop, |special| &special.scop);
        let ranking = budgeted(ctx, limit, || Ranking::new(scop, target, self.options))?;
        Ok(Planner { special, ranking })
    }

    fn stored_version(
        &self,
        planner: &Planner<'_>,
        target: &Target,
        stored: &Candidate,
    ) -> Result<(Schedule, FastVersion), String> {
        let schedule = Schedule::deserialize(&stored.schedule).map_err(|why| why.to_string())?;
        let version = self.version(planner, target, &schedule).map_err(|why| match why.reason {
            // The checker has refused it, or it names a loop that is not there.
            Reason::Bug(_) => "it is no legal order for these loops".to_owned(),
            other => other.to_string(),
        })?;
        Ok((schedule, version))
    }

    fn version(
        &self,
        Planner { special, ranking }: &Planner<'_>,
        target: &Target,
        schedule: &Schedule,
    ) -> Result<FastVersion, Rejection> {
        let account = Account::new(self.options);
        account.spend(&self.scop.ctx, weight(self.scop), true, || {
            let plan = ranking.apply_tuned(schedule, self.may_try);
            let mut plan = plan.map_err(|_| Rejection::from(Reason::Misfit))?;
            special.iter().for_each(|special| special.restrict(&mut plan));
            let has = |extension: Extension| {
                AstExpr::from(extension.level()).at_most(AstExpr::Name(CPU_LEVEL.to_owned()))
            };
            plan.worthwhile.extend(target.extension.map(has));
            account.check_codegen_price(&plan)?;
            let fast = FastVersion::new(plan)?;
            account.pay_for_codegen(fast.plan.scop(), &fast.program)?;
            Ok(fast)
        })
    }

    /// The versions with one more test, in front of their own.
    fn only_if(
        &self,
        test: &AstExpr,
        versions: Vec<FastVersion>,
    ) -> Result<Vec<FastVersion>, Rejection> {
        let with_test = |version: &FastVersion| {
            let mut plan = Plan::clone(&version.plan);
            plan.worthwhile.insert(0, test.clone());
            budgeted(&self.scop.ctx, budget(self.options), || FastVersion::new(plan))
        };
        versions.iter().map(with_test).collect()
    }
}

/// The candidates of one build, which have the numbers 1, 2, …, and their versions.
struct Contest<'a> {
    entry: &'a Copy,
    vector_bits: u32,
    candidates: Vec<Candidate>,
    versions: Vec<FastVersion>,
}

impl<'a> Contest<'a> {
    fn new(entry: &'a Copy, vector_bits: u32) -> Self {
        Contest { entry, vector_bits, candidates: vec![], versions: vec![] }
    }

    /// Adds a candidate if it is new and there is room. `build` gets the test for its number.
    fn enter(
        &mut self,
        choice: impl Serialize,
        build: impl FnOnce(&AstExpr) -> Result<Vec<FastVersion>, Rejection>,
    ) {
        let candidate =
            Candidate { vector_bits: self.vector_bits, schedule: serde_json::json!(choice) };
        let is_new =
            !self.entry.tried.contains(&candidate.name()) && !self.candidates.contains(&candidate);
        let test = number().with(AstOp::Eq, (self.candidates.len() as i64 + 1).into());
        if is_new
            && self.candidates.len() < MAX_CANDIDATES
            && let Ok(versions) = build(&test)
        {
            self.versions.extend(versions);
            self.candidates.push(candidate);
        }
    }
}

/// The number of the candidate that is to run.
fn number() -> AstExpr {
    AstExpr::Name(CANDIDATE.to_owned())
}

fn versions(decision: Result<Decision, Rejection>) -> Vec<FastVersion> {
    decision.into_iter().flat_map(|decision| decision.fast).flatten().collect()
}

fn in_front(
    first: Vec<FastVersion>,
    others: Result<Decision, Rejection>,
) -> Result<Decision, Rejection> {
    if first.is_empty() {
        return others;
    }
    let analysis = others.as_ref().ok().and_then(|others| others.analysis.clone());
    Ok(Decision::new(Ok([first, versions(others)].concat()), analysis))
}
