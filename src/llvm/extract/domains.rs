//! The iterations in which each block runs.
//!
//! Each loop's body is first described relative to one of its iterations, from the inside out. The
//! descriptions are then intersected from the outside in.

use super::Extractor;
use super::assumptions::Demand;
use super::guess::Edge;
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Block, Loop, Opcode, Value};
use crate::scev::{Class, Condition, Expr, Invalid, Kind};
use crate::scop::{Arm, AssumptionKind, Reason, Rejection};
use itertools::Itertools;
use petgraph::algo::dominators::{self, Dominators};
use petgraph::graphmap::DiGraphMap;
use std::collections::{HashMap, HashSet};

/// A branch whose condition has more pieces counts as one on data, which costs isl nothing.
const MAX_BRANCH_PIECES: usize = 6;
const MAX_DOMAIN_PIECES: usize = 16;
/// Parameters in domains. Each makes every isl operation slower, which the budget does not see.
const MAX_BOUNDING: usize = 10;

/// What is known of the iterations in which blocks and edges run.
#[derive(Default)]
pub(super) struct Domains {
    pub blocks: HashMap<Block, BlockFacts>,
    /// The iterations in which an edge is chosen, or `None` if data decides.
    pub edges: HashMap<(Block, Block), Option<Set>>,
    /// Each loop's iterations, if it is entered.
    pub iterations: HashMap<Loop, Set>,
    /// The outcomes of branches on data that lead to a block, once they have been asked for.
    pub cases: HashMap<Block, Vec<Vec<Arm>>>,
}

#[derive(Clone)]
pub(super) struct BlockFacts {
    /// The iterations in which the block may run. At first, relative to its loop's iteration.
    pub domain: Set,
    /// Whether it runs in all of them.
    pub exact: bool,
    /// Whether it does so, given that its loop's iteration runs.
    exact_in_loop: bool,
    /// The first block of the same loop that runs exactly when this one does.
    pub leader: Block,
}

/// A way into a node: where from, in which iterations, and whether in all of those.
#[derive(Clone)]
struct Arrival {
    from: Block,
    when: Set,
    exact: bool,
}

