//! Asks LLVM about a function's CPU. What follows from the answers is up to [`crate::target`].

use super::platform::Platform;
use crate::llvm::bindings::{Analyses, Function};
use crate::target::{Extension, Machine, Target};
use scoptile_formats::options::Options;

pub fn machine_of(function: Function, analyses: Analyses) -> Machine {
    let (vector_bits, vector_registers) = analyses.vector_registers(function);
    let tuned_for = function.setting("tune-cpu").filter(|cpu| cpu != "generic");
    let has_floats = || function.instructions().any(|value| value.ty().holds_floats());
    let platform = Platform::of(function, analyses);
    let can_test_cpu = platform.can_test_cpu(function);
    Machine {
        cpu: tuned_for.or(function.setting("target-cpu")).unwrap_or_default(),
        is_x86_64: function.module().triple().starts_with("x86_64"),
        vector_bits,
        vector_registers,
        user_chose_width: function.setting("prefer-vector-width").is_some(),
        vectors_change_results: analyses.vectors_round_differently(function) && has_floats(),
        can_map_memory: platform.can_map_memory,
        has_fused_multiply_add: can_test_cpu
            && (function.has_feature("+fma") || function.has_feature("+fma4")),
        extensions: [Extension::Avx2, Extension::Avx512]
            .into_iter()
            .filter(|extension| {
                (128..extension.vector_bits()).contains(&vector_bits)
                    && can_test_cpu
                    && may_use(function, *extension)
            })
            .collect(),
    }
}

/// Whether the function lacks the extension, and no flag such as `-mno-avx` or `-mprefer-vector-width` rules it out.
/// `-march=native` rules out all that its CPU lacks.
fn may_use(function: Function, extension: Extension) -> bool {
    let listed = function.setting("target-features").unwrap_or_default();
    let wanted = extension.features().split(',').map(|feature| &feature[1..]);
    let implied = ["sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2"];
    let with_avx512 =
        ["fma", "f16c", "evex512"].into_iter().filter(|_| extension == Extension::Avx512);
    let mut needed = wanted.chain(implied).chain(with_avx512);
    let preferred =
        function.setting("prefer-vector-width").and_then(|bits| bits.parse::<u32>().ok());
    !function.has_feature(if extension == Extension::Avx2 { "+avx" } else { "+avx512f" })
        && !needed
            .any(|name| listed.split(',').any(|feature| feature.strip_prefix('-') == Some(name)))
        && preferred.is_none_or(|bits| bits >= extension.vector_bits())
}

pub fn target_of(function: Function, analyses: Analyses, options: &Options) -> Target {
    Target::new(&machine_of(function, analyses), options)
}
