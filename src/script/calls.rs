//! From the lines of a script to its sections: what each call means, and which arguments it takes.

use super::arguments::{Arguments, bind};
use super::condition::Expr;
use super::levels::{Method, Pragma, Tiling, Unrolling};
use super::syntax::{Line, Spanned, Value};
use super::values::Variables;
use super::{Fault, Section};
use itertools::Itertools;
use std::ops::Range;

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
    ShiftTo(i64, i64, i64),
    Scale(Vec<i64>, i64, i64),
    Nonsingular(Vec<Vec<i64>>),
    Fuse(Vec<i64>, i64),
    Distribute(Vec<i64>, i64),
    Unroll(Unrolling),
    Peel(i64, i64, i64),
    Split(i64, i64, Expr),
    Datacopy { copied: Copied, level: i64, privatized: Vec<i64>, fastest: Option<i64> },
    Pragma(i64, i64, Pragma),
    Original,
    PrintCode,
    PrintDep,
    PrintSpace,
    Print(String),
}

/// What a datacopy serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Copied {
    /// All references to the array of this name, in a loop around this statement.
    Array(i64, String),
    /// Statements, each with the numbers of some of its references.
    References(Vec<(i64, Vec<i64>)>),
}

impl Step {
    /// The numbers of the statements that the call names.
    pub fn statements(&self) -> Vec<i64> {
        use Step::*;
        match self {
            Tile(Tiling { statement, .. })
            | Unroll(Unrolling { statement, .. })
            | PermuteInside(statement, ..)
            | ShiftTo(statement, ..)
            | Peel(statement, ..)
            | Split(statement, ..)
            | Pragma(statement, ..)
            | Datacopy { copied: Copied::Array(statement, _), .. } => vec![*statement],
            PermuteListed(statements, _)
            | Skew(statements, ..)
            | Shift(statements, ..)
            | Scale(statements, ..)
            | Fuse(statements, _)
            | Distribute(statements, _) => statements.clone(),
            Datacopy { copied: Copied::References(references), .. } => {
                references.iter().map(|(statement, _)| *statement).collect()
            }
            PermuteAll(_) | Nonsingular(_) | Original | PrintCode | PrintDep | PrintSpace
            | Print(_) => vec![],
        }
    }
}

/// Each call's parameters. `|` separates a parameter's name from those that CHiLL also accepts, and
/// `?` starts the optional parameters. Of several entries for one call, the first that fits is
/// taken.
const SIGNATURES: &[(&str, &str)] = &[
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
    ("shift_to", "stmt|stmt_num level position|absolute_position"),
    ("scale", "stmts|stmt level n|amount"),
    ("nonsingular", "matrix"),
    ("reverse", "stmts|stmt level"),
    ("fuse", "stmts level"),
    ("distribute", "stmts level"),
    ("unroll", "stmt|stmt_num level n|amount ? cleanup_split_level"),
    ("unroll_extra", "stmt|stmt_num level n|amount ? cleanup_split_level"),
    ("peel", "stmt|stmt_num level ? n|amount"),
    ("split", "stmt|stmt_num level condition|cond"),
    (
        "datacopy",
        "refs|array_ref_nums level ? allow_extra_read fastest_changing_dimension padding_stride padding_alignment memory_type",
    ),
    (
        "datacopy",
        "stmt|stmt_num level array|array_name ? allow_extra_read fastest_changing_dimension padding_stride padding_alignment memory_type",
    ),
    ("datacopy_privatized", PRIVATIZED),
    // CHiLL's Python module spells it so.
    ("datacopy_privitized", PRIVATIZED),
    ("omp_for", "stmt|stmt_num level ? private shared"),
    ("pragma", "stmt|stmt_num level text"),
];
const PRIVATIZED: &str = "stmt|stmt_num level array|array_name privatized_levels ? allow_extra_read fastest_changing_dimension padding_stride padding_alignment memory_type";

/// CHiLL's calls that have no counterpart here.
const UNSUPPORTED: [&str; 10] = [
    "compact",
    "cudaize",
    "flatten",
    "make_dense",
    "normalize",
    "num_statements",
    "omp_par_for",
    "prefetch",
    "remove_dep",
    "scalar_expand",
];

fn method(given: &Arguments<'_>) -> Result<Method, Fault> {
    let Some(value) = given.get("method") else { return Ok(Method::Strided) };
    match (&value.item, given.integer("method")) {
        (Value::Text(name), _) if name == "strided" => Ok(Method::Strided),
        (Value::Text(name), _) if name == "counted" => Ok(Method::Counted),
        (_, Ok(0)) => Ok(Method::Strided),
        (_, Ok(1)) => Ok(Method::Counted),
        _ => Err(Fault::new(value.span.clone(), "the method must be strided (0) or counted (1)")),
    }
}

fn datacopy(given: &Arguments<'_>) -> Result<Step, Fault> {
    // CHiLL's other arguments have no effect here, but must still be integers.
    for hint in ["allow_extra_read", "padding_stride", "padding_alignment", "memory_type"] {
        given.integer_or(hint, 0)?;
    }
    let fastest = given.integer_or("fastest_changing_dimension", -1)?;
    Ok(Step::Datacopy {
        copied: match given.get("refs") {
            Some(_) => Copied::References(given.references("refs")?),
            None => Copied::Array(given.integer("stmt")?, given.text("array")?),
        },
        level: given.integer("level")?,
        privatized: given.integers_or_none("privatized_levels")?,
        fastest: (fastest != -1).then_some(fastest),
    })
}

