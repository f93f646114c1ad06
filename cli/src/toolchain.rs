//! Finds the plugin, and the LLVM tools that match it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use object::{Object, ObjectSymbol};

/// Major versions of LLVM that the plugin can be built for, the preferred one first.
pub const SUPPORTED: [u32; 4] = [22, 21, 20, 19];

pub const LIBRARY: &str = "libscoptile.so";

/// The plugin exports a symbol whose name is this, followed by its major version of LLVM.
const VERSION_MARK: &str = "scoptile_for_llvm_";

#[derive(clap::Args)]
pub struct PluginChoice {
    /// The plugin to use [default: the one installed with this command]
    #[arg(long, value_name = "FILE", env = "SCOPTILE_PLUGIN")]
    plugin: Option<PathBuf>,
    /// Among installed plugins, take the one for this major version of LLVM
    #[arg(long, value_name = "N")]
    llvm: Option<u32>,
}

pub struct Plugin {
    /// Absolute, since hosts do not search for a plugin.
    pub path: PathBuf,
    pub llvm: Llvm,
}

/// A major version of LLVM.
#[derive(Clone, Copy, PartialEq)]
pub struct Llvm(pub u32);

impl PluginChoice {
    pub fn find(&self) -> Result<Plugin> {
        if let Some(path) = &self.plugin {
            let plugin = Plugin::open(path)?;
            let (has, wanted) = (plugin.llvm.0, self.llvm.unwrap_or(plugin.llvm.0));
            ensure!(has == wanted, "'{}' is for LLVM {has}, not {wanted}", path.display());
            return Ok(plugin);
        }
        let beside_command = env::current_exe()?.with_file_name(LIBRARY);
        let home = env::home_dir().map(|home| home.join(".local"));
        let prefixes = [Some(own_prefix()?), home].into_iter().flatten();
        let installed = prefixes.flat_map(|prefix| {
            SUPPORTED.map(|major| Llvm(major).plugin_folder(&prefix).join(LIBRARY))
        });
        for path in std::iter::once(beside_command).chain(installed) {
            if path.exists() {
                let plugin = Plugin::open(&path)?;
                if self.llvm.is_none_or(|major| plugin.llvm == Llvm(major)) {
                    return Ok(plugin);
                }
            }
        }
        let choice = self.llvm.map(|major| format!(" --llvm {major}"));
        Err(anyhow!(
            "the plugin is not installed: run `scoptile setup{}`, or give --plugin",
            choice.unwrap_or_default()
        ))
    }
}

impl Plugin {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = fs::read(path)
            .with_context(|| format!("cannot read the plugin '{}'", path.display()))?;
        let llvm = marked_version(&bytes)
            .with_context(|| format!("'{}' is not a scoptile plugin", path.display()))?;
        let path = path.canonicalize()?;
        Ok(Self { path, llvm })
    }
}

fn marked_version(library: &[u8]) -> Option<Llvm> {
    let library = object::File::parse(library).ok()?;
    library.dynamic_symbols().find_map(|symbol| {
        let major = symbol.name().ok()?.strip_prefix(VERSION_MARK)?;
        major.parse().ok().map(Llvm)
    })
}

impl Llvm {
    /// Where `scoptile setup` puts the plugin for this LLVM.
    pub fn plugin_folder(self, prefix: &Path) -> PathBuf {
        prefix.join(format!("lib/scoptile/llvm-{}", self.0))
    }

    /// What makes cargo build the plugin for this LLVM.
    pub fn cargo_flags(self) -> Vec<String> {
        if self.0 == SUPPORTED[0] {
            return Vec::new();
        }
        let feature = format!("--features=scoptile/llvm-{}", self.0);
        vec!["--no-default-features".to_owned(), feature]
    }

    /// The tool `name` of this LLVM: `name-22` as Debian calls it, or a plain `name` of that version.
    pub fn tool(self, name: &str) -> Result<PathBuf> {
        let versioned = format!("{name}-{}", self.0);
        let plain = || which::which_all(name).ok()?.find(|tool| Self::of(tool) == Some(self));
        let found = which::which(&versioned).ok().or_else(plain);
        found.with_context(|| {
            format!("found neither {versioned} nor a {name} of LLVM {} on PATH", self.0)
        })
    }

    /// The folder that llvm-config gives for `flag`, such as `--bindir`.
    pub fn folder(self, flag: &str) -> Result<PathBuf> {
        let answer = Command::new(self.tool("llvm-config")?).arg(flag).output()?;
        Ok(String::from_utf8(answer.stdout)?.trim_end().into())
    }

    /// The LLVM inside a tool, going by what it says of itself.
    pub fn of(tool: &Path) -> Option<Self> {
        let mut command = Command::new(tool);
        command.arg("--version");
        if tool.ends_with("rustc") {
            command.arg("--verbose");
        }
        let text = String::from_utf8(command.output().ok()?.stdout).ok()?;
        let text = text.split("LLVM version").last()?;
        let mut words = text.split_whitespace();
        words.find_map(|word| word.split_once('.')?.0.parse().ok().map(Self))
    }
}

/// The folder above the one that holds this command, such as `/usr` or `~/.cargo`.
pub fn own_prefix() -> Result<PathBuf> {
    let command = env::current_exe()?;
    let prefix = command.ancestors().nth(2).unwrap_or(Path::new("/"));
    Ok(prefix.to_owned())
}
