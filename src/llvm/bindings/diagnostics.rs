//! Optimisation remarks, which the host shows under `-Rpass` and its kin.

use super::bridge;
use super::ir::{Function, Metadata, c_text};

/// Numbered as in `bridge/analysis.cpp`.
#[derive(Clone, Copy)]
pub enum RemarkKind {
    Passed,
    Missed,
    Analysis,
}

impl Function {
    /// Whether the host shows or records any of scoptile's remarks.
    pub fn wants_remarks(self) -> bool {
        // SAFETY: the function is live.
        unsafe { bridge::scoptile_remarks_wanted(self) }
    }

    /// The function must have a body. Without a location `at`, the remark is on the function itself.
    pub fn remark(
        self,
        kind: RemarkKind,
        name: &'static std::ffi::CStr,
        at: Option<Metadata>,
        text: &str,
    ) {
        let at = at.unwrap_or(Metadata(std::ptr::null_mut()));
        // SAFETY: the function has a body, and the texts outlive the call.
        unsafe {
            bridge::scoptile_remark(self, kind as i32, name.as_ptr(), at, c_text(text).as_ptr())
        }
    }
}
