//! Asks LLVM about a function's CPU. What follows from the answers is up to [`crate::target`].

use super::platform::Platform;
use crate::llvm::bindings::{Analyses, Function};
use crate::target::{Machine, Target};
use scoptile_formats::options::Options;

pub fn machine_of(function: Function, analyses: Analyses) -> Machine {
    let (vector_bits, vector_registers) = analyses.vector_registers(function);
    let tuned_for = function.setting("tune-cpu").filter(|cpu| cpu != "generic");
    let has_floats = || function.instructions().any(|value| value.ty().holds_floats());
    Machine {
        cpu: tuned_for.or(function.setting("target-cpu")).unwrap_or_default(),
        is_x86_64: function.module().triple().starts_with("x86_64"),
        vector_bits,
        vector_registers,
        user_chose_width: function.setting("prefer-vector-width").is_some(),
        vectors_change_results: analyses.vectors_round_differently(function) && has_floats(),
        can_map_memory: Platform::of(function, analyses).can_map_memory,
    }
}

pub fn target_of(function: Function, analyses: Analyses, options: &Options) -> Target {
    Target::new(&machine_of(function, analyses), options)
}
