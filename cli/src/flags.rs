//! `scoptile flags`: what to add to a build.

use std::path::{self, PathBuf};
use std::{env, fs};

use anstream::println;
use anyhow::{Context, Result, ensure};
use scoptile_formats::options::{self, Options, escape_path};
use scoptile_formats::record::digest;

use crate::setup::replace_file;
use crate::source::{Language, option_list};
use crate::style::warn;
use crate::toolchain::{Plugin, PluginChoice};

/// How the name of a configuration file that holds an option list begins.
pub const CONFIG_PREFIX: &str = "scoptile-options-";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Host {
    /// CFLAGS or CXXFLAGS; also right for full LTO
    Clang,
    /// FFLAGS
    Flang,
    /// LDFLAGS, for objects compiled with -flto=thin
    Lld,
    /// RUSTFLAGS on stable Rust, which runs the plugin in the linker; ThinLTO there takes the
    /// place of the profile's `lto`
    Cargo,
    /// RUSTFLAGS on nightly Rust
    Rustc,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The tool that will get the flags
    #[arg(long = "for", value_name = "HOST", default_value = "clang")]
    host: Host,
    /// An option list to fix in the flags (clang only)
    #[arg(long, value_name = "LIST", default_value = "", value_parser = option_list)]
    options: String,
    /// Where the file that holds --options is kept [default: ~/.local/share/scoptile]
    #[arg(long, value_name = "DIR")]
    config_dir: Option<PathBuf>,
    /// Print instead the files that objects depend on, as CCACHE_EXTRAFILES takes them
    #[arg(long)]
    inputs: bool,
    #[command(flatten)]
    plugin: PluginChoice,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let plugin = arguments.plugin.find()?;
    ensure!(
        arguments.options.is_empty() || arguments.host == Host::Clang,
        "only clang takes options as flags: set {} for the build instead",
        options::VARIABLE
    );
    let fixed = with_absolute_paths(&arguments.options)?;
    let in_force = format!("{};{fixed}", env::var(options::VARIABLE).unwrap_or_default());
    let inputs = inputs(&plugin, &in_force)?;
    if arguments.inputs {
        println!("{}", env::join_paths(&inputs)?.display());
        return Ok(true);
    }
    let mut flags = host_flags(arguments.host, &plugin, &fingerprint(&inputs, &in_force)?)?;
    if !fixed.is_empty() {
        let file = write_config(&fixed, &plugin, arguments.config_dir.clone())?;
        flags.push(format!("--config={}", file.display()));
    }
    let words = flags.iter().map(|flag| shell_word(flag));
    println!("{}", words.collect::<Result<Vec<_>>>()?.join(" "));
    Ok(true)
}

/// The flags, with one that changes nothing but tells a build cache that `fingerprint` changed.
fn host_flags(host: Host, plugin: &Plugin, fingerprint: &str) -> Result<Vec<String>> {
    let path = plugin.path.display();
    let in_compiler = format!("-fpass-plugin={path}");
    let metadata = format!("-Cmetadata=scoptile-{fingerprint}");
    Ok(match host {
        // meson takes a flag that ends in `.so` for a library and puts linker flags around it,
        // which -Werror would refuse when compiling.
        Host::Clang => vec![
            "--start-no-unused-arguments".to_owned(),
            in_compiler,
            format!("-frandom-seed=scoptile-{fingerprint}"),
            "--end-no-unused-arguments".to_owned(),
        ],
        Host::Flang => vec![in_compiler],
        Host::Lld => [&["-flto=thin".to_owned()], &lld_flags(plugin)[..]].concat(),
        Host::Rustc => {
            Language::Rust.compiler(plugin.llvm)?;
            vec![format!("-Zllvm-plugins={path}"), metadata]
        }
        Host::Cargo => {
            Language::Rust.compiler(plugin.llvm)?;
            fat_lto_note().into_iter().for_each(warn);
            [cargo_flags(plugin)?, vec![metadata]].concat()
        }
    })
}

/// With `lto = true` rustc would vectorise and unroll the loops before the linker sees them. Cargo
/// puts these flags after the profile's, so `-Clto=off` wins and leaves all LTO to the linker.
pub fn cargo_flags(plugin: &Plugin) -> Result<Vec<String>> {
    let linker = format!("-Clinker={}", Language::C.compiler(plugin.llvm)?.display());
    let mut flags = vec!["-Clinker-plugin-lto".to_owned(), "-Clto=off".to_owned(), linker];
    flags.extend(lld_flags(plugin).map(|flag| format!("-Clink-arg={flag}")));
    Ok(flags)
}

