//! Finds what the source calls an array, for remarks and reports.

use super::accesses::PointerUse;
use super::{Extractor, InvariantSource};
use crate::scev::Sample;
use crate::scop::Base;
use itertools::Itertools;

/// An early iteration, in which even `a(k - 1)` and `a(n - 1 - k)` lie inside `a`.
const EARLY_ITERATION: Sample = Sample { counters: (1, 1), invariants: (4, 4) };

impl Extractor<'_> {
    /// See [`Array::declared_name`](crate::scop::Array::declared_name). An array that spans several members has all
    /// their names, as in `u+v`.
    pub(super) fn declared_name(&self, uses: &[&PointerUse]) -> Option<String> {
        if !self.function.has_debug_information() {
            return None;
        }
        let name = |usage: &&PointerUse| {
            let declared = match usage.address.base {
                Base::Pointer(id) => {
                    let (InvariantSource::Outside(base) | InvariantSource::Inside(base)) =
                        self.source(id)
                    else {
                        return None;
                    };
                    let offset =
                        usage.affine().and_then(|(offset, _)| offset.sampled(EARLY_ITERATION));
                    let offset = offset.and_then(|(bytes, _)| i32::try_from(bytes).ok());
                    base.declared_array(offset.unwrap_or(0).into(), self.function)
                }
                _ => usage.address.named.declared_array(0, self.function),
            };
            declared.or_else(|| usage.instruction.accessed_fortran_variable())
        };
        Some(uses.iter().filter_map(name).unique().join("+")).filter(|names| !names.is_empty())
    }
}
