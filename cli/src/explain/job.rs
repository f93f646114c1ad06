//! One compile whose only product is the plugin's records.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use scoptile_formats::options::escape_path;
use scoptile_formats::record::{ModuleRecord, read_folder};
use tempfile::TempDir;

use crate::database::Entry;
use crate::harness::Harness;
use crate::source::{Language, Source, run};
use crate::toolchain::Plugin;

pub struct Job {
    pub file: PathBuf,
    language: Language,
    directory: PathBuf,
    flags: Vec<String>,
    /// The option list that the build gives the plugin.
    options: String,
}

impl Job {
    /// Compiles at -O2, or as cargo's release profile does, unless `flags` say otherwise.
    pub fn for_source(source: &Source, flags: &[String], harness: &Harness) -> Self {
        let mut defaults = Vec::new();
        if source.language == Language::Rust {
            let is_program = source.mentions("fn main(");
            let crate_type = if is_program { "bin" } else { "lib" };
            for (name, value) in [
                ("-Copt-level", "3"),
                ("-Ccodegen-units", "1"),
                ("--edition", "2021"),
                ("--crate-name", "program"),
                ("--crate-type", crate_type),
            ] {
                // rustc refuses a repeated long flag.
                if !flags.iter().any(|flag| flag.starts_with(name)) {
                    defaults.push(format!("{name}={value}"));
                }
            }
        } else {
            defaults.push("-O2".to_owned());
            if source.uses_harness() {
                defaults.push(format!("-I{}", harness.folder().display()));
            }
        }
        Self {
            file: source.path.clone(),
            language: source.language,
            directory: ".".into(),
            flags: [&defaults, flags].concat(),
            options: String::new(),
        }
    }

    /// Compiles as the build would, with `flags` added. `None` for assembly and the like.
    pub fn for_entry(entry: &Entry, flags: &[String]) -> Option<Self> {
        Some(Self {
            file: entry.file.clone(),
            language: Language::of(&entry.file)?,
            directory: entry.directory.clone(),
            flags: [&entry.input_flags(), flags].concat(),
            options: entry.options(),
        })
    }

    pub fn records(&self, plugin: &Plugin, options: &str) -> Result<Vec<ModuleRecord>> {
        let scratch = TempDir::new()?;
        let folder = scratch.path();
        let mut compiler = Command::new(self.language.compiler(plugin.llvm)?);
        compiler.current_dir(&self.directory).args(&self.flags);
        // Debug information gives the records their lines and source names.
        compiler.args(match self.language {
            Language::Rust => ["-Cdebuginfo=2", "--emit=obj", "-Awarnings"],
            _ => ["-g", "-c", "-w"],
        });
        let places_modules = |flag: &String| flag.starts_with("-J") || flag == "-module-dir";
        if self.language == Language::Fortran && !self.flags.iter().any(places_modules) {
            compiler.arg("-module-dir").arg(folder);
        }
        compiler.arg(&self.file).arg("-o").arg(folder.join("out.o"));
        let report = escape_path(&folder.to_string_lossy());
        let options = format!("{};{options};report={report}", self.options);
        self.language.load_plugin(&mut compiler, plugin, &options);
        run(&mut compiler).with_context(|| format!("cannot compile '{}'", self.file.display()))?;
        Ok(read_folder(folder)?.modules)
    }
}
