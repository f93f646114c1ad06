//! Which outcomes of the branches on data lead to a block.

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
                Some(more) if cases.len() + more.len() <= MAX_CASES => cases.extend(more),
                _ => {
                    // The block gets a branch of its own, of which nothing else is known.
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

    /// The cases in which an edge is taken, unless that also varies within the domain of `to`.
    fn cases_along(&mut self, from: Block, to: Block) -> Result<Option<Vec<Vec<Arm>>>, Rejection> {
        let (depth, mut open) = (self.depth(from), self.domains.blocks[&from].domain.clone());
        let mut cases = self.cases(from)?;
        if let Some(left) =
            self.analyses.loop_of(from).filter(|own| !self.analyses.contains(*own, to))
        {
            // A loop's exit is taken whenever the loop is entered.
            let only = self.flow.exits(left).len() == 1
                && self.domains.edges.keys().filter(|(_, other)| *other == to).count() == 1;
            return Ok(only.then_some(cases));
        }
        match &self.domains.edges[&(from, to)] {
            Some(chosen) => open = open.intersect(chosen),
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
            .is_subset(&Self::lift(&open, self.depth(to))?)?
            .then_some(cases))
    }
}
