//! Finds the domain of each block: the iterations in which it runs.
//!
//! ```text
//! for (i = 0; i < n; i++)
//!   if (i >= 2)                    { [i] : 0 <= i < n }
//!     if (a[i] > 0)                { [i] : 2 <= i < n }
//!       b[i] = 0;                  { [i] : 2 <= i < n }, but not exact
//! ```
//!
//! A *level* is the body of one loop, or the part of the region outside its loops. Its *nodes* are
//! its blocks, with each inner loop as a single node, so they form an acyclic graph.
//!
//! The first pass describes each level relative to one iteration of its loop. It pushes sets of
//! iterations along the edges, and a loop's exits then tell which iterations it has. The second
//! pass goes from the outside in, and intersects each block's set with the iterations of its loop.

use super::Extractor;
use super::assumptions::Demand;
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Block, Loop};
use crate::scop::{Arm, AssumptionKind, Reason, Rejection};
use itertools::Itertools;
use petgraph::algo::dominators::{self, Dominators};
use petgraph::graphmap::DiGraphMap;
use std::collections::{HashMap, HashSet};

/// A block that is reached in a set of more pieces is treated as if data decided whether it runs.
const MAX_DOMAIN_PIECES: usize = 16;
/// The most parameters in all domains. Each makes every isl operation slower, which the budget does
/// not see, since it only counts the operations.
const MAX_DOMAIN_PARAMETERS: usize = 10;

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
    /// Whether it runs in all of them. If not, data decides.
    pub exact: bool,
    /// Whether it would be exact if its loop's header were.
    exact_in_loop: bool,
    /// The first block of the same loop that runs exactly when this one does.
    pub leader: Block,
}

/// An edge into a node.
#[derive(Clone)]
struct Arrival {
    from: Block,
    /// The iterations in which the edge may be taken.
    when: Set,
    /// Whether it is taken in all of them.
    exact: bool,
}

