//! Compiles the C++ bridge against LLVM's headers.

use std::process::Command;

fn main() {
    let is_chosen = |major: &u32| std::env::var_os(format!("CARGO_FEATURE_LLVM_{major}")).is_some();
    let major = (19..22).find(is_chosen).unwrap_or(22);
    let variable = format!("LLVM_SYS_{major}1_PREFIX");
    let config = match std::env::var(&variable) {
        Ok(prefix) => format!("{prefix}/bin/llvm-config"),
        Err(_) => format!("llvm-config-{major}"),
    };
    let output = Command::new(&config).args(["--includedir", "--libdir"]).output();
    let output = output.unwrap_or_else(|error| {
        panic!("cannot run {config} ({error}): install llvm-{major}-dev, or set {variable}")
    });
    let paths = String::from_utf8(output.stdout).expect("the paths are text");
    let (headers, libraries) = paths.split_once('\n').expect("each path has a line");
    println!("cargo:rustc-link-search=native={}", libraries.trim());
    let sources = ["analysis", "copy", "idle_lanes", "passes", "profile", "rewrite", "target"];
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .flag("-isystem")
        .flag(headers.trim())
        // rustc's LLVM has no RTTI, and no LLVM has exceptions.
        .flag("-fno-rtti")
        .flag("-fno-exceptions")
        .define("NDEBUG", None)
        .files(sources.map(|name| format!("src/llvm/bindings/bridge/{name}.cpp")))
        .compile("scoptile_bridge");
    println!("cargo:rustc-env=SCOPTILE_LLVM_MAJOR={major}");
    // Another LLVM lacks some of our symbols, but must get far enough to be told that it is wrong.
    println!("cargo:rustc-link-arg-cdylib=-Wl,-z,lazy");
    // LLVM unloads plugins at exit, when a host's thread may still have our destructors to run.
    println!("cargo:rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // See src/isl/meter.rs.
    println!("cargo:rustc-link-arg=-Wl,--wrap=isl_seq_normalize,--wrap=isl_impz_gcd");
    // See src/isl/alloc.rs.
    println!("cargo:rustc-link-arg=-Wl,--wrap=isl_calloc_or_die");
    println!("cargo:rerun-if-env-changed={variable}");
    println!("cargo:rerun-if-changed=src/llvm/bindings/bridge");
}
