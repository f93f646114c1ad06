//! Prints a program's guard and loops as C, in the style of isl's printer.

use super::{For, Header, LaneBlock, Program, Run, Step, Tree};
use crate::isl::{AstExpr, AstOp};
use crate::scop::Scop;
use itertools::Itertools;
use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

impl AstExpr {
    fn precedence(&self) -> u8 {
        use AstOp::*;
        match self {
            AstExpr::Op(Select, _) => 1,
            AstExpr::Op(Or, _) => 2,
            AstExpr::Op(And, _) => 3,
            AstExpr::Op(Eq, _) => 4,
            AstExpr::Op(Le | Lt | Ge | Gt, _) => 5,
            AstExpr::Op(Add | Sub, _) => 6,
            AstExpr::Op(Mul | Div | Rem, _) => 7,
            AstExpr::Op(Neg, _) | AstExpr::Int(..0) => 8,
            _ => 9,
        }
    }
}

impl Display for AstExpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use AstOp::*;
        let (op, operands) = match self {
            AstExpr::Int(value) => return write!(f, "{value}"),
            AstExpr::Name(name) => return f.write_str(name),
            AstExpr::Op(op, operands) => (op, operands),
        };
        // With `strict`, an operand of the same precedence gets parentheses too, as in `a - (b -
        // c)`.
        let operand = |index: usize, strict: bool| {
            let inner: &AstExpr = &operands[index];
            if inner.precedence() < self.precedence() + u8::from(strict) {
                format!("({inner})")
            } else {
                inner.to_string()
            }
        };
        let call = |name: &str| {
            operands
                .iter()
                .map(AstExpr::to_string)
                .reduce(|left, right| format!("{name}({left}, {right})"))
                .unwrap_or_default()
        };
        let symbol = match op {
            Max => return f.write_str(&call("max")),
            Min => return f.write_str(&call("min")),
            FloorDiv => return f.write_str(&call("floord")),
            Neg => return write!(f, "-{}", operand(0, true)),
            Select => {
                return write!(
                    f,
                    "{} ? {} : {}",
                    operand(0, true),
                    operand(1, true),
                    operand(2, false)
                );
            }
            And => "&&",
            Or => "||",
            Add => "+",
            Sub => "-",
            Mul => "*",
            Div => "/",
            Rem => "%",
            Eq => "==",
            Le => "<=",
            Lt => "<",
            Ge => ">=",
            Gt => ">",
        };
        write!(f, "{} {symbol} {}", operand(0, *op == Eq), operand(1, true))
    }
}

impl Program {
    /// The guard on one line: its conditions on the parameters, then its other checks in words.
    pub fn guard_text(&self) -> String {
        let part = |step: &Step| match step {
            // The guard's own variables have a dot in their names, and would mean nothing to the
            // user.
            Step::Require { holds, .. } if holds.names().iter().all(|name| !name.contains('.')) => {
                Some(format!("({})", holds.collected()))
            }
            Step::Require { check, .. }
            | Step::RequireEither { check, .. }
            | Step::Apart { check, .. }
            | Step::EqualRowLengths { check, .. }
            | Step::Allocate { check } => Some(format!("[{}]", self.checks[*check].ensures)),
            _ => None,
        };
        let text = self.entry.iter().chain(&self.guard).filter_map(part).unique().join(" && ");
        if text.is_empty() { "1".to_owned() } else { text }
    }

    /// The loops, with lanes as the innermost ones and without the filling of buffers.
    pub fn loops_text(&self, scop: &Scop) -> String {
        let mut printer = Printer { scop, lines: vec![], names: HashMap::new(), lanes: None };
        printer.tree(&self.tree, 0, 0);
        printer.lines.iter().map(|line| format!("{line}\n")).join("")
    }
}

struct Printer<'a> {
    scop: &'a Scop,
    lines: Vec<String>,
    /// Loop variables are renamed `c0`, `c1`, … by their depth.
    names: HashMap<&'a str, AstExpr>,
    lanes: Option<&'a LaneBlock>,
}

/// Whether the tree runs a statement of the source, and does not only fill a buffer or test a
/// condition.
fn is_shown(tree: &Tree) -> bool {
    tree.any(&|below| matches!(below, Tree::Run(run) if run.routine.fills.is_none() && run.routine.tested.is_none()))
}

/// The statements that a tree prints as.
fn shown(tree: &Tree) -> Vec<&Tree> {
    match tree {
        Tree::Block(_) => tree.children().into_iter().flat_map(shown).collect(),
        _ => Some(tree).filter(|tree| is_shown(tree)).into_iter().collect(),
    }
}

