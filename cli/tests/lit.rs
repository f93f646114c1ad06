//! `cargo lit [FILTER] [LIT FLAGS]`: builds the plugin and runs LLVM's lit over `lit-tests/`.
//!
//! `SCOPTILE_LLVM=19` builds for that LLVM and tests with its tools.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use scoptile_cli::toolchain::{LIBRARY, Llvm, SUPPORTED};

fn main() -> Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let command = Path::new(env!("CARGO_BIN_EXE_scoptile"));
    let llvm = Llvm(env::var("SCOPTILE_LLVM").map_or(Ok(SUPPORTED[0]), |text| text.parse())?);
    let bindir = llvm.folder("--bindir")?;

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release"]).current_dir(root);
    // Build scripts watch the variables that cargo set for this test, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let built = cargo.args(llvm.cargo_flags()).status()?;
    ensure!(built.success(), "the plugin does not build");

    let mut arguments = env::args().skip(1).peekable();
    let filter = arguments.next_if(|first| !first.starts_with('-'));
    // Debian has lit among the tools only from LLVM 22.
    let places = ["lit", "../build/utils/lit/lit.py"].map(|place| bindir.join(place));
    let lit = places.into_iter().find(|place| place.is_file()).or_else(|| which::which("lit").ok());
    let lit = lit.with_context(|| format!("found no lit: install llvm-{}-tools", llvm.0))?;
    let status = Command::new("python3")
        .arg(lit)
        .args(["--succinct", "--verbose", "--no-progress-bar"])
        .arg(format!("-Dllvm={}", llvm.0))
        .arg(format!("-Dbindir={}", bindir.display()))
        .arg(format!("-Dbuild={}", command.parent().unwrap().display()))
        .arg(format!("-Dlibrary={LIBRARY}"))
        .args(filter.map(|filter| format!("--filter={filter}")))
        .args(arguments)
        .arg(root.join("lit-tests"))
        .status()
        .context("cannot run python3")?;
    Ok(ExitCode::from(u8::from(!status.success())))
}
