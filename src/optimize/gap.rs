//! Splits a perfect nest whose instances lie on both sides of a gap.
//!
//! ```text
//! for i: for j: if (j != i) S;  =>  for i: for j < i: S;  for i: for j > i: S;
//! ```
//!
//! A register block covers one convex part of the domain, and leaves the rest to plain loops. That suits a thin
//! border, but here the rest would be half of the nest.

use super::problem::{Piece, Problem};
use super::view::View;
use crate::isl::{Result, Set};
use itertools::Itertools;
use std::rc::Rc;

impl Problem<'_> {
    /// The two sides in a legal order, if there is one, and if neither side is a mere border.
    pub fn sides_of_gap(&self) -> Result<Option<[Self; 2]>> {
        let Some([one, other]) = self.convex_halves()? else { return Ok(None) };
        let order = if self.leads_back(&one, &other)? { [other, one] } else { [one, other] };
        if self.leads_back(&order[0], &order[1])? {
            return Ok(None);
        }
        let [first, second] = order.map(|side| {
            let half = |piece: &Piece| {
                let (mut half, side) = (
                    piece.part(piece.instances.intersect(&self.of_piece(&side, piece)).coalesce()),
                    self.of_piece(&side, piece),
                );
                half.volume.runs /= 2.0;
                half.volume.view = Rc::new(View::with_regular(&piece.view, side));
                half
            };
            self.split(self.pieces.iter().map(half).enumerate().collect())
        });
        Ok(Some([first?, second?]))
    }

    /// Whether a dependence leads from the `second` side to the `first`.
    fn leads_back(&self, first: &Set, second: &Set) -> Result<bool> {
        let mut back = self.edges.iter().filter(|edge| edge.ordered).map(|edge| {
            let from_second =
                edge.pairs.intersect_domain(&self.of_piece(second, &self.pieces[edge.from]));
            from_second.intersect_range(&self.of_piece(first, &self.pieces[edge.to])).is_empty()
        });
        back.fold_ok(false, |any, is_empty| any || !is_empty)
    }

    fn convex_halves(&self) -> Result<Option<[Set; 2]>> {
        let domain = &self.scop[self.pieces[0].id].domain;
        if domain.piece_count()? == 1
            || self.is_remainder
            || self.references().any(|access| access.border_dims != 0)
        {
            return Ok(None);
        }
        let parts = domain.without_parameter_conditions()?.pieces()?;
        let Some([one, other]) = parts.iter().map(|part| part.to_set()).collect_array() else {
            return Ok(None);
        };
        let sides = [one.clone(), other.subtract(&one).coalesce()];
        for side in &sides {
            if side
                .convex_bounds()?
                .is_none_or(|bounds| bounds.iter().any(|bound| bound.is_equality))
            {
                return Ok(None);
            }
        }
        Ok(self.has_one_domain()?.then_some(sides))
    }
}
