//! Builds the guard: the run-time test of everything that the model assumed.
//!
//! The guard is a list of [`Step`]s. Asking for a value or a test first adds the steps that it
//! needs. Steps are ordered so that nothing is loaded before the checks that the original would
//! have passed on its way to that load.

use super::checks::{
    BUFFERS_FIT, Cause, Check, LOADS_ARE_SAFE, NO_ERRNO, WITHIN_LIMIT, WORTHWHILE,
};
use super::intervals::Range;
use super::{Buffer, Program, Step, Tree};
use crate::isl::expr::{bounds, plain_condition};
use crate::isl::{AstExpr, AstOp, PwAff, Set};
use crate::scev::InvariantId;
use crate::scop::{
    ArrayId, AssumptionKind, Claim, HoistCondition, Invariant, Op, PARAMETER_LIMIT, Reason,
    Rejection, Scop, Stride,
};
use crate::transform::{CANDIDATE, CPU_LEVEL, Plan};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The most that all buffers of one thread may take together.
pub const MAX_BUFFER_BYTES: i64 = 60 << 20;
/// The most ways to fail one test of the sizes that get a message of their own.
const MAX_CAUSES: usize = 16;

/// A guard under construction.
pub(super) struct Guard<'a> {
    /// The SCoP as it was extracted, whose sets hold for any parameters.
    pub scop: &'a Scop,
    /// What is known about any parameter that has passed its own step.
    pub known: Set,
    pub steps: Vec<Step>,
    /// The elements of tables that have been scanned, each with the range of their values.
    pub scanned: Vec<((ArrayId, Set), Range)>,
    checks: Vec<Check>,
    /// The parameters that have their step already.
    parameters: HashSet<usize>,
    /// The invariants that have their step already.
    invariants: HashSet<InvariantId>,
    /// The invariants whose prerequisites are being added. To need one of them again is a cycle.
    waiting: Vec<InvariantId>,
    /// The assumptions that are tested already.
    assumed: HashSet<usize>,
    /// For an assumption, the parameters that its test reads. It is kept, since isl has to work it
    /// out.
    needs: HashMap<usize, Vec<usize>>,
}

/// Completes a program by putting the guard in front of its `tree`. `definitions` are the values
/// that the buffers need. The plan of a summary gets its tree and its buffers here, since they need the guard's values.
pub(super) fn guarded_program(
    plan: &Plan,
    tree: Tree,
    buffers: Vec<Buffer>,
    definitions: Vec<Step>,
) -> Result<Program, Rejection> {
    let mut entry = Guard::new(plan.source(), vec![]);
    for worthwhile in &plan.worthwhile {
        entry.steps.extend(worthwhile.names().contains(&CPU_LEVEL).then_some(Step::CpuLevel));
        entry.steps.extend(worthwhile.names().contains(&CANDIDATE).then_some(Step::Candidate));
        let mut causes = Cause::of_sizes(worthwhile, &plan.trip_counts);
        causes.truncate(MAX_CAUSES);
        causes.push(Cause::with_variables(
            plan.source(),
            "this version is for other sizes",
            worthwhile,
        ));
        entry.require_either(WORTHWHILE, [worthwhile.clone(), worthwhile.clone()], causes)?;
    }
    for expr in plan.trial.iter().flat_map(|trial| trial.trips.iter().chain([&trial.patience])) {
        entry.compute_parameters(expr)?;
    }
    let mut guard = Guard::new(plan.source(), entry.checks);
    // The assumptions come first, so that a failure is reported under their names. What the plan's
    // context asks for beyond them is only there to make the plan pay.
    (0..guard.scop.assumptions.len()).try_for_each(|index| guard.assumption(index))?;
    let valid = guard.scop.valid_context()?.intersect(&guard.known);
    guard.require(WORTHWHILE, plain_condition(&plan.scop().context, &valid)?)?;
    guard.known = guard.known.intersect(&plan.scop().context);
    (0..guard.scop.parameters.len()).try_for_each(|index| guard.parameter(index))?;
    for operation in plan.scop().statements.iter().flat_map(|statement| &statement.body) {
        if let Op::Invariant(id) = operation.op {
            guard.invariant(id)?;
        }
    }
    let mut strides = BTreeMap::<_, Vec<_>>::new();
    for array in plan.source().array_ids() {
        let values = plan.source()[array].strides.iter().map(|stride| guard.stride(stride));
        strides.insert(array, values.collect::<Result<_, _>>()?);
    }
    // A folded row then lies between the array's start and the row that it stands for.
    for array in plan.folds.keys() {
        let rising =
            strides[array].iter().map(|stride: &AstExpr| AstExpr::from(0).at_most(stride.clone()));
        guard.require(AssumptionKind::Stride.into(), AstExpr::all(rising))?;
    }
    let mut runs = BTreeMap::new();
    for id in plan.scop().statement_ids() {
        if plan.scop()[id].hazards_on_invariants().next().is_some() {
            let test = plain_condition(&plan.scop()[id].domain.params(), &guard.known)?;
            runs.extend((test != AstExpr::TRUE).then_some((id, test)));
        }
    }
    guard.overlaps()?;
    guard.steps.extend(definitions);
    let (tree, buffers) = match plan.source().summary.as_ref().zip(plan.lanes) {
        Some((summary, lanes)) => guard.widened(summary, lanes)?,
        None => (tree, buffers),
    };
    let scratch_bytes = buffers
        .iter()
        .filter(|buffer| buffer.slot_bytes.is_none())
        .map(Buffer::bytes)
        .reduce(|total, bytes| total + bytes);
    guard.require(
        BUFFERS_FIT,
        scratch_bytes.clone().map_or(AstExpr::TRUE, |bytes| bytes.at_most(MAX_BUFFER_BYTES.into())),
    )?;
    if scratch_bytes.is_some() {
        let check = guard.check(BUFFERS_FIT);
        guard.steps.push(Step::Allocate { check });
    }
    Ok(Program {
        entry: entry.steps,
        guard: guard.steps,
        checks: guard.checks,
        buffers,
        strides,
        runs,
        folds: plan.folds.clone(),
        extension: plan.extension,
        vector_bits: plan.vector_bits,
        threads_pay: plan.threads_pay.clone(),
        trial: plan.trial.clone(),
        tree,
    })
}

