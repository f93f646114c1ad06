//! Prints expressions as ScalarEvolution does.

use super::{Condition, Division, Expr, Kind, MinMax, Over};
use itertools::Itertools;
use std::fmt::{Display, Formatter, Result};

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let mut cast =
            |name, inner: &Expr| write!(f, "({name} i{} {inner} to i{})", inner.width, self.width);
        let operator = match &*self.kind {
            Kind::Truncate(inner) => return cast("trunc", inner),
            Kind::ZeroExtend(inner) => return cast("zext", inner),
            Kind::SignExtend(inner) => return cast("sext", inner),
            Kind::Constant(value) => return write!(f, "{value}"),
            Kind::Unknown(leaf) => return f.write_str(&leaf.text),
            Kind::Select(condition, then, otherwise) => {
                return write!(f, "({condition} ? {then} : {otherwise})");
            }
            Kind::Recurrence { start, step, over, .. } => {
                let name = match over {
                    Over::Inside(depth) => format!("i{depth}>"),
                    Over::Around(leaf) => leaf.text.rsplit('<').take(1).collect(),
                };
                return write!(f, "{{{start},+,{step}}}<{name}");
            }
            Kind::Add { .. } => " + ",
            Kind::Mul { .. } => " * ",
            Kind::Divide(Division::UnsignedQuotient, ..) => " /u ",
            Kind::Divide(Division::SignedQuotient, ..) => " /s ",
            Kind::Divide(Division::SignedRemainder, ..) => " %s ",
            Kind::Divide(Division::FloorQuotient, ..) => " /floor ",
            Kind::MinMax(MinMax::SignedMax, _) => " smax ",
            Kind::MinMax(MinMax::SignedMin, _) => " smin ",
            Kind::MinMax(MinMax::UnsignedMax, _) => " umax ",
            Kind::MinMax(MinMax::UnsignedMin, _) => " umin ",
        };
        write!(f, "({})", self.operands().iter().format(operator))
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Condition::Equal(left, right) => write!(f, "{left} == {right}"),
            Condition::SignedLess(left, right) => write!(f, "{left} <s {right}"),
            Condition::UnsignedLess(left, right) => write!(f, "{left} <u {right}"),
            Condition::Not(inner) => write!(f, "!({inner})"),
            Condition::And(left, right) => write!(f, "{left} && {right}"),
        }
    }
}
