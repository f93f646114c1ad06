//! From the lines of a script to its sections: what each call means, and which arguments it takes.

use super::condition::Expr;
use super::levels::{Method, Tiling};
use super::syntax::{Argument, Line, Spanned, Value};
use super::{Fault, Section};
use itertools::Itertools;
use std::collections::HashMap;

const MAX_STEPS: usize = 200;

/// A call that acts on the nest. The fields are the call's arguments, in the order of
/// [`SIGNATURES`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Tile(Tiling),
    PermuteAll(Vec<i64>),
    PermuteListed(Vec<i64>, Vec<i64>),
    PermuteInside(i64, i64, Vec<i64>),
    Skew(Vec<i64>, i64, Vec<i64>),
    Shift(Vec<i64>, i64, i64),
    Reverse(Vec<i64>, i64),
    Fuse(Vec<i64>, i64),
    Distribute(Vec<i64>, i64),
    Unroll(i64, i64, i64),
    Peel(i64, i64, i64),
    Split(i64, i64, Expr),
    Datacopy { statement: i64, level: i64, array: String, fastest: Option<i64> },
    Original,
    PrintCode,
    PrintDep,
    PrintSpace,
}

/// Each call's parameters. `|` separates a parameter's name from those that CHiLL also accepts, and
/// `?` starts the optional parameters. Of several entries for one call, the first that fits is
/// taken.
const SIGNATURES: [(&str, &str); 22] = [
    ("source", "file"),
    ("destination", "file"),
    ("procedure", "name"),
    ("loop", "first|n|a|start ? last|b|end"),
    ("known", "condition|cond"),
    ("original", ""),
    ("print_code", "? effort"),
    ("print_dep", ""),
    ("print_space", ""),
    (
        "tile",
        "stmt|stmt_num level size|tile_size ? outer_level method offset|alignment_offset multiple|alignment_multiple",
    ),
    ("permute", "order"),
    ("permute", "stmts order"),
    ("permute", "stmt|stmt_num level order"),
    ("skew", "stmts|stmt level factors|amount"),
    ("shift", "stmts|stmt level n|amount"),
    ("reverse", "stmts|stmt level"),
    ("fuse", "stmts level"),
    ("distribute", "stmts level"),
    ("unroll", "stmt|stmt_num level n|amount"),
    ("peel", "stmt|stmt_num level ? n|amount"),
    ("split", "stmt|stmt_num level condition|cond"),
    (
        "datacopy",
        "stmt|stmt_num level array|array_name ? allow_extra_read fastest_changing_dimension padding_stride padding_alignment memory_type",
    ),
];

/// CHiLL's calls that have no counterpart here.
const UNSUPPORTED: [&str; 16] = [
    "compact",
    "cudaize",
    "datacopy_privatized",
    "flatten",
    "make_dense",
    "nonsingular",
    "normalize",
    "num_statements",
    "omp_par_for",
    "pragma",
    "prefetch",
    "remove_dep",
    "scalar_expand",
    "scale",
    "shift_to",
    "unroll_extra",
];

/// The arguments of one call, in the order of its parameters.
struct Arguments<'a> {
    given: Vec<(&'static str, Option<&'a Spanned<Value>>)>,
    variables: &'a HashMap<String, i64>,
}

/// Matches positional and keyword arguments to the parameters of `signature`, as Python does.
fn bind<'a>(
    call: &Spanned<String>,
    signature: &'static str,
    arguments: &'a [Argument],
    variables: &'a HashMap<String, i64>,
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
    match given[..required.split_whitespace().count()].iter().find(|(_, value)| value.is_none()) {
        Some((missing, _)) => {
            Err(Fault::new(call.span.clone(), format!("{usage} needs the argument `{missing}`")))
        }
        None => Ok(Arguments { given, variables }),
    }
}

fn integer(
    value: &Spanned<Value>,
    variables: &HashMap<String, i64>,
    role: &str,
) -> Result<i64, Fault> {
    let message = match &value.item {
        Value::Integer(number) if i32::try_from(*number).is_ok() => return Ok(*number),
        Value::Integer(_) => "this number does not fit in 32 bits".to_owned(),
        Value::Name(name) if variables.contains_key(name) => return Ok(variables[name]),
        Value::Name(name) => format!("`{name}` has not been assigned"),
        Value::Text(_) => format!("`{role}` must be an integer, not a string"),
        Value::List(_) => format!("`{role}` must be an integer, not a list"),
    };
    Err(Fault::new(value.span.clone(), message))
}

