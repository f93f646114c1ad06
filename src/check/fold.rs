//! Proves that rows which share their place in a folded array are never in use at once.
//!
//! All accesses lie in one loop over strips, and each run of that loop writes what it reads. Rows that lie a multiple
//! of the fold apart are touched in different strips, the lower row first. Nothing reads the array afterwards.

use super::illegal::{Defect, Illegal, require};
use crate::analysis::defines_before_use;
use crate::isl::{Dim, PwAff};
use crate::scop::{Access, ArrayId, StatementId};
use crate::transform::Plan;
use itertools::Itertools;

pub(super) fn check_fold(plan: &Plan, array: ArrayId, rows: i64) -> Result<(), Illegal> {
    let scop = plan.scop();
    let users = scop.accesses_to(array).map(|(id, _)| id).unique().collect_vec();
    let loops = plan.root.loops_to_strip(&users).ok_or(Defect::BufferMissesUser)?;
    let (strips, outside) = loops.split_last().ok_or(Defect::BufferMissesUser)?;
    let size = strips.strip.as_ref().ok_or(Defect::BadStrip)?.size;
    let outer_indices = outside.iter().map(|outer| &outer.index).collect_vec();
    let is_renewed =
        scop.dead_afterwards.contains(&array) && defines_before_use(scop, array, &outer_indices)?;
    require(is_renewed && !loops.iter().any(|around| around.threads), Defect::ValueOutlivesBuffer)?;
    // The points `[row, index]` at which an access is made.
    let points = |(id, access): (StatementId, &Access)| {
        let coordinates: [&PwAff; 2] =
            [access.subscripts.as_ref()?.first()?, strips.index.get(&id)?];
        Some(access.relation.domain().intersect_params(&scop.context).map_by(coordinates).range())
    };
    let all = scop
        .accesses_to(array)
        .map(points)
        .reduce(|union, next| Some(union?.union(&next?).coalesce()));
    let all = all.flatten().ok_or(Defect::BufferMissesUser)?;
    let too_close = all.to(&all).deltas().lower_bound(Dim::Out, 0, rows as i32).upper_bound(
        Dim::Out,
        1,
        size as i32 - 1,
    );
    require(
        rows.count_ones() == 1
            && too_close.is_empty()?
            && all.upper_bound(Dim::Out, 0, -1).is_empty()?,
        Defect::BufferTooSmall,
    )
}
