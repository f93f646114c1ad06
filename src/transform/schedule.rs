//! Orders a plan by schedules in isl's form: maps from instances to points in time.

use super::{Indices, Node, Part, Plan};
use crate::isl::{self, Dim, Map, PwAff};
use crate::scop::{Scop, StatementId};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The most dimensions that a point in time may have.
pub const MAX_TIME_DIMENSIONS: usize = 32;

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

type Times = BTreeMap<StatementId, Vec<PwAff>>;

impl Plan {
    /// Runs instances in the lexicographic order of their times. A short time is padded with
    /// zeros, and instances with equal times keep the source's order.
    pub fn reorder(&mut self, schedules: &[Map]) -> Result<(), BadSchedule> {
        let (scop, mut times) = (self.scop(), Times::new());
        for id in scop.statement_ids() {
            let (name, domain) = (&scop[id].name, scop[id].domain.intersect_params(&scop.context));
            let own = schedules.iter().filter(|map| map.tuple_name(Dim::In).as_ref() == Ok(name));
            let schedule = own.exactly_one().map_err(|_| BadSchedule::Missing(name.clone()))?;
            let known =
                |used: &String| scop.parameters.iter().any(|parameter| parameter.name == *used);
            if let Some(unknown) =
                schedule.wrap().parameter_names()?.into_iter().find(|used| !known(used))
            {
                return Err(BadSchedule::UnknownParameter(name.clone(), unknown));
            }
            let length = schedule.dim(Dim::Out)?;
            if length > MAX_TIME_DIMENSIONS {
                return Err(BadSchedule::TooLong(name.clone()));
            }
            let fits = schedule.dim(Dim::In)? == scop[id].depth()
                && domain.is_subset(&schedule.domain())?;
            if !fits || !schedule.intersect_domain(&domain).is_single_valued()? {
                return Err(BadSchedule::NoFunction(name.clone()));
            }
            let schedule = schedule.wrap().drop_unused_params().unwrap();
            let function = if schedule.is_single_valued()? {
                schedule
            } else {
                schedule.intersect_domain(&domain)
            }
            .as_function();
            times.insert(id, (0..length).map(|at| function.at(at).gist(&domain)).collect());
        }
        self.root = in_order(scop, &times, &scop.statement_ids().collect_vec(), 0)?;
        Ok(())
    }
}

/// Orders `statements` by their times from dimension `at` on.
fn in_order(
    scop: &Scop,
    times: &Times,
    statements: &[StatementId],
    at: usize,
) -> isl::Result<Node> {
    if statements.iter().all(|id| times[id].len() <= at) {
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
        .map(|id| (*id, times[id].get(at).cloned().unwrap_or_else(|| zero(id))))
        .collect();
    let mut places = BTreeMap::<i64, Vec<StatementId>>::new();
    for (id, value) in &index {
        match value.linear()?.filter(|value| {
            value.parameters.is_empty() && value.dims.iter().all(|factor| *factor == 0)
        }) {
            Some(fixed) => places.entry(fixed.constant).or_default().push(*id),
            None => return Ok(in_order(scop, times, statements, at + 1)?.inside(index, None)),
        }
    }
    let part = |group: Vec<StatementId>| {
        Ok(Part::whole(scop, group.iter().copied(), in_order(scop, times, &group, at + 1)?))
    };
    Ok(Node::sequence(places.into_values().map(part).collect::<isl::Result<Vec<_>>>()?))
}
