//! `scoptile doctor`: does the plugin work here, and did it run in that build?

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anstream::println;
use anyhow::Result;
use scoptile_formats::options::{self, escape_path};
use scoptile_formats::record::{ModuleRecord, Outcome, read_folder};
use tempfile::TempDir;

use crate::explain::Job;
use crate::harness::Harness;
use crate::source::{self, Language, Source};
use crate::style::{BAD, DOUBTFUL, GOOD};
use crate::tally::{Tally, counted};
use crate::toolchain::{Llvm, Plugin, PluginChoice};
use crate::{database, flags, report};

const C_PROBE: &str = "void probe(long n, double (*a)[512]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] += 1;
}
";

const FORTRAN_PROBE: &str = "subroutine probe(n, a)
  real :: a(512, 512)
  do i = 1, n
    do j = 1, n
      a(i, j) = a(i, j) + 1
    end do
  end do
end subroutine
";

const RUST_PROBE: &str = "#[unsafe(no_mangle)]
pub fn probe(a: &mut [[f64; 512]; 512]) {
    for j in 0..512 {
        for i in 0..512 {
            a[i][j] += 1.0;
        }
    }
}
";

/// What lld calls the one module that full LTO makes of all its inputs.
const LINKED_MODULE: &str = "ld-temp.o";

#[derive(clap::Args)]
pub struct Arguments {
    /// Examine a build instead: a folder with a compile_commands.json, or that of `report=DIR`
    #[arg(value_name = "DIR")]
    build: Option<PathBuf>,
    #[command(flatten)]
    plugin: PluginChoice,
}

enum Finding {
    Fine(String),
    /// Worth knowing, but no failure: an optional compiler is absent, say.
    Note(String),
    Problem(String),
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let findings = match &arguments.build {
        Some(folder) if folder.join(database::FILE_NAME).exists() => examine_commands(folder)?,
        Some(folder) => examine_records(folder)?,
        None => examine_machine(&arguments.plugin.find()?)?,
    };
    for finding in &findings {
        let (style, word, text) = match finding {
            Finding::Fine(text) => (GOOD, "ok", text),
            Finding::Note(text) => (DOUBTFUL, "note", text),
            Finding::Problem(text) => (BAD, "problem", text),
        };
        println!("{style}{word:8}{style:#}{text}");
    }
    Ok(!findings.iter().any(|f| matches!(f, Finding::Problem(_))))
}

fn examine_machine(plugin: &Plugin) -> Result<Vec<Finding>> {
    let (path, major) = (plugin.path.display(), plugin.llvm.0);
    let mut findings = vec![Finding::Fine(format!("{path} is for LLVM {major}"))];
    let scratch = TempDir::new()?;
    let harness = Harness::build(&[], plugin.llvm)?;
    let mut usable = 0;
    for (language, name, text) in [
        (Language::C, "probe.c", C_PROBE),
        (Language::Cpp, "probe.cpp", C_PROBE),
        (Language::Fortran, "probe.f90", FORTRAN_PROBE),
        (Language::Rust, "probe.rs", RUST_PROBE),
    ] {
        let path = scratch.path().join(name);
        fs::write(&path, text)?;
        let job = Job::for_source(&Source::open(&path)?, &[], &harness);
        let compiler = language.compiler(plugin.llvm);
        usable += usize::from(compiler.is_ok());
        findings.push(try_host(compiler, || job.records(plugin, "force")));
    }
    let lld = Language::C.compiler(plugin.llvm);
    let lld = lld.and_then(|_| plugin.llvm.tool("ld.lld"));
    let links_rust = lld.is_ok() && Language::Rust.compiler(plugin.llvm).is_ok();
    findings.push(try_host(lld, || link_probe(plugin, scratch.path())));
    if links_rust {
        let host = Ok("rustc with the flags for cargo".into());
        findings.push(try_host(host, || cargo_probe(plugin, scratch.path())));
        findings.extend(flags::fat_lto_note().map(Finding::Note));
    }
    if usable == 0 {
        let advice = format!("no compiler can load the plugin: install clang-{major}");
        findings.push(Finding::Problem(advice));
    }
    findings.extend(examine_environment(plugin));
    Ok(findings)
}

fn try_host(tool: Result<PathBuf>, compile: impl Fn() -> Result<Vec<ModuleRecord>>) -> Finding {
    let tool = match tool {
        Ok(tool) => tool.display().to_string(),
        Err(absent) => return Finding::Note(absent.to_string()),
    };
    let optimised = |module: &ModuleRecord| {
        let mut outcomes = module.nests.iter().map(|nest| &nest.outcome);
        outcomes.any(|outcome| matches!(outcome, Outcome::Transformed { .. }))
    };
    match compile() {
        Ok(modules) if modules.iter().any(optimised) => {
            Finding::Fine(format!("{tool} loads the plugin and optimises a test loop"))
        }
        Ok(_) => Finding::Problem(format!("{tool} runs, but left the test loop as it was")),
        Err(error) => Finding::Problem(format!("{tool}: {error:#}")),
    }
}

