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
const MAX_UNROLLED: usize = 16;

impl PrivateCopy {
    /// With `windows`, also those inside two other loops, such as the taps of a 3 x 3 filter. LLVM
    /// unrolls them in any case, and the cost model has to see what it then vectorises.
    pub(super) fn unroll_tiny_loops(&self, windows: bool) {
        let mut unrolled = 0;
        while unrolled < MAX_UNROLLED {
            let loops = self.analyses.loops(self.function);
            let Some((tiny, count)) =
                loops.iter().find_map(|each| self.tiny_trip_count(*each, &loops, windows))
            else {
                break;
            };
            let done = self.analyses.unroll_fully(tiny, count);
            self.analyses.forget(self.function);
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
        windows: bool,
    ) -> Option<(Loop, u32)> {
        let innermost = loops.iter().all(|other| other.parent() != Some(candidate));
        if !innermost
            || candidate.parent().is_none()
            || candidate.has_tag(DONE)
            || candidate.has_tag("llvm.loop.unroll.disable")
        {
            return None;
        }
        let count = self.analyses.evolution(self.function).constant_trip_count(candidate);
        let local = |load: &Value| {
            load.is(Opcode::LLVMLoad) && load.operand(0).underlying_object().is(Opcode::LLVMAlloca)
        };
        let local = |access: Value| {
            local(&access)
                || access.is(Opcode::LLVMStore)
                    && access.operand(1).underlying_object().is(Opcode::LLVMAlloca)
        };
        let mut body = self
            .function
            .blocks()
            .into_iter()
            .filter(|block| self.analyses.contains(candidate, *block));
        ((1..=TINY_TRIP_COUNT).contains(&count)
            && (windows && candidate.ancestry().count() > 2
                || body.any(|block| block.instructions().into_iter().any(local))))
        .then_some((candidate, count))
    }
}