impl<'a> Printer<'a> {
    fn line(&mut self, indent: usize, text: String) {
        self.lines.push("  ".repeat(indent) + &text);
    }

    fn expr(&self, expr: &AstExpr) -> AstExpr {
        expr.substituted(&|name| self.names.get(name).cloned()).collected()
    }

    /// Prints `head` and then `body` one level further in. It gets braces if `braces` asks for
    /// them, or it is not one simple statement.
    fn nested(&mut self, head: String, body: &'a Tree, braces: bool, indent: usize, depth: usize) {
        let braces =
            braces || !matches!(shown(body)[..], [Tree::For(_) | Tree::If(..) | Tree::Run(_)]);
        self.line(indent, head + if braces { " {" } else { "" });
        self.tree(body, indent + 1, depth);
        if braces {
            self.line(indent, "}".to_owned());
        }
    }

    /// `depth` is the number of loops around.
    fn tree(&mut self, tree: &'a Tree, indent: usize, depth: usize) {
        for tree in shown(tree) {
            match tree {
                Tree::Block(_) | Tree::Widened(_) => {}
                Tree::For(for_loop) => self.for_loop(for_loop, indent, depth),
                Tree::If(test, then, otherwise) => {
                    let has_else = is_shown(otherwise);
                    self.nested(format!("if ({})", self.expr(test)), then, has_else, indent, depth);
                    if has_else {
                        self.else_branch(otherwise, indent, depth);
                    }
                }
                Tree::TestedAhead(parts) => {
                    let [_, unconditional, otherwise] = &**parts;
                    let head = "if (nothing_is_skipped)".to_owned();
                    self.nested(head, unconditional, true, indent, depth);
                    self.else_branch(otherwise, indent, depth);
                }
                Tree::Lanes(block) => {
                    self.lanes = Some(block);
                    self.tree(&block.body, indent, depth);
                    self.lanes = None;
                }
                Tree::Run(run) => self.run(run, indent, depth),
            }
        }
    }

    /// Continues the `if` whose closing brace is the last line.
    fn else_branch(&mut self, body: &'a Tree, indent: usize, depth: usize) {
        self.lines.pop();
        self.nested("} else".to_owned(), body, true, indent, depth);
    }

    fn for_loop(&mut self, for_loop: &'a For, indent: usize, depth: usize) {
        let index = AstExpr::Name(format!("c{depth}"));
        self.names.insert(&for_loop.variable, index.clone());
        let (first, test, step) = match for_loop.shown.as_deref() {
            None => (self.expr(&for_loop.first), self.expr(&for_loop.test), for_loop.step.clone()),
            Some(Header { first, last, step, real }) => {
                self.names.insert(&for_loop.variable, self.expr(real));
                (self.expr(first), index.clone().at_most(self.expr(last)), (*step).into())
            }
        };
        let step =
            for_loop.stretch.as_ref().map_or(step, |stretch| AstExpr::Name(stretch.length.clone()));
        let head = format!("for (int {index} = {first}; {test}; {index} += {step})");
        self.nested(head, &for_loop.body, false, indent, depth + 1);
    }

    /// In a register block, the statement is printed inside a loop over each dimension of the lanes,
    /// and under the condition that its lane is active.
    fn run(&mut self, run: &Run, mut indent: usize, depth: usize) {
        let mut counters = run.counters.iter().map(|counter| self.expr(counter)).collect_vec();
        if let Some(block) = self.lanes {
            let number = |position: usize| AstExpr::Name(format!("c{}", depth + position));
            for (position, lane) in block.lanes.iter().enumerate() {
                let (index, last) = (number(position), lane.count - 1);
                self.line(
                    indent,
                    format!("for (int {index} = 0; {index} <= {last}; {index} += 1)"),
                );
                counters = counters
                    .into_iter()
                    .zip(&lane.direction)
                    .map(|(counter, step)| counter + AstExpr::from(*step) * index.clone())
                    .collect();
                indent += 1;
            }
            let lane_of = |name: &str| {
                (0..block.lanes.len())
                    .find(|at| AstExpr::counter(*at).to_string() == name)
                    .map(number)
            };
            self.line(indent, format!("if ({})", self.expr(&block.active).substituted(&lane_of)));
            indent += 1;
        }
        let name = &self.scop[run.routine.statement].name;
        self.line(indent, format!("{name}({});", counters.iter().format(", ")));
    }
}
