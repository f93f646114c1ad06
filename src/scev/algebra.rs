//! Builds expressions from others. All of it is arithmetic modulo `2^width`.

use super::{Class, Condition, Expr, Kind, Over};

impl Expr {
    #[must_use]
    pub fn plus(self, other: Expr) -> Expr {
        let width = self.width;
        Expr::new(
            width,
            match &*other.kind {
                Kind::Constant(0) => return self,
                _ if self.as_constant() == Some(0) => return other,
                Kind::Recurrence { start, step, over, .. } => Kind::Recurrence {
                    start: self.plus(start.clone()),
                    step: step.clone(),
                    over: over.clone(),
                    no_signed_wrap: false,
                },
                _ => Kind::Add { operands: vec![self, other], no_signed_wrap: false },
            },
        )
    }

    #[must_use]
    pub fn times(self, other: Expr) -> Expr {
        match other.as_constant() {
            Some(0) => other,
            Some(1) => self,
            _ => Expr::new(
                self.width,
                Kind::Mul { operands: vec![other, self], no_signed_wrap: false },
            ),
        }
    }

    /// One of two values. Where a fixed condition picks the layout of an array, it goes into the
    /// strides, since `ld * i + k` and `ld * k + i` are no pieces of an affine function.
    pub fn chosen(condition: &Condition, then: Expr, otherwise: Expr) -> Expr {
        Expr::chosen_part(condition, then, otherwise, false)
    }

    fn chosen_part(condition: &Condition, then: Expr, otherwise: Expr, is_part: bool) -> Expr {
        let width = then.width;
        let depth = |value: &Expr| match &*value.kind {
            Kind::Recurrence { over: Over::Inside(depth), .. } => Some(*depth),
            _ => None,
        };
        let picks_layout = condition.class().is_ok_and(|class| class <= Class::Parameter)
            && (is_part
                || [&then, &otherwise].iter().any(|value| value.class() == Ok(Class::Strided)));
        let Some(deepest) = depth(&then).max(depth(&otherwise)).filter(|_| picks_layout) else {
            return Expr::new(width, Kind::Select(condition.clone(), then, otherwise));
        };
        let [then, otherwise] = [then, otherwise].map(|value| match &*value.kind {
            Kind::Recurrence { start, step, .. } if depth(&value) == Some(deepest) => {
                [start.clone(), step.clone()]
            }
            _ => [value.clone(), Expr::constant(width, 0)],
        });
        let [start, step] = [0, 1].map(|part| {
            Expr::chosen_part(condition, then[part].clone(), otherwise[part].clone(), true)
        });
        Expr::new(
            width,
            Kind::Recurrence { start, step, over: Over::Inside(deepest), no_signed_wrap: false },
        )
    }

    /// What is left of a sum once `term` is taken out of it.
    pub fn without(&self, term: &Expr) -> Option<Expr> {
        match &*self.kind {
            _ if self == term => Some(Expr::constant(self.width, 0)),
            Kind::Add { operands, .. } => {
                let (at, rest) = operands
                    .iter()
                    .enumerate()
                    .find_map(|(at, operand)| Some((at, operand.without(term)?)))?;
                let others = operands[..at].iter().chain(&operands[at + 1..]);
                Some(others.cloned().fold(rest, Expr::plus))
            }
            _ => None,
        }
    }

    /// The value one iteration before, in the SCoP's loop at `depth`.
    #[must_use]
    pub fn one_iteration_earlier(&self, depth: usize) -> Expr {
        self.rewritten(&|part| match &*part.kind {
            Kind::Recurrence { step, over, .. } if *over == Over::Inside(depth) => {
                step.clone().times(Expr::constant(part.width, -1)).plus(part)
            }
            _ => part,
        })
    }

    /// The value where all the SCoP's counters are 0.
    #[must_use]
    pub fn in_first_iteration(&self) -> Expr {
        self.rewritten(&|part| match &*part.kind {
            Kind::Recurrence { start, over: Over::Inside(_), .. } => start.clone(),
            _ => part,
        })
    }

    /// Changes each part, the innermost first. What was known about wrapping is lost.
    fn rewritten(&self, change: &dyn Fn(Expr) -> Expr) -> Expr {
        let (one, no_signed_wrap) = (|part: &Expr| part.rewritten(change), false);
        let all = |parts: &[Expr]| parts.iter().map(one).collect();
        let kind = match &*self.kind {
            Kind::Constant(_) | Kind::Unknown(_) => return change(self.clone()),
            Kind::Truncate(inner) => Kind::Truncate(one(inner)),
            Kind::ZeroExtend(inner) => Kind::ZeroExtend(one(inner)),
            Kind::SignExtend(inner) => Kind::SignExtend(one(inner)),
            Kind::Add { operands, .. } => Kind::Add { operands: all(operands), no_signed_wrap },
            Kind::Mul { operands, .. } => Kind::Mul { operands: all(operands), no_signed_wrap },
            Kind::Recurrence { start, step, over, .. } => Kind::Recurrence {
                start: one(start),
                step: one(step),
                over: over.clone(),
                no_signed_wrap,
            },
            Kind::Divide(kind, left, right) => Kind::Divide(*kind, one(left), one(right)),
            Kind::Extreme(kind, operands) => Kind::Extreme(*kind, all(operands)),
            Kind::Select(test, then, otherwise) => {
                Kind::Select(test.mapped(&one), one(then), one(otherwise))
            }
        };
        change(Expr::new(self.width, kind))
    }
}

impl Condition {
    fn mapped(&self, change: &dyn Fn(&Expr) -> Expr) -> Condition {
        match self {
            Condition::Equal(left, right) => Condition::Equal(change(left), change(right)),
            Condition::SignedLess(left, right) => {
                Condition::SignedLess(change(left), change(right))
            }
            Condition::UnsignedLess(left, right) => {
                Condition::UnsignedLess(change(left), change(right))
            }
            Condition::Not(inner) => inner.mapped(change).negated(),
            Condition::And(left, right) => left.mapped(change).and(right.mapped(change)),
        }
    }
}
