//! A source file, and how to compile it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use scoptile_formats::options::{self, Options};

use crate::toolchain::{Llvm, Plugin};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    C,
    Cpp,
    #[value(name = "f90")]
    Fortran,
    #[value(name = "rs")]
    Rust,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        match extension.to_lowercase().as_str() {
            "c" if extension == "c" => Some(Self::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Self::Cpp),
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => Some(Self::Fortran),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }

    pub fn compiler(self, llvm: Llvm) -> Result<PathBuf> {
        match self {
            Self::C => llvm.tool("clang"),
            Self::Cpp => llvm.tool("clang++"),
            Self::Fortran => llvm.tool("flang").or_else(|missing| {
                // Its name until LLVM 20.
                llvm.tool("flang-new").map_err(|_| missing)
            }),
            Self::Rust => {
                let rustc = which::which("rustc").context("found no rustc on PATH")?;
                let inside = Llvm::of(&rustc).context("rustc does not say which LLVM it has")?;
                let (has, wanted) = (inside.0, llvm.0);
                ensure!(has == wanted, "rustc has LLVM {has}, and the plugin is for LLVM {wanted}");
                Ok(rustc)
            }
        }
    }

    /// Makes `compiler` load the plugin with the option list `list`.
    pub fn load_plugin(self, compiler: &mut Command, plugin: &Plugin, list: &str) {
        let path = plugin.path.display();
        compiler.env(options::VARIABLE, list);
        if self == Self::Rust {
            compiler.env("RUSTC_BOOTSTRAP", "1");
            compiler.arg(format!("-Zllvm-plugins={path}"));
        } else {
            compiler.arg(format!("-fpass-plugin={path}"));
        }
    }
}

pub struct Source {
    pub path: PathBuf,
    pub language: Language,
    text: String,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read '{shown}'"))?;
        let Some(language) = Language::of(path) else {
            bail!("'{shown}' is not named like a C, C++, Fortran or Rust file");
        };
        // A compiler would take such a name for a flag or a file of flags.
        let misleading = path.to_string_lossy().starts_with(['-', '@']);
        Ok(Self {
            path: Path::new(if misleading { "." } else { "" }).join(path),
            language,
            text: String::from_utf8_lossy(&bytes).into_owned(),
        })
    }

    /// The files named, and the source files directly inside the folders named.
    pub fn gather(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in paths {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
            let mut inside = entries.collect::<Result<Vec<_>>>()?;
            inside.retain(|file| Language::of(file).is_some());
            ensure!(!inside.is_empty(), "no source file in '{}'", path.display());
            inside.sort();
            files.append(&mut inside);
        }
        files.iter().map(|file| Self::open(file)).collect()
    }

    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    /// Whether the program takes its data and its clock from `kernels/harness.h`.
    pub fn uses_harness(&self) -> bool {
        self.mentions("bench_hash") || self.mentions("harness::hash")
    }
}

/// For clap: a bad option list is refused before anything is compiled.
pub fn option_list(list: &str) -> Result<String, options::OptionError> {
    Options::default().apply(list).map(|()| list.to_owned())
}

/// Runs a tool whose failure ends the command.
pub fn run(command: &mut Command) -> Result<()> {
    let tool = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {tool}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{tool} failed ({}):\n{}",
        output.status,
        complaint.trim_end()
    );
    Ok(())
}
