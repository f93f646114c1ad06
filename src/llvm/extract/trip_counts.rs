//! Works out how often a loop repeats, from its exit test, where ScalarEvolution cannot.
//!
//! ```text
//! for (j = 0; j + 4 <= n; j += 4) ...;  use(j)    =>  use(4 * (n / 4))
//! for (at = j; at < rows * cols; at += cols)      =>  `rows` iterations, assuming 0 <= j < cols
//! ```

use super::expressions::ExprReader;
use crate::llvm::bindings::{Block, Loop, Opcode};
use crate::scev::{Class, Condition, Division, Expr, Kind, MinMax, Over};
use std::cmp::Ordering;

/// An exit test that compares a recurrence of its loop with a bound that the loop does not change.
struct Approach<'c> {
    start: &'c Expr,
    step: &'c Expr,
    bound: &'c Expr,
    /// The step, and the way from the start to the bound, with the sign that makes the step positive.
    step_size: Expr,
    distance: Expr,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// The loop ends when the two are equal.
    Meeting,
    /// It ends on reaching the bound or passing it.
    Reaching,
    Passing,
}

impl<'c> Approach<'c> {
    /// `leaving` is the condition under which the loop at `depth` ends.
    fn new(leaving: &'c Condition, depth: usize) -> Option<Self> {
        let (is_negated, test) = match leaving {
            Condition::Not(test) => (true, &**test),
            test => (false, test),
        };
        let (Condition::Equal(left, right)
        | Condition::SignedLess(left, right)
        | Condition::UnsignedLess(left, right)) = test
        else {
            return None;
        };
        let moves_left = left.uses_counter(depth);
        let (moving, bound) = if moves_left { (left, right) } else { (right, left) };
        let Kind::Recurrence { start, step, over, .. } = &*moving.kind else { return None };
        let constant = |value| Expr::constant(moving.width, value);
        let (factor, step_size) = step.strip_factor();
        let end = match test {
            Condition::Equal(..) => (!is_negated).then_some(End::Meeting)?,
            // The value must move towards the bound.
            _ if (factor < 0) != (moves_left != is_negated) => return None,
            _ if is_negated => End::Reaching,
            _ => End::Passing,
        };
        let distance = bound.clone().plus(start.clone().times(constant(-1)));
        let step_size = match step.as_constant() {
            Some(step) => constant(step.checked_abs()?),
            None => step_size.times(constant(factor.checked_abs()?)),
        };
        (*over == Over::Inside(depth)
            && [start, step, bound].iter().all(|fixed| !fixed.uses_counter(depth)))
        .then(|| Approach {
            start,
            step,
            bound,
            step_size,
            distance: distance.times(constant(factor.signum())),
            end,
        })
    }

    fn constant(&self, value: i128) -> Expr {
        Expr::constant(self.step.width, value)
    }

    fn at_least(&self, value: &Expr, least: i128) -> Condition {
        Condition::SignedLess(self.constant(least - 1), value.clone())
    }

    /// What gives the count when it is divided by the step, rounding down.
    fn length(&self) -> Expr {
        match self.end {
            End::Meeting => self.distance.clone(),
            End::Reaching => {
                self.distance.clone().plus(self.step_size.clone()).plus(self.constant(-1))
            }
            End::Passing => self.distance.clone().plus(self.step_size.clone()),
        }
    }

    fn steps_in(&self, length: Expr) -> Expr {
        Expr::new(
            self.step.width,
            Kind::Divide(Division::UnsignedQuotient, length, self.step_size.clone()),
        )
    }

    /// If none of these is negative, no value on the way wraps, as a signed or an unsigned number.
    fn stays_positive(&self, count: &Expr) -> Condition {
        let last = self.start.clone().plus(count.clone().times(self.step.clone()));
        self.at_least(self.start, 0).and(self.at_least(self.bound, 0)).and(self.at_least(&last, 0))
    }
}

impl ExprReader<'_, '_> {
    /// How often a loop that has ended took its back edge, modulo `2^width`.
    pub(super) fn repeats(&mut self, of: Loop, width: u32) -> Option<Expr> {
        let [(exiting, _)] = self.extractor.flow.exits(of)[..] else { return None };
        let Some(count) = self.extractor.evolution.exit_count(of, exiting) else {
            return self.counted_repeats(of, width);
        };
        Some(resized(self.scev(count).ok()?, width))
    }

