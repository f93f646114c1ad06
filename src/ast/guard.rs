//! The run-time test of everything that the model assumed.
//!
//! Steps are ordered so that nothing is loaded before the checks that the original would have
//! passed on its way to that load.

use super::{Buffer, Program, Step, Tree};
use crate::isl::expr::{bounds, plain_condition};
use crate::isl::{AstExpr, AstOp, PwAff, Set};
use crate::scev::InvariantId;
use crate::scop::{Claim, Op, PARAMETER_LIMIT, Reason, Rejection, Scop, Stride};
use crate::transform::Plan;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The most that all buffers of one thread may take together.
const MAX_BUFFER_BYTES: i64 = 60 << 20;

const LARGE: &str = "the nest is large enough to gain";
const SMALL: &str = "sizes and bounds are below 2^48";
const LOADS: &str = "bounds and pointers can be loaded ahead of the loops";
const BUFFERS: &str = "buffers can be allocated";

pub(super) struct Guard<'a> {
    /// The SCoP as it was extracted, whose sets hold for any parameters.
    pub scop: &'a Scop,
    /// What is known about any parameter that has passed its own step.
    pub known: Set,
    pub steps: Vec<Step>,
    checks: Vec<&'static str>,
    parameters: HashSet<usize>,
    invariants: HashSet<InvariantId>,
    /// Invariants whose steps are being worked out.
    waiting: Vec<InvariantId>,
    assumed: HashSet<usize>,
    /// The parameters that the test of an assumption reads.
    needs: HashMap<usize, Vec<usize>>,
}

pub(super) fn around(
    plan: &Plan,
    tree: Tree,
    buffers: Vec<Buffer>,
    definitions: Vec<Step>,
) -> Result<Program, Rejection> {
    let mut entry = Guard::new(plan.source(), vec![]);
    for worthwhile in &plan.worthwhile {
        entry.require(LARGE, worthwhile.clone())?;
    }
    let mut guard = Guard::new(plan.source(), entry.checks);
    // Whatever the context took from an assumption is tested under that assumption's name.
    (0..guard.scop.assumptions.len()).try_for_each(|index| guard.assumption(index))?;
    let valid = guard.scop.valid_context()?.intersect(&guard.known);
    guard.require(LARGE, plain_condition(&plan.scop().context, &valid)?)?;
    guard.known = guard.known.intersect(&plan.scop().context);
    (0..guard.scop.parameters.len()).try_for_each(|index| guard.parameter(index))?;
    for operation in plan.scop().statements.iter().flat_map(|statement| &statement.body) {
        if let Op::Invariant(id) = operation.op {
            guard.invariant(id)?;
        }
    }
    let mut strides = BTreeMap::new();
    for array in plan.source().array_ids() {
        let own = plan.source()[array].strides.iter().map(|stride| guard.stride(stride));
        strides.insert(array, own.collect::<Result<_, _>>()?);
    }
    guard.overlaps()?;
    guard.steps.extend(definitions);
    let scratch = buffers
        .iter()
        .filter(|buffer| buffer.slot_bytes.is_none())
        .map(Buffer::bytes)
        .reduce(|all, more| all + more);
    guard.require(
        BUFFERS,
        scratch.clone().map_or(AstExpr::TRUE, |bytes| bytes.at_most(MAX_BUFFER_BYTES.into())),
    )?;
    if scratch.is_some() {
        let check = guard.check(BUFFERS);
        guard.steps.push(Step::Allocate { check });
    }
    Ok(Program {
        entry: entry.steps,
        guard: guard.steps,
        checks: guard.checks,
        buffers,
        strides,
        vector_bits: plan.vector_bits,
        threads_pay: plan.threads_pay.clone(),
        tree,
    })
}

impl<'a> Guard<'a> {
    fn new(scop: &'a Scop, checks: Vec<&'static str>) -> Self {
        Guard {
            scop,
            known: scop.moderate_context(),
            steps: vec![],
            checks,
            parameters: HashSet::new(),
            invariants: HashSet::new(),
            waiting: vec![],
            assumed: HashSet::new(),
            needs: HashMap::new(),
        }
    }

    pub(super) fn check(&mut self, ensures: &'static str) -> usize {
        self.checks.iter().position(|known| *known == ensures).unwrap_or_else(|| {
            self.checks.push(ensures);
            self.checks.len() - 1
        })
    }

    pub(super) fn require(
        &mut self,
        ensures: &'static str,
        holds: AstExpr,
    ) -> Result<(), Rejection> {
        match holds {
            AstExpr::Int(0) => Err(Reason::GuardNeverPasses(ensures).into()),
            AstExpr::Int(_) => Ok(()),
            _ => {
                self.prepare(&holds)?;
                let check = self.check(ensures);
                self.steps.push(Step::Require { check, holds });
                Ok(())
            }
        }
    }

