//! The test harness of `kernels/`, carried inside the command so that it works anywhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::source::{Language, Source, run};
use crate::toolchain::Llvm;

const FILES: [(&str, &str); 3] = [
    ("harness.h", include_str!("../../kernels/harness.h")),
    ("harness.c", include_str!("../../kernels/harness.c")),
    ("harness.f90", include_str!("../../kernels/harness.f90")),
];

pub struct Harness(TempDir);

impl Harness {
    /// Builds as much of the harness as these programs use.
    pub fn build(sources: &[Source], llvm: Llvm) -> Result<Self> {
        let harness = Self(TempDir::new()?);
        let folder = harness.folder();
        for (name, text) in FILES {
            fs::write(folder.join(name), text)?;
        }
        let mut users = sources.iter().filter(|source| source.uses_harness());
        let compile = |language: Language, arguments: &[&str]| {
            let mut compiler = Command::new(language.compiler(llvm)?);
            run(compiler.args(arguments).current_dir(folder))
        };
        if users.clone().next().is_some() {
            compile(Language::C, &["-O2", "-fPIC", "-c", "harness.c"])?;
        }
        if users.any(|source| source.language == Language::Fortran) {
            compile(Language::Fortran, &["-fsyntax-only", "harness.f90"])?;
        }
        Ok(harness)
    }

    /// Holds the header and the Fortran module.
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn object(&self) -> PathBuf {
        self.folder().join("harness.o")
    }
}
