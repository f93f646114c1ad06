//! If-conversion: turns the branches that lead to a block into a value inside a statement.
//!
//! ```text
//! if (a[i] > 0) { if (b[i] > 0) c[i] = 0; }    =>    p = a[i] > 0 ? b[i] > 0 : false;
//!                                                    c[i] = 0, predicated by p
//! ```
//!
//! A predicate is the index of an operation in the statement's body. `None` stands for one that is
//! true in every instance. "And" and "or" are written as selects, which like branches ignore their
//! second operand when the first decides.

use super::{Builder, Draft};
use crate::isl::Set;
use crate::llvm::bindings::{Block, Opcode};
use crate::llvm::extract::Extractor;
use crate::scop::{Op, Reason, Rejection};
use itertools::Itertools;

impl Builder<'_, '_> {
    /// The predicate that `block` has run. It predicates the block's operations that may trap or have
    /// an effect.
    pub(super) fn predicate(
        &mut self,
        draft: &mut Draft,
        block: Block,
    ) -> Result<Option<usize>, Rejection> {
        let leader = self.extractor.domains.blocks[&block].leader;
        if let Some(known) = draft.predicates.get(&leader) {
            return Ok(*known);
        }
        let ran = if self.extractor.domains.blocks[&leader].exact {
            let reach = self.reach(draft, leader)?;
            self.within(draft, &reach)?
        } else {
            let is_forward = |from: &Block| {
                self.extractor.block_index[from] < self.extractor.block_index[&leader]
            };
            let sources = self
                .extractor
                .domains
                .edges
                .keys()
                .filter(|(from, to)| *to == leader && is_forward(from))
                .map(|(from, _)| *from);
            let sources =
                sources.sorted_by_key(|from| self.extractor.block_index[from]).collect_vec();
            let taken = sources.into_iter().map(|from| self.edge_predicate(draft, from, leader));
            let (taken, yes) =
                (taken.collect::<Result<Option<Vec<_>>, _>>()?, self.truth(draft, true)?);
            taken.and_then(|taken| {
                taken
                    .into_iter()
                    .reduce(|earlier, next| self.logic(draft, Op::Select, vec![earlier, yes, next]))
            })
        };
        draft.predicates.insert(leader, ran);
        Ok(ran)
    }

    /// Whether the edge was taken, or `None` if it was in every instance of the statement.
    pub(super) fn edge_predicate(
        &mut self,
        draft: &mut Draft,
        from: Block,
        to: Block,
    ) -> Result<Option<usize>, Rejection> {
        if let Some(exited) = self
            .extractor
            .analyses
            .loop_of(from)
            .filter(|inner| !self.extractor.analyses.contains(*inner, to))
        {
            // An exit was taken if the loop was entered, and the instance lies in the domain of
            // `to`.
            let (&(preheader, _), _) = self
                .extractor
                .domains
                .edges
                .iter()
                .find(|((before, header), _)| {
                    *header == exited.header() && !self.extractor.analyses.contains(exited, *before)
                })
                .ok_or(Reason::Irreducible)?;
            let (entered, reach) = (self.predicate(draft, preheader)?, self.reach(draft, to)?);
            let arrived = self.within(draft, &reach)?;
            return self.both(draft, entered, arrived);
        }
        let ran = self.predicate(draft, from)?;
        let chosen = match self.extractor.domains.edges[&(from, to)].clone() {
            Some(set) => self.within(draft, &Extractor::lift(&set, draft.statement.depth())?)?,
            None => Some(self.branch_predicate(draft, from, to)?),
        };
        self.both(draft, ran, chosen)
    }

    /// The predicate that the branch on data at the end of `from` chooses `to`.
    fn branch_predicate(
        &mut self,
        draft: &mut Draft,
        from: Block,
        to: Block,
    ) -> Result<usize, Rejection> {
        let (end, successors) = (from.terminator(), from.successors());
        let tested = self.operand(draft, end.operand(0))?;
        if end.is(Opcode::LLVMBr) && successors[0] == to {
            return Ok(tested);
        }
        if end.is(Opcode::LLVMBr) {
            return self.negation(draft, tested);
        }
        let (yes, no) = (self.truth(draft, true)?, self.truth(draft, false)?);
        // For a `switch`, start from the answer for the default, and add each label that changes
        // it.
        let (mut taken, differing) = if successors[0] == to { (yes, no) } else { (no, yes) };
        for (index, _) in (0..)
            .zip(&successors[1..])
            .filter(|(_, target)| (**target == to) != (successors[0] == to))
        {
            let label = self.operand(draft, end.case_value(index))?;
            let matches = self.logic(draft, Op::Equal, vec![tested, label]);
            taken = self.logic(draft, Op::Select, vec![matches, differing, taken]);
        }
        Ok(taken)
    }

    /// The predicate that the instance lies in `set`.
    fn within(&mut self, draft: &mut Draft, set: &Set) -> Result<Option<usize>, Rejection> {
        let always = draft.statement.domain.is_subset(set)?;
        Ok((!always)
            .then(|| self.logic(draft, Op::Within(set.gist(&draft.statement.domain)), vec![])))
    }

    pub(super) fn negation(
        &mut self,
        draft: &mut Draft,
        tested: usize,
    ) -> Result<usize, Rejection> {
        let (yes, no) = (self.truth(draft, true)?, self.truth(draft, false)?);
        Ok(self.logic(draft, Op::Select, vec![tested, no, yes]))
    }

    /// A conjunction that, like the branches it stands for, ignores `second` where `first` is false.
    pub(super) fn both(
        &mut self,
        draft: &mut Draft,
        first: Option<usize>,
        second: Option<usize>,
    ) -> Result<Option<usize>, Rejection> {
        let (Some(first), Some(second)) = (first, second) else { return Ok(first.or(second)) };
        let no = self.truth(draft, false)?;
        Ok(Some(self.logic(draft, Op::Select, vec![first, second, no])))
    }

    /// The constant true or false.
    fn truth(&mut self, draft: &mut Draft, truth: bool) -> Result<usize, Rejection> {
        self.operand(draft, self.extractor.module.integer(1).constant(-i64::from(truth)))
    }

    /// Appends an operation of type `i1` that stands for no instruction of the source.
    fn logic(&mut self, draft: &mut Draft, op: Op, operands: Vec<usize>) -> usize {
        self.push(draft, op, operands, None, self.extractor.module.integer(1).zero())
    }
}
