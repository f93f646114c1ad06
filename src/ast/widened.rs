//! Lowers the plan of a [summary](Summary). It has no loops of its own, only a guard and the copies of its scratch
//! arrays.

use super::buffers::MAX_BYTES_IN_SLOTS;
use super::checks::WORTHWHILE;
use super::guard::Guard;
use super::{Buffer, Tree, Widened};
use crate::isl::expr::plain_condition;
use crate::isl::{AstExpr, AstOp};
use crate::scop::{Reason, Rejection, Summary};

impl Guard<'_> {
    pub(super) fn widened(
        &mut self,
        summary: &Summary,
        lanes: i64,
    ) -> Result<(Tree, Vec<Buffer>), Rejection> {
        let (scop, entered) = (self.scop, summary.iterations.params());
        self.require(WORTHWHILE, plain_condition(&entered, &self.known)?)?;
        let last =
            self.known.intersect(&entered).ast_build().value(&summary.iterations.dim_max(0))?;
        // The header's last run may leave the loop at once. The iteration before it is to fill the real scratch.
        let whole = last - i64::from(!summary.scratch.is_empty()).into();
        let (mut copies, mut buffers, mut room) = (vec![], vec![], MAX_BYTES_IN_SLOTS);
        for &array in &summary.scratch {
            let accesses = scop.accesses_to(array).map(|(_, access)| access);
            let (start, end) = self.extent(array, accesses)?.ok_or(Reason::NoEffect)?.bytes;
            let bytes = self.named((end - start.clone()).with(AstOp::Max, 0.into()))?;
            let slot_bytes = match bytes {
                AstExpr::Int(bytes) => {
                    i64::try_from(bytes * i128::from(lanes)).ok().filter(|bytes| *bytes <= room)
                }
                _ => None,
            };
            room -= slot_bytes.unwrap_or(0);
            buffers.push(Buffer {
                element: lanes,
                extents: vec![bytes],
                per_thread: false,
                slot_bytes,
            });
            copies.push((array, start));
        }
        Ok((Tree::Widened(Widened { lanes, iterations: self.named(whole)?, copies }), buffers))
    }
}
