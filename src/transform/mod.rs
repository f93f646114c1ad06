//! Plans, and the steps that build them.
//!
//! A [`Plan`] says in which order a SCoP's instances run and where its temporaries live. Nothing
//! here proves a plan legal: that is the checker's job. A plan is made in three steps:
//!
//! - [`Plan::new`] starts from the source's order, and gives each iteration its own copy of the
//!   temporaries (`expand`), so that reusing one forces no order.
//! - The optimiser, a script or [`Plan::reorder`] replaces the tree of [`Node`]s with a new order.
//! - [`Plan::finish`] shrinks the copies and the intermediate arrays to what that order needs (`contract`, `fold`), and keeps elements
//!   in registers (`promote`).

mod access;
mod contract;
mod copy_out;
mod expand;
mod fold;
mod in_place;
mod node;
mod picture;
mod promote;
mod redirect;
mod resets;
#[cfg(any(test, fuzzing))]
mod sample;
mod schedule;
mod storage;
#[cfg(test)]
mod tests;

pub use access::{AccessPattern, can_transpose};
pub use contract::LinearSpan;
pub use copy_out::CopyOut;
pub use expand::{Expansion, privatisable};
pub use in_place::MovedAccess;
pub use node::{
    Hints, Indices, Instances, Lane, Lanes, Loop, Node, Numbering, Part, Promoted, Strip,
    UnrollHint,
};
pub use redirect::{BadAccess, ChangedAccess, Redirection};
pub use schedule::BadSchedule;
pub use storage::{Cache, Local, Pack, Served};

use crate::analysis::{Dependence, defines_before_use, dependences};
use crate::isl::{self, AstExpr, Set};
use crate::scop::{ArrayId, LoopId, Reason, Rejection, Scop, StatementId};
use crate::target::Extension;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The name by which a test in [`Plan::worthwhile`] reads the [level](Extension::level) of the CPU.
pub const CPU_LEVEL: &str = "cpu.level";
/// The name by which such a test reads the number of the schedule that `scoptile tune` is timing.
pub const CANDIDATE: &str = "tune.candidate";

/// The most convex pieces that all domains may have together. Dependences are computed for each
/// pair of pieces, so their cost grows with the square of this.
const MAX_PIECES: usize = 64;

/// An order for the instances of a SCoP, with the storage that goes with it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub root: Node,
    /// Conditions on the parameters under which the new order pays. The guard tests them first.
    pub worthwhile: Vec<AstExpr>,
    /// For messages: the name and the trip count of each loop that those conditions may be about.
    pub trip_counts: Vec<(String, AstExpr)>,
    /// The condition on the parameters under which there is enough work to start threads for.
    pub threads_pay: AstExpr,
    /// Set if the program is to time this version against the original loops.
    pub trial: Option<Trial>,
    /// For a statement, the direction in its counters along which its instances should touch
    /// neighbouring elements of a buffer: `[0, 1]` if `j` of `(i, j)` varies fastest. Where several
    /// of these statements use one buffer, the last in the list decides its layout.
    pub fastest: Vec<(StatementId, Vec<i64>)>,
    /// The width of the vectors that the plan was made for, if any. `Some(0)` tells LLVM not to
    /// vectorise.
    pub vector_bits: Option<u32>,
    /// For a [summary](crate::scop::Summary): how many iterations of the outermost loop run in step.
    pub lanes: Option<i64>,
    /// The arrays whose first subscript is taken modulo so many rows.
    pub folds: BTreeMap<ArrayId, i64>,
    /// The instructions that it may use beyond those of the build's CPU.
    pub extension: Option<Extension>,
    /// What was done, in the user's terms.
    pub steps: Vec<String>,
    /// Pairs of a step and an outermost loop that it was done to. A step that is not listed concerns all that are.
    pub steps_by_nest: Vec<(String, LoopId)>,
    basis: Rc<Basis>,
}

/// What a trial at run time needs to know of a call.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Trip counts whose product is proportional to the work. Calls that are alike in them share a verdict.
    pub trips: Vec<AstExpr>,
    /// How many calls the model's choice gets before the other is tried. Above zero that choice is the
    /// fast version, and below zero the original loops.
    pub patience: AstExpr,
}

/// The part of a plan that does not depend on the order. Clones of the plan share it.
#[derive(Debug)]
struct Basis {
    dependences: Vec<Dependence>,
    expansions: Vec<Expansion>,
    moved: Vec<MovedAccess>,
    redirection: Option<Redirection>,
    scop: Scop,
    source: Scop,
}

