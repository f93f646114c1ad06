//! Datacopies. The loops that copy are pieces too, so that later steps can reorder them.

use super::{Both, Fragment, Level, Refusal, Result, Role, ScriptedNest};
use crate::isl::Dim;
use crate::scop::ArrayId;
use crate::transform::{Cache, Instances};
use itertools::Itertools;

#[derive(Clone, Debug)]
pub struct Datacopy {
    pub array: ArrayId,
    /// The array's dimensions in the order of the buffer's.
    pub layout: Vec<usize>,
    /// How many levels are around it. Its own pieces have a constant for each.
    pub depth: usize,
}

impl ScriptedNest {
    /// Keeps what the loop at `level` touches of `array` in a buffer, whose last dimension is `fastest`.
    pub fn datacopy(
        &mut self,
        number: i64,
        level: i64,
        array: ArrayId,
        fastest: Option<i64>,
    ) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        if anchor.datacopy().is_some() {
            return Err(Refusal::NotOwnLoop(number, anchor.depth()));
        }
        let (members, name) = (self.inside(&anchor, level), self.scop()[array].source_name.clone());
        let instances: Instances = members
            .iter()
            .map(|at| self.pieces[*at].statement)
            .map(|id| (id, self.scop()[id].domain.clone()))
            .collect();
        let footprints = Cache::footprints(self.scop(), array, &instances);
        let any = footprints
            .iter()
            .flatten()
            .next()
            .ok_or(Refusal::Untouched { array: name.clone(), level })?;
        let mut layout = (0..any.dim(Dim::Out)?).collect_vec();
        if let Some(dimension) = fastest {
            let at = layout.iter().position(|each| *each as i64 == dimension);
            let at = at.ok_or(Refusal::NoDimension {
                array: name,
                dimension,
                last: layout.len().saturating_sub(1),
            })?;
            layout[at..].rotate_left(1);
        }
        let copy = self.datacopies.len();
        members.iter().for_each(|at| self.pieces[*at].copies.push((level - 1, copy)));
        for (elements, role) in footprints.into_iter().zip([Role::Fill(copy), Role::Drain(copy)]) {
            let Some(instances) = elements else { continue };
            let indices = (0..layout.len()).map(|at| instances.space().variable(at)).collect_vec();
            let around = vec![instances.space().universe().constant(&self.ctx().val(0)); level - 1];
            let levels = around
                .into_iter()
                .chain(layout.iter().map(|at| indices[*at].clone()))
                .map(|value| Level::plain(Both::same(value)))
                .collect_vec();
            let mut places = vec![0; levels.len() + 1];
            places[0] = self.pieces.iter().map(|piece| piece.places[0] + 1).max().unwrap_or(0);
            let piece = Fragment::new(Cache::ELEMENTS, role, instances, indices, levels, places);
            self.pieces.push(Fragment { number: Some(self.numbers), ..piece });
            self.numbers += 1;
        }
        self.datacopies.push(Datacopy { array, layout, depth: level - 1 });
        self.settle()
    }

    /// Keeps the levels of copying statements in step, once a loop is put around `anchor` inside `outer` others.
    pub(super) fn deepen_datacopies(&mut self, anchor: &Fragment, outer: usize) {
        let ctx = self.ctx();
        let marks = self
            .pieces
            .iter()
            .filter(|piece| piece.shares(anchor, outer + 1))
            .flat_map(|piece| &piece.copies);
        for (depth, copy) in marks.copied().unique().collect_vec() {
            if depth > self.datacopies[copy].depth {
                self.datacopies[copy].depth += 1;
                for piece in self.pieces.iter_mut().filter(|piece| piece.datacopy() == Some(copy)) {
                    piece.levels.insert(outer, Level::plain(piece.constant(&ctx, 0)));
                    piece.places.insert(outer + 1, 0);
                }
            }
        }
    }
}
