//! The nests of a page: in which order they come, what their places are called, and which are minor.

use std::path::{Path, PathBuf};

use scoptile_formats::profile::{self, Profile};
use scoptile_formats::record::{ModuleRecord, NestRecord, Outcome, is_library};

/// A nest with this share of the run is never minor.
const NOTABLE_SHARE: f64 = 0.005;

pub struct Entry<'a> {
    pub module: &'a ModuleRecord,
    pub record: &'a NestRecord,
    pub is_stale: bool,
    /// Its file from the project's folder on, and its line.
    pub place: String,
    pub profiled: Option<&'a profile::Nest>,
    /// A single loop, or a loop that only calls the code that does the work. The page hides these at first.
    pub is_minor: bool,
}

impl Entry<'_> {
    pub fn share(&self) -> f64 {
        self.profiled.map_or(0.0, |nest| nest.share)
    }
}

/// The hottest first, and otherwise in the order of the source.
pub fn entries<'a>(modules: &'a [ModuleRecord], profile: Option<&'a Profile>) -> Vec<Entry<'a>> {
    let (root, mut entries) = (project_folder(modules), Vec::new());
    for module in modules {
        let is_stale = module.is_stale();
        for record in &module.nests {
            let path =
                module.resolve(record.location.as_ref().map_or(&module.module, |at| &at.file));
            let line =
                record.location.as_ref().map(|at| format!(":{}", at.line)).unwrap_or_default();
            let profiled = profile.and_then(|profile| {
                profile.nests.iter().find(|nest| describes(nest, record, &path))
            });
            let is_notable = profiled.is_some_and(|nest| nest.share >= NOTABLE_SHARE);
            entries.push(Entry {
                module,
                record,
                is_stale,
                place: format!("{}{line}", path.strip_prefix(&root).unwrap_or(&path).display()),
                profiled,
                is_minor: !is_notable && is_single_or_driver(record),
            });
        }
    }
    entries.sort_by(|first, second| second.share().total_cmp(&first.share()));
    entries
}

/// The deepest folder that holds all source files.
fn project_folder(modules: &[ModuleRecord]) -> PathBuf {
    let files = modules.iter().map(|module| module.resolve(&module.module));
    let files: Vec<_> = files.filter(|file| !is_library(&file.to_string_lossy())).collect();
    let holds_all = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
    let folder = files.first().and_then(|first| first.ancestors().skip(1).find(holds_all));
    folder.map(Path::to_owned).unwrap_or_default()
}

/// Without debug information, a record has only its code to be known by.
fn describes(nest: &profile::Nest, record: &NestRecord, path: &Path) -> bool {
    match (&record.location, &record.shape) {
        (Some(at), _) => at.line == nest.line && path.ends_with(&nest.file),
        (None, Some(shape)) => nest
            .copies
            .iter()
            .any(|copy| copy.function == record.function && copy.code == shape.code),
        (None, None) => false,
    }
}

fn is_single_or_driver(record: &NestRecord) -> bool {
    let is_single = record.shape.as_ref().is_some_and(|shape| shape.depth < 2);
    match &record.outcome {
        Outcome::Transformed { .. } => false,
        Outcome::Left { reason } => is_single || reason.starts_with("a single loop"),
        Outcome::Rejected { kind, .. } => is_single || kind == "HoldsFastVersion",
    }
}
