//! Tells whether a loop is parallel, and if not, which arrays keep it from being so and how.
//!
//! A loop *carries* a dependence if the two instances lie in different iterations of it, and in the
//! same iteration of every loop around it.

use super::definitions::{accesses_inside, loop_depth, same_outer_iterations};
use super::{Dependence, DependenceKind, Privacy, privacy};
use crate::isl::{self, Dim};
use crate::scop::{ArrayId, LoopId, Scop};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The arrays on which a loop carries dependences. With none at all, it is parallel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parallelism {
    /// Each iteration could have a copy of these.
    pub private: Vec<ArrayId>,
    /// The loop carries only reductions on these, whose steps may run in any order.
    pub reduced: Vec<ArrayId>,
    /// The iterations must touch these in the source's order.
    pub ordered: Vec<ArrayId>,
}

/// Sorts the arrays on which the loop `loop_id` carries one of the `dependences`.
pub fn parallelism(
    scop: &Scop,
    dependences: &[Dependence],
    loop_id: LoopId,
) -> isl::Result<Parallelism> {
    // For each array with a carried dependence: whether all of them are reductions.
    let mut carried = BTreeMap::<ArrayId, bool>::new();
    for dependence in
        dependences.iter().filter(|dependence| scop[dependence.sink].loops.contains(&loop_id))
    {
        let Some(depth) = scop[dependence.source].loops.iter().position(|id| *id == loop_id) else {
            continue;
        };
        let pairs = same_outer_iterations(dependence.pairs.intersect_params(&scop.context), depth);
        if !pairs.order_lt(Dim::In, depth, Dim::Out, depth).is_empty()? {
            *carried.entry(dependence.array).or_insert(true) &=
                dependence.kind == DependenceKind::Reduction;
        }
    }
    let mut found = Parallelism::default();
    for (array, only_reductions) in carried {
        match only_reductions {
            true => found.reduced.push(array),
            false if privacy(scop, array, loop_id)? == Privacy::Private => {
                found.private.push(array)
            }
            false => found.ordered.push(array),
        }
    }
    Ok(found)
}

/// Whether two iterations of one run of the loop touch an element of `array` that one of them writes. Unlike
/// [`parallelism`], this needs no dependences.
pub fn is_carried(scop: &Scop, array: ArrayId, within: LoopId) -> isl::Result<bool> {
    let (depth, accesses) = (loop_depth(scop, within), || accesses_inside(scop, array, within));
    for (_, write) in accesses().filter(|(_, access)| access.writes()) {
        for (_, other) in accesses() {
            let pairs = write
                .relation
                .apply_range(&other.relation.reverse())
                .intersect_params(&scop.context);
            let pairs = same_outer_iterations(pairs, depth);
            let [later, earlier] = [(Dim::In, Dim::Out), (Dim::Out, Dim::In)]
                .map(|(first, second)| pairs.order_lt(first, depth, second, depth));
            if !later.union(&earlier).is_empty()? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

impl Parallelism {
    pub fn text(&self, scop: &Scop) -> String {
        let kinds = [
            ("dependences on", &self.ordered),
            ("a reduction on", &self.reduced),
            ("the reuse of private", &self.private),
        ];
        let names = |arrays: &[ArrayId]| arrays.iter().map(|array| &scop[*array].name).join(", ");
        let carried = kinds
            .iter()
            .filter(|(_, arrays)| !arrays.is_empty())
            .map(|(kind, arrays)| format!("{kind} {}", names(arrays)))
            .join("; ");
        if carried.is_empty() {
            "is parallel".to_owned()
        } else {
            format!("is not parallel: it carries {carried}")
        }
    }
}
