//! The option list, as in `force;tile-sizes=16x64`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// The environment variable that holds an option list.
pub const VARIABLE: &str = "SCOPTILE_OPTIONS";

/// Everything a user can set. [`TABLE`] describes each field.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub force: bool,
    pub trace: bool,
    pub parallel: bool,
    pub contract: Contract,
    pub trial: Enabled,
    pub dispatch: Enabled,
    /// Outermost first; empty leaves the choice to the cost model.
    pub tile_sizes: Vec<i64>,
    pub only: Option<Regex>,
    pub skip: Option<Regex>,
    pub budget: Option<u64>,
    pub script: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub export: Option<PathBuf>,
    pub import: Option<PathBuf>,
    pub sample: Option<PathBuf>,
    pub profile: Option<PathBuf>,
    pub counts: Option<PathBuf>,
    pub record: Option<PathBuf>,
    /// The [codes](crate::record::Shape::region) of regions.
    pub candidates: Vec<String>,
    pub vector_bits: Option<u64>,
    pub vector_registers: Option<u64>,
    /// In bytes, like the other two caches.
    pub l1_cache: Option<u64>,
    pub l2_cache: Option<u64>,
    pub l3_cache: Option<u64>,
}

/// A switch that is on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enabled(pub bool);

impl Default for Enabled {
    fn default() -> Self {
        Enabled(true)
    }
}

impl From<bool> for Enabled {
    fn from(is_on: bool) -> Self {
        Enabled(is_on)
    }
}

/// What to do with a nest whose multiplies and adds the plain build may fuse in more than one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contract {
    /// Leave it, so that the bits stay the same.
    #[default]
    Same,
    /// Transform it all the same.
    Free,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown option '{name}'; the nearest valid one is '{nearest}'")]
    Unknown { name: String, nearest: String },
    #[error("bad value '{value}' for option '{name}': {problem}; write it as in '{example}'")]
    BadValue { name: &'static str, value: String, problem: String, example: &'static str },
    #[error("option '{name}' needs a value, as in '{example}'")]
    MissingValue { name: &'static str, example: &'static str },
    #[error("'{0}' is no option for one function; those are {list}", list = FOR_ONE_FUNCTION.join(", "))]
    NotForFunction(String),
}

/// The options that an annotation may give.
const FOR_ONE_FUNCTION: [&str; 5] = ["skip", "parallel", "contract", "tile-sizes", "script"];

/// One row of [`TABLE`].
pub struct OptionSpec {
    pub name: &'static str,
    /// What the manual calls the value; `None` for a switch.
    pub placeholder: Option<&'static str>,
    pub example: &'static str,
    set: fn(&mut Options, &str) -> Result<(), String>,
}

impl OptionSpec {
    /// The option as the manual shows it, such as `budget=N`.
    pub fn usage(&self) -> String {
        match self.placeholder {
            Some(placeholder) => format!("{}={placeholder}", self.name),
            None => self.name.to_owned(),
        }
    }
}

macro_rules! table {
    ($($name:literal, $placeholder:expr, $example:literal, $field:ident = $parse:expr;)*) => {
        &[$(OptionSpec {
            name: $name,
            placeholder: $placeholder,
            example: $example,
            set: |options, value| {
                options.$field = $parse(value)?.into();
                Ok(())
            },
        }),*]
    };
}