fn link_probe(plugin: &Plugin, folder: &Path) -> Result<Vec<ModuleRecord>> {
    let list = format!("force;report={}", escape_path(&folder.to_string_lossy()));
    source::run(
        Command::new(Language::C.compiler(plugin.llvm)?)
            .args(["-O2", "-fPIC", "-shared", "-flto=thin", "probe.c"])
            // An unrolled loop would test the optimiser's reach rather than the linker.
            .arg("-fno-unroll-loops")
            .args(flags::lld_flags(plugin))
            .env(options::VARIABLE, list)
            .current_dir(folder),
    )?;
    Ok(read_folder(folder)?.modules)
}

/// Builds as cargo does for a profile with `lto = true`.
fn cargo_probe(plugin: &Plugin, folder: &Path) -> Result<Vec<ModuleRecord>> {
    let records = folder.join("cargo");
    fs::create_dir(&records)?;
    let list = format!("force;report={}", escape_path(&records.to_string_lossy()));
    source::run(
        Command::new(Language::Rust.compiler(plugin.llvm)?)
            .args(["--crate-type=cdylib", "-Copt-level=3", "-Clto"])
            .args(flags::cargo_flags(plugin)?)
            // rustup picks the toolchain by the current directory, so that must stay.
            .arg(folder.join("probe.rs"))
            .arg("--out-dir")
            .arg(folder)
            .env(options::VARIABLE, list),
    )?;
    Ok(read_folder(&records)?.modules)
}

fn examine_environment(plugin: &Plugin) -> Vec<Finding> {
    let mut findings = Vec::new();
    let (major, variable) = (plugin.llvm.0, options::VARIABLE);
    if let Err(error) = source::option_list(&env::var(variable).unwrap_or_default()) {
        findings.push(Finding::Problem(format!("{variable}: {error}")));
    }
    let default = env::var("CC").unwrap_or_else(|_| "cc".to_owned());
    // CC may start with a launcher such as ccache, and end with flags.
    let compiler = default.split(' ').rfind(|word| !word.starts_with('-'));
    if compiler.and_then(|tool| Llvm::of(Path::new(tool))) != Some(plugin.llvm) {
        findings.push(Finding::Note(format!(
            "builds use `{default}`, which is not clang {major}: set CC=clang-{major}"
        )));
    }
    findings
}

/// "a.c and 2 more files", or nothing.
fn some_files<'a>(mut files: impl Iterator<Item = &'a Path>) -> Option<String> {
    let first = files.next()?.display();
    Some(match files.count() {
        0 => first.to_string(),
        more => format!("{first} and {}", counted(more, "more file")),
    })
}

fn examine_commands(folder: &Path) -> Result<Vec<Finding>> {
    let mut entries = database::read(folder)?;
    entries.retain(|entry| Language::of(&entry.file).is_some());
    let (with, without): (Vec<_>, Vec<_>) = entries.iter().partition(|e| e.loads_plugin());
    let (idle, active): (Vec<_>, Vec<_>) = with.iter().partition(|e| e.idle_level().is_some());
    let names = |entries: &[&database::Entry]| some_files(entries.iter().map(|e| &*e.file));
    let mut findings = Vec::new();
    if let Some(files) = names(&active) {
        findings.push(Finding::Fine(format!("the plugin runs on {files}")));
    }
    if let (Some(files), Some(level)) = (names(&idle), idle.iter().find_map(|e| e.idle_level())) {
        findings.push(Finding::Problem(format!(
            "{level} keeps the plugin off for {files}: build with -O2 or -O3"
        )));
    }
    if with.is_empty() {
        let advice = "no command loads the plugin: add what `scoptile flags` prints";
        findings.push(Finding::Problem(advice.to_owned()));
    } else if let Some(files) = names(&without) {
        findings.push(Finding::Note(format!("no plugin is loaded for {files}")));
    }
    Ok(findings)
}

fn examine_records(folder: &Path) -> Result<Vec<Finding>> {
    let modules = report::read_records(folder)?;
    let (idle, active): (Vec<_>, Vec<_>) = modules.iter().partition(|m| m.inactive.is_some());
    let names = |modules: &[&ModuleRecord]| some_files(modules.iter().map(|m| m.module.as_ref()));
    let mut findings = Vec::new();
    if let Some(files) = names(&active) {
        let tally: Tally = active.iter().flat_map(|module| &module.nests).collect();
        findings.push(Finding::Fine(format!("the plugin ran on {files}; {tally}")));
    }
    if active.iter().any(|module| module.module == LINKED_MODULE) {
        let advice = "with full LTO the linker gets loops that are vectorised and unrolled \
                      already, and many are lost: give the compiler the plugin or -flto=thin; for \
                      cargo, use `scoptile flags --for cargo` or lto = \"thin\"";
        findings.push(Finding::Note(advice.to_owned()));
    }
    if let (Some(files), Some(why)) = (names(&idle), idle.iter().find_map(|m| m.inactive.as_ref()))
    {
        findings.push(Finding::Problem(format!("{files}: {why}")));
    }
    Ok(findings)
}
