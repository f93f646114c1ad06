//! `scoptile setup`: builds the plugin from the sources inside this command, and installs it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anstream::println;
use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use crate::toolchain::{LIBRARY, Llvm, Plugin, SUPPORTED, own_prefix};

/// Writes the workspace's sources into a folder.
pub type Unpack = fn(&Path) -> io::Result<()>;

/// Each is relocatable: it finds the plugin from its own place. `@LLVM@` is the major version.
const FILES: [(&str, &str); 6] = [
    ("include/scoptile.h", include_str!("../../packaging/scoptile.h")),
    (
        "lib/cmake/scoptile/scoptileConfig.cmake",
        include_str!("../../packaging/scoptileConfig.cmake"),
    ),
    ("lib/pkgconfig/scoptile.pc", include_str!("../../packaging/scoptile.pc")),
    ("lib/scoptile/llvm-@LLVM@/scoptile.cfg", include_str!("../../packaging/scoptile.cfg")),
    ("share/doc/scoptile/LICENSE", include_str!("../../LICENSE")),
    ("share/doc/scoptile/NOTICE", include_str!("../../NOTICE")),
];

/// What isl's own build and the bridge to LLVM run, each with its Debian package.
const BUILD_TOOLS: [(&str, &str); 5] = [
    ("c++", "g++"),
    ("make", "make"),
    ("autoreconf", "autoconf"),
    ("automake", "automake"),
    ("libtoolize", "libtool"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to install [default: the folder above this command's]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// The major version of LLVM [default: the newest supported one with an llvm-config]
    #[arg(long, value_name = "N")]
    llvm: Option<u32>,
    /// Install this plugin, already built
    #[arg(long, value_name = "FILE", conflicts_with = "llvm")]
    plugin: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, unpack: Unpack) -> Result<bool> {
    let prefix = match &arguments.prefix {
        Some(prefix) => path::absolute(prefix)?,
        None => own_prefix()?,
    };
    // Tried first, since a build takes minutes.
    let library_folder = prefix.join("lib");
    fs::create_dir_all(&library_folder)
        .and_then(|()| NamedTempFile::new_in(&library_folder))
        .with_context(|| format!("cannot install into '{}'", prefix.display()))?;
    let scratch = TempDir::new()?;
    let plugin = match &arguments.plugin {
        Some(path) => Plugin::open(path)?,
        None => build(choose_llvm(arguments.llvm)?, scratch.path(), unpack)?,
    };
    install(&plugin, &prefix)?;
    let (major, prefix) = (plugin.llvm.0, prefix.display());
    println!("Installed scoptile for LLVM {major} in {prefix}. `scoptile doctor` tries it.");
    Ok(true)
}

fn choose_llvm(wanted: Option<u32>) -> Result<Llvm> {
    let supported = SUPPORTED.map(|major| major.to_string()).join(", ");
    let allowed = |major: &u32| wanted.is_none_or(|wanted| wanted == *major);
    let candidates: Vec<_> = SUPPORTED.into_iter().filter(allowed).map(Llvm).collect();
    let first = candidates.first();
    let first = first.with_context(|| format!("scoptile supports LLVM {supported}"))?;
    let mut present = candidates.iter().copied();
    let present = present.find(|llvm| llvm.tool("llvm-config").is_ok());
    present.with_context(|| {
        let major = first.0;
        format!("found no llvm-config of LLVM {major} on PATH; on Debian, install llvm-{major}-dev")
    })
}

fn build(llvm: Llvm, folder: &Path, unpack: Unpack) -> Result<Plugin> {
    let missing = BUILD_TOOLS.iter().filter(|t| which::which(t.0).is_err());
    let (tools, packages): (Vec<_>, Vec<_>) = missing.copied().unzip();
    ensure!(
        tools.is_empty(),
        "the build needs {}; on Debian, install {}",
        tools.join(", "),
        packages.join(" ")
    );
    unpack(folder)?;
    println!("Building the plugin for LLVM {}.", llvm.0);
    // Run inside the sources, cargo reads their .cargo/config.toml, which configures isl.
    let status = Command::new("cargo")
        .args(["build", "--release", "--locked", "--package=scoptile"])
        .arg("--target-dir=target")
        .args(llvm.cargo_flags())
        .env(format!("LLVM_SYS_{}1_PREFIX", llvm.0), llvm.folder("--prefix")?)
        .current_dir(folder)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the plugin did not build");
    Plugin::open(&folder.join("target/release").join(LIBRARY))
}

fn install(plugin: &Plugin, prefix: &Path) -> Result<()> {
    let library = plugin.llvm.plugin_folder(prefix).join(LIBRARY);
    replace_file(&library, &fs::read(&plugin.path)?, 0o644)?;
    let (command, running) = (prefix.join("bin/scoptile"), env::current_exe()?);
    if command.canonicalize().ok().as_ref() != Some(&running) {
        replace_file(&command, &fs::read(running)?, 0o755)?;
    }
    let fill = |text: &str| {
        text.replace("@LLVM@", &plugin.llvm.0.to_string())
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
    };
    for (name, text) in FILES {
        replace_file(&prefix.join(fill(name)), fill(text).as_bytes(), 0o644)?;
    }
    Ok(())
}

/// Renames a whole file into place, so that a compiler running now keeps the one it has open.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        fs::set_permissions(&file, Permissions::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write '{}'", path.display()))
}