/// Every option. The parser, its suggestions and the test of the manual all read this.
pub const TABLE: &[OptionSpec] = table! {
    "force", None, "force", force = switch;
    "trace", None, "trace", trace = switch;
    "parallel", None, "parallel", parallel = switch;
    "contract", Some("MODE"), "contract=free", contract = contract;
    "trial", None, "trial=off", trial = switch;
    "dispatch", None, "dispatch=off", dispatch = switch;
    "tile-sizes", Some("AxBxC"), "tile-sizes=16x64", tile_sizes = tile_sizes;
    "only", Some("REGEX"), "only=^solve", only = pattern;
    "skip", Some("REGEX"), "skip=^main$", skip = pattern;
    "budget", Some("N"), "budget=1000000", budget = budget;
    "script", Some("FILE"), "script=tile.py", script = path;
    "profile", Some("FILE"), "profile=scoptile.json", profile = path;
    "counts", Some("FILE"), "counts=counts.txt", counts = path;
    "record", Some("FILE"), "record=counts.txt", record = path;
    "candidates", Some("CODE+CODE"), "candidates=5f0c93d2a1b47e68", candidates = codes;
    "report", Some("DIR"), "report=records", report = path;
    "export", Some("DIR"), "export=scops", export = path;
    "import", Some("DIR"), "import=scops", import = path;
    "sample", Some("FILE"), "sample=request.json", sample = path;
    "vector-bits", Some("N"), "vector-bits=256", vector_bits = vector_bits;
    "vector-registers", Some("N"), "vector-registers=16", vector_registers = vector_registers;
    "l1-cache", Some("BYTES"), "l1-cache=32K", l1_cache = cache_bytes;
    "l2-cache", Some("BYTES"), "l2-cache=1M", l2_cache = cache_bytes;
    "l3-cache", Some("BYTES"), "l3-cache=32M", l3_cache = cache_bytes;
};

impl Options {
    /// Adds the options of one source to those read so far. On an error nothing changes.
    ///
    /// ```
    /// let mut options = scoptile_formats::options::Options::default();
    /// options.apply("force;tile-sizes=8x8").unwrap();
    /// options.apply("tile-sizes=16x64").unwrap();
    /// assert!(options.force);
    /// assert_eq!(options.tile_sizes, [16, 64]);
    /// ```
    pub fn apply(&mut self, list: &str) -> Result<(), OptionError> {
        let mut updated = self.clone();
        items(list).try_for_each(|item| updated.apply_item(item))?;
        *self = updated;
        Ok(())
    }

    /// Adds the options that a function has in its source file, which lies in `folder`. There `skip` needs no pattern.
    pub fn apply_annotation(&mut self, list: &str, folder: &Path) -> Result<(), OptionError> {
        for item in items(list).filter(|item| !item.is_empty()) {
            let name = item.split('=').next().unwrap_or_default().trim();
            if !FOR_ONE_FUNCTION.contains(&name) {
                return Err(OptionError::NotForFunction(name.to_owned()));
            }
            self.apply_item(if item == "skip" { "skip=." } else { item })?;
            if name == "script" {
                self.script = self.script.take().map(|script| folder.join(script));
            }
        }
        Ok(())
    }

    /// Whether `only` and `skip` let this function through. A pattern may match any part of
    /// either name.
    pub fn selects(&self, mangled: &str, demangled: &str) -> bool {
        let matches = |pattern: &Regex| pattern.is_match(mangled) || pattern.is_match(demangled);
        self.only.as_ref().is_none_or(matches) && !self.skip.as_ref().is_some_and(matches)
    }

    fn apply_item(&mut self, item: &str) -> Result<(), OptionError> {
        if item.is_empty() {
            return Ok(());
        }
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        let (spec, value) = (find(name.trim())?, value.trim());
        let (name, example) = (spec.name, spec.example);
        if spec.placeholder.is_some() && value.is_empty() {
            return Err(OptionError::MissingValue { name, example });
        }
        (spec.set)(self, value).map_err(|problem| OptionError::BadValue {
            name,
            value: value.to_owned(),
            problem,
            example,
        })
    }
}

/// Writes a path so that it stays one value in an option list.
pub fn escape_path(path: &str) -> String {
    path.replace('\\', r"\\").replace(',', r"\,").replace(';', r"\;")
}