    /// The same from the loop's exit test, if its step is a constant.
    pub(super) fn counted_repeats(&mut self, of: Loop, width: u32) -> Option<Expr> {
        let [(exiting, exit)] = self.extractor.flow.exits(of)[..] else { return None };
        // The test may use the counters of the loops around, so those must not have ended.
        let is_in_scope =
            of.parent().is_none_or(|around| self.extractor.analyses.contains(around, self.at));
        if !is_in_scope || !self.tests_every_iteration(of, exiting) {
            return None;
        }
        // The same reader must go on, since the test may lead back to a phi that it is in the middle of.
        let branch = Some(exiting.terminator()).filter(|end| end.is(Opcode::LLVMBr))?;
        let at = std::mem::replace(&mut self.at, exiting);
        let tested = self.condition(branch.operand(0));
        self.at = at;
        let leaving =
            if exiting.successors()[0] == exit { tested.ok()? } else { tested.ok()?.negated() };
        let approach = Approach::new(&leaving, self.extractor.depth(exiting) - 1)?;
        approach.step.as_constant().filter(|step| *step != 0 && approach.end != End::Meeting)?;
        let operands = vec![approach.length(), approach.constant(0)];
        let count = approach
            .steps_in(Expr::new(approach.step.width, Kind::MinMax(MinMax::SignedMax, operands)));
        self.suppose(&approach.stays_positive(&count)).ok()?;
        Some(resized(count, width))
    }

    /// If some iterations skipped the test, the value might pass its bound unnoticed.
    fn tests_every_iteration(&self, of: Loop, exiting: Block) -> bool {
        let is_latch = |latch: &&Block| latch.successors().contains(&of.header());
        let mut latches = self.extractor.flow.blocks_of(of).iter().filter(is_latch);
        latches.all(|latch| self.extractor.analyses.dominates(exiting, *latch))
    }

    /// The trip count of a loop such as `for (p = start; p < end; p += step)`, whose step is known only at
    /// run time. `leaving` is the condition under which it ends. The count is taken from the nest's first
    /// iteration, and assumed to be right in all.
    pub(super) fn steps_to_meet(&mut self, of: Loop, leaving: &Condition) -> Option<Expr> {
        let leaving = match leaving {
            Condition::Not(test) => self.in_elements(test)?.negated(),
            test => self.in_elements(test)?,
        };
        let approach = Approach::new(&leaving, self.extractor.depth(self.at) - 1)?;
        let (length, step) = (approach.length(), &approach.step_size);
        let first_length = length.in_first_iteration();
        if first_length.class().ok()? > Class::Parameter || !self.tests_every_iteration(of, self.at)
        {
            return None;
        }
        let count = approach.steps_in(first_length.clone());
        let rest =
            length.clone().plus(count.clone().times(step.clone()).times(approach.constant(-1)));
        let is_right = match approach.end {
            End::Meeting => Condition::Equal(rest, approach.constant(0)),
            _ if length.class().ok()? <= Class::Parameter => approach.stays_positive(&count),
            _ => Condition::UnsignedLess(rest, step.clone()).and(approach.stays_positive(&count)),
        };
        let assumed =
            is_right.and(approach.at_least(&first_length, 0)).and(approach.at_least(step, 1));
        self.suppose(&assumed).ok().map(|()| count)
    }

    /// Moves a division into the recurrence that it divides, where an iterator tests how many elements are
    /// left between two pointers: `n < {bytes,+,-8 * m} / 8` becomes `n < {bytes / 8,+,-m}`.
    fn in_elements(&mut self, test: &Condition) -> Option<Condition> {
        if let Condition::UnsignedLess(least, left) = test
            && let Kind::Divide(kind @ Division::UnsignedQuotient, bytes, size) = &*left.kind
            && let Kind::Recurrence { start, step, over, .. } = &*bytes.kind
            && let (factor, rest) = step.strip_factor()
            && let Some(divisor) = size.as_constant().filter(|size| *size > 0 && factor % size == 0)
        {
            let is_natural =
                |value: &Expr| Condition::SignedLess(Expr::constant(left.width, -1), value.clone());
            self.suppose(&is_natural(bytes)).ok()?;
            let start = Expr::new(left.width, Kind::Divide(*kind, start.clone(), size.clone()));
            let step = rest.times(Expr::constant(left.width, factor / divisor));
            let elements =
                Kind::Recurrence { start, step, over: over.clone(), no_signed_wrap: false };
            return Some(Condition::UnsignedLess(least.clone(), Expr::new(left.width, elements)));
        }
        Some(test.clone())
    }
}

fn resized(count: Expr, width: u32) -> Expr {
    match count.width.cmp(&width) {
        Ordering::Less => Expr::new(width, Kind::ZeroExtend(count)),
        Ordering::Equal => count,
        Ordering::Greater => Expr::new(width, Kind::Truncate(count)),
    }
}