    fn parameters_of(&self, expr: &AstExpr) -> Vec<usize> {
        let names = expr.names();
        (0..self.scop.parameters.len())
            .filter(|index| names.contains(&self.scop.parameters[*index].name.as_str()))
            .collect()
    }

    fn prepare(&mut self, expr: &AstExpr) -> Result<(), Rejection> {
        self.parameters_of(expr).into_iter().try_for_each(|index| self.parameter(index))
    }

    fn parameter(&mut self, index: usize) -> Result<(), Rejection> {
        let parameter = &self.scop.parameters[index];
        parameter.expr.invariants().into_iter().try_for_each(|id| self.invariant(id))?;
        if self.parameters.insert(index) {
            let limit = i128::from(PARAMETER_LIMIT);
            let check = (parameter.range.0 < -limit || parameter.range.1 > limit)
                .then(|| self.check(SMALL));
            self.steps.push(Step::Parameter { index, check });
        }
        Ok(())
    }

    /// The invariants that `expr` and `more` are computed from.
    fn sources(&self, expr: &AstExpr, more: &[InvariantId]) -> HashSet<InvariantId> {
        let parameters = self.parameters_of(expr).into_iter();
        let own = parameters.flat_map(|index| self.scop.parameters[index].expr.invariants());
        let mut needed: Vec<InvariantId> = own.chain(more.iter().copied()).collect();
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
        let (mut when, mut loaded) = (None, self.known.space().empty());
        if let Some(risk) = &invariant.risk {
            risk.after.iter().try_for_each(|index| self.assumption(*index))?;
            for set in &risk.computed {
                if self.is_computable(&plain_condition(set, &self.known)?) {
                    loaded = loaded.union(set).coalesce();
                }
            }
            let test = plain_condition(&loaded, &self.known)?;
            self.prepare(&test)?;
            // The sets say when the original gets here only as far as the model is true.
            let sources = self.sources(&test, &invariant.operands);
            for index in 0..self.scop.assumptions.len() {
                let over = match &self.scop.assumptions[index].claim {
                    _ if self.assumed.contains(&index) => continue,
                    Claim::Avoid(avoided) => avoided.clone(),
                    Claim::Equal { length, entries } if sources.contains(length) => {
                        entries.params()
                    }
                    _ => continue,
                };
                if !self.needs.contains_key(&index) {
                    self.needs
                        .insert(index, self.parameters_of(&plain_condition(&over, &self.known)?));
                }
                if self.needs[&index].iter().all(|each| self.parameters.contains(each)) {
                    self.assumption(index)?;
                }
            }
            when = Some(test).filter(|test| *test != AstExpr::TRUE);
        }
        self.waiting.pop();
        self.invariants.insert(id);
        self.steps.push(Step::Invariant { id, when });
        invariant.risk.as_ref().map_or(Ok(()), |risk| {
            self.require(
                LOADS,
                plain_condition(&risk.needed.subtract(&loaded), &self.known)?.negated(),
            )
        })
    }

    fn assumption(&mut self, index: usize) -> Result<(), Rejection> {
        if self.assumed.contains(&index) {
            return Ok(());
        }
        let assumption = &self.scop.assumptions[index];
        let holds = match &assumption.claim {
            Claim::Avoid(set) => plain_condition(set, &self.known)?.negated(),
            Claim::Equal { length, entries } => {
                self.assumed.insert(index);
                return self.equal_rows(*length, entries, assumption.kind.reason());
            }
            Claim::Distinct(array) => self.strides_nest(*array)?,
            Claim::Within { terms, domain, low, high } => {
                let ranges = terms.iter().map(|(stride, function)| {
                    Ok(bounds(&domain.values(function), &self.known)?.map(|range| (stride, range)))
                });
                match ranges.collect::<Result<Option<Vec<_>>, Rejection>>()? {
                    None if domain.intersect_params(&self.known).is_empty()? => AstExpr::TRUE,
                    None => return Err(Reason::TooComplex.into()),
                    Some(ranges) => {
                        let (least, most) = self.sum_range(ranges)?;
                        // The guard's own arithmetic fails where it would pass 64 bits.
                        let clamp = |limit: &i128| {
                            AstExpr::Int((*limit).clamp(i64::MIN.into(), i64::MAX.into()))
                        };
                        let inside =
                            AstExpr::all([clamp(low).at_most(least), most.at_most(clamp(high))]);
                        AstExpr::any([
                            plain_condition(&domain.params(), &self.known)?.negated(),
                            inside,
                        ])
                    }
                }
            }
        };
        self.prepare(&holds)?;
        if self.assumed.insert(index) {
            self.require(assumption.kind.reason(), holds)
                .map_err(|why| why.reason.at(assumption.location.clone()))?;
        }
        Ok(())
    }

