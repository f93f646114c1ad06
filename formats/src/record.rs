//! The JSON records of `report=DIR`: what happened to each nest of one module.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Permissions};
use std::hash::Hasher;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Raised whenever an older reader would misread a record.
pub const VERSION: u32 = 1;

const SUFFIX: &str = ".scoptile.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub version: u32,
    /// The source file's name, as the compiler was given it.
    pub module: String,
    /// Where the compiler ran. Relative file names start here.
    pub directory: String,
    /// Tells a record of the present source from one made before an edit.
    pub source_digest: Option<String>,
    /// Why the plugin looked at no nest, such as a build at -O0.
    pub inactive: Option<String>,
    pub nests: Vec<NestRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NestRecord {
    /// The demangled name.
    pub function: String,
    pub symbol: String,
    pub location: Option<Location>,
    pub outcome: Outcome,
    /// The neighbouring nests that were taken as one with it, and share its outcome.
    #[serde(default)]
    pub together_with: Vec<Location>,
    /// The run-time checks, in words.
    pub checks: Vec<String>,
    /// The new loops, as C.
    pub generated: Option<String>,
    pub picture: Option<Picture>,
    #[serde(default)]
    pub shape: Option<Shape>,
    /// Under the option `candidates`: the schedules that were built beside the optimiser's choice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<crate::profile::Candidate>,
}

/// What tells a nest from others, in samples of a run and in a later build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The last line that has code of the nest.
    pub last_line: u32,
    /// How many loops lie inside each other.
    pub depth: usize,
    /// A digest of its operations.
    pub code: String,
    /// If it has a model: the digest of all nests that the model holds.
    pub region: Option<String>,
}

/// Lines and columns count from 1; 0 means unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Outcome {
    Transformed {
        steps: Vec<String>,
    },
    /// The nest was modelled, and its own loops were kept.
    Left {
        reason: String,
    },
    /// The nest could not be modelled, because of what stands `at`.
    Rejected {
        kind: String,
        reason: String,
        advice: Option<String>,
        at: Option<Location>,
    },
}

/// A small sample of two dimensions of the iteration space.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub axes: [String; 2],
    pub points: Vec<[i64; 2]>,
    /// Distance vectors.
    pub dependences: Vec<[i64; 2]>,
    /// The tile size along each axis; 0 where the axis is not tiled.
    pub tile: [i64; 2],
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} the report folder '{}': {cause}", folder.display())]
pub struct FolderError {
    action: &'static str,
    folder: PathBuf,
    cause: io::Error,
}

/// What [`read_folder`] found.
#[derive(Debug, Default)]
pub struct Records {
    /// One per source file, ordered by path.
    pub modules: Vec<ModuleRecord>,
    /// The files that were skipped, each with the reason.
    pub damaged: Vec<(PathBuf, String)>,
}

impl ModuleRecord {
    /// A record of the source file `module`, compiled in the current directory.
    pub fn new(module: &str, nests: Vec<NestRecord>) -> Self {
        let directory = std::env::current_dir().unwrap_or_default();
        Self {
            version: VERSION,
            module: module.to_owned(),
            directory: directory.to_string_lossy().into_owned(),
            source_digest: file_digest(Path::new(module)),
            inactive: None,
            nests,
        }
    }

    /// The full path of a file that this record names.
    pub fn resolve(&self, file: &str) -> PathBuf {
        let path = Path::new(&self.directory).join(file);
        path.canonicalize().unwrap_or(path)
    }

    /// Whether the source file has changed since it was compiled.
    pub fn is_stale(&self) -> bool {
        let present = file_digest(&self.resolve(&self.module));
        present.is_some() && self.source_digest.is_some() && present != self.source_digest
    }

    /// Adds this record to `folder`, which is made if need be. The file is named after its
    /// contents and appears whole, so parallel compiles can share the folder without a lock.
    pub fn write(&self, folder: &Path) -> Result<PathBuf, FolderError> {
        self.write_atomically(folder).map_err(|cause| FolderError {
            action: "write to",
            folder: folder.to_owned(),
            cause,
        })
    }

