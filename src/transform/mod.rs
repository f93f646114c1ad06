//! Plans, and the steps that build them.
//!
//! A [`Plan`] says in which order a SCoP's instances run and where its temporaries live. Nothing
//! here proves a plan legal: that is the checker's job.

mod contract;
mod expand;
mod node;
mod picture;
mod promote;
#[cfg(any(test, fuzzing))]
mod sample;
mod schedule;

pub use contract::LinearSpan;
pub use expand::{Expansion, privatisable};
pub use node::{
    Cache, Indices, Instances, Lane, Lanes, Local, Loop, Node, Numbering, Pack, Part, Promoted,
    Strip,
};
pub use schedule::BadSchedule;

use crate::analysis::{Dependence, dependences};
use crate::isl::{self, AstExpr, Set};
use crate::scop::{ArrayId, LoopId, Reason, Rejection, Scop, StatementId};
use std::rc::Rc;

/// Up to this stride, a vector is loaded as a longer one and shuffled.
pub const MAX_SHUFFLED_STRIDE: i64 = 4;

/// Whether `rows` unrolled lanes and vectors of `width` can trade places by halving.
pub fn can_transpose(rows: i64, width: i64) -> bool {
    rows.count_ones() == 1 && width % rows == 0
}

/// Dependences are found for each pair of pieces.
const MAX_PIECES: usize = 64;

#[derive(Clone, Debug)]
pub struct Plan {
    pub root: Node,
    /// The guard's first tests, on the parameters: whether the new order pays.
    pub worthwhile: Vec<AstExpr>,
    /// Whether there is enough work to start threads for.
    pub threads_pay: AstExpr,
    /// For a statement, the step between instances that should touch neighbouring temporaries. A
    /// buffer is laid out for the last that uses it.
    pub fastest: Vec<(StatementId, Vec<i64>)>,
    /// The width of vectors that it was planned for, if any was. With 0, LLVM is to make none.
    pub vector_bits: Option<u32>,
    /// What was done, in the user's terms.
    pub steps: Vec<String>,
    basis: Rc<Basis>,
}

/// What every order of a SCoP shares.
#[derive(Debug)]
struct Basis {
    dependences: Vec<Dependence>,
    expansions: Vec<Expansion>,
    scop: Scop,
    source: Scop,
}

impl Plan {
    /// The source order, for the parameters that the SCoP's assumptions allow.
    pub fn new(scop: &Scop) -> Result<Plan, Rejection> {
        Plan::with(scop, &scop.valid_context()?, |_| Ok(vec![]))
    }

    /// The source order for parameters in `context`, with a copy of each array that `private`
    /// picks for each iteration of its loop. Scalars always get such copies, so that they pin no order.
    pub fn with(
        source: &Scop,
        context: &Set,
        private: impl FnOnce(&Scop) -> isl::Result<Vec<(ArrayId, LoopId)>>,
    ) -> Result<Plan, Rejection> {
        let mut scop = source.restricted(context);
        let mut kept = vec![];
        for statement in std::mem::take(&mut scop.statements) {
            if !statement.domain.intersect_params(context).is_empty()? {
                kept.push(statement);
            }
        }
        scop.statements = kept;
        if scop.depth() == 0 {
            return Err(Reason::GuardNeverPasses(source.first_failing_assumption()?).into());
        }
        let pieces = scop.statements.iter().map(|statement| statement.domain.piece_count());
        Reason::limit("pieces in its domains", pieces.sum::<isl::Result<_>>()?, MAX_PIECES)?;
        let mut expansions = vec![];
        for (array, within) in expand::private_scalars(&scop)?.into_iter().chain(private(&scop)?) {
            expansions.push(expand::expand(&mut scop, array, within)?);
        }
        let all: Vec<StatementId> = scop.statement_ids().collect();
        Ok(Plan {
            root: Node::source_order(&scop, &all, 0),
            worthwhile: vec![],
            threads_pay: AstExpr::TRUE,
            fastest: vec![],
            vector_bits: None,
            steps: vec![],
            basis: Rc::new(Basis {
                dependences: dependences(&scop)?,
                expansions,
                scop,
                source: source.clone(),
            }),
        })
    }

    /// The SCoP whose statements the plan orders: the source's, with its private copies.
    pub fn scop(&self) -> &Scop {
        &self.basis.scop
    }

    /// The SCoP as it was extracted.
    pub fn source(&self) -> &Scop {
        &self.basis.source
    }

    pub fn dependences(&self) -> &[Dependence] {
        &self.basis.dependences
    }

    pub fn expansions(&self) -> &[Expansion] {
        &self.basis.expansions
    }

    pub fn instances(&self) -> Instances {
        self.scop().statement_ids().map(|id| (id, self.scop()[id].domain.clone())).collect()
    }

    /// The instances, for the parameters that the plan is made for.
    pub fn instances_in_context(&self) -> Instances {
        let restricted =
            |(id, all): (StatementId, Set)| (id, all.intersect_params(&self.scop().context));
        self.instances().into_iter().map(restricted).collect()
    }

    /// Takes the steps that depend on the final order: shrinks each private copy to what is live at
    /// once, and promotes elements to registers.
    pub fn finish(mut self) -> isl::Result<Plan> {
        let (scop, instances) = (&self.basis.scop, self.instances_in_context());
        for array in scop.array_ids() {
            contract::contract(&mut self.root, scop, array, &self.fastest)?;
        }
        promote::promote(&mut self.root, scop, &instances, 0)?;
        Ok(self)
    }
}