impl<'a> Guard<'a> {
    fn new(scop: &'a Scop, checks: Vec<Check>) -> Self {
        Guard {
            scop,
            known: scop.moderate_context(),
            steps: vec![],
            scanned: vec![],
            checks,
            parameters: HashSet::new(),
            invariants: HashSet::new(),
            waiting: vec![],
            assumed: HashSet::new(),
            needs: HashMap::new(),
        }
    }

    /// The number of a check. Steps that ensure the same share one.
    pub(super) fn check(&mut self, check: Check) -> usize {
        self.checks.iter().position(|known| *known == check).unwrap_or_else(|| {
            self.checks.push(check);
            self.checks.len() - 1
        })
    }

    /// Adds a test. One that is always true is left out, and one that is always false rejects the
    /// plan.
    pub(super) fn require(&mut self, check: Check, holds: AstExpr) -> Result<(), Rejection> {
        let cause = Cause::with_variables(self.scop, check.failure, &holds);
        self.require_either(check, [holds.clone(), holds], vec![cause])
    }

    /// Like [`Guard::require`], but the test also passes if `costly` holds. The `causes` may use only what
    /// the two do.
    pub(super) fn require_either(
        &mut self,
        check: Check,
        [usual, costly]: [AstExpr; 2],
        causes: Vec<Cause>,
    ) -> Result<(), Rejection> {
        match costly {
            AstExpr::Int(0) => return Err(Reason::GuardNeverPasses(check.ensures).into()),
            AstExpr::Int(_) => return Ok(()),
            _ => {
                [&costly, &usual].into_iter().try_for_each(|test| self.compute_parameters(test))?
            }
        }
        let check = self.check(check);
        self.steps.push(match usual == costly {
            true => Step::Require { check, holds: usual, causes },
            false => Step::RequireEither { check, usual, costly, causes },
        });
        Ok(())
    }

    fn parameters_of(&self, expr: &AstExpr) -> Vec<usize> {
        let names = expr.names();
        (0..self.scop.parameters.len())
            .filter(|index| names.contains(&self.scop.parameters[*index].name.as_str()))
            .collect()
    }

    /// Adds the steps for the parameters that `expr` names.
    fn compute_parameters(&mut self, expr: &AstExpr) -> Result<(), Rejection> {
        self.parameters_of(expr).into_iter().try_for_each(|index| self.parameter(index))
    }

    fn parameter(&mut self, index: usize) -> Result<(), Rejection> {
        let parameter = &self.scop.parameters[index];
        parameter.expr.invariants().into_iter().try_for_each(|id| self.invariant(id))?;
        if self.parameters.insert(index) {
            let limit = i128::from(PARAMETER_LIMIT);
            let check = (parameter.range.0 < -limit || parameter.range.1 > limit)
                .then(|| self.check(WITHIN_LIMIT));
            self.steps.push(Step::Parameter { index, check });
        }
        Ok(())
    }

