//! The steps that change several levels at once, and the code sinking that makes a nest perfect for them.
//!
//! ```text
//! source:            for (i) { s0(i); for (j) s1(i, j); }
//! permute([2, 1]):   for (j) for (i) { if (j == 0) s0(i); s1(i, j); }
//! ```

use super::{Fragment, Level, Refusal, Result, ScriptedNest};
use crate::isl::Linear;
use itertools::Itertools;

/// Where a statement goes that gets a level by code sinking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sinking {
    /// Into the loop that it stood beside, as in CHiLL.
    IntoNeighbour,
    /// Into a loop of its own, which is legal more often.
    Apart,
}

/// The first and the last level that `order` moves.
fn moved_levels(order: &[i64]) -> Result<Option<(usize, usize)>> {
    let least =
        order.iter().copied().min().filter(|least| *least >= 1).ok_or(Refusal::NoPermutation)?;
    if !order.iter().copied().sorted().eq(least..least + order.len() as i64) {
        return Err(Refusal::NoPermutation);
    }
    Ok((least..)
        .zip(order)
        .filter(|(new, old)| new != *old)
        .map(|(new, _)| new as usize)
        .minmax()
        .into_option())
}

impl ScriptedNest {
    /// Permutes every nest that has the levels.
    pub fn permute_all(&mut self, order: &[i64]) -> Result<()> {
        let (moved, deepest) =
            (moved_levels(order)?, order.iter().max().map_or(0, |deepest| *deepest as usize));
        self.in_nests_of_depth(deepest, 1)?;
        let Some((first, last)) = moved else { return Ok(()) };
        self.permute_fragments(&self.in_nests_of_depth(last, first)?, order, first, last)
    }

    /// In every nest that has a level for each row, the indices become the product of `matrix` and the
    /// old ones. One more entry in a row is added as a constant.
    pub fn nonsingular(&mut self, matrix: &[Vec<i64>]) -> Result<()> {
        let (ctx, size) = (self.ctx(), matrix.len());
        if matrix.iter().any(|row| !(size..=size + 1).contains(&row.len())) {
            return Err(Refusal::NotSquare(size));
        }
        let (members, space) = (self.in_nests_of_depth(size, 1)?, ctx.set_space(0, size));
        let products = matrix.iter().map(|row| {
            Linear { dims: row[..size].to_vec(), ..Linear::default() }.to_pw_aff(&ctx, &space)
        });
        if !space.universe().map_by(&products.collect_vec()).is_injective()? {
            return Err(Refusal::Singular);
        }
        (2..=size).try_for_each(|level| self.sink(&members, 1, level))?;
        for member in members {
            let fragment = &mut self.fragments[member];
            let new_level = |row: &Vec<i64>| {
                let constant = ctx.val(row.get(size).copied().unwrap_or(0));
                Level::plain(
                    fragment.combination(&ctx, &row[..size]).map(|sum| sum.add_constant(&constant)),
                )
            };
            let levels = matrix.iter().map(new_level).collect_vec();
            fragment.levels.splice(..size, levels);
        }
        self.finish_step()
    }

    /// The positions of all that shares a loop at `level` with a statement inside `depth` loops or more.
    fn in_nests_of_depth(&self, depth: usize, level: usize) -> Result<Vec<usize>> {
        let is_deep = |fragment: &&Fragment| {
            fragment.number.is_some() && fragment.datacopy().is_none() && fragment.depth() >= depth
        };
        match &self.fragments.iter().filter(is_deep).collect_vec()[..] {
            [] => Err(Refusal::TooShallow(depth)),
            deep => Ok(self.sharing_a_loop_with(deep, level)),
        }
    }

    /// Permutes the listed statements. They first leave the loops that they share with others.
    pub fn permute_listed(&mut self, numbers: &[i64], order: &[i64]) -> Result<()> {
        let moved = moved_levels(order)?;
        let members =
            self.listed_fragments(numbers, moved.map_or(order[0], |(first, _)| first as i64))?;
        let Some((first, last)) = moved else { return Ok(()) };
        self.regroup(first, &members, |_| 0);
        self.permute_fragments(&members, order, first, last)
    }

