//! Unrolls loops of a few iterations fully, where LLVM would do so later in any case.
//!
//! ```text
//! for (d = 0; d < 3; d++) sum[d] += p[i][d];  =>  sum0 += p[i][0]; sum1 += p[i][1]; sum2 += p[i][2];
//! ```

use super::{CANONICALISE, PrivateCopy};
use crate::llvm::bindings::{Loop, Opcode, Value};
use crate::llvm::host::marks::DONE;

/// Loops this short over a local array are unrolled, so that its elements become scalars.
const TINY_TRIP_COUNT: u32 = 5;
/// The most loops that one call unrolls.
const MAX_UNROLLED: usize = 16;

impl PrivateCopy {
    /// Unrolls the tiny inner loops that access a local array. With `also_filters`, it also unrolls
    /// those inside two other loops, such as the taps of a 3 x 3 filter. LLVM unrolls them in any
    /// case, and the cost model has to see what it then vectorises.
    pub(super) fn unroll_tiny_loops(&self, also_filters: bool) {
        let mut unrolled = 0;
        while unrolled < MAX_UNROLLED {
            let loops = self.analyses.loops(self.function);
            let Some((tiny, count)) = loops
                .iter()
                .find_map(|candidate| self.tiny_trip_count(*candidate, &loops, also_filters))
            else {
                break;
            };
            let done = self.analyses.unroll_fully(tiny, count);
            self.analyses.invalidate(self.function);
            if !done {
                break;
            }
            unrolled += 1;
        }
        if unrolled > 0 {
            self.analyses.run(self.function, &format!("simplifycfg,instsimplify,{CANONICALISE}"));
        }
    }

    fn tiny_trip_count(
        &self,
        candidate: Loop,
        loops: &[Loop],
        also_filters: bool,
    ) -> Option<(Loop, u32)> {
        let innermost = loops.iter().all(|inner| inner.parent() != Some(candidate));
        if !innermost
            || candidate.parent().is_none()
            || candidate.has_tag(DONE)
            || candidate.has_tag("llvm.loop.unroll.disable")
        {
            return None;
        }
        let count = self.analyses.evolution(self.function).constant_trip_count(candidate);
        let is_local = |address: Value| address.underlying_object().is(Opcode::LLVMAlloca);
        let accesses_local = |access: Value| {
            access.is(Opcode::LLVMLoad) && is_local(access.operand(0))
                || access.is(Opcode::LLVMStore) && is_local(access.operand(1))
        };
        let mut body = self
            .function
            .blocks()
            .into_iter()
            .filter(|block| self.analyses.contains(candidate, *block));
        ((1..=TINY_TRIP_COUNT).contains(&count)
            && (also_filters && candidate.ancestry().count() > 2
                || body.any(|block| block.instructions().into_iter().any(accesses_local))))
        .then_some((candidate, count))
    }
}
