//! Moves a branch on data back in front of an innermost loop that does not change its condition.
//!
//! ```text
//! for i: if (b[k] != 0) b[i] += a[i];   =>   if (b[k] != 0) for i: b[i] += a[i];
//! ```
//!
//! LLVM cannot do this where the loop writes the array that the condition reads, and at `-O2` does not try.

use super::{For, Routine, Run, Tree};
use crate::isl::AstExpr;
use crate::scop::{Op, Scop};
use std::rc::Rc;

/// A loop that is taken apart into a test and the loop without it.
pub struct Skip {
    /// Tests the condition, given a value of the loop's variable.
    pub test: Tree,
    pub unconditional: For,
}

impl For {
    /// `None` unless the body is one statement under a condition that is the same in all iterations.
    pub fn skip(&self, scop: &Scop) -> Option<Skip> {
        let Tree::Run(run) = &self.body else { return None };
        let (routine, statement) = (&run.routine, &scop[run.routine.statement]);
        let is_whole = routine.fills.is_none() && routine.tested.is_none();
        let condition =
            statement.condition().filter(|_| is_whole && routine.known_true.is_none())?;
        let is_fixed =
            |depth: usize| !run.counters[depth].names().contains(&self.variable.as_str());
        let is_invariant = |expr: &AstExpr| {
            let reads = |name: &str| expr.names().contains(&name);
            !reads(&self.variable)
                && (0..run.counters.len())
                    .all(|depth| is_fixed(depth) || !reads(&AstExpr::counter(depth).to_string()))
        };
        let is_same_throughout = |index: usize| {
            let operation = &statement.body[index];
            let place = operation.access().and_then(|access| routine.places.get(&access));
            let mut places = place.into_iter().chain(routine.packed.get(&index));
            places.all(|place| place.subscripts.iter().all(is_invariant))
                && match operation.op {
                    Op::Induction { depth, .. } => is_fixed(depth),
                    Op::Invariant(_) | Op::Load(_) | Op::Select | Op::Equal | Op::Compute(_) => {
                        true
                    }
                    Op::Within(_) | Op::Store(_) | Op::Address(_) | Op::Library(_) => false,
                }
        };
        // Without a dependence between iterations, none writes what a later one's condition reads.
        if !self.style.independent
            || !statement.slice(condition).into_iter().all(is_same_throughout)
        {
            return None;
        }
        let with = |routine| Tree::Run(Run { routine: Rc::new(routine), ..run.clone() });
        let body = with(Routine { known_true: Some(condition), ..Routine::clone(routine) });
        Some(Skip {
            test: with(Routine { tested: Some(condition), ..Routine::clone(routine) }),
            unconditional: For { body, ..self.clone() },
        })
    }
}