fn step(call: &str, given: &Arguments<'_>) -> Result<Step, Fault> {
    let (statement, statements) = (|| given.integer("stmt"), || given.integers("stmts"));
    let (level, amount, order) =
        (|| given.integer("level"), || given.integer("n"), || given.integers("order"));
    Ok(match call {
        "tile" => Step::Tile(Tiling {
            statement: statement()?,
            level: level()?,
            size: given.integer("size")?,
            outer_level: given.integer_or("outer_level", 1)?,
            method: method(given)?,
            offset: given.integer_or("offset", 0)?,
            multiple: given.integer_or("multiple", 1)?,
        }),
        "permute" if given.get("stmt").is_some() => {
            Step::PermuteInside(statement()?, level()?, order()?)
        }
        "permute" if given.get("stmts").is_some() => Step::PermuteListed(statements()?, order()?),
        "permute" => Step::PermuteAll(order()?),
        "skew" => Step::Skew(statements()?, level()?, given.integers("factors")?),
        "shift" => Step::Shift(statements()?, level()?, amount()?),
        "shift_to" => Step::ShiftTo(statement()?, level()?, given.integer("position")?),
        "scale" => Step::Scale(statements()?, level()?, amount()?),
        "reverse" => Step::Scale(statements()?, level()?, -1),
        "nonsingular" => Step::Nonsingular(given.matrix("matrix")?),
        "fuse" => Step::Fuse(statements()?, level()?),
        "distribute" => Step::Distribute(statements()?, level()?),
        "unroll" | "unroll_extra" => Step::Unroll(Unrolling {
            statement: statement()?,
            level: level()?,
            factor: amount()?,
            remainder_level: given.integer_or("cleanup_split_level", 0)?,
            unrolls_remainder: call == "unroll_extra",
        }),
        "peel" => Step::Peel(statement()?, level()?, given.integer_or("n", 1)?),
        "split" => Step::Split(statement()?, level()?, given.condition("condition")?),
        "datacopy" | "datacopy_privatized" | "datacopy_privitized" => datacopy(given)?,
        "omp_for" => {
            // The dependences decide what is private, so the lists need only be well formed.
            given.texts_or_none("private").and(given.texts_or_none("shared"))?;
            Step::Pragma(statement()?, level()?, Pragma::read("omp parallel for"))
        }
        "pragma" => Step::Pragma(statement()?, level()?, Pragma::read(&given.text("text")?)),
        "original" => Step::Original,
        "print_code" => given.integer_or("effort", 0).map(|_| Step::PrintCode)?,
        "print_dep" => Step::PrintDep,
        "print_space" => Step::PrintSpace,
        _ => unreachable!("`{call}` is no step"),
    })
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
    let mut variables = Variables::predefined();
    let (mut sections, mut has_loop) = (Vec::<Section>::new(), false);
    // What is printed before the first `procedure` waits for that section.
    let mut early_prints = vec![];
    for line in lines {
        let (call, arguments, span) = match line {
            Line::Call(call, arguments, span) => (call, arguments, span),
            Line::Assignment(name, value) => {
                variables.assign(&name.item, value)?;
                continue;
            }
            Line::Print(Spanned { span, item }) => {
                let words = item.iter().map(|value| variables.printed(value));
                let text = words.process_results(|mut words| words.join(" "))?;
                let steps = sections.last_mut().map_or(&mut early_prints, |last| &mut last.steps);
                steps.push(Spanned { span: span.clone(), item: Step::Print(text) });
                check_length(steps.len(), span)?;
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
            ("source" | "destination", _) => drop(given.text("file")?),
            ("procedure", _) => {
                let function = Spanned { span: span.clone(), item: given.text("name")? };
                sections
                    .push(Section { steps: std::mem::take(&mut early_prints), ..fresh(function) });
                has_loop = false;
            }
            (name, None) => {
                return Err(Fault::new(
                    call.span.clone(),
                    format!("`{name}` comes before any procedure('name')"),
                ));
            }
            ("loop", Some(last)) => {
                let first = given.integer("first")?;
                let end = given.integer_or("last", first)?;
                if first < 0 || end < first {
                    return Err(Fault::new(
                        span.clone(),
                        "nests count from 0, and the last must not come before the first",
                    ));
                }
                let nests = Spanned { span: span.clone(), item: first as usize..=end as usize };
                if has_loop || last.steps.iter().any(|step| !matches!(step.item, Step::Print(_))) {
                    let next = Section { nests, ..fresh(last.function.clone()) };
                    sections.push(next);
                } else {
                    last.nests = nests;
                }
                has_loop = true;
            }
            ("known", Some(last)) => last.known.extend(given.conditions("condition")?),
            (name, Some(last)) => {
                last.steps.push(Spanned { span: span.clone(), item: step(name, &given)? })
            }
        }
        check_length(sections.last().map_or(0, |last| last.steps.len() + last.known.len()), span)?;
    }
    Ok(sections)
}

fn check_length(calls: usize, last: &Range<usize>) -> Result<(), Fault> {
    match calls {
        ..=MAX_STEPS => Ok(()),
        _ => Err(Fault::new(last.clone(), format!("a nest may have at most {MAX_STEPS} calls"))),
    }
}
