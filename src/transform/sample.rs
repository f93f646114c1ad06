//! Builds the nodes of plans for [`Scop::sample`] from text, for tests.

use super::{Indices, Lane, Node, Strip};
use crate::scop::Scop;
use itertools::Itertools;

impl Scop {
    /// `body` in a loop over each of `indices`, for all statements. `i + j / 4` is a loop over strips
    /// of 4 values of `i + j`.
    pub fn nest(&self, indices: &[&str], body: Node) -> Node {
        indices.iter().rev().fold(body, |body, text| match text.split_once(" / ") {
            Some((index, size)) => {
                body.inside(self.indices(index), Some(strip(index, size.parse().unwrap())))
            }
            None => body.inside(self.indices(text), None),
        })
    }

    /// `body` in lanes, each with its counter, the size of its strip and its width as a vector.
    pub fn lanes(&self, lanes: &[(&str, i64, Option<i64>)], body: Node) -> Node {
        let lane = |&(counter, size, width): &(&str, i64, Option<i64>)| {
            let direction = self.statements[0]
                .loops
                .iter()
                .map(|id| i64::from(self[*id].name == counter))
                .collect();
            Lane { strip: strip(counter, size), index: self.indices(counter), direction, width }
        };
        body.in_lanes(lanes.iter().map(lane).collect())
    }

    fn indices(&self, text: &str) -> Indices {
        self.statement_ids().map(|id| (id, self.index(id, text))).collect()
    }
}

/// Strips of different indices or sizes get different variables.
fn strip(index: &str, size: i64) -> Strip {
    Strip::new(format!("t{size}{}", index.bytes().join("")), size)
}
