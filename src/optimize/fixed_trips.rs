//! Specialises a SCoP on the short trip counts that a profile has seen in all calls, such as a window of 3 or an
//! image's 4 channels.

use super::context::running_context;
use super::explain::loop_name;
use super::specialise::Specialised;
use crate::isl::{self, Dim};
use crate::scop::{AssumptionKind, Scop};
use itertools::Itertools;

/// A longer loop gains little from a known length, and is more likely to differ in the next run.
const MAX_TRIPS: f64 = 9.0;

pub fn for_fixed_trips(scop: &Scop) -> isl::Result<Option<Specialised>> {
    let fixed = scop.loop_ids().filter_map(|of| Some((of, scop.observed.fixed_trips(of)?)));
    let short = fixed.filter(|(_, trips)| (1.0..=MAX_TRIPS).contains(trips)).collect_vec();
    if short.is_empty() {
        return Ok(None);
    }
    let running = running_context(scop)?;
    let (mut sizes, mut named, mut assumed) = (running.clone(), vec![], scop.clone());
    for (of, trips) in short {
        let inside = scop.statements.iter().filter(|statement| statement.loops.contains(&of));
        let Some(deepest) = inside.max_by_key(|statement| statement.depth()) else { continue };
        let level = deepest.loops.iter().position(|around| *around == of).unwrap_or(0);
        let reaches =
            |counter: f64| deepest.domain.lower_bound(Dim::Out, level, counter as i32).params();
        let exact = sizes.intersect(&reaches(trips - 1.0)).subtract(&reaches(trips)).coalesce();
        assumed.loops[of.0].overhead.has_assumed_length =
            !running.is_subset(&reaches(trips - 1.0).subtract(&reaches(trips)))?;
        // An outermost loop only counts the calls' samples or steps, and nothing is unrolled along it.
        if level > 0
            && exact.piece_count()? == 1
            && !exact.is_empty()?
            && !sizes.is_subset(&exact)?
        {
            sizes = exact;
            named.push(format!("{trips} iterations of {}", loop_name(scop, of)));
        }
    }
    let step = format!("specialised on {}", named.join(" and "));
    (!named.is_empty())
        .then(|| Specialised::on(&assumed, &sizes.gist(&running), AssumptionKind::AsProfiled, step))
        .transpose()
}
