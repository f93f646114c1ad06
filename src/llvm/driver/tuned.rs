//! Builds the schedule that a profile holds for a SCoP, and under the option `candidates` those that may beat it.

use super::decide::{Decision, FastVersion};
use crate::isl::{AstExpr, AstOp};
use crate::llvm::budget::{Account, budget, budgeted, weight};
use crate::optimize::{Ranking, Schedule, specialised};
use crate::scop::{Reason, Rejection, Scop};
use crate::target::{Extension, Target};
use crate::transform::{CANDIDATE, CPU_LEVEL};
use scoptile_formats::counts::MAX_CANDIDATES;
use scoptile_formats::options::Options;
use scoptile_formats::profile::{Candidate, Copy};

/// Versions that go in front of the optimiser's own.
#[derive(Default)]
pub struct Tuned {
    versions: Vec<FastVersion>,
    /// The schedules of the versions for the numbers 1, 2, ….
    candidates: Vec<Candidate>,
    /// Why the profile's schedule is not among the versions.
    pub refusal: Option<String>,
}

impl Tuned {
    pub fn before(mut self, own: Result<Decision, Rejection>) -> Result<Decision, Rejection> {
        if self.versions.is_empty() {
            return own;
        }
        let analysis = own.as_ref().ok().and_then(|own| own.analysis.clone());
        self.versions.extend(own.into_iter().flat_map(|own| own.fast).flatten());
        Ok(Decision { fast: Ok(self.versions), analysis, candidates: self.candidates })
    }
}

/// Each schedule has a budget of its own, since the user has asked for it.
pub fn tuned(
    scop: &Scop,
    entry: &Copy,
    target: &Target,
    options: &Options,
    may_try: bool,
) -> Tuned {
    let mut found = Tuned::default();
    let wants_candidates =
        entry.region.as_ref().is_some_and(|code| options.candidates.contains(code));
    if entry.tuned.is_none() && !wants_candidates || scop.summary.is_some() {
        return found;
    }
    let target = &target.with(Extension::Avx2).unwrap_or(target.clone());
    let limit = budget(options);
    let special = budgeted(&scop.ctx, limit, || Ok(specialised(scop)?));
    let special = special.ok().flatten();
    let scop = special.as_ref().map_or(scop, |special| &special.scop);
    let ranking = match budgeted(&scop.ctx, limit, || Ranking::new(scop, target, options)) {
        Ok(ranking) => ranking,
        Err(why) => {
            return Tuned { refusal: entry.tuned.as_ref().map(|_| why.to_string()), ..found };
        }
    };
    let build = |schedule: &Schedule, number: Option<usize>| {
        let account = Account::new(options);
        account.spend(&scop.ctx, weight(scop), true, || {
            let plan = ranking.apply_tuned(schedule, may_try);
            let mut plan = plan.map_err(|_| Rejection::from(Reason::Misfit))?;
            let name = |name: &str| AstExpr::Name(name.to_owned());
            let chosen =
                number.map(|number| name(CANDIDATE).with(AstOp::Eq, (number as i64).into()));
            special.iter().for_each(|special| special.restrict(&mut plan));
            plan.worthwhile.splice(..0, chosen);
            let level =
                |extension: Extension| AstExpr::from(extension.level()).at_most(name(CPU_LEVEL));
            plan.worthwhile.extend(target.extension.map(level));
            account.check_codegen_price(&plan)?;
            let fast = FastVersion::new(plan)?;
            account.pay_for_codegen(fast.plan.scop(), &fast.program)?;
            Ok(fast)
        })
    };
    let best = entry.tuned.as_ref().map(|stored| {
        if stored.vector_bits != target.vector_bits {
            return Err(format!("it is for vectors of {} bits", stored.vector_bits));
        }
        let schedule =
            serde_json::from_value(stored.schedule.clone()).map_err(|error| error.to_string())?;
        let version = build(&schedule, None).map_err(|why| match why.reason {
            // The checker has refused it, or it names a loop that is not there.
            Reason::Bug(_) => "it is no legal order for these loops".to_owned(),
            other => other.to_string(),
        })?;
        Ok((schedule, version))
    });
    let best = best.and_then(|built| built.map_err(|why| found.refusal = Some(why)).ok());
    if wants_candidates {
        let challengers = || Ok(ranking.challengers(best.as_ref().map(|(schedule, _)| schedule)));
        for schedule in budgeted(&scop.ctx, 4 * limit, challengers).unwrap_or_default() {
            let candidate = Candidate {
                vector_bits: target.vector_bits,
                schedule: serde_json::json!(schedule),
            };
            let is_new =
                !entry.tried.contains(&candidate.name()) && !found.candidates.contains(&candidate);
            if is_new
                && found.candidates.len() < MAX_CANDIDATES
                && let Ok(version) = build(&schedule, Some(found.candidates.len() + 1))
            {
                found.versions.push(version);
                found.candidates.push(candidate);
            }
        }
    }
    found.versions.extend(best.map(|(_, version)| version));
    found
}
