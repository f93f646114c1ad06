//! The steps that change indices, and those that join and separate loops.
//!
//! ```text
//! source:                 for (i) for (j) s0(i, j);
//! permute([2, 1]):        for (j) for (i) s0(i, j);
//! skew([0], 2, [1, 1]):   for (i) for (k) s0(i, k - i);
//!
//! source:                 for (i) s0(i);  for (i) s1(i);
//! fuse([0, 1], 1):        for (i) { s0(i); s1(i); }          `distribute` undoes this.
//! ```

use super::{Fragment, Level, Refusal, Result, Role, ScriptedNest};
use crate::isl::PwAff;
use itertools::Itertools;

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
        let selected =
            |fragment: &Fragment| fragment.number.is_some() && fragment.datacopy().is_none();
        if !self.fragments.iter().any(|fragment| selected(fragment) && fragment.depth() >= deepest)
        {
            return Err(Refusal::TooShallow(deepest));
        }
        let Some((first, last)) = moved else { return Ok(()) };
        let deep = self
            .fragments
            .iter()
            .filter(|fragment| selected(fragment) && fragment.depth() >= last)
            .collect_vec();
        let members = self.sharing_a_loop_with(&deep, first);
        self.permute_fragments(&members, order, first, last)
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
        }
        Ok(())
    }

    /// The index at `level` becomes the sum of each level's index times its factor.
    pub fn skew(&mut self, numbers: &[i64], level: i64, factors: &[i64]) -> Result<()> {
        let (ctx, deepest) = (
            self.ctx(),
            factors.iter().rposition(|factor| *factor != 0).map_or(1, |depth| depth + 1),
        );
        self.listed_fragments(numbers, deepest as i64)?;
        for member in self.listed_fragments(numbers, level)? {
            let fragment = &mut self.fragments[member];
            let terms = fragment.levels.iter().zip(factors).filter(|(_, factor)| **factor != 0);
            let sum = terms.fold(fragment.constant(&ctx, 0), |sum, (term, factor)| {
                sum.combine(&term.value, |sum, value| sum.add(&value.scale(&ctx.val(*factor))))
            });
            fragment.levels[level as usize - 1] = Level::plain(sum);
            let indices = fragment
                .values(fragment.depth())
                .chain(fragment.unrollings.iter().map(|(_, copy)| &copy.exact));
            if factors.get(level as usize - 1).is_none_or(|factor| *factor == 0)
                && !fragment.instances.map_by(indices).is_injective()?
            {
                return Err(Refusal::Collapses(level as usize));
            }
        }
        Ok(())
    }

    pub fn shift(&mut self, numbers: &[i64], level: i64, amount: i64) -> Result<()> {
        let amount = self.ctx().val(amount);
        for member in self.listed_fragments(numbers, level)? {
            let shifted = &mut self.fragments[member].levels[level as usize - 1];
            for value in shifted
                .reduced
                .iter_mut()
                .map(|reduced| &mut reduced.base)
                .chain([&mut shifted.value])
            {
                *value = value.map(|value| value.add_constant(&amount));
            }
        }
        Ok(())
    }

    pub fn reverse(&mut self, numbers: &[i64], level: i64) -> Result<()> {
        for member in self.listed_fragments(numbers, level)? {
            let reversed = &mut self.fragments[member].levels[level as usize - 1];
            *reversed = Level::plain(reversed.value.map(PwAff::neg));
        }
        Ok(())
    }

    /// Joins the statements' loops at `level`. Code between those loops goes after the joined loop,
    /// or before it if one of the joined statements depends on that code.
    pub fn fuse(&mut self, numbers: &[i64], level: i64) -> Result<()> {
        let anchors =
            numbers.iter().map(|number| self.anchor(*number, level)).collect::<Result<Vec<_>>>()?;
        let Some((first, level)) = anchors.iter().min_by_key(|(anchor, _)| &anchor.places).cloned()
        else {
            return Ok(());
        };
        if let Some(apart) = (1..level)
            .find(|outer| anchors.iter().any(|(anchor, _)| !anchor.shares(&first, *outer)))
        {
            return Err(Refusal::Apart(apart));
        }
        if let Some((copying, _)) = anchors.iter().find(|(anchor, _)| anchor.datacopy().is_some()) {
            return Err(Refusal::NotOwnLoop(copying.number.unwrap_or(0) as i64, copying.depth()));
        }
        let joined = self
            .fragments
            .iter()
            .positions(|fragment| anchors.iter().any(|(anchor, _)| fragment.shares(anchor, level)))
            .collect_vec();
        let between = (joined[0]..joined[joined.len() - 1])
            .filter(|member| !joined.contains(member))
            .collect_vec();
        let feeds = |from: &usize, to: &usize| {
            let ends = (self.fragments[*from].statement, self.fragments[*to].statement);
            from < to
                && self
                    .start
                    .dependences()
                    .iter()
                    .any(|dependence| (dependence.source, dependence.sink) == ends)
        };
        let needed = between.iter().cartesian_product(&joined).any(|(from, to)| feeds(from, to));
        let place = self.fragments[if needed { joined[joined.len() - 1] } else { joined[0] }]
            .places[level - 1];
        let old_order = joined
            .iter()
            .map(|member| self.fragments[*member].places[level - 1..=level].to_vec())
            .collect_vec();
        for (member, old_places) in joined.iter().zip(&old_order) {
            self.fragments[*member].places[level - 1..=level].copy_from_slice(&[
                place,
                old_order.partition_point(|earlier| earlier < old_places),
            ]);
        }
        self.finish_step()
    }

    /// Gives each listed statement a loop of its own at `level`.
    pub fn distribute(&mut self, numbers: &[i64], level: i64) -> Result<()> {
        let members = self.listed_fragments(numbers, level)?;
        if !members.is_empty() {
            self.regroup(level as usize, &members, |fragment| fragment.number.unwrap_or(0));
        }
        self.finish_step()
    }

    /// Cuts the loops at `level` that hold any of `members` wherever neighbouring statements differ in
    /// being members, or in their `kind`. Scalars stay with their stores.
    fn regroup(&mut self, level: usize, members: &[usize], kind: impl Fn(&Fragment) -> usize) {
        let mut ranks = vec![0; self.fragments.len()];
        for anchor in members {
            let inside = self.inside(&self.fragments[*anchor], level);
            let leader = |member: &usize| {
                let same_number = inside.iter().filter(|relative| {
                    self.fragments[**relative].number == self.fragments[*member].number
                });
                *same_number
                    .min_by_key(|relative| self.fragments[**relative].role == Role::Scalar)
                    .unwrap_or(member)
            };
            let runs = inside.iter().sorted_by_key(|member| leader(member)).chunk_by(|member| {
                members.contains(member).then(|| kind(&self.fragments[**member]))
            });
            for (rank, (_, run)) in runs.into_iter().enumerate() {
                run.for_each(|member| ranks[*member] = rank);
            }
        }
        self.separate(level, |member| ranks[member]);
    }
}
