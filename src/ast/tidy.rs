//! Rewrites expressions for people to read. Generated code never sees the result.

use crate::isl::{AstExpr, AstOp};

impl AstExpr {
    /// The same value as people would write it: like terms collected, and no negated comparison.
    pub fn collected(&self) -> AstExpr {
        use AstOp::*;
        let AstExpr::Op(op, operands) = self else { return self.clone() };
        let with_tidy_operands =
            || AstExpr::Op(*op, operands.iter().map(AstExpr::collected).collect());
        match (op, &operands[..]) {
            (Eq, [inner, AstExpr::Int(0)]) => {
                inner.opposite().map_or_else(with_tidy_operands, |opposite| opposite.collected())
            }
            (Add | Sub | Neg, _) | (Mul, [AstExpr::Int(_), _]) => {
                let (mut terms, mut constant) = (vec![], 0);
                self.collect(1, &mut terms, &mut constant).map_or_else(with_tidy_operands, |()| {
                    let with_constant = terms.into_iter().chain([(1.into(), constant)]);
                    with_constant.fold(0.into(), |sum, (term, factor)| match factor {
                        ..-1 if sum == 0.into() => AstExpr::Int(factor) * term,
                        ..0 => sum - AstExpr::Int(-factor) * term,
                        _ => sum + AstExpr::Int(factor) * term,
                    })
                })
            }
            _ => with_tidy_operands(),
        }
    }

    /// Adds `factor` times the expression to a sum of `terms`, each with its coefficient, and a
    /// `constant`. `None` on overflow.
    fn collect(
        &self,
        factor: i128,
        terms: &mut Vec<(AstExpr, i128)>,
        constant: &mut i128,
    ) -> Option<()> {
        use AstOp::*;
        let parts = match self {
            AstExpr::Op(op, operands) => match (op, &operands[..]) {
                (Add, [left, right]) => vec![(left, 1), (right, 1)],
                (Sub, [left, right]) => vec![(left, 1), (right, -1)],
                (Neg, [only]) => vec![(only, -1)],
                (Mul, [AstExpr::Int(times), only]) => vec![(only, *times)],
                _ => vec![],
            },
            _ => vec![],
        };
        for (part, times) in &parts {
            part.collect(factor.checked_mul(*times)?, terms, constant)?;
        }
        match self {
            _ if !parts.is_empty() => {}
            AstExpr::Int(value) => *constant = constant.checked_add(factor.checked_mul(*value)?)?,
            _ => {
                let term = self.collected();
                match terms.iter_mut().find(|(known, _)| *known == term) {
                    Some((_, count)) => *count = count.checked_add(factor)?,
                    None => terms.push((term, factor)),
                }
            }
        }
        Some(())
    }

    /// The negation of a comparison, or of several that are joined.
    fn opposite(&self) -> Option<AstExpr> {
        use AstOp::*;
        let AstExpr::Op(op, operands) = self else { return None };
        let pairs = [(Le, Gt), (Lt, Ge), (And, Or)];
        let (_, opposite) = pairs
            .into_iter()
            .flat_map(|(left, right)| [(left, right), (right, left)])
            .find(|(original, _)| original == op)?;
        // By De Morgan's laws, the operands of `&&` and `||` are negated too.
        let new_operand = |operand: &AstExpr| {
            if matches!(op, And | Or) { operand.clone().negated() } else { operand.clone() }
        };
        Some(AstExpr::Op(opposite, operands.iter().map(new_operand).collect()))
    }
}
