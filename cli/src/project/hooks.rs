//! Gets flags into every compile of a build through the environment, so that no file of the project changes.
//!
//! clang and flang edit their own command lines as a variable tells them, whatever name or path the build calls them
//! by. cargo runs rustc through a wrapper. Both builds get debug information, which places samples in the source.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fs, os};

use anyhow::{Result, ensure};

use crate::flags::cargo_flags;
use crate::setup::replace_file;
use crate::source::Language;
use crate::toolchain::{LIBRARY, Plugin};

pub struct Hooks(Vec<(&'static str, OsString)>);

impl Hooks {
    /// The files that the hooks need go into `scratch`.
    pub fn new(plugin: Option<&Plugin>, scratch: &Path) -> Result<Self> {
        let mut flags = vec!["-g".to_owned()];
        let mut for_rustc =
            ["-Cdebuginfo=line-tables-only", "-Cstrip=none"].map(str::to_owned).to_vec();
        if let Some(plugin) = plugin {
            // The variables split at spaces, and the plugin's own path may have one.
            let link = scratch.join(LIBRARY);
            ensure!(!link.to_string_lossy().contains(' '), "set TMPDIR to a path without spaces");
            if fs::symlink_metadata(&link).is_err() {
                os::unix::fs::symlink(&plugin.path, &link)?;
            }
            flags.push(format!("-fpass-plugin={}", link.display()));
            for_rustc.extend(rustc_flags(plugin));
        }
        let wrapper = scratch.join("rustc-wrapper");
        let for_rustc = shlex::try_join(for_rustc.iter().map(String::as_str))?;
        replace_file(&wrapper, format!("#!/bin/sh\nexec \"$@\" {for_rustc}\n").as_bytes(), 0o755)?;
        let quiet = ["--start-no-unused-arguments", &flags.join(" "), "--end-no-unused-arguments"];
        Ok(Hooks(vec![
            ("CCC_OVERRIDE_OPTIONS", in_front(&quiet.join(" "))),
            ("FCC_OVERRIDE_OPTIONS", in_front(&format!("-Qunused-arguments {}", flags.join(" ")))),
            ("RUSTC_WRAPPER", wrapper.into()),
            // A cache does not see these flags, and would hand one build the other's objects.
            ("CCACHE_DISABLE", "1".into()),
            ("SCCACHE_RECACHE", "1".into()),
        ]))
    }

    pub fn apply(self, command: &mut Command) {
        command.envs(self.0);
    }
}

/// The flags that `scoptile flags` gives this rustc, so that a profile fits the user's later builds. A project
/// without Rust needs none.
fn rustc_flags(plugin: &Plugin) -> Vec<String> {
    let Ok(rustc) = Language::Rust.compiler(plugin.llvm) else { return Vec::new() };
    let is_nightly = Command::new(rustc)
        .args(["-Z", "help"])
        .output()
        .is_ok_and(|output| output.status.success());
    match is_nightly {
        true => vec![format!("-Zllvm-plugins={}", plugin.path.display())],
        false => cargo_flags(plugin).unwrap_or_default(),
    }
}

/// `#` keeps the driver quiet, and each `^` puts a flag first, so that the project's own flags win.
fn in_front(flags: &str) -> OsString {
    flags.split(' ').rev().fold("#".to_owned(), |edits, flag| format!("{edits} ^{flag}")).into()
}
