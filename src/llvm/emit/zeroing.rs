//! Leaves the zeroing of a local allocation to the fallback, if no fast version reads the zeros.
//!
//! ```text
//! p = new float[n]; memset(p, 0, 4 * n);          p = new float[n];
//! if (!fast(p)) original loops;              =>   if (!fast(p)) { memset(p, 0, 4 * n); original loops; }
//! ```
//!
//! Zeroing is what makes the system provide the pages, so rows that a fast version folds away then cost nothing.

use super::Replacement;
use crate::llvm::bindings::{Block, Builder};

/// `original` is the block in which the fallback of these `versions` starts.
pub(super) fn defer_zeroing(b: &Builder, versions: &[Replacement<'_>], original: Block) {
    for zeroed in &versions[0].ir_map.zeroed {
        if !versions.iter().all(|version| version.scop.transient.contains(&zeroed.array)) {
            continue;
        }
        // The allocation need not dominate the region, since an empty vector makes none.
        let (size, ty) = (b.slot(8, 8), zeroed.bytes.ty());
        b.insert_before(zeroed.allocation);
        b.store(zeroed.bytes, size, 8);
        b.insert_before(original.instructions()[0]);
        let bytes = b.select(b.is_nonzero(zeroed.base), b.load(ty, size, 8), ty.zero());
        b.memset(zeroed.base, b.module.integer(8).zero(), bytes);
        zeroed.writers.iter().for_each(|writer| b.erase(*writer));
    }
}
