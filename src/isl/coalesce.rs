//! Merges the pieces of a set or a map, and recovers from an internal error of isl in doing so.
//!
//! isl's own consistency check fails on some pieces with divisions. Merging only simplifies, so in
//! that case the error is cleared and the object stays as it is.

use super::ffi::{Ptr, methods};
use super::{Map, Set};
use std::ffi::c_int;

const NO_ERROR: c_int = 0;
/// `isl_error_internal`
const INTERNAL_ERROR: c_int = 4;

unsafe extern "C" {
    fn isl_set_get_ctx(set: Ptr) -> Ptr;
    fn isl_map_get_ctx(map: Ptr) -> Ptr;
    fn isl_ctx_last_error(ctx: Ptr) -> c_int;
    fn isl_ctx_reset_error(ctx: Ptr);
}

macro_rules! coalesce {
    ($owner:ident, $symbol:ident, $get_ctx:ident) => {
        methods! { $owner, give: fn coalesce_or_fail() -> $owner = $symbol; }
        impl $owner {
            /// The same points, in fewer pieces where isl can merge some.
            #[must_use = "isl objects are immutable"]
            pub fn coalesce(&self) -> $owner {
                // SAFETY: the object keeps its context alive, and these functions accept null.
                unsafe {
                    let ctx = $get_ctx(self.0);
                    let before = isl_ctx_last_error(ctx);
                    let merged = self.coalesce_or_fail();
                    if (before, isl_ctx_last_error(ctx)) != (NO_ERROR, INTERNAL_ERROR) {
                        return merged;
                    }
                    isl_ctx_reset_error(ctx);
                }
                self.clone()
            }
        }
    };
}
coalesce!(Set, isl_set_coalesce, isl_set_get_ctx);
coalesce!(Map, isl_map_coalesce, isl_map_get_ctx);
