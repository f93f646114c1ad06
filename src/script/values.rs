//! Evaluates a script's values as Python 2 does: its variables, and arithmetic on integers.

use super::Fault;
use super::syntax::{Operator, Spanned, Value};
use itertools::Itertools;
use std::collections::HashMap;

const TOO_LARGE: &str = "this number does not fit in 32 bits";

pub struct Variables(HashMap<String, i64>);

impl Variables {
    /// The constants that every script starts with.
    pub fn predefined() -> Self {
        let constants =
            [("strided", 0), ("counted", 1), ("False", 0), ("True", 1), ("false", 0), ("true", 1)];
        Variables(constants.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn assign(&mut self, name: &str, value: &Spanned<Value>) -> Result<(), Fault> {
        self.0.insert(name.to_owned(), self.integer(value, name)?);
        Ok(())
    }

    /// `role` names the value in a message.
    pub fn integer(&self, value: &Spanned<Value>, role: &str) -> Result<i64, Fault> {
        let number = self.wide_integer(value, role)?;
        i32::try_from(number).map(i64::from).map_err(|_| Fault::new(value.span.clone(), TOO_LARGE))
    }

    fn wide_integer(&self, value: &Spanned<Value>, role: &str) -> Result<i64, Fault> {
        let message = match &value.item {
            // The parser gives this for any number beyond 64 bits.
            Value::Integer(i64::MAX) => TOO_LARGE.to_owned(),
            Value::Integer(number) => return Ok(*number),
            Value::Arithmetic(first, rest) => {
                return rest.iter().try_fold(
                    self.wide_integer(first, role)?,
                    |left, (operator, right)| {
                        apply(left, *operator, self.wide_integer(right, role)?).map_err(|message| {
                            Fault::new(value.span.start..right.span.end, message)
                        })
                    },
                );
            }
            Value::Name(name) if self.0.contains_key(name) => return Ok(self.0[name]),
            Value::Name(name) => format!("`{name}` has not been assigned"),
            Value::Text(_) => format!("`{role}` must be an integer, not a string"),
            Value::List(_) => format!("`{role}` must be an integer, not a list"),
        };
        Err(Fault::new(value.span.clone(), message))
    }

    /// What `print` shows for a value.
    pub fn printed(&self, value: &Spanned<Value>) -> Result<String, Fault> {
        let quoted = |item: &Spanned<Value>| match &item.item {
            Value::Text(text) => Ok(format!("'{text}'")),
            _ => self.printed(item),
        };
        Ok(match &value.item {
            Value::Text(text) => unescaped(text),
            Value::List(items) => {
                format!("[{}]", items.iter().map(quoted).process_results(|mut all| all.join(", "))?)
            }
            _ => self.integer(value, "an operand")?.to_string(),
        })
    }
}

/// Division rounds down, and a remainder has the sign of the divisor.
fn apply(left: i64, operator: Operator, right: i64) -> Result<i64, &'static str> {
    let power = |base: i64| base.checked_pow(u32::try_from(right).ok()?);
    let quotient = || {
        Some(left.checked_div(right)? - i64::from(left % right != 0 && (left < 0) != (right < 0)))
    };
    let result = match operator {
        Operator::Divide | Operator::Remainder if right == 0 => return Err("this divides by zero"),
        Operator::Power if right < 0 => return Err("the exponent is negative"),
        Operator::ShiftLeft | Operator::ShiftRight if right < 0 => {
            return Err("the shift count is negative");
        }
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide => quotient(),
        Operator::Remainder => {
            quotient().and_then(|times| left.checked_sub(times.checked_mul(right)?))
        }
        Operator::Power => power(left),
        Operator::ShiftLeft => power(2).and_then(|factor| left.checked_mul(factor)),
        Operator::ShiftRight => Some(left >> right.min(63)),
    };
    result.ok_or(TOO_LARGE)
}

fn unescaped(text: &str) -> String {
    let (mut letters, mut plain) = (text.chars(), String::new());
    while let Some(letter) = letters.next() {
        match (letter, (letter == '\\').then(|| letters.next()).flatten()) {
            (_, None) => plain.push(letter),
            (_, Some('n')) => plain.push('\n'),
            (_, Some('t')) => plain.push('\t'),
            (_, Some(escaped @ ('\\' | '\'' | '"'))) => plain.push(escaped),
            (_, Some(other)) => plain.extend([letter, other]),
        }
    }
    plain
}
