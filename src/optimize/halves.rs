//! Candidates for a nest whose instances lie on both sides of a gap, as under `if (j != i)`.
//!
//! A register block needs convex bounds, and takes whatever lies outside them for a thin border.

use super::problem::{Piece, Problem};
use super::search::{Candidate, Search};
use crate::isl::{Result, Set};
use itertools::Itertools;

impl Search<'_> {
    /// The best orders of both halves of a perfect nest, one after the other.
    pub fn by_halves(&self, problem: &Problem<'_>, sides: [Set; 2]) -> Result<Option<Candidate>> {
        let own = |side: &Set, piece: &Piece| {
            side.set_tuple_id(&problem.scop.ctx.id(&problem.scop[piece.id].name))
        };
        let leads_back = |[first, second]: [&Set; 2]| {
            let mut back = problem.edges.iter().filter(|edge| edge.ordered).map(|edge| {
                edge.pairs
                    .intersect_domain(&own(second, &problem.pieces[edge.from]))
                    .intersect_range(&own(first, &problem.pieces[edge.to]))
                    .is_empty()
            });
            back.fold_ok(false, |any, is_empty| any || !is_empty)
        };
        let [one, other] = sides.each_ref();
        let order = if leads_back([one, other])? { [other, one] } else { [one, other] };
        if leads_back(order)? {
            return Ok(None);
        }
        let mut parts = vec![];
        for side in order {
            let half = |piece: &Piece| Piece {
                instances: piece.instances.intersect(&own(side, piece)).coalesce(),
                is_split: true,
                runs: piece.runs / 2.0,
                ..piece.clone()
            };
            let half = problem.split(problem.pieces.iter().map(half).enumerate().collect())?;
            let mut views = problem.views.to_vec();
            for piece in &problem.pieces {
                views[piece.id.0].regular = own(side, piece);
            }
            let Some(found) = self.convex(&Problem { views: &views, ..half.clone() })? else {
                return Ok(None);
            };
            parts.push((half, found));
        }
        let parts = parts.iter().map(|(half, found)| (half, found.clone())).collect();
        Ok(Some(Candidate::sequence(parts).after("split the nest at its gap".to_owned())))
    }
}

impl Problem<'_> {
    /// The two convex parts of a perfect nest's domain, if neither is a mere border.
    pub fn halves(&self) -> Result<Option<[Set; 2]>> {
        let mut references = self.pieces.iter().flat_map(|piece| &self.view(piece).references);
        let domain = &self.scop[self.pieces[0].id].domain;
        if domain.piece_count()? == 1 || self.is_remainder || references.any(|each| each.bends != 0)
        {
            return Ok(None);
        }
        let parts = domain.without_parameter_conditions()?.pieces()?;
        let Some([one, other]) = parts.iter().map(|part| part.to_set()).collect_array() else {
            return Ok(None);
        };
        let sides = [one.clone(), other.subtract(&one).coalesce()];
        for side in &sides {
            let bounds = side.convex_bounds()?;
            if bounds.is_none_or(|bounds| bounds.iter().any(|bound| bound.is_equality)) {
                return Ok(None);
            }
        }
        Ok(self.has_one_domain()?.then_some(sides))
    }
}
