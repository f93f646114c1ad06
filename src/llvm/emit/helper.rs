//! Defines the functions that scoptile adds to a module, with the attributes that they need.

use crate::llvm::bindings::{Builder, Function, Type};
use crate::llvm::host::marks::GENERATED;
use crate::llvm::host::platform::Architecture;
use crate::target::Extension;
use itertools::Itertools;

/// The attributes that a helper copies from the user's function: how it is hardened, sanitised and
/// unwound. What only makes sense for that one function, such as `interrupt`, `patchable-function` or
/// `wasm-export-name`, is neither here nor in [`INHERITED_SETTINGS`].
const INHERITED_ATTRIBUTES: [&str; 21] = [
    "uwtable",
    "null_pointer_is_valid",
    "vscale_range",
    "noredzone",
    "nonlazybind",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_thread",
    "ssp",
    "sspstrong",
    "sspreq",
    "shadowcallstack",
    "safestack",
    "sanitize_memtag",
    "speculative_load_hardening",
    "fn_ret_thunk_extern",
    "disable_sanitizer_instrumentation",
    "nosanitize_coverage",
    "noprofile",
    "denormal_fpenv",
];

/// The prefixes of the string attributes that a helper copies. They describe the CPU, its arithmetic,
/// and the frame.
const INHERITED_SETTINGS: [&str; 35] = [
    "target-",
    "tune-cpu",
    "prefer-vector-width",
    "use-soft-float",
    "mips16",
    "micromips",
    "nomips16",
    "nomicromips",
    "denormal-fp-math",
    "no-trapping-math",
    "no-infs-fp-math",
    "no-nans-fp-math",
    "no-signed-zeros-fp-math",
    "unsafe-fp-math",
    "approx-func-fp-math",
    "less-precise-fpmad",
    "reciprocal-estimates",
    "frame-pointer",
    "stack-protector-buffer-size",
    "probe-stack",
    "stack-probe-size",
    "no-stack-arg-probe",
    "split-stack",
    "stackrealign",
    "backchain",
    "packed-stack",
    "no-jump-tables",
    "no-builtin",
    "branch-target-enforcement",
    "branch-protection-pauth-lr",
    "sign-return-address",
    "guarded-control-stack",
    "hw-shadow-stack",
    "ptrauth-",
    "zero-call-used-regs",
];

/// Adds an internal function to `b`'s module. It is compiled with the same options as `user`, and lies
/// in the same section.
pub(super) fn define(
    b: &Builder,
    user: Function,
    name: &str,
    result: Type,
    parameters: &[Type],
) -> Function {
    let helper = b.define(name, result, parameters);
    INHERITED_ATTRIBUTES.into_iter().for_each(|name| helper.inherit_attribute(user, name));
    let is_inherited =
        |key: &String| INHERITED_SETTINGS.iter().any(|prefix| key.starts_with(prefix));
    for key in user.settings().into_iter().filter(is_inherited) {
        helper.add_setting(&key, &user.setting(&key).unwrap_or_default());
    }
    user.section().inspect(|section| helper.set_section(section));
    ["noinline", "nounwind"].into_iter().for_each(|attribute| helper.add_attribute(attribute));
    // LLVM must not turn its loops into calls, since the program may be linked without a C library.
    for key in [GENERATED, "no-builtin-memset", "no-builtin-memcpy", "no-builtin-memmove"] {
        helper.add_setting(key, "");
    }
    adjust_features(helper);
    helper
}

/// Lets the helper use the instructions of `extension`.
pub(super) fn extend(helper: Function, extension: Extension) {
    let given = helper.setting("target-features").filter(|list| !list.is_empty());
    let features = ["+prefer-no-gather,+prefer-no-scatter", extension.features()];
    helper.add_setting("target-features", &given.as_deref().into_iter().chain(features).join(","));
    helper.add_setting("prefer-vector-width", &extension.vector_bits().to_string());
}

/// Turns off the target features that would harm generated code.
fn adjust_features(helper: Function) {
    // A function without a list has the features of the whole build, which a new list would override.
    let Some(given) = helper.setting("target-features").filter(|list| !list.is_empty()) else {
        return;
    };
    let features = match Architecture::of(helper.module()) {
        // LLVM's vectoriser is to take scattered lanes one by one, as the cost model does. The
        // gathers of x86 save little on some CPUs, and take several times as long on others.
        Some(x86) if x86.is_x86() => format!("+prefer-no-gather,+prefer-no-scatter,{given}"),
        // Outlined atomics are calls into the compiler's run-time library.
        Some(Architecture::AArch64) => format!("{given},-outline-atomics"),
        _ => given,
    };
    helper.add_setting("target-features", &features);
}
