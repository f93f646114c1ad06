//! Makes a record read like the source: in order, with one verdict for each nest that was written.

use std::collections::HashSet;
use std::path::Path;

use scoptile_formats::record::{ModuleRecord, NestRecord, Outcome, is_library};

pub fn condense(module: &mut ModuleRecord) {
    // Callees are recorded before their callers, and the sort keeps that order.
    module.nests.sort_by(|a, b| a.location.cmp(&b.location));
    let mut kept: Vec<NestRecord> = Vec::new();
    for nest in module.nests.drain(..) {
        let mut on_line = kept.iter().rev().take_while(|other| line(other) == line(&nest));
        // Inlining can move a library's loop from the user's closure to the user's call.
        let is_copy = nest.location.is_some()
            && on_line.any(|other| {
                other.outcome == nest.outcome
                    && (other.location == nest.location || other.symbol != nest.symbol)
            });
        if !is_copy && !kept.iter().any(|outer| repeats_obstacle(outer, &nest)) {
            kept.push(nest);
        }
    }
    // LLVM may have copied a nest for a case such as an empty inner loop, which has nothing to gain.
    let key = |nest: &NestRecord| Some((nest.symbol.clone(), nest.location.clone()?));
    let is_transformed = |nest: &&NestRecord| matches!(nest.outcome, Outcome::Transformed { .. });
    let transformed: HashSet<_> = kept.iter().filter(is_transformed).filter_map(key).collect();
    kept.retain(|nest| {
        !matches!(nest.outcome, Outcome::Left { .. })
            || key(nest).is_none_or(|key| !transformed.contains(&key))
    });
    module.nests = kept;
}

fn line(nest: &NestRecord) -> Option<(&str, u32)> {
    nest.location.as_ref().map(|at| (at.file.as_str(), at.line))
}

/// Drops the nests of system headers and standard libraries that stayed as they were, and counts them.
pub fn hide_libraries(module: &mut ModuleRecord) -> usize {
    let is_hidden = |nest: &NestRecord| {
        let path = nest.location.as_ref().map(|at| Path::new(&module.directory).join(&at.file));
        path.is_some_and(|path| is_library(&path.to_string_lossy()))
            && !matches!(nest.outcome, Outcome::Transformed { .. })
    };
    module.nests.extract_if(.., |nest| is_hidden(nest)).count()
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
            together_with: Vec::new(),
            checks: Vec::new(),
            generated: None,
            picture: None,
            shape: None,
            candidates: Vec::new(),
        }
    }

    #[test]
    fn a_copy_that_was_left_does_not_contradict_the_optimised_nest() {
        let with = |function, outcome| NestRecord { outcome, ..refused(function, (1, 3), 0) };
        let left = || Outcome::Left { reason: "no gain".into() };
        let optimised = with("f", Outcome::Transformed { steps: Vec::new() });
        for (function, count) in [("f", 1), ("g", 2)] {
            let nests = vec![with(function, left()), optimised.clone()];
            let mut module = ModuleRecord::new("a.c", nests);
            condense(&mut module);
            assert_eq!((module.nests.len(), module.nests.last()), (count, Some(&optimised)));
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