fn text<'a>(value: &'a Spanned<Value>, role: &str) -> Result<&'a str, Fault> {
    match &value.item {
        Value::Text(text) => Ok(text),
        _ => Err(Fault::new(value.span.clone(), format!("`{role}` must be a string in quotes"))),
    }
}

impl Arguments<'_> {
    fn required(&self, slot: usize) -> &Spanned<Value> {
        self.given[slot].1.expect("binding has seen every required argument")
    }

    /// The items of a list. A single value counts as a list of one.
    fn items(&self, slot: usize) -> Result<&[Spanned<Value>], Fault> {
        match self.required(slot) {
            Spanned { item: Value::List(items), span } if items.is_empty() => {
                Err(Fault::new(span.clone(), format!("`{}` is empty", self.given[slot].0)))
            }
            Spanned { item: Value::List(items), .. } => Ok(items),
            single => Ok(std::slice::from_ref(single)),
        }
    }

    fn integer(&self, slot: usize) -> Result<i64, Fault> {
        integer(self.required(slot), self.variables, self.given[slot].0)
    }

    fn integer_or(&self, slot: usize, default: i64) -> Result<i64, Fault> {
        self.given[slot].1.map_or(Ok(default), |_| self.integer(slot))
    }

    fn integers(&self, slot: usize) -> Result<Vec<i64>, Fault> {
        self.items(slot)?
            .iter()
            .map(|item| integer(item, self.variables, self.given[slot].0))
            .collect()
    }

    fn text(&self, slot: usize) -> Result<String, Fault> {
        text(self.required(slot), self.given[slot].0).map(str::to_owned)
    }

    fn method(&self, slot: usize) -> Result<Method, Fault> {
        match self.given[slot].1.map(|value| &value.item) {
            Some(Value::Text(name)) if name == "strided" => Ok(Method::Strided),
            Some(Value::Text(name)) if name == "counted" => Ok(Method::Counted),
            _ => match self.integer_or(slot, 0) {
                Ok(0) => Ok(Method::Strided),
                Ok(1) => Ok(Method::Counted),
                _ => Err(Fault::new(
                    self.required(slot).span.clone(),
                    "the method must be strided (0) or counted (1)",
                )),
            },
        }
    }

    fn step(&self, call: &str) -> Result<Step, Fault> {
        Ok(match (call, self.given.len()) {
            ("tile", _) => Step::Tile(Tiling {
                statement: self.integer(0)?,
                level: self.integer(1)?,
                size: self.integer(2)?,
                outer_level: self.integer_or(3, 1)?,
                method: self.method(4)?,
                offset: self.integer_or(5, 0)?,
                multiple: self.integer_or(6, 1)?,
            }),
            ("permute", 1) => Step::PermuteAll(self.integers(0)?),
            ("permute", 2) => Step::PermuteListed(self.integers(0)?, self.integers(1)?),
            ("permute", _) => {
                Step::PermuteInside(self.integer(0)?, self.integer(1)?, self.integers(2)?)
            }
            ("skew", _) => Step::Skew(self.integers(0)?, self.integer(1)?, self.integers(2)?),
            ("shift", _) => Step::Shift(self.integers(0)?, self.integer(1)?, self.integer(2)?),
            ("reverse", _) => Step::Reverse(self.integers(0)?, self.integer(1)?),
            ("fuse", _) => Step::Fuse(self.integers(0)?, self.integer(1)?),
            ("distribute", _) => Step::Distribute(self.integers(0)?, self.integer(1)?),
            ("unroll", _) => Step::Unroll(self.integer(0)?, self.integer(1)?, self.integer(2)?),
            ("peel", _) => Step::Peel(self.integer(0)?, self.integer(1)?, self.integer_or(2, 1)?),
            ("split", _) => {
                Step::Split(self.integer(0)?, self.integer(1)?, condition(self.required(2))?.item)
            }
            ("datacopy", _) => {
                // CHiLL's other arguments have no effect here, but must still be integers.
                [3, 5, 6, 7].into_iter().try_for_each(|hint| self.integer_or(hint, 0).map(drop))?;
                let fastest = Some(self.integer_or(4, -1)?).filter(|dimension| *dimension != -1);
                Step::Datacopy {
                    statement: self.integer(0)?,
                    level: self.integer(1)?,
                    array: self.text(2)?,
                    fastest,
                }
            }
            ("original", _) => Step::Original,
            ("print_code", _) => self.integer_or(0, 0).map(|_| Step::PrintCode)?,
            ("print_dep", _) => Step::PrintDep,
            ("print_space", _) => Step::PrintSpace,
            _ => unreachable!("`{call}` is no step"),
        })
    }
}

