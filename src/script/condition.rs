//! The conditions of `known` and `split`: affine comparisons, joined as in C or in Python.

use crate::isl::{Ctx, PwAff, Set};

const MAX_LENGTH: usize = 256;
const MAX_PARENTHESES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    Integer(i64),
    Name(String),
    Binary(Box<Expr>, Operator, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

fn binary(left: Expr, operator: Operator, right: Expr) -> Expr {
    Expr::Binary(Box::new(left), operator, Box::new(right))
}

peg::parser! {
    grammar condition() for str {
        rule _ = quiet!{[' ' | '\t' | '\n']*}
        rule letter() = ['a'..='z' | 'A'..='Z' | '_' | '0'..='9' | '.']
        rule comparison() -> Comparison
            = "<=" { Comparison::AtMost } / ">=" { Comparison::AtLeast } / "<" { Comparison::Less } / ">" { Comparison::Greater }
            / "!=" { Comparison::Unequal } / ("==" / "=") { Comparison::Equal }
        rule integer() -> i64 = digits:$(['0'..='9']+) {? digits.parse().or(Err("a smaller number")) }
        rule name() -> String = name:$(!['0'..='9'] letter()+) { name.to_owned() }

        rule expr() -> Expr = precedence! {
            left:(@) _ ("||" / "or" !letter()) _ right:@ { binary(left, Operator::Or, right) }
            --
            left:(@) _ ("&&" / "and" !letter()) _ right:@ { binary(left, Operator::And, right) }
            --
            left:(@) _ test:comparison() _ right:@ { binary(left, Operator::Compare(test), right) }
            --
            left:(@) _ "+" _ right:@ { binary(left, Operator::Add, right) }
            left:(@) _ "-" _ right:@ { binary(left, Operator::Subtract, right) }
            --
            left:(@) _ "*" _ right:@ { binary(left, Operator::Multiply, right) }
            left:(@) _ "/" "/"? _ right:@ { binary(left, Operator::Divide, right) }
            left:(@) _ "%" _ right:@ { binary(left, Operator::Remainder, right) }
            --
            "-" _ operand:(@) { binary(Expr::Integer(0), Operator::Subtract, operand) }
            --
            factor:integer() name:name()? { name.map_or(Expr::Integer(factor), |name| binary(Expr::Integer(factor), Operator::Multiply, Expr::Name(name))) }
            name:name() { Expr::Name(name) }
            "(" _ inner:expr() _ ")" { inner }
        }
        pub rule whole() -> Expr = _ expr:expr() _ { expr }
    }
}

impl Expr {
    pub fn parse(text: &str) -> Result<Expr, String> {
        if text.len() > MAX_LENGTH || text.matches('(').count() > MAX_PARENTHESES {
            return Err(format!(
                "a condition may have at most {MAX_LENGTH} characters and {MAX_PARENTHESES} pairs of parentheses"
            ));
        }
        condition::whole(text).map_err(|error| match &text[error.location.offset..] {
            "" => "the condition ends too early".to_owned(),
            rest => format!("the condition cannot be read from `{rest}` on"),
        })
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Expr::Integer(_) => vec![],
            Expr::Name(name) => vec![name],
            Expr::Binary(left, _, right) => [left.names(), right.names()].concat(),
        }
    }

    /// The conditions that `and` joins.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match self {
            Expr::Binary(left, Operator::And, right) => {
                [left.conjuncts(), right.conjuncts()].concat()
            }
            _ => vec![self],
        }
    }

    fn constant(&self) -> Option<i64> {
        match self {
            Expr::Integer(value) => Some(*value),
            Expr::Binary(left, Operator::Add, right) => {
                left.constant()?.checked_add(right.constant()?)
            }
            Expr::Binary(left, Operator::Subtract, right) => {
                left.constant()?.checked_sub(right.constant()?)
            }
            Expr::Binary(left, Operator::Multiply, right) => {
                left.constant()?.checked_mul(right.constant()?)
            }
            _ => None,
        }
    }
}

/// Translates a condition to the set of those points of `universe` where it holds.
pub struct Meaning<'a> {
    pub ctx: &'a Ctx,
    pub universe: Set,
    /// Gives the value of a name, or a message for the user.
    pub name: &'a dyn Fn(&str) -> Result<PwAff, String>,
}

impl Meaning<'_> {
    pub fn set(&self, expr: &Expr) -> Result<Set, String> {
        match expr {
            Expr::Binary(left, Operator::Or, right) => {
                Ok(self.set(left)?.union(&self.set(right)?).coalesce())
            }
            Expr::Binary(left, Operator::And, right) => {
                Ok(self.set(left)?.intersect(&self.set(right)?).coalesce())
            }
            Expr::Binary(left, Operator::Compare(comparison), right) => {
                // In `a < b < c`, the second comparison goes on from `b`.
                let (earlier, left) = match &**left {
                    Expr::Binary(_, Operator::Compare(_), middle) => (self.set(left)?, middle),
                    _ => (self.universe.clone(), left),
                };
                let compare = match comparison {
                    Comparison::Less => PwAff::lt,
                    Comparison::AtMost => PwAff::le,
                    Comparison::Equal => PwAff::eq,
                    Comparison::Unequal => PwAff::ne,
                    Comparison::AtLeast => PwAff::ge,
                    Comparison::Greater => PwAff::gt,
                };
                Ok(earlier.intersect(&compare(&self.value(left)?, &self.value(right)?)))
            }
            _ => Err("a condition must compare two values, as in `n > 0`".to_owned()),
        }
    }

    fn value(&self, expr: &Expr) -> Result<PwAff, String> {
        let (left, operator, right) = match expr {
            Expr::Integer(value) => return Ok(self.universe.constant(&self.ctx.val(*value))),
            Expr::Name(name) => return (self.name)(name),
            Expr::Binary(left, operator, right) => (left, operator, right),
        };
        match (left.constant(), operator, right.constant()) {
            (_, Operator::Add, _) => Ok(self.value(left)?.add(&self.value(right)?)),
            (_, Operator::Subtract, _) => Ok(self.value(left)?.sub(&self.value(right)?)),
            (Some(factor), Operator::Multiply, _) => {
                Ok(self.value(right)?.scale(&self.ctx.val(factor)))
            }
            (_, Operator::Multiply, Some(factor)) => {
                Ok(self.value(left)?.scale(&self.ctx.val(factor)))
            }
            (_, Operator::Divide, Some(divisor @ 1..)) => {
                Ok(self.value(left)?.scale_down(&self.ctx.val(divisor)).floor())
            }
            (_, Operator::Remainder, Some(divisor @ 1..)) => {
                Ok(self.value(left)?.modulo(&self.ctx.val(divisor)))
            }
            (_, Operator::Multiply, _) => {
                Err("the condition is not affine: it multiplies two variables".to_owned())
            }
            (_, Operator::Divide | Operator::Remainder, _) => {
                Err("the condition is not affine: a divisor must be a positive number".to_owned())
            }
            _ => Err("the condition uses a comparison as a number".to_owned()),
        }
    }
}
