//! Guesses that a subscript stays within its member of a large struct or of a Fortran common block.
//!
//! Taken as one array, `u(i, j)` and `v(i, j)` in `common /fields/ u, v` would seem to run into each other
//! for large `j`. As two arrays, the guard tests that they do not.

use super::Guess;
use crate::llvm::bindings::{Block, Value};
use crate::llvm::extract::Extractor;
use crate::scev::{Expr, InvariantId};

/// A constant offset of fewer bytes, or of fewer rows, is more likely a part of a subscript.
const LEAST_BYTES: i128 = 4096;
const LEAST_ROWS: i128 = 16;

pub(super) struct LargeMembers;

impl Guess for LargeMembers {
    fn name(&self) -> &'static str {
        "large members"
    }

    fn member(
        &self,
        extractor: &mut Extractor,
        pointer: Value,
        at: Block,
    ) -> Option<(InvariantId, Expr)> {
        let start = extractor.constant_step(pointer, at)?;
        let row_bytes = extractor.row_sizes(pointer).into_iter().max().unwrap_or(0);
        if start.bytes < LEAST_BYTES.max(LEAST_ROWS * row_bytes) {
            return None;
        }
        extractor.member_at(start)
    }
}
