//! Prints a set of array elements as a regular section, with `start:step:count` for each dimension.
//!
//! For example, `{ A[e] : 1 <= e <= 9 and e mod 2 = 1 }` is `A[1:2:5]`. A set of any other shape is
//! printed in isl's notation.

use crate::isl::{self, Dim, Map, PwAff, Set};
use crate::scop::Scop;
use itertools::{Itertools, iproduct};

/// Describes the elements that `section` maps the counters `i0`, `i1`, … to, given that those
/// counters lie in `running`.
pub fn section_text(scop: &Scop, section: &Map, running: &Set) -> isl::Result<String> {
    let space = running.space();
    // Turn the counters into parameters, so that the bounds can be written in terms of them.
    let named = (0..running.dim(Dim::Out)?).fold(
        running.intersect_params(&scop.context),
        |set, position| {
            set.intersect(
                &space
                    .variable(position)
                    .eq(&space.universe().parameter(&scop.ctx.id(&format!("i{position}")))),
            )
        },
    );
    let (elements, context) = (named.apply(section).coalesce(), named.params().coalesce());
    if elements.is_empty()? {
        return Ok("none".to_owned());
    }
    let (nonempty, count) = (elements.params().coalesce(), elements.dim(Dim::Out)?);
    let ranges = (0..count)
        .map(|position| strided_range(scop, &elements, position))
        .collect::<isl::Result<Option<Vec<_>>>>()?;
    if let Some(ranges) = ranges {
        let product = ranges
            .iter()
            .fold(elements.space().universe(), |product, (range, _)| product.intersect(range));
        let text = format!(
            "{}[{}]",
            elements.tuple_name()?,
            ranges.iter().map(|(_, text)| text).format(", ")
        );
        if product.intersect_params(&context).is_equal(&elements)? {
            return Ok(text);
        }
        if product.intersect_params(&nonempty).is_equal(&elements)? {
            return Ok(format!("{text} if {}", crate::isl::expr::condition(&nonempty, &context)?));
        }
    }
    Ok(elements.gist_params(&context).coalesce().drop_unused_params().to_string())
}

/// If the values of dimension `position` form a strided range: the set of all elements whose
/// subscript lies in that range, and the range as text.
fn strided_range(
    scop: &Scop,
    elements: &Set,
    position: usize,
) -> isl::Result<Option<(Set, String)>> {
    let later = elements.dim(Dim::Out)? - position - 1;
    let values = elements
        .project_out(Dim::Out, position + 1, later)
        .project_out(Dim::Out, 0, position)
        .reset_tuple_id()
        .coalesce();
    if !values.is_bounded()? {
        return Ok(None);
    }
    let (nonempty, value) = (values.params().coalesce(), values.space().variable(0));
    // Where the exact bounds have several pieces, one bound of the hull is often right for all of
    // them, and is shorter to print. So those of the hull are tried first.
    let hull = values.remove_divs().simple_hull().to_set();
    let candidates = |bound: fn(&Set, usize) -> PwAff| {
        let mut bounds = vec![];
        for set in [&hull, &values] {
            if set.is_bounded()? {
                bounds.extend(
                    bound(set, 0).pieces()?.into_iter().map(|(_, piece)| piece.to_pw_aff()),
                );
            }
        }
        bounds.push(bound(&values, 0).gist(&nonempty).coalesce());
        Ok::<_, isl::Error>(bounds)
    };
    let (step, zero) = (values.stride(0), values.space().universe().constant(&scop.ctx.val(0)));
    let lift = |bound: &PwAff| bound.insert_domain(&values.space());
    for (first, last) in iproduct!(candidates(Set::dim_min)?, candidates(Set::dim_max)?) {
        let offset = value.sub(&lift(&first));
        let range = offset
            .nonnegative()
            .intersect(&value.le(&lift(&last)))
            .intersect(&offset.modulo(&step).eq(&zero));
        if range.intersect_params(&nonempty).is_equal(&values)? {
            let count = last.sub(&first).scale_down(&step).floor().add_constant(&scop.ctx.val(1));
            let build = nonempty.remove_divs().simple_hull().to_set().ast_build();
            let text = format!("{}:{step}:{}", build.value(&first)?, build.value(&count)?);
            return Ok(Some((
                range.apply(&elements.space().variable(position).to_map().reverse()),
                text,
            )));
        }
    }
    Ok(None)
}
