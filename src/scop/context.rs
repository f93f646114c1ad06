//! The sets of parameter values for which the model holds, and for which it does not.
//!
//! Take the context `0 <= n <= 1000`, and an assumption that fails for `n > 100`. The *invalid*
//! context is then `n > 100`, and the *valid* context is `0 <= n <= 100`.

use super::{Assumption, Op, PARAMETER_LIMIT, Scop};
use crate::isl::{self, Set};

impl Scop {
    /// The parameters for which an affine assumption fails.
    pub fn invalid_context(&self) -> Set {
        let avoided = self.assumptions.iter().filter_map(Assumption::avoided);
        avoided.fold(self.context.space().empty(), |invalid, set| invalid.union(set)).coalesce()
    }

    /// The parameters for which the affine assumptions hold, or a convex superset of them.
    pub fn valid_context(&self) -> isl::Result<Set> {
        // Bounds such as the limits of integer types slow down every isl operation that meets them.
        // Those near 2^63 tell nothing useful, so they are always dropped. The others can only
        // simplify statements that have large numbers themselves, so they stay only for those.
        let moderate = self.has_large_numbers()?.then(|| self.moderate_context());
        let mut valid = match moderate {
            Some(_) => self.context.gist(&self.moderate_parameters()),
            None => self.context.without_large_bounds()?,
        };
        for avoided in self.assumptions.iter().filter_map(Assumption::avoided) {
            for piece in avoided.pieces()?.iter().map(|piece| piece.to_set()) {
                let is_extreme = match &moderate {
                    Some(moderate) => piece.is_disjoint(moderate)?,
                    None => piece.has_large_numbers()?,
                };
                if is_extreme {
                    continue;
                }
                // The set stays convex only if the cut is a half-space. Counting its constraints is
                // far cheaper than subtracting it and looking at what is left.
                let cut = piece.gist(&valid);
                let bounds = cut.pieces()?.first().map(|first| first.constraints()).transpose()?;
                if bounds.flatten().is_none_or(|bounds| bounds.len() <= 1) {
                    let narrower = valid.subtract(&cut).coalesce();
                    valid = if narrower.piece_count()? <= 1 { narrower } else { valid };
                }
            }
        }
        Ok(valid)
    }

    /// Whether a statement depends on where an index wraps, or on some other large number.
    fn has_large_numbers(&self) -> isl::Result<bool> {
        let mut sets = self.statements.iter().flat_map(|statement| {
            let tests = statement.body.iter().filter_map(|operation| match &operation.op {
                Op::Within(set) => Some(set.clone()),
                _ => None,
            });
            let accesses = statement.accesses.iter().map(|access| access.relation.wrap());
            [statement.domain.clone()].into_iter().chain(tests).chain(accesses)
        });
        sets.try_fold(false, |found, set| Ok(found || set.has_large_numbers()?))
    }

    /// The context, with no parameter beyond [`PARAMETER_LIMIT`].
    pub fn moderate_context(&self) -> Set {
        self.context.intersect(&self.moderate_parameters())
    }

    /// The parameters that all lie within ±[`PARAMETER_LIMIT`].
    fn moderate_parameters(&self) -> Set {
        let (everything, limit) = (self.ctx.everything(), self.ctx.val(PARAMETER_LIMIT));
        self.parameters.iter().fold(self.context.space().universe(), |known, parameter| {
            let value = everything.parameter(&self.ctx.id(&parameter.name));
            known
                .intersect(&value.add_constant(&limit).nonnegative())
                .intersect(&value.neg().add_constant(&limit).nonnegative())
        })
    }

    /// Explains why the guard can never pass. It applies the assumptions in order, and describes
    /// the one that rules out the last parameters for which a loop runs.
    pub fn first_failing_assumption(&self) -> isl::Result<&'static str> {
        let looping = self.statements.iter().filter(|statement| statement.depth() > 0);
        let mut remaining = looping
            .fold(self.context.space().empty(), |running, statement| {
                running.union(&statement.domain.params())
            })
            .intersect(&self.context);
        for assumption in &self.assumptions {
            remaining = assumption
                .avoided()
                .map_or(remaining.clone(), |avoided| remaining.subtract(avoided).coalesce());
            if remaining.is_empty()? {
                return Ok(assumption.kind.reason());
            }
        }
        Ok("the loops run")
    }
}
