//! The step `datacopy`, which keeps the part of an array that a loop touches in a buffer.
//!
//! ```text
//!                        datacopy(0, 2, 'A')
//! for (i ...)            for (i ...) {
//!   for (j ...)            for (j ...) buffer[j] = A[j][i];    <- fill
//!     A[j][i] *= 2;        for (j ...) buffer[j] *= 2;
//!                          for (j ...) A[j][i] = buffer[j];    <- drain
//!                        }
//! ```
//!
//! The fill and the drain are fragments too, so that later steps can reorder their loops.

use super::{Fragment, Level, Refusal, Result, Role, ScriptedNest, TwoForms};
use crate::isl::Dim;
use crate::scop::ArrayId;
use crate::transform::{Cache, Instances, Served};
use itertools::Itertools;

#[derive(Clone, Debug)]
pub struct Datacopy {
    pub array: ArrayId,
    pub served: Served,
    /// The array's dimensions in the order of the buffer's.
    pub layout: Vec<usize>,
    /// How many levels are around it. Its own fragments have a constant for each.
    pub depth: usize,
}

/// The arguments of `datacopy` and `datacopy_privatized`, with the names looked up.
pub struct Copying<'a> {
    /// They must share the loop at `level`. There is at least one.
    pub statements: &'a [i64],
    pub level: i64,
    /// The levels whose iterations should each have a buffer of their own.
    pub privatized: &'a [i64],
    pub array: ArrayId,
    pub served: Served,
    /// The array's dimension that becomes the buffer's last.
    pub fastest: Option<i64>,
}

impl ScriptedNest {
    /// The fragment that identifies a datacopy's loop, the level of that loop, and how many levels are
    /// around the buffer. The buffer goes inside the privatized levels as far as they follow each other
    /// without a gap. Any deeper, it would be filled again in each iteration of a loop that they share.
    fn place_of_copy(&self, copying: &Copying<'_>) -> Result<(Fragment, usize, usize)> {
        let Copying { statements, level, privatized, .. } = *copying;
        let (anchor, first) = self.anchor(statements[0], level)?;
        if anchor.datacopy().is_some() {
            return Err(Refusal::NotOwnLoop(statements[0], anchor.depth()));
        }
        for number in statements {
            if !self.anchor(*number, level)?.0.shares(&anchor, first) {
                return Err(Refusal::NotInOneLoop(first));
            }
        }
        if !std::iter::once(&(level - 1))
            .chain(privatized)
            .is_sorted_by(|outer, inner| outer < inner)
        {
            return Err(Refusal::PrivatizedLevels(first));
        }
        privatized.iter().try_for_each(|private| self.anchor(statements[0], *private).map(drop))?;
        match (level..).zip(privatized).take_while(|(next, private)| next == *private).last() {
            Some((innermost, _)) => {
                let (anchor, innermost) = self.anchor(statements[0], innermost)?;
                Ok((anchor, innermost, innermost))
            }
            None => Ok((anchor, first, first - 1)),
        }
    }

    /// Keeps what a loop touches of an array in a buffer.
    pub fn datacopy(&mut self, copying: Copying<'_>) -> Result<()> {
        let (anchor, level, depth) = self.place_of_copy(&copying)?;
        let Copying { array, served, fastest, .. } = copying;
        let (members, name) = (self.inside(&anchor, level), self.scop()[array].source_name.clone());
        let instances: Instances = members
            .iter()
            .map(|member| self.fragments[*member].statement)
            .map(|id| (id, self.scop()[id].domain.clone()))
            .collect();
        let footprints = Cache::footprints(self.scop(), array, &served, &instances);
        let footprint = footprints
            .iter()
            .flatten()
            .next()
            .ok_or(Refusal::Untouched { array: name.clone(), level })?;
        let mut layout = (0..footprint.dim(Dim::Out)?).collect_vec();
        if let Some(dimension) = fastest {
            let position = layout.iter().position(|candidate| *candidate as i64 == dimension);
            let position = position.ok_or(Refusal::NoDimension {
                array: name,
                dimension,
                last: layout.len().saturating_sub(1),
            })?;
            layout[position..].rotate_left(1);
        }
        let copy = self.datacopies.len();
        members.iter().for_each(|member| self.fragments[*member].datacopies.push((depth, copy)));
        for (elements, role) in footprints.into_iter().zip([Role::Fill(copy), Role::Drain(copy)]) {
            let Some(instances) = elements else { continue };
            let indices = (0..layout.len())
                .map(|dimension| instances.space().variable(dimension))
                .collect_vec();
            let around = vec![instances.space().universe().constant(&self.ctx().val(0)); depth];
            let levels = around
                .into_iter()
                .chain(layout.iter().map(|dimension| indices[*dimension].clone()))
                .map(|value| Level::plain(TwoForms::same(value)))
                .collect_vec();
            let mut places = vec![0; levels.len() + 1];
            places[0] =
                self.fragments.iter().map(|fragment| fragment.places[0] + 1).max().unwrap_or(0);
            let fragment = Fragment::new(Cache::ELEMENTS, role, instances, indices, levels, places);
            self.fragments.push(Fragment { number: Some(self.statement_count), ..fragment });
            self.statement_count += 1;
        }
        self.datacopies.push(Datacopy { array, served, layout, depth });
        self.finish_step()
    }

    /// Called once a new loop has been put around `anchor`, inside `outer` others. The fills and
    /// drains that are now inside that loop get one more level too.
    pub(super) fn deepen_datacopies(&mut self, anchor: &Fragment, outer: usize) {
        let ctx = self.ctx();
        let marks = self
            .fragments
            .iter()
            .filter(|fragment| fragment.shares(anchor, outer + 1))
            .flat_map(|fragment| &fragment.datacopies);
        for (depth, copy) in marks.copied().unique().collect_vec() {
            if depth > self.datacopies[copy].depth {
                self.datacopies[copy].depth += 1;
                for fragment in
                    self.fragments.iter_mut().filter(|fragment| fragment.datacopy() == Some(copy))
                {
                    fragment.levels.insert(outer, Level::plain(fragment.constant(&ctx, 0)));
                    fragment.places.insert(outer + 1, 0);
                }
            }
        }
    }
}