    /// The invariants that `expr` is computed from, and those of `roots` with all their operands.
    fn sources(&self, expr: &AstExpr, roots: &[InvariantId]) -> HashSet<InvariantId> {
        let parameters = self.parameters_of(expr).into_iter();
        let named = parameters.flat_map(|index| self.scop.parameters[index].expr.invariants());
        let mut needed: Vec<InvariantId> = named.chain(roots.iter().copied()).collect();
        let mut found = HashSet::new();
        while let Some(id) = needed.pop() {
            if found.insert(id) {
                needed.extend(&self.scop.invariants[id.0].operands);
            }
        }
        found
    }

    /// Whether `expr` can be computed without any of the invariants that are still waiting.
    fn is_computable(&self, expr: &AstExpr) -> bool {
        let sources = self.sources(expr, &[]);
        !self.waiting.iter().any(|id| sources.contains(id))
    }

    /// Adds the step for an invariant, after all that it needs.
    pub(super) fn invariant(&mut self, id: InvariantId) -> Result<(), Rejection> {
        if self.invariants.contains(&id) {
            return Ok(());
        }
        if self.waiting.contains(&id) {
            return Err(Reason::UnsafeHoist.into());
        }
        let invariant = &self.scop.invariants[id.0];
        self.waiting.push(id);
        invariant.operands.iter().try_for_each(|operand| self.invariant(*operand))?;
        // A load or a division that may trap runs only where the original would certainly run it.
        let (mut when, mut safe) = (None, self.known.space().empty());
        if let Some(risk) = &invariant.risk {
            risk.after.iter().try_for_each(|index| self.assumption(*index))?;
            safe = self.where_safe(risk, safe)?;
            let test = plain_condition(&safe, &self.known)?;
            self.compute_parameters(&test)?;
            self.test_assumptions_before(invariant, &test)?;
            when = Some(test).filter(|test| *test != AstExpr::TRUE);
        }
        self.waiting.pop();
        self.invariants.insert(id);
        let check = invariant.may_set_errno.then(|| self.check(NO_ERRNO));
        self.steps.push(Step::Invariant { id, when, check });
        let Some(risk) = &invariant.risk else { return Ok(()) };
        // If the value was not computed and may be needed, the original has to run.
        let is_missing = plain_condition(&risk.needed.subtract(&safe), &self.known)?;
        self.require(LOADS_ARE_SAFE, is_missing.negated())
    }

    /// Adds to `safe` the parameters for which the original certainly computes an invariant, as far
    /// as they can be tested without the invariants that are waiting.
    fn where_safe(&self, risk: &HoistCondition, mut safe: Set) -> Result<Set, Rejection> {
        for computed in &risk.computed {
            if self.is_computable(&plain_condition(computed, &self.known)?) {
                safe = safe.union(computed).coalesce();
            }
        }
        Ok(safe)
    }

    /// `test` says that the original computes `invariant` only as far as the model is true. So this
    /// first tests those assumptions on parameters, and on the row lengths that the invariant or the
    /// test uses, whose parameters are at hand by now.
    fn test_assumptions_before(
        &mut self,
        invariant: &Invariant,
        test: &AstExpr,
    ) -> Result<(), Rejection> {
        let sources = self.sources(test, &invariant.operands);
        for index in 0..self.scop.assumptions.len() {
            let tested = match &self.scop.assumptions[index].claim {
                _ if self.assumed.contains(&index) => continue,
                Claim::Avoid(avoided) => avoided.clone(),
                Claim::Equal { length, entries } if sources.contains(length) => entries.params(),
                _ => continue,
            };
            if !self.needs.contains_key(&index) {
                let needed = self.parameters_of(&plain_condition(&tested, &self.known)?);
                self.needs.insert(index, needed);
            }
            if self.needs[&index].iter().all(|parameter| self.parameters.contains(parameter)) {
                self.assumption(index)?;
            }
        }
        Ok(())
    }

    /// Adds the test of an assumption, unless it is there already.
    fn assumption(&mut self, index: usize) -> Result<(), Rejection> {
        if self.assumed.contains(&index) {
            return Ok(());
        }
        let assumption = &self.scop.assumptions[index];
        let holds = match &assumption.claim {
            Claim::Avoid(set) => plain_condition(set, &self.known)?.negated(),
            Claim::Equal { length, entries } => {
                self.assumed.insert(index);
                return self.equal_rows(*length, entries, assumption.kind.into());
            }
            Claim::Distinct(array) => self.strides_nest(*array)?,
            Claim::Within { terms, domain, low, high } => {
                self.sum_is_within(terms, domain, *low, *high)?
            }
        };
        self.compute_parameters(&holds)?;
        if self.assumed.insert(index) {
            let cause = Cause::of_assumption(self.scop, assumption, &holds);
            self.require_either(assumption.kind.into(), [holds.clone(), holds], vec![cause])
                .map_err(|why| why.reason.at(assumption.location.clone()))?;
        }
        Ok(())
    }

