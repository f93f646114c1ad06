//! Storage folding: keeps only a few rows of an intermediate array, by taking its row subscript modulo their number.
//!
//! ```text
//! for strips of 2 rows:                          for strips of 2 rows:
//!   t[y][x] = …;                           =>      t[y % 4][x] = …;
//!   out[y - 1][x] = t[y - 2][x] + t[y][x];         out[y - 1][x] = t[(y - 2) % 4][x] + t[y % 4][x];
//! ```
//!
//! The rows are the array's own first ones, so this needs no buffer. They stay in a cache, and the pages of the
//! others are never touched.

use super::{Loop, Node};
use crate::analysis::defines_before_use;
use crate::isl::{self, Dim};
use crate::scop::{ArrayId, Scop, StatementId};
use itertools::Itertools;

/// With more rows, little would stay in a cache.
const MAX_ROWS: i64 = 64;

impl Node {
    /// The loops around all instances of `users`, from the outermost in, down to the first one over strips.
    pub fn loops_to_strip(&self, users: &[StatementId]) -> Option<Vec<&Loop>> {
        let has_user = |node: &&Node| {
            node.any(&|below| matches!(below, Node::Statement(id) if users.contains(id)))
        };
        let (mut node, mut around) = (self, vec![]);
        loop {
            match node {
                Node::Loop(outer) if outer.strip.is_some() => {
                    return Some([around, vec![&**outer]].concat());
                }
                Node::Loop(outer) => around.push(&**outer),
                Node::Sequence(_) | Node::Local(_) => {}
                _ => return None,
            }
            node = node.children().into_iter().filter(has_user).exactly_one().ok()?;
        }
    }
}

/// How many rows of a [transient](Scop::transient) array the plan `root` needs at once, if they are few. It
/// is rounded up to a power of two.
pub(super) fn rows_in_use(root: &Node, scop: &Scop, array: ArrayId) -> isl::Result<Option<i64>> {
    let users = scop.accesses_to(array).map(|(id, _)| id).unique().collect_vec();
    // Private copies may have taken over all its accesses.
    let Some(loops) = root.loops_to_strip(&users).filter(|_| !users.is_empty()) else {
        return Ok(None);
    };
    let Some((Loop { index, strip: Some(strip), .. }, outside)) = loops.split_last() else {
        return Ok(None);
    };
    let (mut least, mut most) = (i64::MAX, i64::MIN);
    for (id, access) in scop.accesses_to(array) {
        let (Some([row, _, ..]), Some(index)) = (access.subscripts.as_deref(), index.get(&id))
        else {
            return Ok(None);
        };
        let lead = access.relation.domain().intersect_params(&scop.context).values(&row.sub(index));
        let lead = lead.project_out_all_params().coalesce();
        let (Some(low), Some(high)) =
            (lead.dim_min_val(0).to_i64()?, lead.dim_max_val(0).to_i64()?)
        else {
            return Ok(None);
        };
        let elements = access.relation.range().intersect_params(&scop.context);
        let from_zero = (0..elements.dim(Dim::Out)?)
            .fold(elements.clone(), |set, at| set.lower_bound(Dim::Out, at, 0));
        if !elements.is_subset(&from_zero)? || !access.relation.is_single_valued()? {
            return Ok(None);
        }
        (least, most) = (least.min(low), most.max(high));
    }
    let rows = most.saturating_sub(least).saturating_add(strip.size);
    let indices = outside.iter().map(|outer| &outer.index).collect_vec();
    let can_fold = rows <= MAX_ROWS
        && !loops.iter().any(|around| around.threads)
        && defines_before_use(scop, array, &indices)?;
    Ok(can_fold.then(|| (rows as u64).next_power_of_two() as i64))
}
