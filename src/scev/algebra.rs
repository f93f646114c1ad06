//! Builds expressions from others: sums, products, selects, and values in another iteration. All of
//! it is arithmetic modulo `2^width`.

use super::{Class, Condition, Expr, Kind, Over};

impl Expr {
    /// The sum. If `other` is a recurrence whose loop does not change `self`, `self` is added to its start.
    #[must_use]
    pub fn plus(self, other: Expr) -> Expr {
        let width = self.width;
        Expr::new(
            width,
            match &*other.kind {
                Kind::Constant(0) => return self,
                _ if self.as_constant() == Some(0) => return other,
                Kind::Recurrence { start, step, over, .. } if !matches!(over, Over::Inside(depth) if self.uses_counter(*depth)) => {
                    Kind::Recurrence {
                        start: self.plus(start.clone()),
                        step: step.clone(),
                        over: over.clone(),
                        no_signed_wrap: false,
                    }
                }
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

    /// `condition ? then : otherwise`.
    ///
    /// A condition on parameters may pick the layout of an array, as in `transposed ? ld * k + i :
    /// ld * i + k`. Neither side is affine, so isl cannot hold them as two pieces. The select is
    /// therefore moved into the strides, which gives `(transposed ? 1 : ld) * i + (transposed ? ld
    /// : 1) * k`.
    pub fn chosen(condition: &Condition, then: Expr, otherwise: Expr) -> Expr {
        match condition.as_constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None => Expr::chosen_part(condition, then, otherwise, false),
        }
    }

    /// `is_part` says that the values are starts or steps of recurrences that are already being
    /// split.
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
        // Split each value into its start and its step in the deepest loop.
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

    /// The sum without `term`, or `None` if that is not one of its terms.
    pub fn without(&self, term: &Expr) -> Option<Expr> {
        match &*self.kind {
            _ if self == term => Some(Expr::constant(self.width, 0)),
            Kind::Add { operands, .. } => {
                let (position, rest) = operands
                    .iter()
                    .enumerate()
                    .find_map(|(position, operand)| Some((position, operand.without(term)?)))?;
                let others = operands[..position].iter().chain(&operands[position + 1..]);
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

    pub fn has_select(&self) -> bool {
        matches!(*self.kind, Kind::Select(..)) || self.operands().into_iter().any(Expr::has_select)
    }

    /// The value where the condition of every select is false.
    #[must_use]
    pub fn without_selects(&self) -> Expr {
        self.rewritten(&|part| match &*part.kind {
            Kind::Select(_, _, otherwise) => otherwise.clone(),
            _ => part,
        })
    }

    /// Applies `change` to every subexpression, the innermost first. The result has no
    /// `no_signed_wrap` flags, since they need not hold for the new values.
    fn rewritten(&self, change: &dyn Fn(Expr) -> Expr) -> Expr {
        let (rewrite, no_signed_wrap) = (|part: &Expr| part.rewritten(change), false);
        let rewrite_all = |parts: &[Expr]| parts.iter().map(rewrite).collect();
        let kind = match &*self.kind {
            Kind::Constant(_) | Kind::Unknown(_) => return change(self.clone()),
            Kind::Truncate(inner) => Kind::Truncate(rewrite(inner)),
            Kind::ZeroExtend(inner) => Kind::ZeroExtend(rewrite(inner)),
            Kind::SignExtend(inner) => Kind::SignExtend(rewrite(inner)),
            Kind::Add { operands, .. } => {
                Kind::Add { operands: rewrite_all(operands), no_signed_wrap }
            }
            Kind::Mul { operands, .. } => {
                Kind::Mul { operands: rewrite_all(operands), no_signed_wrap }
            }
            Kind::Recurrence { start, step, over, .. } => Kind::Recurrence {
                start: rewrite(start),
                step: rewrite(step),
                over: over.clone(),
                no_signed_wrap,
            },
            Kind::Divide(kind, left, right) => Kind::Divide(*kind, rewrite(left), rewrite(right)),
            Kind::MinMax(kind, operands) => Kind::MinMax(*kind, rewrite_all(operands)),
            Kind::Select(test, then, otherwise) => {
                Kind::Select(test.mapped(&rewrite), rewrite(then), rewrite(otherwise))
            }
        };
        change(Expr::new(self.width, kind))
    }
}

impl Condition {
    /// Its value, if it only tests two constants for equality.
    fn as_constant(&self) -> Option<bool> {
        match self {
            Condition::Equal(left, right) => Some(left.as_constant()? == right.as_constant()?),
            Condition::Not(inner) => inner.as_constant().map(|holds| !holds),
            _ => None,
        }
    }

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
