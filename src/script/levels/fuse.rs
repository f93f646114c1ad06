//! The steps that join and separate loops.
//!
//! ```text
//! source:            for (i) s0(i);  for (i) s1(i);
//! fuse([0, 1], 1):   for (i) { s0(i); s1(i); }          `distribute` undoes this.
//! ```

use super::{Fragment, Refusal, Result, Role, ScriptedNest};
use itertools::Itertools;

impl ScriptedNest {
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
        self.join(&joined, level, place);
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
    pub(super) fn regroup(
        &mut self,
        level: usize,
        members: &[usize],
        kind: impl Fn(&Fragment) -> usize,
    ) {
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
