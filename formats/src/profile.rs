//! The file of `profile=FILE`: where a program spends its time, at which sizes, and which schedules have won.
//!
//! It only ever advises. Sizes and schedules from it pass the same checker and guard as the optimiser's own.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::record::write_whole;

/// Raised whenever an older reader would misread a profile.
pub const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub version: u32,
    /// The nests that take time or hold one that does, the hottest first.
    pub nests: Vec<Nest>,
    /// For each function, the [codes](crate::record::Shape::code) of its other nests.
    pub cold: BTreeMap<String, Vec<String>>,
}

/// One nest of the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nest {
    /// The place is for people and for the report. The plugin knows a nest by its code, and so needs no `-g`.
    pub file: String,
    pub line: u32,
    /// Of the plain run's time, from 0 to 1.
    pub share: f64,
    pub fast: u64,
    pub original: u64,
    /// The compiler makes one for each instance of a template, and wherever it inlines the nest.
    pub copies: Vec<Copy>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    pub function: String,
    pub code: String,
    /// The [region](crate::record::Shape::region) that starts with this nest. The fields below describe that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Calls>,
    /// How often its main condition on data holds, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// The schedule that has beaten the optimiser's choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuned: Option<Candidate>,
    /// The [names](Candidate::name) of all schedules that have been timed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<String>,
}

/// Calls of about one size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    pub count: u64,
    /// Of all loops in all these calls.
    pub iterations: u64,
    /// For each loop in source order: its longest run in a call, as a mean over the calls.
    pub trips: Vec<u64>,
}

/// A schedule for vectors of one width. Only the plugin knows what a schedule looks like. It may also be
/// `"original"`, for no fast version, or `"unprofiled"`, for the optimiser's choice without a profile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub vector_bits: u32,
    pub schedule: serde_json::Value,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} the profile '{}': {cause}", file.display())]
pub struct ProfileError {
    action: &'static str,
    file: PathBuf,
    cause: io::Error,
}

impl Candidate {
    pub fn name(&self) -> String {
        crate::record::digest(format!("{} {}", self.vector_bits, self.schedule).as_bytes())
    }
}

impl Profile {
    pub fn read(file: &Path) -> Result<Self, ProfileError> {
        let read = || match std::fs::metadata(file)?.len() {
            0..=MAX_BYTES => Profile::parse(&std::fs::read(file)?),
            _ => Err(io::Error::other(format!("it is larger than {} MiB", MAX_BYTES >> 20))),
        };
        read().map_err(|cause| ProfileError { action: "read", file: file.to_owned(), cause })
    }

    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let Header { version } = serde_json::from_str(&text)?;
        if version != VERSION {
            return Err(io::Error::other(format!(
                "it has format version {version}, and this scoptile reads version {VERSION}"
            )));
        }
        let profile: Profile = serde_json::from_str(&text)?;
        for nest in &profile.nests {
            let mut fractions = nest.copies.iter().filter_map(|copy| copy.rate).chain([nest.share]);
            if let Some(bad) = fractions.find(|fraction| !(0.0..=1.0).contains(fraction)) {
                return Err(io::Error::other(format!(
                    "the nest at {}:{} has a share or a rate of {bad}, which is not from 0 to 1",
                    nest.file, nest.line
                )));
            }
        }
        Ok(profile)
    }

    /// Replaces the file in one step, so that an interruption leaves the old one or the new.
    pub fn write(&self, file: &Path) -> Result<(), ProfileError> {
        let write = || write_whole(file, (serde_json::to_string_pretty(self)? + "\n").as_bytes());
        write().map_err(|cause| ProfileError { action: "write", file: file.to_owned(), cause })
    }

    pub fn copies(&self) -> impl Iterator<Item = &Copy> {
        self.nests.iter().flat_map(|nest| &nest.copies)
    }

    /// What is known of a region.
    pub fn region(&self, function: &str, region: &str) -> Option<&Copy> {
        self.copies().find(|copy| copy.starts(function, region))
    }

    pub fn region_mut(&mut self, function: &str, region: &str) -> Option<&mut Copy> {
        let mut copies = self.nests.iter_mut().flat_map(|nest| &mut nest.copies);
        copies.find(|copy| copy.starts(function, region))
    }
}

impl Copy {
    fn starts(&self, function: &str, region: &str) -> bool {
        self.function == function && self.region.as_deref() == Some(region)
    }
}
