//! Finds which outcomes of the branches on data lead to a block.
//!
//! A domain holds only affine conditions. The rest is a formula in disjunctive normal form: a list
//! of *cases*, each a list of arms that must all be taken. Under `if (a[i] || b[i])`, the cases are
//! `[a]` and `[!a, b]`.

use super::Extractor;
use crate::llvm::bindings::Block;
use crate::scop::{Arm, Rejection};
use itertools::Itertools;

const MAX_CASES: usize = 16;

impl Extractor<'_> {
    /// See [`Statement::cases`](crate::scop::Statement::cases).
    pub(super) fn cases(&mut self, block: Block) -> Result<Vec<Vec<Arm>>, Rejection> {
        let leader = self.domains.blocks[&block].leader;
        if self.domains.blocks[&block].exact {
            return Ok(vec![vec![]]);
        }
        if let Some(known) = self.domains.cases.get(&leader) {
            return Ok(known.clone());
        }
        let sources =
            self.domains.edges.keys().filter(|(_, to)| *to == leader).map(|(from, _)| *from);
        let earlier = sources.filter(|from| self.block_index[from] < self.block_index[&leader]);
        let earlier = earlier.sorted_by_key(|from| self.block_index[from]).collect_vec();
        let mut cases = vec![];
        for &from in &earlier {
            match self.cases_along(from, leader)? {
                Some(along_edge) if cases.len() + along_edge.len() <= MAX_CASES => {
                    cases.extend(along_edge)
                }
                _ => {
                    // The paths are too many or not known. So the block gets a made-up branch, with
                    // a number that no real one has.
                    let branch = self.region.blocks.len() + self.block_index[&leader];
                    cases =
                        vec![vec![Arm { branch, depth: self.depth(leader), taken: 0, ways: 2 }]];
                    break;
                }
            }
        }
        self.domains.cases.insert(leader, cases.clone());
        Ok(cases)
    }

    /// The cases in which an edge is taken. `None` if they alone do not tell, since it also depends
    /// on the iteration within the domain of `to`, or on which exit a loop takes.
    fn cases_along(&mut self, from: Block, to: Block) -> Result<Option<Vec<Vec<Arm>>>, Rejection> {
        let (depth, mut possible) = (self.depth(from), self.domains.blocks[&from].domain.clone());
        let mut cases = self.cases(from)?;
        if let Some(exited) =
            self.analyses.loop_of(from).filter(|inner| !self.analyses.contains(*inner, to))
        {
            // A loop's only exit is taken whenever the loop is entered.
            let is_only_exit = self.flow.exits(exited).len() == 1
                && self.domains.edges.keys().filter(|(_, target)| *target == to).count() == 1;
            return Ok(is_only_exit.then_some(cases));
        }
        match &self.domains.edges[&(from, to)] {
            Some(chosen) => possible = possible.intersect(chosen),
            None => {
                let targets = self.flow.normal_successors(from);
                let taken = targets.iter().take_while(|target| **target != to).count();
                let arm =
                    Arm { branch: self.block_index[&from], depth, taken, ways: targets.len() };
                cases.iter_mut().for_each(|case| case.push(arm));
            }
        }
        Ok(self.domains.blocks[&to]
            .domain
            .is_subset(&Self::lift(&possible, self.depth(to))?)?
            .then_some(cases))
    }
}