impl Extractor<'_> {
    pub(super) fn build_domains(&mut self) -> Result<(), Rejection> {
        self.describe_level(self.region.parent, self.region.first(), true)?;
        let mut bounding = HashSet::new();
        for &block in &self.region.blocks {
            let around = self.loops_around(block);
            let mut domain = self.domains.blocks[&block].domain.clone();
            if let Some(own) = around.last() {
                let header = match own.header() == block {
                    true => self.header_domain(*own)?,
                    false => self.domains.blocks[&own.header()].domain.clone(),
                };
                domain = domain.intersect(&header);
            }
            let leader = self.domains.blocks[&block].leader;
            let domain = if leader == block {
                domain.coalesce()
            } else {
                self.domains.blocks[&leader].domain.clone()
            };
            Reason::limit("pieces in a domain", domain.piece_count()?, 4 * MAX_DOMAIN_PIECES)?;
            bounding.extend(domain.parameter_names()?);
            Reason::limit("parameters in bounds and conditions", bounding.len(), MAX_BOUNDING)?;
            self.domains.blocks.entry(block).and_modify(|facts| facts.domain = domain);
        }
        Ok(())
    }

    /// The iterations of a loop, for the parameters that let it end.
    fn header_domain(&mut self, of: Loop) -> Result<Set, Rejection> {
        let depth = self.depth(of.header());
        let entries = self
            .domains
            .edges
            .iter()
            .filter(|((from, to), _)| *to == of.header() && !self.analyses.contains(of, *from));
        let Ok(((preheader, _), _)) = entries.exactly_one() else {
            return Err(Reason::Irreducible.at(of.debug_location().location()));
        };
        let preheader = *preheader;
        let all = Self::lift(&self.domains.blocks[&preheader].domain, depth)?
            .intersect(&self.domains.iterations[&of])
            .coalesce();
        let (mut bounded, mut endless) = (all.space().empty(), all.space().empty());
        for piece in all.pieces()? {
            let piece = piece.to_set();
            // The outer counters are bounded already, so an unbounded piece is so in this loop.
            let side = if piece.is_bounded()? { &mut bounded } else { &mut endless };
            *side = side.union(&piece);
        }
        if bounded.is_empty()? && !endless.is_empty()? {
            return Err(Reason::Endless.at(of.debug_location().location()));
        }
        let avoided = endless.project_out(Dim::Out, depth - 1, 1);
        self.assume(
            AssumptionKind::LoopEnds,
            preheader,
            of.header().terminator(),
            Demand::Avoid(avoided),
        );
        Ok(bounded)
    }

    fn is_node_of(&self, level: Option<Loop>, block: Block) -> bool {
        self.block_index.contains_key(&block) && self.flow.level_of(block) == level
    }

    /// The successors of a node that lie in the same body, and whether any other exists.
    fn onward(&self, level: Option<Loop>, node: Block) -> (Vec<Block>, bool) {
        let all =
            if node == self.region.last() { vec![] } else { self.flow.successors_at(level, node) };
        let inside = all.iter().copied().filter(|next| self.is_node_of(level, *next)).collect_vec();
        let leaves = inside.len() < all.len() || all.is_empty();
        (inside, leaves)
    }

    /// Whether every way from `start` out of the body leads through `node`.
    fn always_passes(&self, level: Option<Loop>, start: Block, node: Block) -> bool {
        let (mut seen, mut waiting) = (HashSet::from([start, node]), vec![start]);
        while let Some(block) = waiting.pop() {
            let (next, leaves) = self.onward(level, block);
            if leaves {
                return false;
            }
            waiting.extend(next.into_iter().filter(|next| seen.insert(*next)));
        }
        true
    }

    /// The dominators among a body's nodes, by their indices. Unlike LLVM's, they ignore failures.
    fn dominators(&self, level: Option<Loop>, nodes: &[Block]) -> Dominators<usize> {
        let mut graph = DiGraphMap::<usize, ()>::new();
        let entry = graph.add_node(self.block_index[&nodes[0]]);
        for node in nodes {
            for next in self.onward(level, *node).0 {
                graph.add_edge(self.block_index[node], self.block_index[&next], ());
            }
        }
        dominators::simple_fast(&graph, entry)
    }

    /// Describes one body. Returns the arrivals at blocks that are not its nodes.
    fn describe_level(
        &mut self,
        level: Option<Loop>,
        entry: Block,
        entered: bool,
    ) -> Result<Vec<(Block, Arrival)>, Rejection> {
        let depth = self.depth(entry);
        let universe = self.translator.space(depth).universe();
        let later = self.region.blocks[self.block_index[&entry] + 1..].iter().copied();
        let nodes = [entry]
            .into_iter()
            .chain(later.filter(|block| self.is_node_of(level, *block)))
            .collect_vec();
        let mut arrivals =
            vec![(entry, Arrival { from: entry, when: universe.clone(), exact: true })];
        let dominators = self.dominators(level, &nodes);
        let mut described: Vec<Block> = vec![];
        for node in nodes {
            let own = arrivals
                .extract_if(.., |(to, _)| *to == node)
                .map(|(_, arrival)| arrival)
                .collect_vec();
            let dominator = match dominators.strict_dominators(self.block_index[&node]) {
                Some(above) => above
                    .map(|index| self.region.blocks[index])
                    .find(|block| described.contains(block)),
                // Only a failure leads here, so every block counts as a dominator.
                None => described.last().copied(),
            };
            let mut facts =
                match dominator.filter(|dominator| self.always_passes(level, *dominator, node)) {
                    Some(equivalent) => self.domains.blocks[&equivalent].clone(),
                    None => self.join(node, &own, &universe)?,
                };
            facts.exact = entered && facts.exact_in_loop;
            match self.flow.headed_by(node).filter(|_| node != entry) {
                Some(inner) => arrivals.extend(self.describe_loop(inner, &facts)?),
                None => {
                    self.domains.blocks.insert(node, facts.clone());
                    described.push(node);
                    for (to, when) in self.branches(node)? {
                        let exact = facts.exact_in_loop && when.is_some();
                        let when =
                            when.map_or(facts.domain.clone(), |when| when.intersect(&facts.domain));
                        arrivals.push((to, Arrival { from: node, when, exact }));
                    }
                }
            }
        }
        if let Some((_, stray)) = arrivals.iter().find(|(to, _)| self.is_node_of(level, *to)) {
            return Err(Reason::Irreducible.at(stray.from.terminator().location()));
        }
        Ok(arrivals)
    }

    fn join(
        &self,
        node: Block,
        arrivals: &[Arrival],
        universe: &Set,
    ) -> Result<BlockFacts, Rejection> {
        let domain = arrivals
            .iter()
            .fold(universe.space().empty(), |all, arrival| all.union(&arrival.when))
            .coalesce();
        // Nothing but the domain of its exit block tells which way a loop was left.
        let leaves_loop = |arrival: &Arrival| {
            self.analyses
                .loop_of(arrival.from)
                .is_some_and(|own| !self.analyses.contains(own, node))
        };
        let simple = domain.piece_count()? <= MAX_DOMAIN_PIECES || arrivals.iter().any(leaves_loop);
        let exact_in_loop = simple && arrivals.iter().all(|arrival| arrival.exact);
        Ok(BlockFacts {
            domain: if simple { domain } else { universe.clone() },
            exact: false,
            exact_in_loop,
            leader: node,
        })
    }

    /// Finds a loop's iterations, and returns the arrivals at its exits in the body around it.
    fn describe_loop(
        &mut self,
        of: Loop,
        entry: &BlockFacts,
    ) -> Result<Vec<(Block, Arrival)>, Rejection> {
        let depth = self.depth(of.header());
        let arrivals = self.describe_level(Some(of), of.header(), entry.exact)?;
        let (repeats, exits): (Vec<_>, Vec<_>) =
            arrivals.into_iter().partition(|(to, _)| *to == of.header());
        if let Some((_, unsure)) = exits.iter().find(|(_, arrival)| !arrival.exact) {
            return Err(Reason::DataDependentExit.at(unsure.from.terminator().location()));
        }
        if repeats.len() != 1 || exits.is_empty() {
            let reason = if exits.is_empty() { Reason::Endless } else { Reason::Irreducible };
            return Err(reason.at(of.debug_location().location()));
        }
        let counting = self.translator.space(depth).universe().lower_bound(Dim::Out, depth - 1, 0);
        let leaving = exits
            .iter()
            .fold(counting.space().empty(), |all, (_, arrival)| all.union(&arrival.when));
        let same_outer = (0..depth - 1)
            .fold(counting.to(&counting), |map, at| map.equate(Dim::In, at, Dim::Out, at));
        let later = same_outer.order_lt(Dim::In, depth - 1, Dim::Out, depth - 1);
        let iterations = counting.subtract(&leaving.apply(&later).coalesce()).coalesce();
        let one_target = exits.iter().map(|(to, _)| to).all_equal();
        let outward = |(to, arrival): (Block, Arrival)| {
            let taken = || {
                arrival
                    .when
                    .intersect(&iterations)
                    .project_out(Dim::Out, depth - 1, 1)
                    .intersect(&entry.domain)
            };
            let when = if one_target { entry.domain.clone() } else { taken() };
            (to, Arrival { from: arrival.from, when, exact: entry.exact_in_loop })
        };
        let exits = exits.into_iter().map(outward).collect();
        self.domains.iterations.insert(of, iterations);
        Ok(exits)
    }

    /// Each normal successor, with the iterations in which it is chosen unless data decides.
    fn branches(&mut self, block: Block) -> Result<Vec<(Block, Option<Set>)>, Rejection> {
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
        let own = self.analyses.loop_of(block).filter(|own| self.loop_id(*own).is_some());
        let exiting =
            own.filter(|own| normal.iter().any(|target| !self.analyses.contains(*own, *target)));
        let known = self.mark();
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
                self.rewind(known);
                vec![None; normal.len()]
            }
        };
        self.domains
            .edges
            .extend(normal.iter().map(|target| (block, *target)).zip(sets.iter().cloned()));
        Ok(normal.into_iter().zip(sets).collect())
    }

    /// `exiting` is the loop that `block` may leave, whose trip count serves if the test does not.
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
        let condition = affine.or_else(|why| {
            let own = exiting.filter(|_| block.successors().len() == 2).ok_or(why.clone())?;
            let count = match self.evolution.exit_count(own, block) {
                Some(count) => self.read_scev(count, block)?,
                None => {
                    let leaving = tested.map(|test| {
                        if self.analyses.contains(own, target) { test.negated() } else { test }
                    });
                    let leaving = leaving.map_err(|_| why.clone())?;
                    // A test that some iterations skip may miss the moment at which the two meet.
                    let goes_round = |latch: &&Block| latch.successors().contains(&own.header());
                    let mut latches = self.flow.blocks_of(own).iter().filter(goes_round);
                    if !latches.all(|latch| self.analyses.dominates(block, *latch)) {
                        return Err(why);
                    }
                    self.reader_at(block).steps_to_meet(&leaving).ok_or(why)?
                }
            };
            let count =
                if count.width < 64 { Expr::new(64, Kind::ZeroExtend(count)) } else { count };
            let goes_on = Condition::UnsignedLess(self.counter(depth - 1, count.width), count);
            Ok::<_, Invalid>(if self.analyses.contains(own, target) {
                goes_on
            } else {
                goes_on.negated()
            })
        })?;
        if exiting.is_some() && self.may_end_table(block, depth) {
            return Err(Invalid::Loaded);
        }
        let set = self.translator.set(&condition, depth);
        self.take_requirements(block, block.terminator());
        set
    }

    /// When `block` goes on to `target`.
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

fn refusal(reason: fn(Invalid) -> Reason, why: Invalid, at: Value) -> Rejection {
    if matches!(why, Invalid::Isl(_)) { Reason::Isl.into() } else { reason(why).at(at.location()) }
}

pub(super) fn never() -> Condition {
    Condition::SignedLess(Expr::constant(8, 0), Expr::constant(8, 0))
}
