//! Turns the branch at the end of a block into the set of iterations in which each edge is taken.
//!
//! | The branch | What the model does |
//! | --- | --- |
//! | Has an affine condition, such as `i < n` | Gives each edge a set |
//! | Depends on data, such as `a[i] > 0` | Gives no sets; statements test the condition |
//! | Leaves a loop | Needs sets, from the condition or from the trip count |
//! | Leads to a failure, such as a bounds check | Assumes that the edge is never taken |

use super::Extractor;
use super::assumptions::Demand;
use super::guess::Edge;
use crate::isl::Set;
use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use crate::scev::{Class, Condition, Expr, Invalid, Kind};
use crate::scop::{AssumptionKind, Reason, Rejection};
use itertools::Itertools;

/// A branch whose condition has more pieces counts as one on data, which costs isl nothing.
const MAX_BRANCH_PIECES: usize = 6;

impl Extractor<'_> {
    /// Each normal successor, with the iterations in which it is chosen unless data decides.
    pub(super) fn branches(
        &mut self,
        block: Block,
    ) -> Result<Vec<(Block, Option<Set>)>, Rejection> {
        if block == self.region.last() {
            return Ok(vec![]);
        }
        self.limit_parameters()?;
        let (end, depth) = (block.terminator(), self.depth(block));
        let normal = self.flow.normal_successors(block);
        for failure in
            block.successors().into_iter().unique().filter(|target| !normal.contains(target))
        {
            // An edge to a bare `unreachable` is the user's promise, and needs no check.
            if !failure.instructions()[0].is(Opcode::LLVMUnreachable) {
                self.rule_out(block, failure)
                    .map_err(|why| refusal(Reason::EarlyExit, why, end))?;
            }
        }
        let around = self.analyses.loop_of(block).filter(|around| self.loop_id(*around).is_some());
        let exiting = around
            .filter(|around| normal.iter().any(|target| !self.analyses.contains(*around, *target)));
        let before = self.checkpoint();
        let sets = match normal.len() {
            1 => Ok(vec![self.translator.space(depth).universe()]),
            _ => normal
                .iter()
                .map(|target| self.edge_set(block, *target, exiting))
                .collect::<Result<Vec<_>, _>>(),
        };
        let simple = |sets: &Vec<Set>| {
            sets.iter().all(|set| set.piece_count().is_ok_and(|count| count <= MAX_BRANCH_PIECES))
        };
        let sets = match sets {
            Ok(sets) if exiting.is_some() || simple(&sets) => sets.into_iter().map(Some).collect(),
            Err(why) if exiting.is_some() || matches!(why, Invalid::Isl(_)) => {
                return Err(refusal(Reason::LoopBound, why, end));
            }
            _ => {
                self.rewind(before);
                vec![None; normal.len()]
            }
        };
        self.domains
            .edges
            .extend(normal.iter().map(|target| (block, *target)).zip(sets.iter().cloned()));
        Ok(normal.into_iter().zip(sets).collect())
    }

    /// The iterations in which `block` goes on to `target`. `exiting` is the loop that `block` may
    /// leave. If the condition is not affine, that loop's trip count is used in its place.
    fn edge_set(
        &mut self,
        block: Block,
        target: Block,
        exiting: Option<Loop>,
    ) -> Result<Set, Invalid> {
        let depth = self.depth(block);
        let tested = self.edge_condition(block, target);
        let affine = tested.clone().and_then(|condition| match condition.class()? {
            Class::Strided => {
                let edge = Edge {
                    from: block,
                    to: target,
                    condition: &condition,
                    may_exit: exiting.is_some(),
                };
                let guessed = self.guess(|guess, extractor| guess.branch(extractor, &edge));
                guessed.unwrap_or(Err(Invalid::ScaledCounter))
            }
            _ => Ok(condition),
        });
        let condition = affine.or_else(|why| match exiting {
            Some(exited) if block.successors().len() == 2 => {
                self.condition_from_trip_count(exited, block, target, tested.ok(), why)
            }
            _ => Err(why),
        })?;
        if exiting.is_some() && self.may_end_table(block, depth) {
            return Err(Invalid::Loaded);
        }
        let set = self.translator.set(&condition, depth);
        self.take_requirements(block, block.terminator());
        set
    }

    /// Restates an edge from a block that may leave `exited` as a comparison of the loop's counter with
    /// its trip count. `tested` is the edge's own condition, and `why` the reason that it is of no use.
    fn condition_from_trip_count(
        &mut self,
        exited: Loop,
        block: Block,
        target: Block,
        tested: Option<Condition>,
        why: Invalid,
    ) -> Result<Condition, Invalid> {
        let stays = self.analyses.contains(exited, target);
        let known = self.evolution.exit_count(exited, block).map(|count| {
            self.read_scev(count, block).and_then(|count| count.class().map(|_| count))
        });
        let count = known.unwrap_or(Err(why)).or_else(|why| {
            let leaving = tested.map(|tested| if stays { tested.negated() } else { tested });
            leaving
                .and_then(|leaving| self.reader_at(block).steps_to_meet(exited, &leaving))
                .ok_or(why)
        })?;
        let count = if count.width < 64 { Expr::new(64, Kind::ZeroExtend(count)) } else { count };
        let goes_on =
            Condition::UnsignedLess(self.counter(self.depth(block) - 1, count.width), count);
        Ok(if stays { goes_on } else { goes_on.negated() })
    }

    /// The condition under which `block` goes on to `target`.
    pub(super) fn edge_condition(
        &mut self,
        block: Block,
        target: Block,
    ) -> Result<Condition, Invalid> {
        let (end, successors) = (block.terminator(), block.successors());

        if successors.iter().all_equal() {
            return Ok(never().negated());
        }
        if end.is(Opcode::LLVMBr) {
            let condition = self.read_condition(end.operand(0), block)?;
            return Ok(if successors[0] == target { condition } else { condition.negated() });
        }
        // This is a `switch`. Its default is reached unless a label leads elsewhere, and any other
        // target if a label leads there.
        let tested = self.read_value(end.operand(0), block)?;
        let is_default = successors[0] == target;
        let mut listed = never();
        for (index, _) in
            (0..).zip(&successors[1..]).filter(|(_, to)| (**to == target) != is_default)
        {
            let label = end.case_value(index).integer().ok_or(Invalid::TooWide)?;
            listed =
                listed.or(Condition::Equal(tested.clone(), Expr::constant(tested.width, label)));
        }
        Ok(if is_default { listed.negated() } else { listed })
    }

    /// Assumes that `block` never goes on to `failure`.
    fn rule_out(&mut self, block: Block, failure: Block) -> Result<(), Invalid> {
        let (condition, end) = (self.edge_condition(block, failure)?, block.terminator());
        if !self.flow.is_dead_end(failure) && self.may_end_table(block, 1) {
            return Err(Invalid::Loaded);
        }
        if condition.class()? == Class::Strided {
            self.translator.require(&condition.negated())?;
        } else {
            let taken = self.translator.set(&condition, self.depth(block))?;
            self.assume(AssumptionKind::CheckPasses, block, end, Demand::Avoid(taken));
        }
        self.take_requirements(block, end);
        Ok(())
    }
}

/// The rejection for `why`. A failure of isl is reported as such, and not blamed on the code.
fn refusal(reason: fn(Invalid) -> Reason, why: Invalid, at: Value) -> Rejection {
    if matches!(why, Invalid::Isl(_)) { Reason::Isl.into() } else { reason(why).at(at.location()) }
}

/// A condition that is always false.
pub(super) fn never() -> Condition {
    Condition::SignedLess(Expr::constant(8, 0), Expr::constant(8, 0))
}
