//! Turns a small variable-length array whose length is a constant into a plain local.
//!
//! ```text
//! for (...) { const int n = 8; float sums[n]; ... }    =>    float sums[8]; for (...) { ... }
//! ```
//!
//! C makes `sums` an array of variable length, and the stack is saved and restored around it in every
//! iteration. No region can hold that.

use super::{CANONICALISE, PrivateCopy};
use crate::llvm::bindings::{Block, Builder, Opcode, Value};
use itertools::Itertools;

/// The arrays now take their room for the whole call, so together they must be small.
const MAX_BYTES: u64 = 512;

impl PrivateCopy {
    /// Does nothing unless every array of variable length in the function can be moved.
    pub(super) fn hoist_fixed_arrays(&self) {
        let (function, blocks) = (self.function, self.function.blocks());
        let later = blocks[1..].iter().flat_map(|block| block.instructions());
        let arrays = later.filter(|local| local.is(Opcode::LLVMAlloca)).collect_vec();
        let saves: Option<Vec<Value>> = arrays
            .iter()
            .map(|array| self.save_before(*array).filter(|_| array.local_bytes() > 0))
            .collect();
        let bytes = arrays.iter().map(|array| array.local_bytes()).fold(0, u64::saturating_add);
        let Some(saves) = saves.filter(|_| (1..=MAX_BYTES).contains(&bytes)) else { return };
        let b = Builder::new(function);
        for array in arrays {
            b.insert_before(blocks[0].instructions()[0]);
            b.replace(array, b.clone_instruction(array, &array.arguments(), 0, true));
        }
        for save in saves.into_iter().unique() {
            save.users().into_iter().chain([save]).for_each(|marker| b.erase(marker));
        }
        drop(b);
        self.analyses.invalidate(function);
        self.analyses.run(function, CANONICALISE);
    }

    /// The `llvm.stacksave` in front of an array, if each iteration of the loop around restores
    /// it. Without that, as after `alloca()`, each iteration must get an array of its own.
    pub(super) fn save_before(&self, array: Value) -> Option<Value> {
        let block = array.block()?;
        let around = self.analyses.loop_of(block)?;
        let earlier =
            block.instructions().into_iter().take_while(|earlier| *earlier != array).collect_vec();
        let save = *earlier.iter().rfind(|earlier| earlier.is_intrinsic("stacksave"))?;
        let is_latch = |block: &Block| block.successors().contains(&around.header());
        let latches = around.blocks().into_iter().filter(is_latch).collect_vec();
        let ends_iteration = |restore: &Value| {
            restore
                .block()
                .is_some_and(|at| latches.iter().all(|latch| self.analyses.dominates(at, *latch)))
        };
        let restores = save.users();
        let is_scoped = restores.iter().all(|restore| restore.is_intrinsic("stackrestore"))
            && !restores.iter().any(|restore| earlier.contains(restore))
            && restores.iter().any(ends_iteration);
        is_scoped.then_some(save)
    }
}
