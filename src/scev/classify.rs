//! Sorts expressions by how they depend on the SCoP's loops, and strips constant factors.

use super::{Condition, Expr, Invalid, Kind, Over};

/// How an expression depends on the SCoP's loops. Each class is more general than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// A compile-time constant.
    Integer,
    /// Fixed while the SCoP runs.
    Parameter,
    /// Piecewise affine in the SCoP's induction variables.
    Affine,
    /// Affine but for factors that are parameters, like the flat subscript `i * n + j`.
    Strided,
}

/// The place of a recurrence's step among its operands.
const STEP: usize = 1;

impl Expr {
    /// The expression's class, or the reason why it has none, as for `i * j`.
    pub fn class(&self) -> Result<Class, Invalid> {
        // Each operand is classified once. Doing so twice would double the time with each level.
        let classes =
            self.operands().into_iter().map(Expr::class).collect::<Result<Vec<_>, _>>()?;
        let highest = classes.iter().copied().max().unwrap_or(Class::Integer);
        match &*self.kind {
            Kind::Unknown(_) => Ok(Class::Parameter),
            Kind::Mul { .. } if highest > Class::Parameter => {
                if classes.iter().filter(|class| **class > Class::Parameter).count() > 1 {
                    return Err(Invalid::CounterProduct);
                }
                Ok(if classes.contains(&Class::Parameter) { Class::Strided } else { highest })
            }
            Kind::Recurrence { over: Over::Around(_), .. } => Ok(highest.max(Class::Parameter)),
            Kind::Recurrence { .. } => match classes[STEP] {
                Class::Integer => Ok(highest.max(Class::Affine)),
                Class::Parameter => Ok(Class::Strided),
                _ => Err(Invalid::CounterProduct),
            },
            Kind::Divide(_, _, divisor)
                if highest > Class::Parameter && !divisor.is_positive_constant() =>
            {
                Err(Invalid::Divisor)
            }
            Kind::MinMax(..) if highest == Class::Strided => Err(Invalid::ScaledCounter),
            // The last two operands are the values to choose from, and the others are compared.
            Kind::Select(..) if classes[..classes.len() - 2].contains(&Class::Strided) => {
                Err(Invalid::ScaledCounter)
            }
            _ => Ok(highest),
        }
    }

    pub(super) fn is_positive_constant(&self) -> bool {
        self.as_constant().is_some_and(|value| value > 0)
    }

    /// Splits a product into its constant factor and the rest, so that `2*N*M` and `4*N*M` share a
    /// parameter. The two multiply to the expression modulo `2^width`.
    pub fn strip_factor(&self) -> (i128, Expr) {
        let one = Expr::constant(self.width, 1);
        match &*self.kind {
            Kind::Constant(value) => (*value, one),
            Kind::Mul { operands, .. } => {
                let (factors, mut rest): (Vec<_>, Vec<_>) =
                    operands.iter().map(Expr::strip_factor).unzip();
                rest.retain(|operand| *operand != one);
                let factor = factors.into_iter().fold(1, i128::wrapping_mul);
                match rest.as_slice() {
                    [] => (factor, one),
                    [only] => (factor, only.clone()),
                    _ => (
                        factor,
                        Expr::new(self.width, Kind::Mul { operands: rest, no_signed_wrap: false }),
                    ),
                }
            }
            _ => (1, self.clone()),
        }
    }
}

impl Condition {
    pub fn class(&self) -> Result<Class, Invalid> {
        (self.operands().into_iter())
            .try_fold(Class::Integer, |class, operand| Ok(class.max(operand.class()?)))
    }
}
