//! The parameters for which plans are made.

use crate::isl::{Result, Set};
use crate::scop::Scop;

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
                let narrower = context.intersect(
                    &bound.function.to_pw_aff(&scop.ctx, &context.space()).nonnegative(),
                );
                context = if narrower.is_empty()? { context } else { narrower };
            }
        }
    }
    Ok(context.remove_redundancies())
}
