//! Makes a record read like the source: in order, with one verdict for each nest that was written.

use scoptile_formats::record::{ModuleRecord, NestRecord, Outcome};

pub fn condense(module: &mut ModuleRecord) {
    // Callees are recorded before their callers, and the sort keeps that order.
    module.nests.sort_by(|a, b| a.location.cmp(&b.location));
    let mut kept: Vec<NestRecord> = Vec::new();
    for nest in module.nests.drain(..) {
        let here = |other: &&NestRecord| other.location == nest.location;
        let mut copies = kept.iter().rev().take_while(here);
        let is_copy = nest.location.is_some() && copies.any(|other| other.outcome == nest.outcome);
        if !is_copy && !kept.iter().any(|outer| repeats_obstacle(outer, &nest)) {
            kept.push(nest);
        }
    }
    module.nests = kept;
}

/// The plugin goes on to the inner loops of a nest that it refuses, and may meet the same obstacle.
fn repeats_obstacle(outer: &NestRecord, inner: &NestRecord) -> bool {
    let (Some(start), Some(inner_start), Outcome::Rejected { at: Some(at), .. }) =
        (&outer.location, &inner.location, &inner.outcome)
    else {
        return false;
    };
    outer.outcome == inner.outcome
        && start.file == inner_start.file
        && start.column < inner_start.column
        && (at.file != start.file || (start.line..=at.line).contains(&inner_start.line))
}

#[cfg(test)]
mod tests {
    use scoptile_formats::record::Location;

    use super::*;

    fn refused(function: &str, start: (u32, u32), obstacle_line: u32) -> NestRecord {
        let place = |(line, column)| {
            let file = "a.c".to_owned();
            Some(Location { file, line, column })
        };
        NestRecord {
            function: function.into(),
            symbol: function.into(),
            location: place(start),
            outcome: Outcome::Rejected {
                kind: "Call".into(),
                reason: "it calls".into(),
                advice: None,
                at: place((obstacle_line, 9)),
            },
            checks: Vec::new(),
            generated: None,
            picture: None,
        }
    }

    #[test]
    fn inlined_copies_and_inner_loops_go_but_neighbours_and_other_verdicts_stay() {
        let outer = refused("f", (1, 3), 20);
        let neighbour = refused("f", (5, 3), 20);
        let other_verdict = refused("g", (1, 3), 21);
        let (inner, copy) = (refused("f", (2, 5), 20), refused("main", (1, 3), 20));
        let nests = [&neighbour, &outer, &inner, &copy, &other_verdict];
        let mut module = ModuleRecord::new("a.c", nests.into_iter().cloned().collect());
        condense(&mut module);
        assert_eq!(module.nests, [outer, other_verdict, neighbour]);
    }
}
