//! Specialises a pipeline on the sizes at which each stage writes all that later stages read.
//!
//! ```text
//! for (y = 0; y < h; y += 2) t[y] = …, t[y + 1] = …;
//! for (y = 0; y < rows; y++) out[y] = t[y];            =>   `t` can be folded, if rows <= 2 * ceil(h / 2)
//! ```

use super::context::running_context;
use super::specialise::Specialised;
use crate::analysis::reads_undefined;
use crate::isl::{self, Dim, Set};
use crate::scop::{AssumptionKind, Scop};

/// Sizes at which a loop cannot be this long are a corner case, such as an image that is all border.
const LONG: i32 = 32;

/// `None` if that is so at all sizes, or at no large ones.
pub fn for_whole_images(scop: &Scop) -> isl::Result<Option<Specialised>> {
    let is_image = |array: &_| {
        let mut nests = scop.accesses_to(*array).map(|(id, _)| scop[id].loops.first());
        let first = nests.next().flatten();
        scop[*array].strides.len() > 1 && nests.any(|nest| nest != first)
    };
    let mut images = scop.dead_afterwards.iter().copied().filter(is_image).peekable();
    if images.peek().is_none() {
        return Ok(None);
    }
    let running = running_context(scop)?;
    let (usual, mut whole) = (scop.restricted(&running), running.clone());
    for image in images {
        let defined = reads_undefined(&usual, image, &[])
            .fold(whole.clone(), |rest, exposed| rest.subtract(&exposed.domain().params()));
        for piece in defined.coalesce().pieces()? {
            if keeps_loops_long(&usual, &piece.to_set())? {
                whole = piece.to_set();
                break;
            }
        }
    }
    if running.is_subset(&whole)? {
        return Ok(None);
    }
    let step = "specialised on sizes at which no stage reads an unwritten element".to_owned();
    Specialised::on(scop, &whole.gist(&running), AssumptionKind::WholeImages, step).map(Some)
}

fn keeps_loops_long(scop: &Scop, sizes: &Set) -> isl::Result<bool> {
    for statement in &scop.statements {
        let all = statement.domain.intersect_params(&scop.context);
        for level in 0..statement.depth() {
            let late = all.lower_bound(Dim::Out, level, LONG);
            if late.intersect_params(sizes).is_empty()? && !late.is_empty()? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
