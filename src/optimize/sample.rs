//! The option `sample`: tells the tool that fits the model the features of some schedules.

use super::apply::Misfit;
use super::model::{Feature, Features};
use super::ranking::Ranking;
use super::schedule::Schedule;
use super::sizes::Workload;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Each gives the parameters by name, and as `rate` how often conditions on data hold.
    workloads: Vec<BTreeMap<String, f64>>,
    /// By default, those of the ranking.
    pub schedules: Option<Vec<Schedule>>,
    /// The index of the one that is to be built, with no test of the sizes.
    pub build: Option<usize>,
}

impl Request {
    /// For each workload, the features and the cycles of the source and then of each schedule.
    pub fn answer(&self, ranking: &Ranking<'_>, schedules: &[Schedule]) -> Result<Value, String> {
        let (model, target) = (ranking.model, ranking.model.target);
        let counted = |features: Features| {
            let loops =
                features.loops.iter().chain([&features.rest]).map(|counts| counts.by_name());
            json!({ "cycles": model.weights.cycles(&features), "loops": loops.collect_vec() })
        };
        let wanted = if self.workloads.is_empty() { &[] } else { schedules };
        let candidates = wanted.iter().map(|schedule| ranking.adopt(schedule));
        let candidates =
            candidates.collect::<Result<Vec<_>, Misfit>>().map_err(|why| why.to_string())?;
        let mut features = vec![];
        for given in &self.workloads {
            let workload = ranking.sizes.given(&|name| given.get(name).map(|value| *value as i128));
            let workload = workload.ok_or("a workload lacks a parameter")?;
            let rate = given.get("rate").map_or(1.0, |rate| rate.clamp(0.0, 1.0));
            let scope = ranking.sizes.scope(&Workload { rate, ..workload }, target);
            let versions =
                candidates.iter().map(|candidate| ranking.guarded_features(candidate, &scope));
            features.push(
                [model.features(&ranking.source, &scope)]
                    .into_iter()
                    .chain(versions)
                    .map(counted)
                    .collect_vec(),
            );
        }
        let resources: BTreeMap<&str, &str> =
            Feature::RESOURCES.map(|(feature, resource)| (feature.into(), resource.into())).into();
        Ok(json!({
            "cpu": target.cpu,
            "vector_bits": target.vector_bits,
            "weights": model.weights.name,
            "resources": resources,
            "schedules": schedules,
            "printed": schedules.iter().map(Schedule::to_string).collect_vec(),
            "features": features,
        }))
    }
}
