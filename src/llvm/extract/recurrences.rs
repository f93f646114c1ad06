//! Finds closed forms for the phis in which ScalarEvolution sees no recurrence.
//!
//! ```text
//! for i: for (j = 0; j < n; j++) a[k++] = 0;    =>    for i: for j: a[k0 + i * max(n, 0) + j] = 0;
//! ```
//!
//! A phi's next value is read with a placeholder for the phi itself. If that gives the placeholder
//! plus something invariant, the phi is a recurrence with that step. If the placeholder does not
//! occur at all, the phi holds that value from the iteration before.

use super::expressions::ExprReader;
use crate::llvm::bindings::Value;
use crate::scev::{Class, Condition, Expr, InvariantId, Kind, Leaf, Over, signed_range};

/// Stands for a phi whose closed form is being looked for.
const PLACEHOLDER: InvariantId = InvariantId(usize::MAX);

/// Whether `expr` contains the placeholder, and so is only part of an attempt.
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

    /// The value of a header's phi in the first iteration.
    fn start_of(&mut self, phi: Value) -> Option<Expr> {
        let ((from, start), _) = self.extractor.phi_inputs(phi)?;
        // The start may use the counters of the loops around, so those must not have ended.
        let analyses = self.extractor.analyses;
        let is_in_scope =
            analyses.loop_of(from).is_none_or(|around| analyses.contains(around, self.at));
        is_in_scope.then(|| self.value_at(start, from).ok())?
    }

    /// The value of `phi` in the next iteration, given that it is `substitute` in this one.
    fn next_value(&mut self, phi: Value, substitute: Expr) -> Option<Expr> {
        let (_, (latch, next)) = self.extractor.phi_inputs(phi)?;
        self.substitutions.push((phi, substitute));
        let next = self.value_at(next, latch);
        self.substitutions.pop();
        next.ok()
    }

    fn placeholder(phi: Value, width: u32) -> Expr {
        let leaf = Leaf { id: PLACEHOLDER, text: format!("{phi:?}"), range: signed_range(width) };
        Expr::new(width, Kind::Unknown(leaf))
    }

    /// The sum of the steps that `phi` has taken, if it grows by an invariant in each iteration.
    fn steps(&mut self, phi: Value, start: &Expr) -> Option<Expr> {
        let phi_loop = self.extractor.flow.headed_by(phi.block()?)?;
        let itself = Self::placeholder(phi, start.width);
        let step = self.next_value(phi, itself.clone())?.without(&itself)?;
        if is_provisional(&step) || step.class().ok()? > Class::Parameter {
            return None;
        }
        let over = Over::Inside(self.extractor.region.depth_of(phi_loop) - 1);
        let zero = Expr::constant(start.width, 0);
        let kind =
            Kind::Recurrence { start: zero, step: step.clone(), over, no_signed_wrap: false };
        let within = Expr::new(start.width, kind);
        // No assumption could be made about the placeholder. Reading the next value again, with the
        // closed form, records those that the guesses need.
        self.next_value(phi, start.clone().plus(within.clone()))?;
        if self.extractor.analyses.contains(phi_loop, self.at) {
            return Some(within);
        }
        Some(step.times(self.repeats(phi_loop, start.width)?))
    }

    /// A phi that holds a value of the iteration before, such as `previous` in
    /// `for (...) { ...; previous = i; }`. It is `start` in the first iteration, and `i - 1` later.
    fn delayed(&mut self, phi: Value, start: Expr) -> Option<Expr> {
        let width = start.width;
        let phi_loop = self.extractor.flow.headed_by(phi.block()?)?;
        let depth = self.extractor.region.depth_of(phi_loop) - 1;
        let next = self.next_value(phi, Self::placeholder(phi, width))?;
        if is_provisional(&next) || !self.extractor.analyses.contains(phi_loop, self.at) {
            return None;
        }
        let is_first = Condition::Equal(self.extractor.counter(depth, 64), Expr::constant(64, 0));
        let value =
            Expr::new(width, Kind::Select(is_first, start, next.one_iteration_earlier(depth)));
        self.next_value(phi, value.clone()).map(|_| value)
    }
}