fn find(name: &str) -> Result<&'static OptionSpec, OptionError> {
    TABLE.iter().find(|spec| spec.name == name).ok_or_else(|| {
        let typed = name.trim_start_matches('-').to_lowercase();
        let likeness = |spec: &OptionSpec| strsim::jaro_winkler(&typed, spec.name);
        let nearest = TABLE.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        OptionError::Unknown {
            name: name.to_owned(),
            nearest: nearest.map(OptionSpec::usage).unwrap_or_default(),
        }
    })
}

fn items(mut list: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (item, after) = (!list.is_empty()).then(|| list.split_at(first_item_length(list)))?;
        list = after.get(1..).unwrap_or_default();
        Some(item.trim())
    })
}

/// A separator ends an item unless a backslash precedes it or, in a pattern, brackets enclose it.
fn first_item_length(list: &str) -> usize {
    let is_pattern =
        list.split_once('=').is_some_and(|(name, _)| matches!(name.trim(), "only" | "skip"));
    let (mut depth, mut in_class) = (0_usize, false);
    let mut characters = list.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            ']' => in_class = false,
            _ if in_class => {}
            '[' if is_pattern => in_class = true,
            '(' | '{' if is_pattern => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            ',' | ';' if depth == 0 => return index,
            _ => {}
        }
    }
    list.len()
}

fn switch(value: &str) -> Result<bool, String> {
    match value {
        "" | "on" | "true" | "1" => Ok(true),
        "off" | "false" | "0" => Ok(false),
        _ => Err("expected no value, 'on' or 'off'".to_owned()),
    }
}

fn contract(value: &str) -> Result<Contract, String> {
    match value {
        "same" => Ok(Contract::Same),
        "free" => Ok(Contract::Free),
        _ => Err("expected 'same' or 'free'".to_owned()),
    }
}

fn number(value: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let (low, high) = (range.start(), range.end());
    let parsed = value.parse().ok().filter(|number| range.contains(number));
    parsed.ok_or_else(|| format!("expected a whole number from {low} to {high}"))
}

fn tile_sizes(value: &str) -> Result<Vec<i64>, String> {
    const MOST_SIZES: usize = 16;
    let sizes = value.split(['x', 'X']);
    if sizes.clone().count() > MOST_SIZES {
        return Err(format!("expected at most {MOST_SIZES} sizes"));
    }
    sizes.map(|size| number(size.trim(), 1..=1 << 20).map(u64::cast_signed)).collect()
}

fn codes(value: &str) -> Result<Vec<String>, String> {
    Ok(value.split('+').map(str::to_owned).collect())
}

fn pattern(value: &str) -> Result<Regex, String> {
    Regex::new(value).map_err(|error| error.to_string())
}

fn budget(value: &str) -> Result<u64, String> {
    number(value, 1..=1_000_000_000_000)
}

fn path(value: &str) -> Result<PathBuf, String> {
    let mut unescaped = String::new();
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters.next_if(|&next| character == '\\' && ",;\\".contains(next));
        unescaped.push(escaped.unwrap_or(character));
    }
    Ok(unescaped.into())
}

fn vector_bits(value: &str) -> Result<u64, String> {
    let bits = number(value, 64..=2048).ok();
    bits.filter(|bits| bits.is_power_of_two())
        .ok_or_else(|| "expected a power of two from 64 to 2048".to_owned())
}

fn vector_registers(value: &str) -> Result<u64, String> {
    number(value, 4..=128)
}

fn cache_bytes(value: &str) -> Result<u64, String> {
    let (digits, unit) = if let Some(digits) = value.strip_suffix(['K', 'k']) {
        (digits, 1 << 10)
    } else if let Some(digits) = value.strip_suffix(['M', 'm']) {
        (digits, 1 << 20)
    } else {
        (value, 1)
    };
    let bytes = digits.parse().ok().and_then(|n: u64| n.checked_mul(unit));
    bytes
        .filter(|bytes| (1 << 10..=1 << 30).contains(bytes))
        .ok_or_else(|| "expected a size from 1K to 1024M".to_owned())
}
