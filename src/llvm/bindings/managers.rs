//! Analysis managers of our own, for programs that run no pass manager.

use super::analyses::Analyses;
use super::bridge::{self, Opaque};
use inkwell::targets::TargetMachine;
use std::marker::PhantomData;
use std::ptr::null_mut;

/// What a host's pass manager would provide. Drop all users of [`Managers::analyses`] before it.
pub struct Managers<'a> {
    raw: Opaque,
    pub analyses: Analyses,
    machine: PhantomData<&'a TargetMachine>,
}

impl<'a> Managers<'a> {
    /// Without a `machine`, the analyses know nothing of the target.
    pub fn new(machine: Option<&'a TargetMachine>) -> Self {
        let machine = machine.map_or(null_mut(), |machine| machine.as_mut_ptr().cast());
        let mut function_manager = null_mut();
        // SAFETY: the machine is null or outlives the managers. The bridge sets `function_manager`.
        let raw = unsafe { bridge::scoptile_managers_new(machine, &mut function_manager) };
        Managers { raw, analyses: Analyses(function_manager), machine: PhantomData }
    }
}

impl Drop for Managers<'_> {
    fn drop(&mut self) {
        // SAFETY: the managers are ours, and whatever used them is gone.
        unsafe { bridge::scoptile_managers_free(self.raw) }
    }
}
