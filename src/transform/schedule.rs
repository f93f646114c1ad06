//! Orders a plan by schedules in isl's form: maps from instances to points in time.
//!
//! A dimension of time that is a constant for every statement becomes a sequence, and any other
//! becomes a loop. With `S[i] -> [0, i]` and `T[i] -> [1, -i]`:
//!
//! ```text
//! for i:      for i upwards:   S(i);
//!   S(i);     for i downwards: T(i);
//!   T(i);
//! ```

use super::{Indices, Node, Part, Plan};
use crate::isl::{self, Dim, Linear, Map, PwAff};
use crate::scop::{Scop, StatementId};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The most dimensions that a point in time may have.
pub const MAX_TIME_DIMENSIONS: usize = 32;

/// Why schedules do not describe an order. Whether the order is legal is for the checker to say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSchedule {
    #[error("there is no schedule for {0}")]
    Missing(String),
    #[error("the schedule of {0} does not give each instance exactly one time")]
    NoFunction(String),
    #[error("the schedule of {0} uses `{1}`, which is no parameter of the SCoP")]
    UnknownParameter(String, String),
    #[error("the schedule of {0} has more than {MAX_TIME_DIMENSIONS} dimensions")]
    TooLong(String),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

/// For each statement, the function that gives each dimension of its time.
type Times = BTreeMap<StatementId, Vec<PwAff>>;

impl Plan {
    /// Runs instances in the lexicographic order of their times. A short time is padded with
    /// zeros, and instances with equal times keep the source's order.
    pub fn reorder(&mut self, schedules: &[Map]) -> Result<(), BadSchedule> {
        let (scop, mut times) = (self.scop(), Times::new());
        for id in scop.statement_ids() {
            times.insert(id, time_of(scop, id, schedules)?);
        }
        self.root = in_order(scop, &times, &scop.statement_ids().collect_vec(), 0)?;
        Ok(())
    }
}

/// The order that [`Plan::reorder`] gives, with times of one length that no two instances share.
pub(super) fn total_order(scop: &Scop, schedules: &[Map]) -> Result<Vec<Map>, BadSchedule> {
    let times = scop.statement_ids().map(|id| time_of(scop, id, schedules));
    let times = times.collect::<Result<Vec<_>, _>>()?;
    let longest = times.iter().map(Vec::len).max().unwrap_or(0);
    let complete = |(mut time, in_source): (Vec<PwAff>, Map)| {
        let instances = in_source.domain();
        time.resize(longest, instances.constant(&scop.ctx.val(0)));
        instances.map_by(&time).flat_range_product(&in_source)
    };
    Ok(times.into_iter().zip(scop.source_schedules()?).map(complete).collect())
}

/// Finds a statement's schedule, validates it, and splits it into a function for each dimension.
fn time_of(scop: &Scop, id: StatementId, schedules: &[Map]) -> Result<Vec<PwAff>, BadSchedule> {
    let (name, domain) = (&scop[id].name, scop[id].domain.intersect_params(&scop.context));
    let named = schedules.iter().filter(|map| map.tuple_name(Dim::In).as_ref() == Ok(name));
    let schedule = named.exactly_one().map_err(|_| BadSchedule::Missing(name.clone()))?;
    for used in schedule.wrap().parameter_names()? {
        if scop.parameters.iter().all(|parameter| parameter.name != used) {
            return Err(BadSchedule::UnknownParameter(name.clone(), used));
        }
    }
    let length = schedule.dim(Dim::Out)?;
    if length > MAX_TIME_DIMENSIONS {
        return Err(BadSchedule::TooLong(name.clone()));
    }
    let covers_domain =
        schedule.dim(Dim::In)? == scop[id].depth() && domain.is_subset(&schedule.domain())?;
    if !covers_domain || !schedule.intersect_domain(&domain).is_single_valued()? {
        return Err(BadSchedule::NoFunction(name.clone()));
    }
    let mut schedule = schedule.wrap().drop_unused_params().unwrap();
    // Outside the domain, a schedule may give a point several times.
    if !schedule.is_single_valued()? {
        schedule = schedule.intersect_domain(&domain);
    }
    let function = schedule.as_function();
    Ok((0..length).map(|dimension| function.at(dimension).gist(&domain)).collect())
}

/// Orders `statements` by their times from `dimension` on.
fn in_order(
    scop: &Scop,
    times: &Times,
    statements: &[StatementId],
    dimension: usize,
) -> isl::Result<Node> {
    if statements.iter().all(|id| times[id].len() <= dimension) {
        // Time has run out. Instances that it has not told apart keep the source's order.
        return Ok(match *statements {
            [only] if scop[only].domain.map_by(&times[&only]).is_injective()? => {
                Node::Statement(only)
            }
            _ => Node::source_order(scop, statements, 0),
        });
    }
    let zero = |id: &StatementId| scop[*id].domain.space().universe().constant(&scop.ctx.val(0));
    let index: Indices = statements
        .iter()
        .map(|id| (*id, times[id].get(dimension).cloned().unwrap_or_else(|| zero(id))))
        .collect();
    let is_constant = |value: &Linear| {
        value.parameters.is_empty() && value.dims.iter().all(|factor| *factor == 0)
    };
    let mut by_time = BTreeMap::<i64, Vec<StatementId>>::new();
    for (id, value) in &index {
        match value.linear()?.filter(is_constant) {
            Some(time) => by_time.entry(time.constant).or_default().push(*id),
            None => {
                return Ok(in_order(scop, times, statements, dimension + 1)?.inside(index, None));
            }
        }
    }
    let part = |group: Vec<StatementId>| {
        Ok(Part::whole(scop, group.iter().copied(), in_order(scop, times, &group, dimension + 1)?))
    };
    Ok(Node::sequence(by_time.into_values().map(part).collect::<isl::Result<Vec<_>>>()?))
}
