//! Proves that the bounds and conditions of a program's loops fit in 64 bits, so that they need no
//! checks at run time.
//!
//! The guard keeps each parameter within [`PARAMETER_LIMIT`]. From that, a rough upper bound of the
//! absolute value is worked out for every expression, and it must stay below 2^62.

use super::{Program, Run, Step, Tree};
use crate::isl::{AstExpr, AstOp};
use crate::scop::{PARAMETER_LIMIT, Reason, Rejection, Scop};
use std::collections::HashMap;

/// Rejects a program that has an expression which might not fit.
pub(super) fn rule_out_overflow(scop: &Scop, program: &Program) -> Result<(), Rejection> {
    let limit = |range: (i128, i128)| {
        (range.0.unsigned_abs().max(range.1.unsigned_abs()) as f64).min(PARAMETER_LIMIT as f64)
    };
    let mut sizes = Magnitudes(
        scop.parameters
            .iter()
            .map(|parameter| (parameter.name.clone(), limit(parameter.range)))
            .collect(),
    );
    for step in &program.guard {
        if let Step::Let(name, value) = step {
            sizes.0.insert(name.clone(), sizes.of(value).unwrap_or(f64::INFINITY));
        }
    }
    let runs = program.runs.values().try_for_each(|runs| sizes.of(runs).map(drop));
    runs.and(sizes.tree(&program.tree)).ok_or(Reason::Overflow.into())
}

/// An upper bound of the absolute value of each name.
struct Magnitudes(HashMap<String, f64>);

impl Magnitudes {
    /// An upper bound of the absolute value, or `None` if the expression or a part of it may be too
    /// large.
    fn of(&self, expr: &AstExpr) -> Option<f64> {
        let size = match expr {
            AstExpr::Int(value) => value.unsigned_abs() as f64,
            AstExpr::Name(name) => self.0.get(name).copied().unwrap_or(0.0),
            AstExpr::Op(op, operands) => {
                let sizes = operands
                    .iter()
                    .map(|operand| self.of(operand))
                    .collect::<Option<Vec<f64>>>()?;
                match op {
                    AstOp::Add | AstOp::Sub => sizes.iter().sum(),
                    AstOp::Mul => sizes.iter().product(),
                    AstOp::Div | AstOp::FloorDiv => sizes[0] / sizes[1] + 1.0,
                    AstOp::Rem => sizes[1],
                    _ => sizes.into_iter().fold(0.0, f64::max),
                }
            }
        };
        (size < (1u64 << 62) as f64).then_some(size)
    }

    /// `None` if an expression in the tree may be too large.
    fn tree(&mut self, tree: &Tree) -> Option<()> {
        match tree {
            Tree::For(for_loop) => {
                // The test names the variable itself, which an earlier loop may have used too.
                self.0.remove(&for_loop.variable);
                let reach = self.of(&for_loop.first)?.max(self.of(&for_loop.test)?)
                    + self.of(&for_loop.step)?;
                self.0.insert(for_loop.variable.clone(), reach);
                if let Some(stretch) = &for_loop.stretch {
                    self.0.insert(stretch.length.clone(), 2.0 * reach);
                }
            }
            Tree::If(test, ..) => self.of(test).map(drop)?,
            Tree::Lanes(block) => self.of(&block.full).and(self.of(&block.active)).map(drop)?,
            Tree::Run(run) => self.run(run)?,
            Tree::Block(_) | Tree::TestedAhead(_) | Tree::Widened(_) => {}
        }
        tree.children().into_iter().try_for_each(|child| self.tree(child))
    }

    fn run(&self, run: &Run) -> Option<()> {
        let mut with_counters = Magnitudes(self.0.clone());
        for (depth, counter) in run.counters.iter().enumerate() {
            with_counters.0.insert(format!("i{depth}"), self.of(counter)?);
        }
        // A linear subscript may wrap on the way, since the address still comes out right.
        let subscripts = run.routine.places.values().flat_map(|place| &place.subscripts);
        let piecewise = subscripts.filter(|subscript| !subscript.is_linear());
        run.routine
            .tests
            .values()
            .chain(piecewise)
            .try_for_each(|expr| with_counters.of(expr).map(drop))
    }
}
