//! The ways to build a program that the runner compares.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use scoptile_formats::options::Options;

use super::Session;
use crate::source::{Language, Source};

/// A program offers a call to OpenBLAS in place of its loops under this macro.
const OPENBLAS_MACRO: &str = "USE_OPENBLAS";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// The compiler alone: the base of every comparison
    #[value(skip)]
    Plain,
    /// Polly at its default place in the pipeline
    Polly,
    /// Polly before inlining, with invariant loads hoisted
    PollyEarly,
    /// GCC alone
    Gcc,
    /// GCC with its own polyhedral optimiser
    Graphite,
    /// Programs that call OpenBLAS under -DUSE_OPENBLAS
    Openblas,
    /// scoptile, once for each --options
    Plugin,
}

#[derive(Clone)]
pub struct Variant {
    pub kind: Kind,
    /// The plugin's option list.
    pub options: String,
}

impl Variant {
    pub fn name(&self) -> String {
        let kind = clap::ValueEnum::to_possible_value(&self.kind);
        let kind = kind.as_ref().map_or("plain", |value| value.get_name());
        match self.options.as_str() {
            "" => kind.to_owned(),
            options => format!("{kind}<{options}>"),
        }
    }

    pub fn is_plugin(&self) -> bool {
        self.kind == Kind::Plugin
    }

    pub fn is_polly(&self) -> bool {
        matches!(self.kind, Kind::Polly | Kind::PollyEarly)
    }

    fn is_gcc(&self) -> bool {
        matches!(self.kind, Kind::Gcc | Kind::Graphite)
    }

    /// GCC fuses other multiplications and additions than LLVM, and OpenBLAS reorders sums.
    pub fn promises_same_bits(&self) -> bool {
        !self.is_gcc() && self.kind != Kind::Openblas
    }

    pub fn applies_to(&self, source: &Source) -> bool {
        match self.kind {
            Kind::Plain | Kind::Plugin => true,
            Kind::Polly | Kind::PollyEarly => source.language != Language::Rust,
            Kind::Gcc | Kind::Graphite => matches!(source.language, Language::C | Language::Cpp),
            Kind::Openblas => source.mentions(OPENBLAS_MACRO),
        }
    }

    /// The command that builds `source` into `binary`.
    pub fn command(&self, source: &Source, binary: &Path, session: &Session) -> Result<Command> {
        let Session { arguments, harness, .. } = session;
        let (language, level, cpu) = (source.language, &arguments.level, &arguments.cpu);
        let mut command = Command::new(match language {
            Language::C if self.is_gcc() => "gcc".into(),
            Language::Cpp if self.is_gcc() => "g++".into(),
            _ => language.compiler(session.llvm)?,
        });
        command.arg(&source.path).arg("-o").arg(binary);

        let mut libraries = vec!["-lm".to_owned()];
        if source.uses_harness() {
            libraries.insert(0, harness.object().display().to_string());
        }
        if self.parsed_options().parallel {
            libraries.push("-lomp".to_owned());
        }
        if language == Language::Rust {
            // clang knows where its own libomp is.
            let linker = Language::C.compiler(session.llvm)?;
            command.arg(format!("-Clinker={}", linker.display()));
            command.args(["--edition=2021", "--crate-name=program"]);
            command.args(libraries.iter().map(|name| format!("-Clink-arg={name}")));
        } else {
            command.arg("-I").arg(harness.folder()).args(libraries);
        }
        if language == Language::Fortran {
            command.arg("-module-dir").args(binary.parent());
        }
        command.args(compile_flags(language, level, cpu, &session.flags));
        command.args(self.own_flags());
        if let Some(plugin) = session.plugin.as_ref().filter(|_| self.is_plugin()) {
            language.load_plugin(&mut command, plugin, &self.options);
        }
        Ok(command)
    }

    fn own_flags(&self) -> Vec<String> {
        let flags = match self.kind {
            Kind::Plain | Kind::Gcc | Kind::Plugin => "",
            Kind::Polly => "-mllvm -polly",
            Kind::PollyEarly => {
                "-mllvm -polly -mllvm -polly-position=early -mllvm -polly-invariant-load-hoisting"
            }
            Kind::Graphite => "-floop-nest-optimize",
            Kind::Openblas => &format!("-D{OPENBLAS_MACRO} -lopenblas"),
        };
        flags.split_whitespace().map(str::to_owned).collect()
    }

    pub fn parsed_options(&self) -> Options {
        let mut options = Options::default();
        let applied = options.apply(&self.options);
        applied.expect("option lists are checked with the command line");
        options
    }
}

/// The flags that decide what code comes out, alike for every variant.
pub fn compile_flags(language: Language, level: &str, cpu: &str, extra: &[String]) -> Vec<String> {
    let on_x86 = cfg!(target_arch = "x86_64");
    let cpu_flag = if on_x86 { "-march" } else { "-mcpu" };
    let common = [format!("-O{level}"), format!("{cpu_flag}={cpu}")];
    match language {
        Language::C | Language::Cpp => [&common, extra].concat(),
        // Without fusing, no nest is left for its rounding, and peers give the same bits too.
        Language::Fortran => [&common[..], &["-ffp-contract=off".to_owned()]].concat(),
        Language::Rust => vec![
            format!("-Copt-level={level}"),
            format!("-Ctarget-cpu={cpu}"),
            "-Ccodegen-units=1".to_owned(),
        ],
    }
}
