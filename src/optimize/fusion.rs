//! Runs clusters one after another, and joins neighbours where that saves trips to memory.

use super::problem::{Axis, Piece, Problem};
use super::search::{Candidate, Search};
use super::view::Home;
use crate::isl::{Linear, Result};
use itertools::Itertools;

/// Rows that joined nests handle at a time: few enough to stay in cache, and enough for a block.
const JOINED_ROWS: i64 = 8;

/// What an access costs more when it walks a buffer against its layout.
const STRIDED_CYCLES: f64 = 3.0;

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
                    && together.cost.total() <= 1.05 * (apart.cost + alone.cost).total()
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
        let parts = done.iter().map(|(pieces, _)| problem.only(pieces)).collect_vec();
        let strided = problem.strided_buffer_accesses(&done);
        let mut all = Candidate::sequence(
            parts.iter().zip(done).map(|(part, (_, found))| (part, found)).collect(),
        );
        all.cost.compute += STRIDED_CYCLES * strided;
        Ok(Some(all))
    }

    /// Joins the first group with those after it under one loop over strips of rows. Returns which
    /// groups move in front instead, how many were looked at, and the joined one.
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
            let shifted = problem
                .row_axis(pieces)
                .map(|own| problem.shifted_after(&members, &axis, pieces, own))
                .transpose()?
                .flatten();
            match shifted {
                Some(longer) => {
                    members.extend(pieces);
                    (axis, last, apart) = (longer, index, apart + found.cost.total());
                }
                None if index > 0
                    && !problem.feeds(&members, pieces)
                    && found.cost.total() < apart / 50.0 =>
                {
                    hoisted.push(index)
                }
                None => break,
            }
        }
        if last == 0 {
            return Ok(None);
        }
        let joined = Problem { band: vec![], ..problem.only(&members) };
        let found = self
            .inside_tile(&joined, &axis, JOINED_ROWS, |inner| self.best(inner))?
            .filter(|found| found.cost.total() < 0.9 * apart);
        Ok(found.map(|found| {
            (hoisted, last + 1, (members, found.after("fused neighbouring nests".to_owned())))
        }))
    }
}

impl Problem<'_> {
    /// Each group was costed as if a buffer were laid out for it, but only its heaviest user gets that.
    /// Counts the accesses of other groups that walk it another way.
    fn strided_buffer_accesses(&self, groups: &[Group]) -> f64 {
        let mut walks = vec![];
        for (group, (pieces, found)) in groups.iter().enumerate() {
            for piece in pieces.iter().map(|index| &self.pieces[*index]) {
                let Some((_, recipe)) = found.recipes.iter().rfind(|(id, _)| *id == piece.id)
                else {
                    continue;
                };
                let buffers =
                    self.view(piece).references.iter().filter(|each| each.home == Home::Buffer);
                for buffer in buffers.unique_by(|each| each.array) {
                    let moves =
                        |each: &Linear| recipe.fastest().is_some_and(|dim| each.dims[dim] != 0);
                    let held =
                        recipe.inner.iter().rev().take_while(|dim| !buffer.moves_with(**dim));
                    let accesses =
                        piece.count() / held.map(|dim| piece.extents[*dim]).product::<f64>();
                    let along = buffer.subscripts.iter().rposition(moves);
                    walks.extend(along.map(|along| (buffer.array, group, along, piece, accesses)));
                }
            }
        }
        let strided = walks.iter().filter(|(array, group, along, ..)| {
            let users = walks.iter().filter(|(other, ..)| other == array);
            let served =
                users.max_by_key(|(.., piece, _)| (self.view(piece).instances() as u128, piece.id));
            served.is_some_and(|(_, other, layout, ..)| other != group && layout != along)
        });
        strided.map(|(.., accesses)| accesses).sum()
    }

    /// The source loop around all of `pieces` that walks the rows of their largest array.
    fn row_axis(&self, pieces: &[usize]) -> Option<Axis> {
        let group = self.only(pieces);
        let hottest: &Piece = group.hottest();
        let in_memory = self
            .view(hottest)
            .references
            .iter()
            .filter(|each| each.home == Home::Memory && each.irregular == 0);
        let size = |each: &&super::view::Reference| {
            hottest
                .free
                .iter()
                .filter(|dim| each.moves_with(**dim) && hottest.extents[**dim] > 16.0)
                .count()
        };
        let largest = in_memory.max_by_key(size).filter(|largest| size(largest) > 1)?;
        let row = largest.subscripts.iter().find_map(|form| {
            group
                .common_dims()
                .into_iter()
                .find(|dim| form.dims[*dim] != 0 && hottest.extents[*dim] > 16.0)
        })?;
        hottest.tiled[row].is_none().then(|| group.source_axis(row))
    }

    /// `axis` with `own` added for `pieces`, delayed until they need nothing of a later row.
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
