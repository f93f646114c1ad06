//! Proves that the iterations of a [summary](Summary)'s outermost loop may run in step, in the lanes of vectors.
//!
//! No iteration may touch what another writes, apart from scratch arrays. Of those, each iteration must write what
//! it reads, and all must write the same elements. The last one then leaves what the source would.

use super::illegal::{Defect, Illegal, require};
use crate::analysis::{exposed_reads, is_carried};
use crate::isl::Dim;
use crate::scop::{LoopId, Scop, Summary};

const OUTERMOST: LoopId = LoopId(0);

pub fn check_widening(scop: &Scop, summary: &Summary) -> Result<(), Illegal> {
    for array in scop.array_ids() {
        if !summary.scratch.contains(&array) {
            require(!is_carried(scop, array, OUTERMOST)?, Defect::LanesShareElement)?;
            continue;
        }
        for (id, access) in scop.accesses_to(array).filter(|(id, _)| scop[*id].depth() > 0) {
            let subscripts = access.subscripts.as_ref().ok_or(Defect::FlowBetweenCopies)?;
            for subscript in subscripts {
                require(!subscript.involves_dims(Dim::In, 0, 1)?, Defect::CopyNotWrittenBack)?;
            }
            let exposed = (!access.writes()).then(|| exposed_reads(scop, id, access, OUTERMOST));
            let is_filled =
                exposed.map(|read| read.intersect_params(&scop.context).is_empty()).transpose()?;
            require(is_filled != Some(false), Defect::CopyNotFilled)?;
        }
    }
    Ok(())
}