fn condition(value: &Spanned<Value>) -> Result<Spanned<Expr>, Fault> {
    let item = Expr::parse(text(value, "condition")?)
        .map_err(|message| Fault::new(value.span.clone(), message))?;
    Ok(Spanned { span: value.span.clone(), item })
}

fn unknown(call: &Spanned<String>) -> Fault {
    let name = call.item.as_str();
    let nearest =
        SIGNATURES.iter().map(|(known, _)| (strsim::damerau_levenshtein(name, known), known)).min();
    let message = match nearest {
        _ if UNSUPPORTED.contains(&name) => format!("CHiLL's `{name}` is not supported"),
        Some((..=2, known)) => format!("there is no call `{name}`; did you mean `{known}`?"),
        _ => format!(
            "there is no call `{name}`; the calls are {}",
            SIGNATURES.iter().map(|(known, _)| known).dedup().format(", ")
        ),
    };
    Fault::new(call.span.clone(), message)
}

/// Groups the calls into sections. Each `procedure` starts one, and so does each `loop` that
/// follows a step or another `loop`.
pub fn sections(lines: &[Line]) -> Result<Vec<Section>, Fault> {
    let constants =
        [("strided", 0), ("counted", 1), ("False", 0), ("True", 1), ("false", 0), ("true", 1)];
    let mut variables: HashMap<String, i64> =
        constants.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let (mut sections, mut has_loop) = (Vec::<Section>::new(), false);
    for line in lines {
        let (call, arguments, span) = match line {
            Line::Call(call, arguments, span) => (call, arguments, span),
            Line::Assignment(name, value) => {
                variables.insert(name.item.clone(), integer(value, &variables, &name.item)?);
                continue;
            }
        };
        let overloads = SIGNATURES
            .iter()
            .filter(|(name, _)| *name == call.item)
            .map(|(_, signature)| bind(call, signature, arguments, &variables));
        let given = overloads.reduce(Result::or).ok_or_else(|| unknown(call))??;
        let fresh = |function| Section {
            function,
            nests: Spanned { span: span.clone(), item: 0..=0 },
            known: vec![],
            steps: vec![],
        };
        match (call.item.as_str(), sections.last_mut()) {
            ("source" | "destination", _) => drop(given.text(0)?),
            ("procedure", _) => {
                sections.push(fresh(Spanned { span: span.clone(), item: given.text(0)? }));
                has_loop = false;
            }
            (name, None) => {
                return Err(Fault::new(
                    call.span.clone(),
                    format!("`{name}` comes before any procedure('name')"),
                ));
            }
            ("loop", Some(last)) => {
                let (first, end) = (given.integer(0)?, given.integer_or(1, given.integer(0)?)?);
                if first < 0 || end < first {
                    return Err(Fault::new(
                        span.clone(),
                        "nests count from 0, and the last must not come before the first",
                    ));
                }
                let nests = Spanned { span: span.clone(), item: first as usize..=end as usize };
                if has_loop || !last.steps.is_empty() {
                    let next = Section { nests, ..fresh(last.function.clone()) };
                    sections.push(next);
                } else {
                    last.nests = nests;
                }
                has_loop = true;
            }
            ("known", Some(last)) => last
                .known
                .extend(given.items(0)?.iter().map(condition).collect::<Result<Vec<_>, _>>()?),
            (name, Some(last)) => {
                last.steps.push(Spanned { span: span.clone(), item: given.step(name)? })
            }
        }
        if sections.last().is_some_and(|last| last.steps.len() + last.known.len() > MAX_STEPS) {
            return Err(Fault::new(
                span.clone(),
                format!("a nest may have at most {MAX_STEPS} calls"),
            ));
        }
    }
    Ok(sections)
}
