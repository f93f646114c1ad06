//! The steps that change indices, and those that join and separate loops.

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
        let selected = |piece: &Fragment| piece.number.is_some() && piece.datacopy().is_none();
        if !self.pieces.iter().any(|piece| selected(piece) && piece.depth() >= deepest) {
            return Err(Refusal::TooShallow(deepest));
        }
        let Some((first, last)) = moved else { return Ok(()) };
        let deep = self
            .pieces
            .iter()
            .filter(|piece| selected(piece) && piece.depth() >= last)
            .collect_vec();
        let members = self
            .pieces
            .iter()
            .positions(|piece| deep.iter().any(|other| piece.shares(other, first)))
            .collect_vec();
        self.permute_pieces(&members, order, first, last)
    }

    /// Permutes the listed statements. They first leave the loops that they share with others.
    pub fn permute_listed(&mut self, numbers: &[i64], order: &[i64]) -> Result<()> {
        let moved = moved_levels(order)?;
        let members = self.listed(numbers, moved.map_or(order[0], |(first, _)| first as i64))?;
        let Some((first, last)) = moved else { return Ok(()) };
        self.regroup(first, &members, |_| 0);
        self.permute_pieces(&members, order, first, last)
    }

    /// Permutes all that is in the loop at `level` around a statement.
    pub fn permute_inside(&mut self, number: i64, level: i64, order: &[i64]) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        match moved_levels(order)? {
            Some((moved, _)) if moved < level => Err(Refusal::OrderOutside { moved, level }),
            Some((first, last)) => {
                let deep = self
                    .pieces
                    .iter()
                    .filter(|piece| piece.shares(&anchor, level) && piece.depth() >= last)
                    .collect_vec();
                let members = self
                    .pieces
                    .iter()
                    .positions(|piece| deep.iter().any(|other| piece.shares(other, first)))
                    .collect_vec();
                self.permute_pieces(&members, order, first, last)
            }
            None => Ok(()),
        }
    }

    fn permute_pieces(
        &mut self,
        members: &[usize],
        order: &[i64],
        first: usize,
        last: usize,
    ) -> Result<()> {
        if members.iter().all(|at| self.pieces[*at].depth() < last) {
            return Err(Refusal::TooShallow(last));
        }
        (first + 1..=last).try_for_each(|level| self.sink(members, first, level))?;
        let least = order.iter().min().map_or(1, |least| *least as usize);
        for at in members {
            let levels = &mut self.pieces[*at].levels;
            let permuted = order[first - least..=last - least]
                .iter()
                .map(|old| levels[*old as usize - 1].clone())
                .collect_vec();
            levels.splice(first - 1..last, permuted);
        }
        self.settle()
    }

    /// Gives each of `members` that has no loop at `level` one of a single iteration: the first or
    /// the last of the nearest loop, by their order. That loop shares at least `shared` levels with it.
    fn sink(&mut self, members: &[usize], shared: usize, level: usize) -> Result<()> {
        let (deep, shallow): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|at| self.pieces[**at].depth() >= level);
        for at in shallow {
            let piece = &self.pieces[at];
            let common = |other: &usize| {
                (0..level).rfind(|depth| piece.shares(&self.pieces[*other], *depth)).unwrap_or(0)
            };
            let nearest = deep
                .iter()
                .filter(|other| common(other) >= shared)
                .min_by_key(|other| (std::cmp::Reverse(common(other)), other.abs_diff(at)));
            let nearest = nearest.ok_or(Refusal::TooShallow(level))?;
            let (outer, neighbours) = (
                common(nearest),
                deep.iter()
                    .copied()
                    .filter(|other| self.pieces[*other].shares(&self.pieces[*nearest], level))
                    .collect_vec(),
            );
            let range = self.range(&neighbours, outer, level)?;
            let index = if at < *nearest {
                range.first()?
            } else {
                range.last()?.max(&range.first()?).coalesce()
            };
            let value = piece.substitute(&index, outer);
            self.pieces[at].levels.push(Level::plain(value));
            self.pieces[at].places.push(0);
        }
        Ok(())
    }

    /// The index at `level` becomes the sum of each level's index times its factor.
    pub fn skew(&mut self, numbers: &[i64], level: i64, factors: &[i64]) -> Result<()> {
        let (ctx, deepest) =
            (self.ctx(), factors.iter().rposition(|factor| *factor != 0).map_or(1, |at| at + 1));
        self.listed(numbers, deepest as i64)?;
        for at in self.listed(numbers, level)? {
            let piece = &mut self.pieces[at];
            let terms = piece.levels.iter().zip(factors).filter(|(_, factor)| **factor != 0);
            let sum = terms.fold(piece.constant(&ctx, 0), |sum, (each, factor)| {
                sum.with(&each.value, |sum, value| sum.add(&value.scale(&ctx.val(*factor))))
            });
            piece.levels[level as usize - 1] = Level::plain(sum);
            let indices =
                piece.values(piece.depth()).chain(piece.jams.iter().map(|(_, copy)| &copy.exact));
            if factors.get(level as usize - 1).is_none_or(|own| *own == 0)
                && !piece.instances.map_by(indices).is_injective()?
            {
                return Err(Refusal::Collapses(level as usize));
            }
        }
        Ok(())
    }

    pub fn shift(&mut self, numbers: &[i64], level: i64, amount: i64) -> Result<()> {
        let amount = self.ctx().val(amount);
        for at in self.listed(numbers, level)? {
            let own = &mut self.pieces[at].levels[level as usize - 1];
            for value in own.steps.iter_mut().map(|steps| &mut steps.base).chain([&mut own.value]) {
                *value = value.map(|value| value.add_constant(&amount));
            }
        }
        Ok(())
    }

    pub fn reverse(&mut self, numbers: &[i64], level: i64) -> Result<()> {
        for at in self.listed(numbers, level)? {
            let own = &mut self.pieces[at].levels[level as usize - 1];
            *own = Level::plain(own.value.map(PwAff::neg));
        }
        Ok(())
    }

    /// Joins the statements' loops at `level`. What lies between them goes after, unless they need it.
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
            .pieces
            .iter()
            .positions(|piece| anchors.iter().any(|(anchor, _)| piece.shares(anchor, level)))
            .collect_vec();
        let between =
            (joined[0]..joined[joined.len() - 1]).filter(|at| !joined.contains(at)).collect_vec();
        let feeds = |from: &usize, to: &usize| {
            let ends = (self.pieces[*from].statement, self.pieces[*to].statement);
            from < to
                && self
                    .start
                    .dependences()
                    .iter()
                    .any(|dependence| (dependence.source, dependence.sink) == ends)
        };
        let needed = between.iter().cartesian_product(&joined).any(|(from, to)| feeds(from, to));
        let place = self.pieces[if needed { joined[joined.len() - 1] } else { joined[0] }].places
            [level - 1];
        let inner = joined
            .iter()
            .map(|at| self.pieces[*at].places[level - 1..=level].to_vec())
            .collect_vec();
        for (at, own) in joined.iter().zip(&inner) {
            self.pieces[*at].places[level - 1..=level]
                .copy_from_slice(&[place, inner.partition_point(|other| other < own)]);
        }
        self.settle()
    }

    /// Gives each listed statement a loop of its own at `level`.
    pub fn distribute(&mut self, numbers: &[i64], level: i64) -> Result<()> {
        let members = self.listed(numbers, level)?;
        if !members.is_empty() {
            self.regroup(level as usize, &members, |piece| piece.number.unwrap_or(0));
        }
        self.settle()
    }

    /// Cuts the loops at `level` that hold any of `members` wherever neighbouring statements differ in
    /// being members, or in their `kind`. Scalars stay with their stores.
    fn regroup(&mut self, level: usize, members: &[usize], kind: impl Fn(&Fragment) -> usize) {
        let mut ranks = vec![0; self.pieces.len()];
        for member in members {
            let inside = self.inside(&self.pieces[*member], level);
            let leader = |at: &usize| {
                let family = inside
                    .iter()
                    .filter(|other| self.pieces[**other].number == self.pieces[*at].number);
                *family.min_by_key(|other| self.pieces[**other].role == Role::Scalar).unwrap_or(at)
            };
            let runs = inside
                .iter()
                .sorted_by_key(|at| leader(at))
                .chunk_by(|at| members.contains(at).then(|| kind(&self.pieces[**at])));
            for (rank, (_, run)) in runs.into_iter().enumerate() {
                run.for_each(|at| ranks[*at] = rank);
            }
        }
        self.separate(level, |at| ranks[at]);
    }
}
