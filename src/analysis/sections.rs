//! Writes sets of elements as `start:step:count` in each dimension, where they have that shape.

use crate::isl::{self, Dim, Map, PwAff, Set};
use crate::scop::Scop;
use itertools::{Itertools, iproduct};

/// The elements that `section` gives for the counters `i0`, `i1`, …, which lie in `running`.
pub fn section_text(scop: &Scop, section: &Map, running: &Set) -> isl::Result<String> {
    let space = running.space();
    let named =
        (0..running.dim(Dim::Out)?).fold(running.intersect_params(&scop.context), |set, at| {
            set.intersect(
                &space
                    .variable(at)
                    .eq(&space.universe().parameter(&scop.ctx.id(&format!("i{at}")))),
            )
        });
    let (elements, context) = (named.apply(section).coalesce(), named.params().coalesce());
    if elements.is_empty()? {
        return Ok("none".to_owned());
    }
    let (present, count) = (elements.params().coalesce(), elements.dim(Dim::Out)?);
    let ranges =
        (0..count).map(|at| range(scop, &elements, at)).collect::<isl::Result<Option<Vec<_>>>>()?;
    if let Some(ranges) = ranges {
        let whole = ranges
            .iter()
            .fold(elements.space().universe(), |whole, (range, _)| whole.intersect(range));
        let text = format!(
            "{}[{}]",
            elements.tuple_name()?,
            ranges.iter().map(|(_, text)| text).format(", ")
        );
        if whole.intersect_params(&context).is_equal(&elements)? {
            return Ok(text);
        }
        if whole.intersect_params(&present).is_equal(&elements)? {
            return Ok(format!("{text} if {}", crate::isl::expr::condition(&present, &context)?));
        }
    }
    Ok(elements.gist_params(&context).coalesce().drop_unused_params().to_string())
}

/// A strided range that dimension `at` fills, as a set and as text.
fn range(scop: &Scop, elements: &Set, at: usize) -> isl::Result<Option<(Set, String)>> {
    let later = elements.dim(Dim::Out)? - at - 1;
    let values = elements
        .project_out(Dim::Out, at + 1, later)
        .project_out(Dim::Out, 0, at)
        .reset_tuple_id()
        .coalesce();
    if !values.is_bounded()? {
        return Ok(None);
    }
    let (present, value) = (values.params().coalesce(), values.space().variable(0));
    // Where the bounds have several pieces, those of the hull often serve for all.
    let hull = values.remove_divs().simple_hull().to_set();
    let candidates = |bound: fn(&Set, usize) -> PwAff| {
        let mut all = vec![];
        for set in [&hull, &values] {
            if set.is_bounded()? {
                all.extend(bound(set, 0).pieces()?.into_iter().map(|(_, piece)| piece.to_pw_aff()));
            }
        }
        all.push(bound(&values, 0).gist(&present).coalesce());
        Ok::<_, isl::Error>(all)
    };
    let (step, zero) = (values.stride(0), values.space().universe().constant(&scop.ctx.val(0)));
    let lift = |bound: &PwAff| bound.insert_domain(&values.space());
    for (first, last) in iproduct!(candidates(Set::dim_min)?, candidates(Set::dim_max)?) {
        let offset = value.sub(&lift(&first));
        let range = offset
            .nonnegative()
            .intersect(&value.le(&lift(&last)))
            .intersect(&offset.modulo(&step).eq(&zero));
        if range.intersect_params(&present).is_equal(&values)? {
            let count = last.sub(&first).scale_down(&step).floor().add_constant(&scop.ctx.val(1));
            let build = present.remove_divs().simple_hull().to_set().ast_build();
            let text = format!("{}:{step}:{}", build.value(&first)?, build.value(&count)?);
            return Ok(Some((
                range.apply(&elements.space().variable(at).to_map().reverse()),
                text,
            )));
        }
    }
    Ok(None)
}