    fn write_atomically(&self, folder: &Path) -> io::Result<PathBuf> {
        let json = serde_json::to_vec(self)?;
        let file_name = self.module.rsplit('/').next().unwrap_or_default();
        let stem: String = file_name.chars().take(40).collect();
        let path = folder.join(format!("{stem}-{}{SUFFIX}", digest(&json)));
        fs::create_dir_all(folder)?;
        write_whole(&path, &json).map(|()| path)
    }

    /// Takes in the nests that only an earlier compile of the same text saw, as under other macros.
    fn absorb(&mut self, earlier: Self) {
        if earlier.source_digest != self.source_digest || self.inactive.is_some() {
            return;
        }
        let key = |record: &Self, nest: &NestRecord| {
            let place = nest.location.as_ref();
            let place = place.map(|at| (record.resolve(&at.file), at.line, at.column));
            (nest.symbol.clone(), place)
        };
        let known: HashSet<_> = self.nests.iter().map(|nest| key(self, nest)).collect();
        // Without -g a nest has no place, so only its function tells which it is.
        let functions: HashSet<_> = known.iter().map(|(symbol, _)| symbol).collect();
        let placed: HashSet<_> = known.iter().filter(|k| k.1.is_some()).map(|k| &k.0).collect();
        let unknown = |nest: &&NestRecord| match nest.location {
            Some(_) if placed.contains(&nest.symbol) => !known.contains(&key(&earlier, nest)),
            _ => !functions.contains(&nest.symbol),
        };
        self.nests.extend(earlier.nests.iter().filter(unknown).cloned());
    }
}

/// No reader ever sees a part of the file.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    Ok(file.persist(&path).map(drop)?)
}

/// Reads every record in `folder`. A file that was compiled several times comes back once, with
/// the latest verdict on each nest.
pub fn read_folder(folder: &Path) -> Result<Records, FolderError> {
    let paths = record_paths(folder).map_err(|cause| FolderError {
        action: "read",
        folder: folder.to_owned(),
        cause,
    })?;
    let mut found = Vec::new();
    let mut damaged = Vec::new();
    for path in paths {
        match read_file(&path) {
            Ok(dated) => found.push(dated),
            Err(error) => damaged.push((path, error.to_string())),
        }
    }
    found.sort_by_key(|(written, _)| *written);
    let mut by_source = BTreeMap::<PathBuf, ModuleRecord>::new();
    for (_, record) in found.into_iter().rev() {
        let source = record.resolve(&record.module);
        match by_source.get_mut(&source) {
            Some(later) => later.absorb(record),
            None => _ = by_source.insert(source, record),
        }
    }
    let modules = by_source.into_values().collect();
    Ok(Records { modules, damaged })
}

fn record_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.to_string_lossy().ends_with(SUFFIX));
    paths.sort();
    Ok(paths)
}

fn read_file(path: &Path) -> io::Result<(SystemTime, ModuleRecord)> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let json = fs::read(path)?;
    let Header { version } = serde_json::from_slice(&json)?;
    if version != VERSION {
        return Err(io::Error::other(format!(
            "it has format version {version}, and this scoptile reads version {VERSION}"
        )));
    }
    let written = fs::metadata(path)?.modified()?;
    Ok((written, serde_json::from_slice(&json)?))
}

/// Whether a source file belongs to the system or to a language's standard library.
pub fn is_library(path: &str) -> bool {
    ["/usr/include/", "/usr/lib/", "/rustc/", "/rust/deps/"].iter().any(|top| path.starts_with(top))
        || ["/include/c++/", "/lib/rustlib/src/"].iter().any(|part| path.contains(part))
}

/// Only a regular file is read: a module may come from a pipe, which belongs to the compiler.
fn file_digest(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    Some(digest(&bytes))
}

/// A short name for these bytes that is the same in every build of scoptile.
pub fn digest(bytes: &[u8]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}