impl Extractor<'_> {
    pub(super) fn build_domains(&mut self) -> Result<(), Rejection> {
        self.describe_level(self.region.parent, self.region.first(), true)?;
        let mut bounding = HashSet::new();
        for &block in &self.region.blocks {
            let around = self.loops_around(block);
            let mut domain = self.domains.blocks[&block].domain.clone();
            if let Some(innermost) = around.last() {
                let header = match innermost.header() == block {
                    true => self.header_domain(*innermost)?,
                    false => self.domains.blocks[&innermost.header()].domain.clone(),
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
            Reason::limit(
                "parameters in bounds and conditions",
                bounding.len(),
                MAX_DOMAIN_PARAMETERS,
            )?;
            self.domains.blocks.entry(block).and_modify(|facts| facts.domain = domain);
        }
        Ok(())
    }

    /// The iterations of a loop. The parameters for which it would never end are assumed not to
    /// occur.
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
        let iterations = Self::lift(&self.domains.blocks[&preheader].domain, depth)?
            .intersect(&self.domains.iterations[&of])
            .coalesce();
        let (mut bounded, mut endless) = (iterations.space().empty(), iterations.space().empty());
        for piece in iterations.pieces()? {
            let piece = piece.to_set();
            // The outer counters are bounded already, so only this loop can make a piece unbounded.
            let side = if piece.is_bounded()? { &mut bounded } else { &mut endless };
            *side = side.union(&piece);
        }
        if bounded.is_empty()? && !endless.is_empty()? {
            return Err(Reason::Unbounded.at(of.debug_location().location()));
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

    /// The successors of a node within its level, and whether control can also leave the level
    /// there.
    fn successors_in_level(&self, level: Option<Loop>, node: Block) -> (Vec<Block>, bool) {
        let successors =
            if node == self.region.last() { vec![] } else { self.flow.successors_at(level, node) };
        let inside =
            successors.iter().copied().filter(|next| self.is_node_of(level, *next)).collect_vec();
        let leaves = inside.len() < successors.len() || successors.is_empty();
        (inside, leaves)
    }

    /// Whether `node` post-dominates `start`: every path from `start` out of the level passes it.
    fn always_passes(&self, level: Option<Loop>, start: Block, node: Block) -> bool {
        let (mut seen, mut waiting) = (HashSet::from([start, node]), vec![start]);
        while let Some(block) = waiting.pop() {
            let (next, leaves) = self.successors_in_level(level, block);
            if leaves {
                return false;
            }
            waiting.extend(next.into_iter().filter(|next| seen.insert(*next)));
        }
        true
    }

    /// The dominators among a level's nodes, by block index. Unlike LLVM's, they ignore failure
    /// edges.
    fn dominators(&self, level: Option<Loop>, nodes: &[Block]) -> Dominators<usize> {
        let mut graph = DiGraphMap::<usize, ()>::new();
        let entry = graph.add_node(self.block_index[&nodes[0]]);
        for node in nodes {
            for next in self.successors_in_level(level, *node).0 {
                graph.add_edge(self.block_index[node], self.block_index[&next], ());
            }
        }
        dominators::simple_fast(&graph, entry)
    }

    /// Finds the facts of a level's blocks, relative to one iteration. `entry_is_exact` tells
    /// whether the level is certain to be entered. Returns the edges that leave it, the back edge
    /// among them.
    fn describe_level(
        &mut self,
        level: Option<Loop>,
        entry: Block,
        entry_is_exact: bool,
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
            let incoming = arrivals
                .extract_if(.., |(to, _)| *to == node)
                .map(|(_, arrival)| arrival)
                .collect_vec();
            let dominator = match dominators.strict_dominators(self.block_index[&node]) {
                Some(above) => above
                    .map(|index| self.region.blocks[index])
                    .find(|block| described.contains(block)),
                // Only a failure edge leads here. The node is unreachable, so every block dominates
                // it.
                None => described.last().copied(),
            };
            // A node that post-dominates its dominator runs exactly when that does. Sharing its
            // facts saves the union of the sets on all paths between them.
            let mut facts =
                match dominator.filter(|dominator| self.always_passes(level, *dominator, node)) {
                    Some(equivalent) => self.domains.blocks[&equivalent].clone(),
                    None => self.join(node, &incoming, &universe)?,
                };
            facts.exact = entry_is_exact && facts.exact_in_loop;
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

    /// The facts of a node that runs when any of `arrivals` is taken.
    fn join(
        &self,
        node: Block,
        arrivals: &[Arrival],
        universe: &Set,
    ) -> Result<BlockFacts, Rejection> {
        let domain = arrivals
            .iter()
            .fold(universe.space().empty(), |union, arrival| union.union(&arrival.when))
            .coalesce();
        // Only the domain of an exit block tells which way a loop was left, so it is kept at any
        // size.
        let leaves_loop = |arrival: &Arrival| {
            self.analyses
                .loop_of(arrival.from)
                .is_some_and(|inner| !self.analyses.contains(inner, node))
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

    /// Finds a loop's iterations, and returns its exits as edges of the level around it.
    fn describe_loop(
        &mut self,
        of: Loop,
        entry: &BlockFacts,
    ) -> Result<Vec<(Block, Arrival)>, Rejection> {
        let depth = self.depth(of.header());
        let arrivals = self.describe_level(Some(of), of.header(), entry.exact)?;
        let (back_edges, exits): (Vec<_>, Vec<_>) =
            arrivals.into_iter().partition(|(to, _)| *to == of.header());
        if let Some((_, unsure)) = exits.iter().find(|(_, arrival)| !arrival.exact) {
            return Err(Reason::DataDependentExit.at(unsure.from.terminator().location()));
        }
        if back_edges.len() != 1 || exits.is_empty() {
            let reason = if exits.is_empty() { Reason::Endless } else { Reason::Irreducible };
            return Err(reason.at(of.debug_location().location()));
        }
        let counting = self.translator.space(depth).universe().lower_bound(Dim::Out, depth - 1, 0);
        let leaving = exits
            .iter()
            .fold(counting.space().empty(), |union, (_, arrival)| union.union(&arrival.when));
        let same_outer = (0..depth - 1)
            .fold(counting.to(&counting), |map, at| map.equate(Dim::In, at, Dim::Out, at));
        let later = same_outer.order_lt(Dim::In, depth - 1, Dim::Out, depth - 1);
        // An iteration runs unless an earlier one has left the loop.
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
}
