//! `compile_commands.json`, as CMake, meson and Bear write it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::flags::CONFIG_PREFIX;
use crate::toolchain::LIBRARY;

pub const FILE_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: PathBuf,
    #[serde(default)]
    arguments: Vec<String>,
    command: Option<String>,
}

/// Reads the database at `path`, or the one in that folder.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let inside = path.join(FILE_NAME);
    let path = if path.is_dir() { &inside } else { path };
    parse(path).with_context(|| format!("cannot read '{}'", path.display()))
}

fn parse(path: &Path) -> Result<Vec<Entry>> {
    let text = fs::read_to_string(path)?;
    let mut entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    for entry in &mut entries {
        if entry.arguments.is_empty() {
            let words = entry.command.as_deref().and_then(shlex::split);
            entry.arguments = words
                .with_context(|| format!("no usable command for '{}'", entry.file.display()))?;
        }
        entry.directory = path.with_file_name(&entry.directory);
        entry.arguments = entry.arguments.iter().flat_map(|word| entry.expand(word)).collect();
    }
    Ok(entries)
}

impl Entry {
    pub fn path(&self) -> PathBuf {
        self.resolve(&self.file)
    }

    fn resolve(&self, file: &Path) -> PathBuf {
        let path = self.directory.join(file);
        path.canonicalize().unwrap_or(path)
    }

    /// The words of a response file. One that is gone is left for the compiler to name.
    fn expand(&self, word: &str) -> Vec<String> {
        let read = |file| shlex::split(&fs::read_to_string(self.directory.join(file)).ok()?);
        word.strip_prefix('@').and_then(read).unwrap_or_else(|| vec![word.to_owned()])
    }

    /// The level in force, such as `-O0`, if the plugin stays off at it.
    pub fn idle_level(&self) -> Option<&str> {
        let mut pairs = self.arguments.windows(2);
        let level = pairs.rfind(|pair| pair[1].starts_with("-O") && pair[0] != "-Xlinker");
        let level = level.map_or("-O0", |pair| &pair[1]);
        let is_high = level == "-Ofast" || level[2..].parse().is_ok_and(|n: u32| n >= 2);
        (!is_high).then_some(level)
    }

    pub fn loads_plugin(&self) -> bool {
        self.arguments.iter().any(|flag| loads_plugin(flag))
    }

    /// The plugin's option list, as far as the command gives it.
    pub fn options(&self) -> String {
        let lists = self.arguments.iter().filter_map(|word| self.options_in(word));
        lists.collect::<Vec<_>>().join(";")
    }

    /// The list in a flag, or in the configuration file of `scoptile flags` that it names.
    fn options_in(&self, word: &str) -> Option<String> {
        let inline = |word: &str| Some(word.split_once("-scoptile-options=")?.1.to_owned());
        let Some(config) =
            word.strip_prefix("--config=").filter(|name| name.contains(CONFIG_PREFIX))
        else {
            return inline(word);
        };
        let text = fs::read_to_string(self.directory.join(config)).ok()?;
        shlex::split(&text)?.iter().find_map(|word| inline(word))
    }

    /// Whether `word` is the precompiled form of a header that the command includes as text too, as
    /// CMake's do. It may not be built yet, and serves only the level and processor it was built for.
    fn is_spare_pch(&self, word: &str) -> bool {
        word.strip_suffix(".pch").is_some_and(|header| self.arguments.iter().any(|w| w == header))
    }

    /// The flags without the compiler, the source, the plugin and its options, and whatever writes a file.
    pub fn input_flags(&self) -> Vec<String> {
        let own_path = self.path();
        let words = self.arguments.iter();
        let mut words = words.skip_while(|word| !word.starts_with(['-', '@']));
        let mut flags = Vec::<String>::new();
        while let Some(word) = words.next() {
            let writes = ["-o", "-M", "-Wp,-M", "-save-temps", "--serialize-diagnostics"];
            match word.as_str() {
                "-o" | "-MF" | "-MT" | "-MQ" | "-MJ" | "--serialize-diagnostics" => {
                    _ = words.next()
                }
                "-c" | "--" => {}
                _ if loads_plugin(word)
                    || self.options_in(word).is_some()
                    || self.is_spare_pch(word) =>
                {
                    let leads_in = ["-mllvm", "-Xclang", "-load", "--config", "-include-pch"];
                    while flags.pop_if(|last| leads_in.contains(&last.as_str())).is_some() {}
                }
                _ if writes.iter().any(|prefix| word.starts_with(prefix)) => {}
                _ if self.resolve(word.as_ref()) == own_path => {}
                _ => flags.push(word.clone()),
            }
        }
        flags
    }
}

fn loads_plugin(flag: &str) -> bool {
    flag.ends_with(LIBRARY) || flag.ends_with("scoptile.cfg")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(command: &str) -> Entry {
        let file = tempfile::NamedTempFile::new().unwrap();
        let json = serde_json::json!([{"directory": "/b", "file": "../a b.c", "command": command}]);
        fs::write(&file, format!("\u{feff}{json}\r\n")).unwrap();
        read(file.path()).unwrap().remove(0)
    }

    #[test]
    fn only_flags_that_shape_the_input_remain() {
        let entry = entry(
            "ccache cc -I inc '-DX=\"a b\"' -O2 -fpass-plugin=/p/libscoptile.so \
             -mllvm -scoptile-options=force -mllvm=-scoptile-options=trace \
             -MD -MT a.o -MF a.d -o a.o -c '../a b.c'",
        );
        assert_eq!(entry.input_flags(), ["-I", "inc", "-DX=\"a b\"", "-O2"]);
        assert!(entry.loads_plugin());
        assert_eq!(entry.options(), "force;trace");
    }

    #[test]
    fn the_last_level_counts() {
        assert_eq!(entry("cc -g").idle_level(), Some("-O0"));
        assert_eq!(entry("cc -O3 -Os").idle_level(), Some("-Os"));
        assert_eq!(entry("cc -O0 -O3").idle_level(), None);
        assert_eq!(entry("cc -O6 -Xlinker -O1").idle_level(), None);
    }

    #[test]
    fn a_flag_goes_with_the_words_that_lead_in_to_it() {
        for words in [
            "--config /p/scoptile.cfg",
            "-Xclang -fpass-plugin=/p/libscoptile.so",
            "-Xclang -load -Xclang /p/libscoptile.so",
            "-Xclang -include-pch -Xclang p.h.pch",
        ] {
            let flags = entry(&format!("cc {words} -include p.h")).input_flags();
            assert_eq!(flags, ["-include", "p.h"]);
        }
        assert_eq!(entry("cc -include-pch p.h.pch").input_flags(), ["-include-pch", "p.h.pch"]);
    }

    #[test]
    fn response_files_are_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "-O3\n'-fpass-plugin=/p q/libscoptile.so'\n").unwrap();
        let entry = entry(&format!("cc @{} @gone", file.path().display()));
        assert!(entry.loads_plugin() && entry.idle_level().is_none());
        assert_eq!(entry.input_flags(), ["-O3", "@gone"]);
    }
}
