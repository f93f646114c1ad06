//! Turns features into cycles. `benches/model/fit.py` has the same formula, and writes `weights.json`.

use super::features::{Counts, Feature, Features, Resource};
use crate::target::Target;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use strum::{EnumCount, IntoEnumIterator};

/// The prices of features on one kind of CPU.
#[derive(Debug, Deserialize)]
pub struct Weights {
    pub name: String,
    /// LLVM's name for the CPU that the samples were timed on.
    cpu: String,
    vector_bits: u32,
    /// The standard deviation of the logarithm of a predicted speed-up, on programs held out of the fit.
    pub error: f64,
    /// How much of the lesser of computing and waiting for memory shows in the total.
    unhidden: f64,
    #[serde(deserialize_with = "by_name")]
    cycles: Counts,
}

fn by_name<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Counts, D::Error> {
    let named = BTreeMap::<String, f64>::deserialize(input)?;
    let mut counts = Counts::default();
    for feature in Feature::iter() {
        let name: &str = feature.into();
        counts[feature] = *named.get(name).ok_or(serde::de::Error::missing_field(name))?;
    }
    Ok(counts)
}

static FITTED: LazyLock<Vec<Weights>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("weights.json")).expect("a unit test reads the same file")
});

/// The cycles for which each resource is busy.
type Load = [f64; Resource::COUNT];

impl Weights {
    /// Those for the nearest width of vectors, and among them for the same CPU if there are any.
    pub fn nearest(target: &Target) -> &'static Weights {
        let distance = |weights: &&Weights| {
            (weights.vector_bits.abs_diff(target.vector_bits), weights.cpu != target.cpu)
        };
        FITTED.iter().min_by_key(distance).expect("some weights are built in")
    }

    pub fn of(&self, feature: Feature) -> f64 {
        self.cycles[feature]
    }

    fn load(&self, counts: &Counts) -> Load {
        let mut load = Load::default();
        for (feature, resource) in Feature::RESOURCES {
            load[resource as usize] += self.cycles[feature] * counts[feature];
        }
        load
    }

    /// The cycles of one loop, without its misses. The 4-norm is a maximum with a soft corner, since two
    /// resources that are equally busy do get in each other's way.
    pub fn computing(&self, counts: &Counts) -> f64 {
        let load = self.load(counts);
        let side_by_side = load[..Resource::Serial as usize].iter().map(|cycles| cycles.powi(4));
        side_by_side.sum::<f64>().sqrt().sqrt() + load[Resource::Serial as usize]
    }

    /// The cycles of computing, and those of waiting for memory, as if neither hid the other.
    fn parts(&self, features: &Features) -> (f64, f64) {
        let loops = features.loops.iter().chain([&features.rest]);
        let computing = loops.map(|counts| self.computing(counts)).sum();
        (computing, self.load(&features.rest)[Resource::Memory as usize])
    }

    pub fn cycles(&self, features: &Features) -> f64 {
        let (computing, waiting) = self.parts(features);
        computing.max(waiting) + self.unhidden * computing.min(waiting)
    }

    /// The resource that takes the most time.
    pub fn bottleneck(&self, features: &Features) -> Resource {
        let mut total = features.rest;
        features.loops.iter().for_each(|counts| total.add(counts, 1.0));
        let load = self.load(&total);
        let busiest =
            Resource::iter().max_by(|a, b| load[*a as usize].total_cmp(&load[*b as usize]));
        busiest.unwrap_or(Resource::Serial)
    }
}