/// What to tell a user whose cargo would use fat LTO here. It decides nothing, so it is enough to
/// know the usual ways of writing the setting.
pub fn fat_lto_note() -> Option<String> {
    let is_fat = |value: &str| matches!(value.trim().trim_matches(['"', '\'']), "true" | "fat");
    let sets_fat = |line: &str| {
        let setting = line.split('#').next().and_then(|code| code.split_once('='));
        setting.is_some_and(|(key, value)| {
            key.trim().rsplit('.').next() == Some("lto") && is_fat(value)
        })
    };
    let variable = env::vars_os().find_map(|(name, value)| {
        let name = name.into_string().ok()?;
        let is_setting = name.starts_with("CARGO_PROFILE_") && name.ends_with("_LTO");
        (is_setting && is_fat(value.to_str()?)).then_some(name)
    });
    let in_file = || {
        let here = env::current_dir().ok()?;
        let names = ["Cargo.toml", ".cargo/config.toml"];
        let mut files = here.ancestors().flat_map(|folder| names.map(|name| folder.join(name)));
        let asks = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|t| t.lines().any(sets_fat));
        files.find(asks).map(|file| file.display().to_string())
    };
    let place = variable.or_else(in_file)?;
    Some(format!(
        "{place} asks for fat LTO, which hides loops from the plugin, so the flags for cargo \
         replace it with ThinLTO in the linker, as lto = \"thin\" does"
    ))
}

pub fn lld_flags(plugin: &Plugin) -> [String; 2] {
    let load = format!("-Wl,--load-pass-plugin={}", plugin.path.display());
    ["-fuse-ld=lld".to_owned(), load]
}

/// Quotes only where it must, since `$(scoptile flags)` on a command line keeps the quotes.
fn shell_word(flag: &str) -> Result<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=/.,+:@".contains(c);
    Ok(if flag.chars().all(is_plain) {
        flag.to_owned()
    } else {
        shlex::try_quote(flag)?.into_owned()
    })
}

/// Builds change directory, so each path is given again in full; the later value wins.
pub fn with_absolute_paths(list: &str) -> Result<String> {
    let mut options = Options::default();
    options.apply(list)?;
    let mut list = list.to_owned();
    for (name, path) in [
        ("script", options.script),
        ("report", options.report),
        ("export", options.export),
        ("import", options.import),
        ("sample", options.sample),
        ("profile", options.profile),
        ("counts", options.counts),
        ("record", options.record),
    ] {
        if let Some(path) = path.filter(|path| path.is_relative()) {
            let full = path::absolute(path)?;
            list += &format!(";{name}={}", escape_path(&full.to_string_lossy()));
        }
    }
    Ok(list)
}

fn inputs(plugin: &Plugin, list: &str) -> Result<Vec<PathBuf>> {
    let mut options = Options::default();
    options.apply(list).context(options::VARIABLE)?;
    let mut files = vec![plugin.path.clone()];
    files.extend(options.script.map(path::absolute).transpose()?);
    files.extend(options.profile.map(path::absolute).transpose()?);
    if let Some(folder) = options.import {
        let entries = fs::read_dir(path::absolute(&folder)?)
            .with_context(|| format!("cannot read '{}'", folder.display()))?;
        let paths = entries.map(|entry| Ok(entry?.path()));
        let mut imported = paths.collect::<Result<Vec<_>>>()?;
        imported.sort();
        files.extend(imported.into_iter().filter(|path| path.is_file()));
    }
    Ok(files)
}

fn fingerprint(inputs: &[PathBuf], list: &str) -> Result<String> {
    let mut all = list.as_bytes().to_owned();
    for path in inputs {
        all.extend(fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))?);
    }
    Ok(digest(&all))
}

/// In a configuration file the list is safe from make's shell and CMake's splitting, and clang
/// does not call it unused at the link. `-Xclang` keeps it from the assembler.
fn write_config(list: &str, plugin: &Plugin, folder: Option<PathBuf>) -> Result<PathBuf> {
    let folder = folder.or_else(|| Some(dirs::data_dir()?.join("scoptile")));
    let folder = folder.context("there is no home directory: give --config-dir")?;
    let escaped = |text: &str| {
        let text = text.replace('\\', r"\\").replace('"', "\\\"");
        text.replace(['\r', '\n'], " ")
    };
    let list = escaped(list);
    let mut text = format!("-Xclang -mllvm -Xclang \"-scoptile-options={list}\"\n");
    if plugin.llvm.0 < 22 {
        // This clang reads -mllvm before it loads pass plugins, but after other plugins.
        let path = escaped(&plugin.path.to_string_lossy());
        text += &format!("\"-fplugin={path}\"\n");
    }
    let name = format!("{CONFIG_PREFIX}{}.cfg", digest(text.as_bytes()));
    let path = path::absolute(folder.join(name))?;
    replace_file(&path, text.as_bytes(), 0o644)?;
    Ok(path)
}
