//! The parameters for which plans are made.

use crate::isl::{Result, Set};
use crate::scop::Scop;

/// A loop that cannot be longer than this is the remainder of an unrolled one, and is often empty.
const LONGEST_REMAINDER: i64 = 16;

/// The valid parameters for which the deepest loops run at all, such as `n >= 3` for
/// `for (i = 1; i < n - 1; i++)`. Leaving out the others spares isl the special cases of empty loops, where there
/// is little to gain anyway.
pub fn running_context(scop: &Scop) -> Result<Set> {
    let mut context = scop.valid_context()?;
    for statement in scop.statements.iter().filter(|statement| statement.depth() == scop.depth()) {
        let mut sizes = vec![];
        for piece in statement.domain.pieces()? {
            let on_loops = piece
                .constraints()?
                .unwrap_or_default()
                .into_iter()
                .filter(|bound| bound.function.dims.iter().any(|factor| *factor != 0));
            sizes.extend(on_loops.flat_map(|bound| bound.function.parameters.into_keys()));
        }
        let running = statement
            .domain
            .intersect_params(&context)
            .params()
            .remove_divs()
            .simple_hull()
            .to_set()
            .gist(&context);
        for bound in running.simple_hull().constraints()?.unwrap_or_default() {
            let parameters = &bound.function.parameters;
            if !bound.is_equality
                && parameters.keys().all(|name| sizes.contains(name))
                && parameters.values().any(|factor| *factor > 0)
            {
                let at_least = |least: i64| {
                    let slack = bound.function.to_pw_aff(&scop.ctx, &context.space());
                    context.intersect(&slack.add_constant(&scop.ctx.val(-least)).nonnegative())
                };
                let long = statement.domain.intersect_params(&at_least(LONGEST_REMAINDER)).params();
                // In `m - 3 * q >= 1`, only an assumption tells that `q` is `m / 3`.
                let is_assumed_short =
                    parameters.len() > 1 && long.is_subset(&scop.invalid_context())?;
                if !long.is_empty()? && !is_assumed_short {
                    context = at_least(0);
                }
            }
        }
    }
    Ok(context.remove_redundancies())
}
