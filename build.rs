//! Compiles the C++ bridge against LLVM's headers.

use std::process::Command;

fn main() {
    let prefix = std::env::var("LLVM_SYS_221_PREFIX");
    let config =
        prefix.map_or("llvm-config-22".to_owned(), |prefix| format!("{prefix}/bin/llvm-config"));
    let output = Command::new(&config).arg("--includedir").output();
    let output = output.unwrap_or_else(|error| {
        panic!("cannot run {config} ({error}): install llvm-22-dev, or set LLVM_SYS_221_PREFIX")
    });
    let headers = String::from_utf8(output.stdout).expect("the path is text");
    let sources = ["analysis", "copy", "passes", "rewrite"];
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
        .files(sources.map(|name| format!("src/llvm/bridge/{name}.cpp")))
        .compile("scoptile_bridge");
    println!("cargo:rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    println!("cargo:rerun-if-changed=src/llvm/bridge");
}
