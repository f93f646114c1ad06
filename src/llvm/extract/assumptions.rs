//! Collects what the model relies on, and turns it into assumptions about the parameters.
//!
//! While a block is read, its domain may not be known yet. So a need such as "`i + 1` does not
//! wrap" is first noted as pending. At the end it is applied to all iterations of the block, which
//! leaves a condition on the parameters alone for the guard to test.

use super::Extractor;
use crate::isl::{PwAff, Set};
use crate::llvm::bindings::{Block, Opcode, Value};
use crate::scev::{Atom, Class, Invalid, InvariantId, Polynomial, Requirement, RequirementKind};
use crate::scop::{Assumption, AssumptionKind, Claim, Rejection, Stride};
use itertools::Itertools;
use std::collections::HashSet;

/// With more parameters, simplifying the assumptions takes isl longer than the rest of the model.
const MAX_SIMPLIFIED_PARAMETERS: usize = 12;
/// How many calls of `llvm.assume` are read for the context.
const MAX_ASSUME_CALLS: usize = 32;

/// What must be true of every iteration of a block.
pub(super) enum Demand {
    /// No iteration lies in this set.
    Avoid(Set),
    /// A value stays within its range.
    Meet(Requirement),
    /// The rows at these offsets in their table have this length.
    Equal(InvariantId, PwAff),
}

/// How many parameters and assumptions there were before an attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Checkpoint {
    parameters: usize,
    assumptions: usize,
}

/// An assumption about a block whose domain may not be known yet.
pub(super) struct PendingAssumption {
    pub kind: AssumptionKind,
    pub block: Block,
    /// The instruction whose source location the assumption is reported at.
    cause: Value,
    demand: Demand,
    /// Its index among the SCoP's assumptions, unless it always holds.
    pub recorded: Option<usize>,
}