    /// The condition that a sum of strides times functions lies from `low` to `high` on all of `domain`.
    fn sum_is_within(
        &mut self,
        terms: &[(Stride, PwAff)],
        domain: &Set,
        low: i128,
        high: i128,
    ) -> Result<AstExpr, Rejection> {
        let mut ranges = vec![];
        for (stride, function) in terms {
            match bounds(&domain.values(function), &self.known)? {
                Some(range) => ranges.push((stride, range)),
                None if domain.intersect_params(&self.known).is_empty()? => {
                    return Ok(AstExpr::TRUE);
                }
                None => return Err(Reason::TooComplex.into()),
            }
        }
        let (least, most) = self.sum_range(ranges)?;
        // The guard fails anyway where its arithmetic passes 64 bits, so wider limits can be cut.
        let clamp = |limit: i128| AstExpr::Int(limit.clamp(i64::MIN.into(), i64::MAX.into()));
        let is_within = AstExpr::all([clamp(low).at_most(least), most.at_most(clamp(high))]);
        let is_empty = plain_condition(&domain.params(), &self.known)?.negated();
        Ok(AstExpr::any([is_empty, is_within]))
    }

    /// Adds the test that the rows at `entries` of their table all have one `length`.
    fn equal_rows(
        &mut self,
        length: InvariantId,
        entries: &Set,
        check: Check,
    ) -> Result<(), Rejection> {
        if entries.intersect_params(&self.known).is_empty()? {
            return Ok(());
        }
        let (first, last) = bounds(entries, &self.known)?.ok_or(Reason::TooComplex)?;
        // If no row is read, the bounds mean nothing. The nest then has little to gain, so the
        // guard may fail.
        self.require(WORTHWHILE, plain_condition(&entries.params(), &self.known)?)?;
        let (first, last) = (self.named(first)?, self.named(last)?);
        [&first, &last].into_iter().try_for_each(|end| self.compute_parameters(end))?;
        self.invariant(length)?;
        let check = self.check(check);
        self.steps.push(Step::EqualRowLengths { check, length, first, last });
        Ok(())
    }

    /// Gives `value` a name, so that it is computed once.
    pub(super) fn named(&mut self, value: AstExpr) -> Result<AstExpr, Rejection> {
        if !matches!(value, AstExpr::Op(..)) {
            return Ok(value);
        }
        self.compute_parameters(&value)?;
        let name = format!("guard.{}", self.steps.len());
        self.steps.push(Step::Let(name.clone(), value));
        Ok(AstExpr::Name(name))
    }

    pub(super) fn stride(&mut self, stride: &Stride) -> Result<AstExpr, Rejection> {
        let value = stride.value(&self.known)?;
        self.named(value)
    }

    /// The least and the greatest value of a sum of terms, each a stride times a value in a range.
    /// A stride that is not constant may be negative.
    pub(super) fn sum_range(
        &mut self,
        terms: Vec<(&Stride, (AstExpr, AstExpr))>,
    ) -> Result<(AstExpr, AstExpr), Rejection> {
        let (mut least, mut most) = (AstExpr::from(0), AstExpr::from(0));
        for (stride, (low, high)) in terms {
            let step = self.stride(stride)?;
            let (first, last) = (self.named(step.clone() * low)?, self.named(step * high)?);
            let rising = stride.as_constant().is_some_and(|step| step >= 0);
            least = least
                + if rising { first.clone() } else { first.clone().with(AstOp::Min, last.clone()) };
            most = most + if rising { last } else { first.with(AstOp::Max, last) };
        }
        Ok((least, most))
    }
}

impl Stride {
    /// The stride as an expression, for parameters in `context`.
    pub fn value(&self, context: &Set) -> crate::isl::Result<AstExpr> {
        self.terms.iter().try_fold(0.into(), |sum: AstExpr, (coefficient, factors)| {
            let times =
                |product: AstExpr, factor: &PwAff| Ok(product * context.ast_build().value(factor)?);
            Ok(sum + factors.iter().try_fold(AstExpr::Int(*coefficient), times)?)
        })
    }
}