impl Plan {
    /// The source order, for the parameters that the SCoP's assumptions allow.
    pub fn new(scop: &Scop) -> Result<Plan, Rejection> {
        Plan::with(scop, &scop.valid_context()?, |_| Ok(vec![]))
    }

    /// The source order, for the parameters in `context`.
    ///
    /// `private` picks pairs of an array and a loop, and each iteration of that loop gets its own
    /// copy of the array. Scalars always get such copies, so that they force no order.
    pub fn with(
        source: &Scop,
        context: &Set,
        private: impl FnOnce(&Scop) -> isl::Result<Vec<(ArrayId, LoopId)>>,
    ) -> Result<Plan, Rejection> {
        Plan::start(source, context, |_| Ok(vec![]), private)
    }

    /// Like [`Plan::with`], in the optimiser's normal form: sums are kept in place, and each array that can
    /// have private copies gets them.
    pub fn normalised(source: &Scop, context: &Set) -> Result<Plan, Rejection> {
        let normalise = |scop: &mut Scop| {
            for array in scop.dead_afterwards.clone() {
                if scop[array].hoisted.is_empty() && defines_before_use(scop, array, &[])? {
                    scop.transient.push(array);
                }
            }
            resets::repeat_resets(scop)?;
            in_place::keep_sums_in_place(scop)
        };
        Plan::start(source, context, normalise, privatisable)
    }

    fn start(
        source: &Scop,
        context: &Set,
        normalise: impl FnOnce(&mut Scop) -> isl::Result<Vec<MovedAccess>>,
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
        let (moved, mut expansions) = (normalise(&mut scop)?, vec![]);
        for (array, within) in expand::private_scalars(&scop)?.into_iter().chain(private(&scop)?) {
            expansions.push(expand::expand(&mut scop, array, within)?);
        }
        let dependences = dependences(&scop)?;
        Ok(Plan::in_source_order(Basis {
            dependences,
            expansions,
            moved,
            redirection: None,
            scop,
            source: source.clone(),
        }))
    }

    /// The plan for a [summary](crate::scop::Summary). It has no dependences, since nothing in it is reordered.
    pub fn widened(source: &Scop, lanes: i64) -> isl::Result<Plan> {
        let (scop, source) =
            (Scop { context: source.valid_context()?, ..source.clone() }, source.clone());
        let basis = Basis {
            dependences: vec![],
            expansions: vec![],
            moved: vec![],
            redirection: None,
            scop,
            source,
        };
        Ok(Plan { lanes: Some(lanes), ..Plan::in_source_order(basis) })
    }

    fn in_source_order(basis: Basis) -> Plan {
        let statements: Vec<StatementId> = basis.scop.statement_ids().collect();
        Plan {
            root: Node::source_order(&basis.scop, &statements, 0),
            worthwhile: vec![],
            trip_counts: vec![],
            steps_by_nest: vec![],
            threads_pay: AstExpr::TRUE,
            trial: None,
            fastest: vec![],
            vector_bits: None,
            steps: vec![],
            lanes: None,
            folds: BTreeMap::new(),
            extension: None,
            basis: Rc::new(basis),
        }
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

    /// The accesses to memory that the source makes to a scalar.
    pub fn moved_accesses(&self) -> &[MovedAccess] {
        &self.basis.moved
    }

    pub fn redirection(&self) -> Option<&Redirection> {
        self.basis.redirection.as_ref()
    }

    /// All instances of all statements.
    pub fn instances(&self) -> Instances {
        self.scop().statement_ids().map(|id| (id, self.scop()[id].domain.clone())).collect()
    }

    /// The instances, for the parameters that the plan is made for.
    pub fn instances_in_context(&self) -> Instances {
        let restricted =
            |(id, domain): (StatementId, Set)| (id, domain.intersect_params(&self.scop().context));
        self.instances().into_iter().map(restricted).collect()
    }

    /// Takes the steps that depend on the final order: shrinks each private copy to what is live at
    /// once, and promotes elements to registers.
    pub fn finish(mut self) -> isl::Result<Plan> {
        let (scop, instances) = (&self.basis.scop, self.instances_in_context());
        for array in scop.array_ids() {
            contract::contract(&mut self.root, scop, array, &self.fastest)?;
        }
        for array in &scop.transient {
            if let Some(rows) = fold::rows_in_use(&self.root, scop, *array)? {
                self.folds.insert(*array, rows);
                let step =
                    format!("kept {rows} rows of {} at a time", scop[*array].name_for_message());
                self.steps.extend((!self.steps.contains(&step)).then_some(step));
            }
        }
        promote::promote(&mut self.root, scop, &instances, 0)?;
        Ok(self)
    }
}
