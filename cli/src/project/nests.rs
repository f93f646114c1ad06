//! The nests of a project's source, each with its records and with the time that runs spend in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use scoptile_formats::counts::{Counts, Key, Runs};
use scoptile_formats::record::{ModuleRecord, NestRecord, Outcome, is_library};

use super::sampler::Sample;

/// One nest of the source.
pub struct Nest<'a> {
    pub file: PathBuf,
    pub line: u32,
    last_line: u32,
    depth: usize,
    /// One for each copy that the compiler has made. The most telling comes first.
    pub records: Vec<&'a NestRecord>,
}

/// In order of file and line.
pub struct Nests<'a>(pub Vec<Nest<'a>>);

/// The seconds that one run spends in each of the [`Nests`].
pub struct Times {
    /// Each sample counts for one nest at most.
    pub own: Vec<f64>,
    /// With the nests inside it.
    pub inclusive: Vec<f64>,
    /// The seconds in no nest, by program or library.
    pub elsewhere: BTreeMap<PathBuf, f64>,
    pub total: f64,
}

impl Nest<'_> {
    pub fn record(&self) -> &NestRecord {
        self.records[0]
    }

    /// The regions that its copies are modelled in.
    pub fn regions(&self) -> BTreeSet<Key> {
        let key = |record: &&NestRecord| {
            Some((record.function.clone(), record.shape.as_ref()?.region.clone()?))
        };
        self.records.iter().filter_map(key).collect()
    }

    pub fn runs(&self, counts: &Counts) -> Runs {
        let mut sum = Runs::default();
        self.regions().iter().filter_map(|key| counts.runs.get(key)).for_each(|runs| sum.add(runs));
        sum
    }

    /// A loop of a standard library, such as `std::fill`'s, stands for many loops of the user's.
    fn is_users(&self) -> bool {
        !is_library(&self.file.to_string_lossy())
    }
}

impl<'a> Nests<'a> {
    pub fn new(modules: impl IntoIterator<Item = &'a ModuleRecord>) -> Self {
        let mut by_place = BTreeMap::<(PathBuf, u32), Vec<&NestRecord>>::new();
        for module in modules {
            for record in &module.nests {
                let place = record.location.as_ref().map(|at| (module.resolve(&at.file), at.line));
                by_place
                    .entry(place.unwrap_or((module.resolve(&module.module), 0)))
                    .or_default()
                    .push(record);
            }
        }
        let nests = by_place.into_iter().map(|((file, line), mut records)| {
            let depth = |record: &NestRecord| record.shape.as_ref().map_or(2, |shape| shape.depth);
            let is_transformed =
                |record: &NestRecord| matches!(record.outcome, Outcome::Transformed { .. });
            records
                .sort_by_key(|record| std::cmp::Reverse((is_transformed(record), depth(record))));
            let shapes = records.iter().filter_map(|record| record.shape.as_ref());
            let last_line = shapes.map(|shape| shape.last_line).fold(line, u32::max);
            Nest { file, line, last_line, depth: depth(records[0]), records }
        });
        Nests(nests.collect())
    }

    /// The nests that hold a line, from the innermost out.
    fn around(&self, file: &Path, line: u32) -> impl Iterator<Item = usize> {
        let end = self.0.partition_point(|nest| (nest.file.as_path(), nest.line) <= (file, line));
        let in_file = (0..end).rev().take_while(move |index| self.0[*index].file == file);
        in_file.filter(move |index| line <= self.0[*index].last_line)
    }

    /// Of the nests `around` a sample, the one that a user would name: not a single loop inside a larger nest, and
    /// not a part that was refused for the same reason as the whole.
    fn owner(&self, around: &[usize]) -> Option<usize> {
        let users: Vec<usize> =
            around.iter().copied().filter(|index| self.0[*index].is_users()).collect();
        let outcome = |index: usize| &self.0[index].record().outcome;
        let stands_alone = |index: &usize| {
            self.0[*index].depth > 1 || matches!(outcome(*index), Outcome::Transformed { .. })
        };
        let first = users.iter().position(stands_alone).unwrap_or(0);
        let inner = *users.get(first)?;
        let repeats = |outer: &&usize| {
            matches!(outcome(inner), Outcome::Rejected { .. }) && outcome(**outer) == outcome(inner)
        };
        Some(*users[first..].iter().take_while(repeats).last().unwrap_or(&inner))
    }

    pub fn times(&self, samples: &[Sample]) -> Times {
        let zeros = vec![0.0; self.0.len()];
        let mut times =
            Times { own: zeros.clone(), inclusive: zeros, elsewhere: BTreeMap::new(), total: 0.0 };
        for sample in samples {
            let around = sample.frames.iter().flat_map(|(file, line)| self.around(file, *line));
            let around: Vec<usize> = around.collect();
            BTreeSet::from_iter(&around)
                .into_iter()
                .for_each(|index| times.inclusive[*index] += sample.seconds);
            match self.owner(&around) {
                Some(index) => times.own[index] += sample.seconds,
                None => {
                    *times.elsewhere.entry(sample.object.clone()).or_default() += sample.seconds
                }
            }
            times.total += sample.seconds;
        }
        times
    }
}

impl Times {
    /// `seconds` as a part of the run.
    pub fn share(&self, seconds: f64) -> f64 {
        if self.total > 0.0 { (seconds / self.total).min(1.0) } else { 0.0 }
    }
}