    fn equal_rows(
        &mut self,
        length: InvariantId,
        entries: &Set,
        ensures: &'static str,
    ) -> Result<(), Rejection> {
        if entries.intersect_params(&self.known).is_empty()? {
            return Ok(());
        }
        let (first, last) = bounds(entries, &self.known)?.ok_or(Reason::TooComplex)?;
        // Where no row is read the bounds mean nothing, and the nest has little to gain.
        self.require(LARGE, plain_condition(&entries.params(), &self.known)?)?;
        let (first, last) = (self.named(first)?, self.named(last)?);
        [&first, &last].into_iter().try_for_each(|end| self.prepare(end))?;
        self.invariant(length)?;
        let check = self.check(ensures);
        self.steps.push(Step::Equal { check, length, first, last });
        Ok(())
    }

    /// Gives `value` a name, so that it is computed once.
    pub(super) fn named(&mut self, value: AstExpr) -> Result<AstExpr, Rejection> {
        if !matches!(value, AstExpr::Op(..)) {
            return Ok(value);
        }
        self.prepare(&value)?;
        let name = format!("guard.{}", self.steps.len());
        self.steps.push(Step::Let(name.clone(), value));
        Ok(AstExpr::Name(name))
    }

    pub(super) fn stride(&mut self, stride: &Stride) -> Result<AstExpr, Rejection> {
        let value = stride.value(&self.known)?;
        self.named(value)
    }

    /// The least and the greatest sum of strides times values in their ranges.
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
    pub fn value(&self, context: &Set) -> crate::isl::Result<AstExpr> {
        self.terms.iter().try_fold(0.into(), |sum: AstExpr, (coefficient, factors)| {
            let times =
                |product: AstExpr, factor: &PwAff| Ok(product * context.ast_build().value(factor)?);
            Ok(sum + factors.iter().try_fold(AstExpr::Int(*coefficient), times)?)
        })
    }
}

/// Bounds every expression of the tree by the parameters' limits, and refuses one that might not fit.
pub(super) fn rule_out_overflow(scop: &Scop, program: &Program) -> Result<(), Rejection> {
    let limit = |range: (i128, i128)| {
        (range.0.unsigned_abs().max(range.1.unsigned_abs()) as f64).min(PARAMETER_LIMIT as f64)
    };
    let mut sizes = Magnitudes(
        scop.parameters
            .iter()
            .map(|parameter| (parameter.name.clone(), limit(parameter.range)))
            .collect(),
    );
    for step in &program.guard {
        if let Step::Let(name, value) = step {
            sizes.0.insert(name.clone(), sizes.of(value).unwrap_or(f64::INFINITY));
        }
    }
    sizes.tree(&program.tree).ok_or(Reason::Overflow.into())
}

struct Magnitudes(HashMap<String, f64>);

impl Magnitudes {
    fn of(&self, expr: &AstExpr) -> Option<f64> {
        let size = match expr {
            AstExpr::Int(value) => value.unsigned_abs() as f64,
            AstExpr::Name(name) => self.0.get(name).copied().unwrap_or(0.0),
            AstExpr::Op(op, operands) => {
                let sizes = operands
                    .iter()
                    .map(|operand| self.of(operand))
                    .collect::<Option<Vec<f64>>>()?;
                match op {
                    AstOp::Add | AstOp::Sub => sizes.iter().sum(),
                    AstOp::Mul => sizes.iter().product(),
                    AstOp::Div | AstOp::FloorDiv => sizes[0] / sizes[1] + 1.0,
                    AstOp::Rem => sizes[1],
                    _ => sizes.into_iter().fold(0.0, f64::max),
                }
            }
        };
        (size < (1u64 << 62) as f64).then_some(size)
    }

    fn tree(&mut self, tree: &Tree) -> Option<()> {
        match tree {
            Tree::For(each) => {
                self.0.remove(&each.variable);
                self.0.insert(
                    each.variable.clone(),
                    self.of(&each.first)?.max(self.of(&each.test)?) + self.of(&each.step)?,
                );
            }
            Tree::If(test, ..) => self.of(test).map(drop)?,
            Tree::Lanes(block) => self.of(&block.full).and(self.of(&block.active)).map(drop)?,
            Tree::Run(run) => {
                let counters = run
                    .counters
                    .iter()
                    .map(|counter| self.of(counter))
                    .collect::<Option<Vec<_>>>()?;
                let mut own = Magnitudes(self.0.clone());
                own.0.extend(
                    counters
                        .into_iter()
                        .enumerate()
                        .map(|(depth, size)| (format!("i{depth}"), size)),
                );
                let piecewise = run
                    .routine
                    .places
                    .values()
                    .flat_map(|place| &place.subscripts)
                    .filter(|subscript| !subscript.is_linear());
                run.routine
                    .tests
                    .values()
                    .chain(piecewise)
                    .try_for_each(|expr| own.of(expr).map(drop))?;
            }
            Tree::Block(_) | Tree::Tested(_) => {}
        }
        tree.children().into_iter().try_for_each(|child| self.tree(child))
    }
}
