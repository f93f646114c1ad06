//! The order in which the source runs the instances, as a schedule.
//!
//! Instances run in the lexicographic order of their points in time. This is the usual "2d + 1"
//! form, which alternates positions in the text with loop counters, except that the position of an
//! only child is left out.
//!
//! ```text
//! for (i ...) {
//!     S;                 S[i]    -> [i, 0]
//!     for (j ...) T;     T[i, j] -> [i, 1, j]
//! }
//! ```

use super::{Scop, StatementId};
use crate::isl::{self, Dim, Map};

impl Scop {
    /// The source order, as a map from the statement's instances to points in time.
    pub fn source_schedule(&self, id: StatementId) -> Map {
        let statement = &self[id];
        let universe = statement.domain.space().universe();
        let constant = |value: usize| universe.constant(&self.ctx.val(value as i64));
        let mut time = vec![];
        for depth in 0..=statement.depth() {
            // At this depth, a statement is part of a loop (`Ok`) or stands by itself (`Err`).
            let child = |member: StatementId| self[member].loops.get(depth).ok_or(member);
            let inside = |member: &StatementId| self[*member].shared_depth(statement) >= depth;
            let mut siblings: Vec<_> = self.statement_ids().filter(inside).map(child).collect();
            siblings.dedup();
            if siblings.len() > 1 {
                let position = siblings.iter().take_while(|sibling| **sibling != child(id)).count();
                time.push(constant(position));
            }
            time.extend((depth < statement.depth()).then(|| statement.counter(depth)));
        }
        universe.map_by(&time)
    }

    /// [`Scop::source_schedule`] for every statement, padded with zeros to one length.
    pub fn source_schedules(&self) -> isl::Result<Vec<Map>> {
        let maps: Vec<Map> = self.statement_ids().map(|id| self.source_schedule(id)).collect();
        let lengths = maps.iter().map(|map| map.dim(Dim::Out)).collect::<isl::Result<Vec<_>>>()?;
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let pad = |(map, length): (Map, &usize)| {
            let universe = map.domain();
            let zeros = vec![universe.constant(&self.ctx.val(0)); longest - length];
            map.flat_range_product(&universe.map_by(&zeros))
        };
        Ok(maps.into_iter().zip(&lengths).map(pad).collect())
    }
}
