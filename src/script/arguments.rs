//! Matches the arguments of a call to its parameters, and reads each as the type that it must have.

use super::Fault;
use super::condition::Expr;
use super::syntax::{Argument, Spanned, Value};
use super::values::Variables;
use itertools::Itertools;

/// The arguments of one call, in the order of its parameters.
pub struct Arguments<'a> {
    given: Vec<(&'static str, Option<&'a Spanned<Value>>)>,
    variables: &'a Variables,
}

/// Matches positional and keyword arguments to the parameters of `signature`, as Python does.
pub fn bind<'a>(
    call: &Spanned<String>,
    signature: &'static str,
    arguments: &'a [Argument],
    variables: &'a Variables,
) -> Result<Arguments<'a>, Fault> {
    let (required, optional) = signature.split_once('?').unwrap_or((signature, ""));
    let parameters = required.split_whitespace().chain(optional.split_whitespace()).collect_vec();
    let mut given = parameters
        .iter()
        .map(|names| (names.split('|').next().unwrap_or(names), None))
        .collect_vec();
    let usage = format!("{}({})", call.item, given.iter().map(|(name, _)| name).format(", "));
    for (position, Argument { keyword, value }) in arguments.iter().enumerate() {
        let slot = match keyword {
            Some(keyword) => (parameters
                .iter()
                .position(|names| names.split('|').contains(&keyword.item.as_str())))
            .ok_or_else(|| {
                Fault::new(
                    keyword.span.clone(),
                    format!("{usage} has no argument `{}`", keyword.item),
                )
            })?,
            None if position > 0 && arguments[position - 1].keyword.is_some() => {
                return Err(Fault::new(
                    value.span.clone(),
                    "an argument without a keyword follows one with a keyword",
                ));
            }
            None if position < given.len() => position,
            None => {
                return Err(Fault::new(
                    value.span.clone(),
                    format!("too many arguments for {usage}"),
                ));
            }
        };
        if given[slot].1.replace(value).is_some() {
            return Err(Fault::new(
                value.span.clone(),
                format!("`{}` is given twice", given[slot].0),
            ));
        }
    }
    // Only the kind of the first argument tells the two forms of `datacopy` apart.
    if let Some(("refs", Some(value))) = given.first()
        && !matches!(value.item, Value::List(_))
    {
        return Err(Fault::new(value.span.clone(), "`refs` must be a list"));
    }
    match given[..required.split_whitespace().count()].iter().find(|(_, value)| value.is_none()) {
        Some((missing, _)) => {
            Err(Fault::new(call.span.clone(), format!("{usage} needs the argument `{missing}`")))
        }
        None => Ok(Arguments { given, variables }),
    }
}

fn text<'a>(value: &'a Spanned<Value>, role: &str) -> Result<&'a str, Fault> {
    match &value.item {
        Value::Text(text) => Ok(text),
        _ => Err(Fault::new(value.span.clone(), format!("`{role}` must be a string in quotes"))),
    }
}

/// The items of a list. A single value counts as a list of one.
fn items(value: &Spanned<Value>) -> &[Spanned<Value>] {
    if let Value::List(items) = &value.item { items } else { std::slice::from_ref(value) }
}

fn some_items<'a>(value: &'a Spanned<Value>, role: &str) -> Result<&'a [Spanned<Value>], Fault> {
    match items(value) {
        [] => Err(Fault::new(value.span.clone(), format!("`{role}` is empty"))),
        items => Ok(items),
    }
}

fn condition(value: &Spanned<Value>) -> Result<Spanned<Expr>, Fault> {
    let item = Expr::parse(text(value, "condition")?)
        .map_err(|message| Fault::new(value.span.clone(), message))?;
    Ok(Spanned { span: value.span.clone(), item })
}

/// Each method takes the first name of a parameter.
impl Arguments<'_> {
    /// `None` also if the call has no such parameter.
    pub fn get(&self, name: &str) -> Option<&Spanned<Value>> {
        self.given.iter().find(|(parameter, _)| *parameter == name)?.1
    }

    fn required(&self, name: &str) -> &Spanned<Value> {
        self.get(name).expect("binding has seen every required argument")
    }

    fn evaluate(&self, items: &[Spanned<Value>], name: &str) -> Result<Vec<i64>, Fault> {
        items.iter().map(|item| self.variables.integer(item, name)).collect()
    }

    pub fn integer(&self, name: &str) -> Result<i64, Fault> {
        self.variables.integer(self.required(name), name)
    }

    pub fn integer_or(&self, name: &str, default: i64) -> Result<i64, Fault> {
        self.get(name).map_or(Ok(default), |value| self.variables.integer(value, name))
    }

    pub fn integers(&self, name: &str) -> Result<Vec<i64>, Fault> {
        self.evaluate(some_items(self.required(name), name)?, name)
    }

    pub fn integers_or_none(&self, name: &str) -> Result<Vec<i64>, Fault> {
        self.evaluate(self.get(name).map_or(&[], items), name)
    }

    pub fn matrix(&self, name: &str) -> Result<Vec<Vec<i64>>, Fault> {
        let rows = some_items(self.required(name), name)?;
        rows.iter().map(|row| self.evaluate(items(row), name)).collect()
    }

    /// A list of statements, each with numbers of its references: `[(0, [1, 2]), (1, [0])]`.
    pub fn references(&self, name: &str) -> Result<Vec<(i64, Vec<i64>)>, Fault> {
        let pair = |entry: &Spanned<Value>| match items(entry) {
            [statement, numbers] => Ok((
                self.variables.integer(statement, "stmt")?,
                self.evaluate(items(numbers), name)?,
            )),
            _ => Err(Fault::new(
                entry.span.clone(),
                "expected a statement with a list of its references, as in (0, [1, 2])",
            )),
        };
        some_items(self.required(name), name)?.iter().map(pair).collect()
    }

    pub fn text(&self, name: &str) -> Result<String, Fault> {
        text(self.required(name), name).map(str::to_owned)
    }

    pub fn texts_or_none(&self, name: &str) -> Result<Vec<&str>, Fault> {
        self.get(name).map_or(&[][..], items).iter().map(|item| text(item, name)).collect()
    }

    pub fn condition(&self, name: &str) -> Result<Expr, Fault> {
        Ok(condition(self.required(name))?.item)
    }

    pub fn conditions(&self, name: &str) -> Result<Vec<Spanned<Expr>>, Fault> {
        some_items(self.required(name), name)?.iter().map(condition).collect()
    }
}
