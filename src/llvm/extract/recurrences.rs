//! Finds closed forms for the phis in which ScalarEvolution sees no recurrence.
//!
//! A phi's next value is mirrored with a placeholder for the phi itself. If that gives the
//! placeholder plus something fixed, the phi is a recurrence.

use super::expressions::ExprReader;
use crate::llvm::bindings::{Loop, Value};
use crate::scev::{Class, Condition, Division, Expr, InvariantId, Kind, Leaf, Over, signed_range};

/// Stands for a phi whose closed form is being looked for.
const PLACEHOLDER: InvariantId = InvariantId(usize::MAX);

pub(super) fn is_provisional(expr: &Expr) -> bool {
    expr.invariants().contains(&PLACEHOLDER)
}

impl ExprReader<'_, '_> {
    /// The value of a header's phi, within its loop or after it.
    pub(super) fn header_phi(&mut self, phi: Value) -> Option<Expr> {
        let start = self.start_of(phi)?;
        let stepped = self.steps(phi, &start).map(|steps| start.clone().plus(steps));
        stepped.or_else(|| self.delayed(phi, start))
    }

    /// How far a header's phi has moved from its start.
    pub(super) fn progress(&mut self, phi: Value) -> Option<Expr> {
        let start = self.start_of(phi)?;
        self.steps(phi, &start)
    }

    fn start_of(&mut self, phi: Value) -> Option<Expr> {
        let ((from, start), _) = self.extractor.phi_inputs(phi)?;
        // The start is in terms of the counters around the loop, which must still be there.
        let analyses = self.extractor.analyses;
        let lasts = analyses.loop_of(from).is_none_or(|own| analyses.contains(own, self.at));
        lasts.then(|| self.value_at(start, from).ok())?
    }

    fn next_value(&mut self, phi: Value, standing_in: Expr) -> Option<Expr> {
        let (_, (latch, next)) = self.extractor.phi_inputs(phi)?;
        self.bound.push((phi, standing_in));
        let next = self.value_at(next, latch);
        self.bound.pop();
        next.ok()
    }

    fn placeholder(phi: Value, width: u32) -> Expr {
        let leaf = Leaf { id: PLACEHOLDER, text: format!("{phi:?}"), range: signed_range(width) };
        Expr::new(width, Kind::Unknown(leaf))
    }

    fn steps(&mut self, phi: Value, start: &Expr) -> Option<Expr> {
        let own = self.extractor.flow.headed_by(phi.block()?)?;
        let itself = Self::placeholder(phi, start.width);
        let step = self.next_value(phi, itself.clone())?.without(&itself)?;
        if is_provisional(&step) || step.class().ok()? > Class::Parameter {
            return None;
        }
        let over = Over::Inside(self.extractor.region.depth_of(own) - 1);
        let zero = Expr::constant(start.width, 0);
        let kind =
            Kind::Recurrence { start: zero, step: step.clone(), over, no_signed_wrap: false };
        let within = Expr::new(start.width, kind);
        // Whatever the guess passed over is now supposed of the real values.
        self.next_value(phi, start.clone().plus(within.clone()))?;
        if self.extractor.analyses.contains(own, self.at) {
            return Some(within);
        }
        Some(step.times(self.repeats(own, start.width)?))
    }

    /// How often a loop that has ended went round, modulo `2^width`.
    fn repeats(&mut self, of: Loop, width: u32) -> Option<Expr> {
        let [(exiting, _)] = self.extractor.flow.exits(of)[..] else { return None };
        let count = self.scev(self.extractor.evolution.exit_count(of, exiting)?).ok()?;
        Some(match count.width.cmp(&width) {
            std::cmp::Ordering::Less => Expr::new(width, Kind::ZeroExtend(count)),
            std::cmp::Ordering::Equal => count,
            std::cmp::Ordering::Greater => Expr::new(width, Kind::Truncate(count)),
        })
    }

    /// A phi that holds something of the iteration before.
    fn delayed(&mut self, phi: Value, start: Expr) -> Option<Expr> {
        let width = start.width;
        let own = self.extractor.flow.headed_by(phi.block()?)?;
        let depth = self.extractor.region.depth_of(own) - 1;
        let next = self.next_value(phi, Self::placeholder(phi, width))?;
        if is_provisional(&next) || !self.extractor.analyses.contains(own, self.at) {
            return None;
        }
        let is_first = Condition::Equal(self.extractor.counter(depth, 64), Expr::constant(64, 0));
        let value =
            Expr::new(width, Kind::Select(is_first, start, next.one_iteration_earlier(depth)));
        self.next_value(phi, value.clone()).map(|_| value)
    }

    /// For a loop that ends when a value with a run-time step meets a bound: its count of iterations.
    pub(super) fn steps_to_meet(&mut self, leaving: &Condition) -> Option<Expr> {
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
        let moves_left = left.class().ok()? == Class::Strided;
        let (moving, bound) = if moves_left { (left, right) } else { (right, left) };
        let Kind::Recurrence { start, step, over, .. } = &*moving.kind else { return None };
        let constant = |value| Expr::constant(moving.width, value);
        let (factor, size) = step.strip_factor();
        let distance = bound.clone().plus(start.clone().times(constant(-1)));
        let distance = distance.times(constant(factor.signum()));
        let size = size.times(constant(factor.checked_abs()?));
        let is_fixed = distance.class().ok()? <= Class::Parameter;
        if !is_fixed || *over != Over::Inside(self.extractor.depth(self.at) - 1) {
            return None;
        }
        let at_least =
            |value: &Expr, least: i128| Condition::SignedLess(constant(least - 1), value.clone());
        let whole = |length: Expr| {
            Expr::new(moving.width, Kind::Divide(Division::UnsignedQuotient, length, size.clone()))
        };
        let (count, exact) = if matches!(test, Condition::Equal(..)) {
            let count = Some(whole(distance.clone())).filter(|_| !is_negated)?;
            (
                count.clone(),
                at_least(&distance, 0).and(Condition::Equal(count.times(size.clone()), distance)),
            )
        } else {
            // It leaves once it has reached the bound, or only once it has passed it.
            let heads_for_bound = (factor < 0) == (moves_left != is_negated);
            let length = distance.plus(size.clone()).plus(constant(-i128::from(is_negated)));
            let count = Some(whole(length.clone())).filter(|_| heads_for_bound)?;
            // No value on the way wraps, whether it is taken as signed or not.
            let last = start.clone().plus(count.clone().times(step.clone()));
            let signs = [start, bound, &last, &length].map(|value| at_least(value, 0));
            (count, signs.into_iter().reduce(Condition::and)?)
        };
        let exact = exact.and(at_least(&size, 1));
        self.suppose(&exact).ok().map(|()| count)
    }
}
