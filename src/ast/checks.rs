//! What the guard's checks ensure, and what the option `trace` says when one fails.

use crate::isl::{AstExpr, AstOp};
use crate::scop::{Assumption, Scop};
use itertools::Itertools;

/// The most numbers that one message shows.
pub const MAX_NUMBERS: usize = 4;

/// One kind of check, in the user's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    pub ensures: &'static str,
    pub failure: &'static str,
}

const fn check(ensures: &'static str, failure: &'static str) -> Check {
    Check { ensures, failure }
}

pub(super) const WORTHWHILE: Check =
    check("the nest is large enough to gain", "the nest was too small to gain");
pub(super) const WITHIN_LIMIT: Check =
    check("sizes and bounds are below 2^48", "a size or a bound was beyond 2^48");
pub(super) const LOADS_ARE_SAFE: Check = check(
    "bounds and pointers can be loaded ahead of the loops",
    "a bound or a pointer could not be loaded ahead of the loops",
);
pub(super) const NO_ERRNO: Check =
    check("calls on invariants do not set errno", "a call on invariants set errno");
pub(super) const BUFFERS_FIT: Check =
    check("buffers can be allocated", "its buffers could not be allocated");
pub(super) const APART: Check = check("arrays do not overlap", "arrays overlapped");
pub(super) const NOT_ERRNO: Check = check("no pointer leads to errno", "a pointer led to errno");
pub(super) const UNCHANGED: Check = check(
    "the nest does not write its own bounds or pointers",
    "the nest might have written its own bounds or pointers",
);

impl From<crate::scop::AssumptionKind> for Check {
    fn from(kind: crate::scop::AssumptionKind) -> Self {
        check(kind.reason(), kind.failure())
    }
}

/// One way in which a check may fail, with a message that says more than [`Check::failure`].
#[derive(Clone, Debug)]
pub struct Cause {
    pub when: AstExpr,
    /// The message has a number between each two of these.
    pub words: Vec<String>,
    pub numbers: Vec<AstExpr>,
}

impl Cause {
    pub(super) fn new(when: AstExpr, text: &str) -> Self {
        Cause { when, words: vec![text.to_owned()], numbers: vec![] }
    }

    pub(super) fn text(mut self, text: &str) -> Self {
        self.words[self.numbers.len()] += text;
        self
    }

    pub(super) fn number(mut self, value: AstExpr) -> Self {
        self.numbers.push(value);
        self.words.push(String::new());
        self
    }

    /// For a `test` of the sizes. `loops` gives the name and the trip count of each loop that it may be about.
    pub(super) fn of_sizes(test: &AstExpr, loops: &[(String, AstExpr)]) -> Vec<Self> {
        let under = |condition: AstExpr, part: &AstExpr| {
            let narrowed = |cause: Cause| Cause {
                when: AstExpr::all([condition.clone(), cause.when]),
                ..cause
            };
            Cause::of_sizes(part, loops).into_iter().map(narrowed).collect_vec()
        };
        match test {
            AstExpr::Op(AstOp::And, parts) => {
                parts.iter().flat_map(|part| under(part.clone().negated(), part)).collect()
            }
            // The optimiser's tests form a decision tree. So an alternative whose first test holds is the one
            // that the sizes have come closest to.
            AstExpr::Op(AstOp::Or, alternatives) => {
                let closest = alternatives.iter().flat_map(|alternative| match alternative {
                    AstExpr::Op(AstOp::And, parts) => under(parts[0].clone(), &parts[1]),
                    _ => vec![],
                });
                closest.chain(Cause::of_sizes(&alternatives[0], loops)).collect()
            }
            _ => Cause::of_threshold(test, loops).into_iter().collect(),
        }
    }

    fn of_threshold(test: &AstExpr, loops: &[(String, AstExpr)]) -> Option<Self> {
        let is_tested = |(_, trips): &&(String, AstExpr)| test.any_part(&|part| part == trips);
        let tested = loops.iter().filter(is_tested).take(MAX_NUMBERS).collect_vec();
        let is_product = tested.len() > 1;
        let ran = tested.iter().fold(None, |so_far: Option<Cause>, (name, trips)| {
            let start = so_far.map_or(Cause::new(AstExpr::TRUE, ""), |cause| cause.text(", "));
            let times = trips.clone().with(AstOp::Max, 0.into());
            Some(start.text(&format!("{name} ran ")).number(times).text(" times"))
        })?;
        let least = |test: &AstExpr| match test {
            AstExpr::Op(AstOp::Le, sides) if let AstExpr::Int(least) = sides[0] => {
                Some(format!("{}{least}", if is_product { "a product of " } else { "" }))
            }
            _ => None,
        };
        let below = match test {
            AstExpr::Op(AstOp::Eq, sides) if sides[1] == 0.into() => least(&sides[0]),
            _ => None,
        };
        Some(ran.text(&match (least(test), below) {
            (Some(least), _) => format!("; this version needs {least}"),
            (_, Some(least)) => format!("; this version needs less than {least}"),
            _ => "; this version is for other sizes".to_owned(),
        }))
    }

    /// The check's own message, with the values of the source's variables that `test` reads.
    pub(super) fn with_variables(scop: &Scop, text: &str, test: &AstExpr) -> Self {
        let names = test.names();
        let read =
            scop.parameters.iter().filter(|parameter| names.contains(&parameter.name.as_str()));
        let named =
            read.filter_map(|parameter| Some((parameter, scop.variable_of(&parameter.expr)?)));
        let shown = named.unique_by(|(_, name)| *name).take(MAX_NUMBERS).enumerate();
        shown.fold(Cause::new(AstExpr::TRUE, text), |cause, (position, (parameter, name))| {
            let joint = if position == 0 { ", with" } else { " and" };
            cause
                .text(&format!("{joint} `{name}` = "))
                .number(AstExpr::Name(parameter.name.clone()))
        })
    }

    pub(super) fn of_assumption(scop: &Scop, assumption: &Assumption, test: &AstExpr) -> Self {
        let array =
            assumption.array().map(|array| format!(" in {}", scop[array].name_for_message()));
        let line = assumption.location.as_ref().map(|at| format!(" at line {}", at.line));
        let place = array.into_iter().chain(line).join("");
        Cause::with_variables(scop, &format!("{}{place}", assumption.kind.failure()), test)
    }
}
