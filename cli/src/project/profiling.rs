//! Makes a profile from the samples and the counts of a project's runs.

use std::collections::{BTreeMap, HashSet};

use scoptile_formats::counts::Counts;
use scoptile_formats::profile::{self, Copy, Profile, VERSION};
use scoptile_formats::record::NestRecord;

use super::nests::{Nest, Nests};
use super::sampler::Sample;
use crate::explain::shown_path;

/// The cold nests together take at most this share of the run, with the plugin or without.
const COLD_SHARE: f64 = 0.005;
/// Samples may miss a nest in a short run. So it is also taken to need this long for each iteration.
const SECONDS_PER_ITERATION: f64 = 1e-10;

/// What the runs have shown.
pub struct Evidence<'a> {
    pub plain: &'a [Sample],
    pub with_plugin: &'a [Sample],
    /// Of the build with the plugin.
    pub runs: &'a Counts,
    /// Of the build that counts its loops.
    pub loops: &'a Counts,
    /// Of a run with the plugin.
    pub cpu_seconds: f64,
    /// Whether the samples cover the plain run. If not, any nest may be a hot one.
    pub is_complete: bool,
}

/// What `scoptile tune` has put into the `earlier` profile stays, for code that has not changed.
pub fn profile(nests: &Nests, evidence: &Evidence, earlier: Option<&Profile>) -> Profile {
    let [plain, with_plugin] =
        [evidence.plain, evidence.with_plugin].map(|samples| nests.times(samples));
    let weight = |index: usize| {
        let regions = nests.0[index].regions();
        let calls = regions.iter().flat_map(|key| evidence.loops.calls(key));
        let counted =
            calls.map(|class| class.iterations as f64).sum::<f64>() * SECONDS_PER_ITERATION;
        let sampled = [&plain, &with_plugin].map(|times| times.share(times.inclusive[index]));
        sampled.into_iter().fold(counted / evidence.cpu_seconds.max(1e-3), f64::max)
    };
    let mut lightest_first: Vec<(f64, usize)> =
        (0..nests.0.len()).map(|index| (weight(index), index)).collect();
    lightest_first.sort_by(|first, second| first.0.total_cmp(&second.0));
    let sums = lightest_first.iter().scan(0.0, |sum, (weight, _)| {
        *sum += weight;
        Some(*sum)
    });
    let cold_count = sums.take_while(|sum| evidence.is_complete && *sum <= COLD_SHARE).count();
    // A nest that is modelled together with a hot one is needed there.
    let hot = &lightest_first[cold_count..];
    let hot_regions: HashSet<_> =
        hot.iter().flat_map(|(_, index)| nests.0[*index].regions()).collect();
    // Where the samples have no lines, only a model's counts can show that a nest is cold.
    let is_blind = plain.inclusive.iter().all(|seconds| *seconds == 0.0);

    let mut profile = Profile { version: VERSION, ..Profile::default() };
    for (position, (_, index)) in lightest_first.iter().enumerate() {
        let (nest, regions) = (&nests.0[*index], nests.0[*index].regions());
        let is_needed =
            regions.iter().any(|key| hot_regions.contains(key)) || is_blind && regions.is_empty();
        let copies = copies(nest, evidence.loops, earlier);
        if position < cold_count && !is_needed {
            copies
                .into_iter()
                .for_each(|copy| profile.cold.entry(copy.function).or_default().push(copy.code));
            continue;
        }
        let runs = nest.runs(evidence.runs);
        profile.nests.push(profile::Nest {
            file: shown_path(&nest.file),
            line: nest.line,
            share: (plain.share(plain.own[*index]) * 1e4).round() / 1e4,
            fast: runs.fast,
            original: runs.original,
            copies,
        });
    }
    profile.nests.sort_by(|first, second| {
        second
            .share
            .total_cmp(&first.share)
            .then((&first.file, first.line).cmp(&(&second.file, second.line)))
    });
    for codes in profile.cold.values_mut() {
        codes.sort();
        codes.dedup();
    }
    // One region has one description, with its hottest nest.
    let mut described = HashSet::new();
    for copy in profile.nests.iter_mut().flat_map(|nest| &mut nest.copies) {
        if !described.insert((copy.function.clone(), copy.region.clone())) {
            (copy.calls, copy.rate, copy.tuned, copy.tried) = Default::default();
        }
    }
    profile
}

fn copies(nest: &Nest, loops: &Counts, earlier: Option<&Profile>) -> Vec<Copy> {
    let copy = |record: &&NestRecord| {
        let (shape, function) = (record.shape.as_ref()?, record.function.clone());
        let key = (function.clone(), shape.region.clone().unwrap_or_default());
        let old = earlier.and_then(|profile| profile.region(&key.0, &key.1));
        let copy = Copy {
            function,
            code: shape.code.clone(),
            region: shape.region.clone(),
            calls: loops.calls(&key),
            rate: loops.rate(&key),
            ..old.cloned().unwrap_or_default()
        };
        Some(((key, copy.code.clone()), copy))
    };
    nest.records.iter().filter_map(copy).collect::<BTreeMap<_, _>>().into_values().collect()
}
