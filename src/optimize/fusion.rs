//! Runs clusters one after another, and joins neighbours where that saves trips to memory.

use super::model::Candidate;
use super::problem::{Piece, Problem};
use super::schedule::Schedule;
use super::search::{Origin, Search};
use super::view::{Home, Reference};
use super::volume::Axis;
use crate::isl::Result;

/// Rows that joined nests handle at a time: few enough to stay in cache, and enough for a block.
const JOINED_ROWS: i64 = 8;
/// The same where an intermediate array is folded. Its rows are used again and again, so fewer are better.
const FOLDED_ROWS: i64 = 2;

/// Pieces, by their index, with their best order.
type Group = (Vec<usize>, Candidate);

impl Search<'_> {
    pub fn separate(
        &self,
        problem: &Problem<'_>,
        clusters: Vec<Vec<usize>>,
    ) -> Result<Option<Candidate>> {
        let mut groups: Vec<Group> = vec![];
        for cluster in clusters {
            let Some(alone) = self.best(&problem.only(&cluster))? else { return Ok(None) };
            // Statements of one body stay together unless they gain from parting.
            if let Some((earlier, apart)) = groups.last_mut() {
                let both = [earlier.clone(), cluster.clone()].concat();
                let joined = problem.only(&both);
                let is_in_order = !problem.edges.iter().any(|edge| {
                    edge.from > edge.to
                        && cluster.contains(&edge.to)
                        && earlier.contains(&edge.from)
                });
                if let Some(together) = (joined.is_perfect() && is_in_order)
                    .then(|| self.perfect(&joined))
                    .transpose()?
                    .flatten()
                    && self.cycles(&joined, &together)
                        <= 1.05
                            * self.cycles_in_turn(problem, [(earlier, apart), (&cluster, &alone)])
                {
                    (*earlier, *apart) = (both, together);
                    continue;
                }
            }
            groups.push((cluster, alone));
        }
        let mut done = vec![];
        while !groups.is_empty() {
            match self.join_rows(problem, &groups)? {
                Some((hoisted, taken, joined)) => {
                    done.extend(
                        groups
                            .drain(..taken)
                            .enumerate()
                            .filter(|(index, _)| hoisted.contains(index))
                            .map(|(_, group)| group),
                    );
                    done.push(joined);
                }
                None => done.push(groups.remove(0)),
            }
        }
        Ok(Some(Schedule::Distribute(done)))
    }

    fn cycles_in_turn(&self, problem: &Problem<'_>, groups: [(&Vec<usize>, &Candidate); 2]) -> f64 {
        let parts = groups.map(|(pieces, found)| (pieces.clone(), found.clone()));
        self.cycles(problem, &Schedule::Distribute(parts.into()))
    }

    /// Joins the first group with those after it under one loop over strips of rows, if that is faster. A cheap
    /// group in between that cannot join, and needs nothing of the earlier ones, runs ahead of that loop.
    ///
    /// Returns the indices of the groups that run ahead, the number of leading groups that the result replaces,
    /// and the joined group.
    fn join_rows(
        &self,
        problem: &Problem<'_>,
        groups: &[Group],
    ) -> Result<Option<(Vec<usize>, usize, Group)>> {
        let (mut members, mut axis, mut hoisted, mut last, mut apart) =
            (vec![], Axis::new(), vec![], 0, 0.0);
        for (index, (pieces, found)) in
            groups.iter().enumerate().take_while(|_| self.has_fuel() && !problem.is_remainder)
        {
            let cycles = self.cycles(&problem.only(pieces), found);
            let shifted = problem
                .row_axis(pieces)
                .map(|own| problem.shifted_after(&members, &axis, pieces, own))
                .transpose()?
                .flatten();
            match shifted {
                Some(longer) => {
                    members.extend(pieces);
                    (axis, last, apart) = (longer, index, apart + cycles);
                }
                None if index > 0 && !problem.feeds(&members, pieces) && cycles < apart / 50.0 => {
                    hoisted.push(index)
                }
                None => break,
            }
        }
        if last == 0 {
            return Ok(None);
        }
        let joined = Problem { band: vec![], ..problem.only(&members) };
        let folds = joined.references().any(|access| access.transient_accesses.is_some());
        let rows = if folds { FOLDED_ROWS } else { JOINED_ROWS };
        let found = self
            .inside_tile(&joined, (&axis, rows), Origin::Fusion, |inner| self.best(inner))?
            .filter(|found| self.cycles(&joined, found) < 0.9 * apart);
        Ok(found.map(|found| (hoisted, last + 1, (members, found))))
    }
}

impl Problem<'_> {
    /// The source loop around all of `pieces` that walks the rows of their largest array.
    fn row_axis(&self, pieces: &[usize]) -> Option<Axis> {
        let group = self.only(pieces);
        let hottest: &Piece = group.hottest();
        let in_memory = hottest
            .view
            .references
            .iter()
            .filter(|access| access.home == Home::Memory && access.irregular == 0);
        let size = |access: &&Reference| {
            hottest
                .free
                .iter()
                .filter(|dim| access.moves_with(**dim) && hottest.extents[**dim] > 16.0)
                .count()
        };
        let largest = in_memory.max_by_key(size).filter(|largest| size(largest) > 1)?;
        let row = largest.subscripts.iter().find_map(|form| {
            group
                .common_dims()
                .into_iter()
                .find(|dim| form.dims[*dim] != 0 && hottest.extents[*dim] > 16.0)
        })?;
        (!hottest.is_tiled(row)).then(|| group.source_axis(row))
    }

    /// Extends `axis`, the joined loop's index for `members`, by `own`, its index for `pieces`. If these read
    /// rows that `members` write later, they are delayed: one that reads row `i + 1` gets the index `i + 1`.
    /// `None` if no short delay makes the loop legal.
    fn shifted_after(
        &self,
        members: &[usize],
        axis: &Axis,
        pieces: &[usize],
        own: Axis,
    ) -> Result<Option<Axis>> {
        let both = self.only(&[members, pieces].concat());
        if own.keys().any(|id| axis.contains_key(id)) {
            return Ok(None);
        }
        let mut longer: Axis = axis.clone().into_iter().chain(own.clone()).collect();
        let (indices, mut delay) = (both.indices(&longer), 0);
        for edge in both
            .edges
            .iter()
            .filter(|edge| edge.ordered && own.contains_key(&both.pieces[edge.to].id))
        {
            match both.distance(edge, &indices)?.0 {
                Some(0..) => {}
                Some(least @ -16..0) if !own.contains_key(&both.pieces[edge.from].id) => {
                    delay = delay.max(-least)
                }
                _ => return Ok(None),
            }
        }
        longer
            .iter_mut()
            .filter(|(id, _)| own.contains_key(id))
            .for_each(|(_, form)| form.constant += delay);
        Ok(Some(longer))
    }
}
