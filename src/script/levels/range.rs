//! The bounds of a level's index, as functions of the indices of levels around it.

use super::{Fragment, ScriptedNest};
use crate::isl::{self, Ctx, Dim, PwAff, Set};
use itertools::Itertools;

/// A bound of one loop may be moved this far so that it also covers a sibling loop. A bound that
/// has to move further would hold only because a parameter's type is finite.
const MAX_RELAXATION: i64 = 1 << 12;

/// The values that one level's index takes, for each value of the outer indices.
pub(super) struct Range {
    /// Each point has the indices of the `outer` levels, and then the index in question.
    points: Set,
    context: Set,
    outer: usize,
    ctx: Ctx,
}

impl ScriptedNest {
    /// The range of `level` over those of `members` that have it, inside the first `outer` levels.
    pub(super) fn range(
        &self,
        members: &[usize],
        outer: usize,
        level: usize,
    ) -> isl::Result<Range> {
        let reaching = members
            .iter()
            .map(|at| &self.fragments[*at])
            .filter(|fragment| fragment.depth() >= level);
        let points = |fragment: &Fragment| {
            fragment
                .instances
                .map_by(fragment.values(outer).chain([&fragment.levels[level - 1].value.exact]))
                .range()
        };
        let points = reaching
            .map(points)
            .reduce(|so_far, next| so_far.union(&next))
            .ok_or(isl::Error)?
            .coalesce();
        Ok(Range { points, context: self.scop().context.clone(), outer, ctx: self.ctx() })
    }
}

impl Range {
    fn index(&self) -> PwAff {
        self.points.space().variable(self.outer)
    }

    fn known_points(&self) -> Set {
        self.points.intersect_params(&self.context)
    }

    /// The range of the negated index, whose lower bounds give this range's upper bounds.
    fn mirrored(&self) -> Range {
        let space = self.points.space();
        let mirror = (0..self.outer)
            .map(|depth| space.variable(depth))
            .chain([self.index().neg()])
            .collect_vec();
        Range {
            points: self.points.map_by(&mirror).range(),
            context: self.context.clone(),
            outer: self.outer,
            ctx: self.ctx.clone(),
        }
    }

    /// For each convex piece, its lower bounds.
    fn bounds_by_piece(&self) -> isl::Result<Vec<Vec<PwAff>>> {
        let mut by_piece = vec![];
        for piece in self.points.compute_divs().pieces()? {
            let mut bounds = piece.lower_bounds(&self.ctx)?;
            for rational in piece.to_set().remove_divs().pieces()? {
                bounds.extend(rational.lower_bounds(&self.ctx)?);
            }
            by_piece.push(bounds);
        }
        Ok(by_piece)
    }

    /// The lower bounds that hold throughout, without those that another implies. The simplest come first.
    pub fn lower_bounds(&self) -> isl::Result<Vec<PwAff>> {
        let (points, mut valid) = (self.known_points(), vec![]);
        for bound in self.bounds_by_piece()?.into_iter().flatten() {
            let slack = self
                .index()
                .sub(&bound.add_dims(Dim::In, 1))
                .intersect_domain(&points)
                .min_val()
                .to_i64()?;
            if let Some(slack) = slack.filter(|slack| *slack > -MAX_RELAXATION) {
                let bound = bound.add_constant(&self.ctx.val(slack.min(0)));
                valid.push((cost(&bound)?, bound));
            }
        }
        valid.sort_by_key(|(cost, _)| *cost);
        let around = points.project_out(Dim::Out, self.outer, 1);
        let mut kept: Vec<PwAff> = vec![];
        for (_, bound) in valid {
            let implies = |strong: &PwAff, weak: &PwAff| around.is_subset(&strong.ge(weak));
            let is_implied = (kept.iter().map(|earlier| implies(earlier, &bound)))
                .process_results(|mut answers| answers.any(|implied| implied))?;
            if !is_implied {
                kept.retain(|earlier| implies(&bound, earlier) != Ok(true));
                kept.push(bound);
            }
        }
        Ok(kept)
    }

    pub fn upper_bounds(&self) -> isl::Result<Vec<PwAff>> {
        Ok(self.mirrored().lower_bounds()?.iter().map(PwAff::neg).collect())
    }

    /// The first index. It is defined everywhere, also where the loop is empty.
    pub fn first(&self) -> isl::Result<PwAff> {
        let tightest = |bounds: Vec<PwAff>| bounds.into_iter().reduce(|most, next| most.max(&next));
        let common = tightest(self.lower_bounds()?);
        let least = match &common {
            Some(common) if self.points.piece_count()? == 1 || self.is_reached(common)? => {
                return Ok(common.coalesce());
            }
            _ => self
                .bounds_by_piece()?
                .into_iter()
                .filter_map(tightest)
                .reduce(|least, next| least.min(&next)),
        };
        Ok(least.ok_or(isl::Error)?.coalesce())
    }

    pub fn last(&self) -> isl::Result<PwAff> {
        Ok(self.mirrored().first()?.neg())
    }

    /// Whether the index takes the value `bound` wherever the loop runs at all.
    fn is_reached(&self, bound: &PwAff) -> isl::Result<bool> {
        let (points, around) =
            (self.known_points(), |set: &Set| set.project_out(Dim::Out, self.outer, 1));
        around(&points)
            .is_subset(&around(&points.intersect(&self.index().eq(&bound.add_dims(Dim::In, 1)))))
    }

    /// The distance from one index to the next.
    pub fn stride(&self) -> isl::Result<i64> {
        Ok(self.points.stride(self.outer).integer()?.max(1))
    }

    /// The greatest distance from `first` to an index, if it is a constant.
    pub fn width(&self, first: &PwAff) -> isl::Result<Option<i64>> {
        let most = |points: &Set| {
            self.index()
                .sub(&first.add_dims(Dim::In, 1))
                .intersect_domain(points)
                .max_val()
                .to_i64()
        };
        Ok(most(&self.points)?
            .or(most(&self.known_points())?.filter(|most| *most < MAX_RELAXATION)))
    }
}

/// A score by which the simplest bound is chosen: 5 for each index in it, 2 for each parameter, and
/// 15 for a division.
pub(super) fn cost(bound: &PwAff) -> isl::Result<usize> {
    let count = |dim: Dim| {
        (0..bound.dim(dim)?)
            .map(|at| bound.involves_dims(dim, at, 1).map(usize::from))
            .sum::<isl::Result<usize>>()
    };
    Ok(5 * count(Dim::In)?
        + 2 * count(Dim::Param)?
        + if bound.linear()?.is_none() { 15 } else { 0 })
}