    /// Permutes all that is in the loop at `level` around a statement.
    pub fn permute_inside(&mut self, number: i64, level: i64, order: &[i64]) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        match moved_levels(order)? {
            Some((moved, _)) if moved < level => Err(Refusal::OrderOutside { moved, level }),
            Some((first, last)) => {
                let deep = self
                    .fragments
                    .iter()
                    .filter(|fragment| fragment.shares(&anchor, level) && fragment.depth() >= last)
                    .collect_vec();
                let members = self.sharing_a_loop_with(&deep, first);
                self.permute_fragments(&members, order, first, last)
            }
            None => Ok(()),
        }
    }

    /// The positions of the fragments that are in one loop at `level` with any of `anchors`.
    fn sharing_a_loop_with(&self, anchors: &[&Fragment], level: usize) -> Vec<usize> {
        let shares =
            |fragment: &Fragment| anchors.iter().any(|anchor| fragment.shares(anchor, level));
        self.fragments.iter().positions(shares).collect()
    }

    /// Permutes the levels from `first` to `last`, after sinking the members that lack some of them.
    fn permute_fragments(
        &mut self,
        members: &[usize],
        order: &[i64],
        first: usize,
        last: usize,
    ) -> Result<()> {
        if members.iter().all(|member| self.fragments[*member].depth() < last) {
            return Err(Refusal::TooShallow(last));
        }
        (first + 1..=last).try_for_each(|level| self.sink(members, first, level))?;
        let least = order.iter().min().map_or(1, |least| *least as usize);
        for member in members {
            let levels = &mut self.fragments[*member].levels;
            let permuted = order[first - least..=last - least]
                .iter()
                .map(|old| levels[*old as usize - 1].clone())
                .collect_vec();
            levels.splice(first - 1..last, permuted);
        }
        self.finish_step()
    }

    /// Code sinking, which makes an imperfect nest perfect. Each of `members` that has no loop at
    /// `level` gets one of a single iteration. That is the first iteration of the nearest loop if
    /// the member stands before that loop, and otherwise the last. The nearest loop must share at
    /// least `shared` levels with the member.
    fn sink(&mut self, members: &[usize], shared: usize, level: usize) -> Result<()> {
        let (deep, shallow): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|member| self.fragments[**member].depth() >= level);
        let mut beside = vec![];
        for member in shallow {
            let fragment = &self.fragments[member];
            let shared_depth = |neighbour: &usize| {
                (0..level)
                    .rfind(|depth| fragment.shares(&self.fragments[*neighbour], *depth))
                    .unwrap_or(0)
            };
            let nearest = deep
                .iter()
                .filter(|neighbour| shared_depth(neighbour) >= shared)
                .min_by_key(|neighbour| {
                    (std::cmp::Reverse(shared_depth(neighbour)), neighbour.abs_diff(member))
                });
            let nearest = nearest.ok_or(Refusal::TooShallow(level))?;
            let (outer, neighbours) = (
                shared_depth(nearest),
                deep.iter()
                    .copied()
                    .filter(|neighbour| {
                        self.fragments[*neighbour].shares(&self.fragments[*nearest], level)
                    })
                    .collect_vec(),
            );
            let range = self.range(&neighbours, outer, level)?;
            let index = if member < *nearest {
                range.first()?
            } else {
                range.last()?.max(&range.first()?).coalesce()
            };
            let value = fragment.substitute(&index, outer);
            self.fragments[member].levels.push(Level::plain(value));
            self.fragments[member].places.push(0);
            beside.extend((outer == level - 1).then_some((*nearest, member)));
        }
        if self.sinking == Sinking::IntoNeighbour {
            self.join_neighbours(&beside, level);
        }
        Ok(())
    }

    /// Each pair has a fragment with a loop at `level`, and a sunk one beside that loop, which joins it.
    fn join_neighbours(&mut self, beside: &[(usize, usize)], level: usize) {
        let by_loop = beside
            .iter()
            .into_group_map_by(|(neighbour, _)| self.inside(&self.fragments[*neighbour], level));
        for (in_loop, pairs) in by_loop {
            let place = self.fragments[in_loop[0]].places[level - 1];
            let sunk = pairs.into_iter().map(|(_, member)| *member);
            self.join(&in_loop.into_iter().chain(sunk).sorted().collect_vec(), level, place);
            self.has_joined = true;
        }
    }
}
