//! A module beside the host's, which holds a clone of one function.

use super::bridge::{self, Opaque};
use super::ir::{Function, Value};

/// Dropping it leaves the original function and its module exactly as they were. No analysis may
/// still refer to one of its functions then.
pub struct ScratchModule(Opaque);

impl ScratchModule {
    /// Also returns the clone of `original`, which must have a body.
    pub fn with_clone_of(original: Function) -> (Self, Function) {
        let mut clone = original;
        // SAFETY: the original has a body. The bridge sets `clone`.
        let raw = unsafe { bridge::scoptile_copy_new(original, &mut clone) };
        (ScratchModule(raw), clone)
    }

    /// What has become of a block or an instruction of the original.
    pub fn counterpart(&self, original: Value) -> Option<Value> {
        // SAFETY: the module is live, and its map follows replaced and deleted values.
        let found = unsafe { bridge::scoptile_copy_of(self.0, original) };
        (!found.is_null()).then_some(Value(found))
    }

    /// Replaces `call`, in the clone, by the body of `helper`, which is a function of the host's module that it
    /// [can inline](Value::can_inline). `prepare` gets a clone of the helper first, and must leave no analysis of it.
    pub fn inline(&mut self, call: Value, helper: Function, prepare: impl FnOnce(Function)) {
        // SAFETY: the module is live, and the helper has a body.
        let clone = unsafe { bridge::scoptile_copy_another(self.0, helper) };
        prepare(clone);
        // SAFETY: the call and the clone have one type, and nothing else refers to the clone, which this erases.
        unsafe { bridge::scoptile_inline(call, clone) }
    }

    /// Gives the original the clone's body, and moves the functions that were added beside the clone
    /// to the host's module. No analysis may still refer to either body.
    pub fn move_into_original(&mut self) {
        // SAFETY: the module is live, and the caller has cleared the analyses.
        unsafe { bridge::scoptile_copy_keep(self.0) }
    }
}

impl Drop for ScratchModule {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and no analysis refers to it any more.
        unsafe { bridge::scoptile_copy_free(self.0) }
    }
}