impl Extractor<'_> {
    pub(super) fn assume(
        &mut self,
        kind: AssumptionKind,
        block: Block,
        cause: Value,
        demand: Demand,
    ) {
        self.pending.push(PendingAssumption { kind, block, cause, demand, recorded: None });
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { parameters: self.translator.parameters.len(), assumptions: self.pending.len() }
    }

    /// Drops the parameters and assumptions that an attempt has added.
    pub(super) fn rewind(&mut self, Checkpoint { parameters, assumptions }: Checkpoint) {
        self.translator.forget_parameters(parameters);
        self.pending.truncate(assumptions);
    }

    /// Applies the translator's requirements to every iteration of `block`, and leaves out those
    /// that are already pending for the same iterations.
    pub(super) fn take_requirements(&mut self, block: Block, cause: Value) {
        // A block may have no facts yet: a phi's next value is read before its latch is described.
        let leader = |of: Block| self.domains.blocks.get(&of).map_or(of, |facts| facts.leader);
        let same_iterations =
            self.pending.iter().filter(|earlier| leader(earlier.block) == leader(block));
        let met = same_iterations.filter_map(|earlier| match &earlier.demand {
            Demand::Meet(requirement) => Some(requirement),
            _ => None,
        });
        let met: HashSet<&Requirement> = met.collect();
        let new = self
            .translator
            .requirements
            .drain(..)
            .unique()
            .filter(|requirement| !met.contains(requirement));
        for requirement in new.collect_vec() {
            let kind = match requirement.kind {
                RequirementKind::NoWrap => AssumptionKind::NoWrap,
                RequirementKind::NotNegative => AssumptionKind::NotNegative,
                RequirementKind::Divisible => AssumptionKind::Stride,
                RequirementKind::Holds => AssumptionKind::CheckPasses,
            };
            self.assume(kind, block, cause, Demand::Meet(requirement));
        }
    }

    /// Moves the pending assumptions into the SCoP, apart from those that the context implies.
    pub(super) fn finish_assumptions(&mut self) -> Result<(), Rejection> {
        let mut claims = vec![];
        // Stating a claim may name a product of parameters, which brings a requirement of its own.
        while let Some(pending) = self.pending.get(claims.len()) {
            let (block, cause, domain) =
                (pending.block, pending.cause, self.domains.blocks[&pending.block].domain.clone());
            claims.push(match &pending.demand {
                Demand::Avoid(set) => Claim::Avoid(set.intersect(&domain).params()),
                Demand::Equal(length, bytes) => {
                    Claim::Equal { length: *length, entries: domain.values(bytes) }
                }
                Demand::Meet(requirement) => self.claim(&requirement.clone(), &domain, block)?,
            });
            self.take_requirements(block, cause);
        }
        self.build_context();
        for (pending, mut claim) in self.pending.iter_mut().zip(claims) {
            if let Claim::Avoid(set) = &mut claim {
                if set.is_disjoint(&self.scop.context)? {
                    continue;
                }
                if self.translator.parameters.len() <= MAX_SIMPLIFIED_PARAMETERS {
                    *set = set.gist(&self.scop.context).coalesce();
                }
            }
            pending.recorded = Some(self.scop.assumptions.len());
            self.scop.assumptions.push(Assumption {
                kind: pending.kind,
                location: pending.cause.location(),
                claim,
            });
        }
        self.scop.parameters = self.translator.parameters.clone();
        Ok(())
    }

    /// The claim that `requirement` holds throughout `domain`, which is that of `block`.
    fn claim(
        &mut self,
        requirement: &Requirement,
        domain: &Set,
        block: Block,
    ) -> Result<Claim, Invalid> {
        let depth = self.depth(block);
        let Requirement { value, low, high, .. } = requirement;
        if value.degree() <= 1 {
            let function = self.translator.affine(value, depth)?;
            let constant =
                |value: i128| domain.space().universe().constant(&self.scop.ctx.val(value));
            let above = if *high == i128::MAX {
                domain.space().empty()
            } else {
                function.gt(&constant(*high))
            };
            return Ok(Claim::Avoid(
                function.lt(&constant(*low)).union(&above).intersect(domain).params(),
            ));
        }
        // A value such as `i * n + j` is not affine, so it is split into strides and subscripts,
        // which the guard bounds one by one. That is exact on a box, and close on a triangle.
        let shape = self.shape(std::slice::from_ref(value), &[block], 1, None)?;
        let mut terms = vec![];
        let one = Polynomial::constant(1);
        for (stride, subscript) in shape.strides.iter().zip(&shape.subscripts[0]) {
            let products =
                subscript.map(|atoms, coefficient| if atoms.len() > 1 { coefficient } else { 0 });
            terms.push((
                self.stride(stride, None)?,
                self.translator.affine(&subscript.sub(&products)?, depth)?,
            ));
            if !products.is_zero() {
                terms.push((
                    self.stride(&products.mul(stride)?, None)?,
                    self.translator.affine(&one, depth)?,
                ));
            }
        }
        Ok(Claim::Within { terms, domain: domain.clone(), low: *low, high: *high })
    }

    /// Converts a stride to the model's form. `next` is the array's next smaller stride. If it
    /// divides this one, the ratio is the length of a row, and is printed in place of the stride.
    pub(super) fn stride(
        &self,
        stride: &Polynomial,
        next: Option<&Polynomial>,
    ) -> Result<Stride, Invalid> {
        let factor =
            |atom: &Atom| Ok(self.translator.atom_function(*atom, 0)?.project_domain_on_params());
        let term = |(atoms, coefficient): (&[Atom], i128)| {
            Ok((coefficient, atoms.iter().map(factor).collect::<Result<Vec<PwAff>, Invalid>>()?))
        };
        let ratio =
            next.map(|next| stride.divide(next)).transpose()?.filter(|(_, rest)| rest.is_zero());
        let text = self.polynomial_text(ratio.as_ref().map_or(stride, |(ratio, _)| ratio));
        let affine = |(ratio, _): (Polynomial, _)| self.translator.linear(&ratio, 0).ok();
        let terms = stride.terms().map(term).collect::<Result<_, Invalid>>()?;
        Ok(Stride { terms, text, ratio: ratio.and_then(affine) })
    }

    fn polynomial_text(&self, value: &Polynomial) -> String {
        let atom = |atom: &Atom| match atom {
            Atom::Parameter(index) => self.translator.parameters[*index].expr.to_string(),
            derived => self
                .translator
                .atom_function(*derived, 0)
                .map_or(String::new(), |function| function.to_string()),
        };
        let term = |(atoms, coefficient): (&[Atom], i128)| {
            (coefficient != 1 || atoms.is_empty())
                .then(|| coefficient.to_string())
                .into_iter()
                .chain(atoms.iter().map(atom))
                .join(" * ")
        };
        let text = value.terms().map(term).join(" + ");
        if text.contains(' ') { format!("({text})") } else { text }
    }

    /// Builds the context from the parameters' ranges, and from the calls of `llvm.assume` that run
    /// before the region. Such a call counts only if it is convex, and needs no new parameter or
    /// assumption.
    fn build_context(&mut self) {
        let ctx = self.scop.ctx.clone();
        let mut context = ctx.everything();
        for parameter in &self.translator.parameters {
            let universe = context.space().universe();
            let (value, (low, high)) =
                (universe.parameter(&ctx.id(&parameter.name)), parameter.range);
            context = context
                .intersect(&value.ge(&universe.constant(&ctx.val(low))))
                .intersect(&value.le(&universe.constant(&ctx.val(high))));
        }
        let first = self.region.first();
        let dominating = self
            .flow
            .order
            .iter()
            .filter(|block| self.analyses.dominates(**block, first))
            .copied()
            .collect_vec();
        let promises = dominating
            .into_iter()
            .flat_map(Block::instructions)
            .filter(|instruction| instruction.is_intrinsic("assume"));
        for promise in promises
            .filter(|promise| promise.operand(0).is(Opcode::LLVMICmp))
            .take(MAX_ASSUME_CALLS)
        {
            let before = self.checkpoint();
            let condition = self
                .read_condition(promise.operand(0), first)
                .ok()
                .filter(|condition| condition.class() == Ok(Class::Parameter));
            let set = condition.and_then(|condition| self.translator.set(&condition, 0).ok());
            let unconditional =
                self.checkpoint() == before && self.translator.requirements.is_empty();
            if let Some(set) = set.filter(|set| unconditional && set.piece_count() == Ok(1)) {
                context = context.intersect(&set.params());
            }
            self.rewind(before);
        }
        self.scop.context = context.remove_redundancies();
    }
}
