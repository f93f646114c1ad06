//! The nodes of a plan that keep values in a buffer: [`Pack`], [`Local`] and [`Cache`].

use super::{Instances, Lane, Node};
use crate::isl::{Linear, PwAff, Set};
use crate::scop::{Access, ArrayId, Scop, StatementId};
use std::collections::BTreeSet;

/// Computes part of a statement into a buffer, from which the body's instances then take it. This
/// is Goto's packing, for any pure expression:
///
/// ```text
/// for i:                           for j: packed[j] = alpha * B[j][0];    fill
///   for j:                         for i:                                 body
///     C[i][j] += alpha * B[j][0];    for j: C[i][j] += packed[j];
/// ```
///
/// Here `axes` is `[j]` and `unused` is `[i]`.
#[derive(Clone, Debug)]
pub struct Pack {
    pub statement: StatementId,
    /// The operation whose result is kept.
    pub value: usize,
    /// The buffer's subscripts, up to a constant offset. Within one run of the node, the value
    /// depends on nothing else.
    pub axes: Vec<PwAff>,
    /// The functions of the counters that it takes, besides the axes and the indices of the loops
    /// around, to tell instances apart. The value does not depend on them, so the buffer is filled
    /// from the points at which they are all zero.
    pub unused: Vec<PwAff>,
    /// If set, the first axis is cut into the strips of these lanes, and the lane's number becomes
    /// the last subscript: `packed[j][k]` turns into `packed[j / 8][k][j % 8]`.
    pub panel: Option<Lane>,
    /// The order in which the buffer is filled.
    pub fill: Node,
    pub body: Node,
    /// If set, the node unswitches and has no buffer. The value is the statement's condition, and
    /// `fill` tests it for all instances. If it always holds, `body` runs without the condition. If
    /// not, `otherwise` runs in place of `body`.
    pub otherwise: Option<Node>,
}

/// Gives a temporary array a buffer that lives for one run of the body. Inside
/// [`Lanes`](super::Lanes), each lane has its own.
#[derive(Clone, Debug)]
pub struct Local {
    pub array: ArrayId,
    /// The buffer's subscripts as functions of the array's, up to a constant offset. With none, the
    /// buffer holds a single value.
    pub subscripts: Vec<Linear>,
    pub body: Node,
}

/// Keeps the elements of an array that one run of the body touches in a dense buffer.
///
/// ```text
/// for i, j:            for i: buffer[i] = A[i][0];    fill
///   A[i][0] += x[j];   for i, j: buffer[i] += x[j];   body
///                      for i: A[i][0] = buffer[i];    drain
/// ```
#[derive(Clone, Debug)]
pub struct Cache {
    pub array: ArrayId,
    pub served: Served,
    /// The array's dimensions in the order of the buffer's.
    pub layout: Vec<usize>,
    /// The orders in which elements are copied in and back. Both run [`Cache::ELEMENTS`].
    pub fill: Node,
    pub drain: Node,
    pub body: Node,
}

/// Which of the accesses to an array go to its buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Served {
    All,
    /// Each is a statement and an index into its accesses.
    Only(BTreeSet<(StatementId, usize)>),
}

impl Served {
    pub fn contains(&self, statement: StatementId, access: usize) -> bool {
        match self {
            Served::All => true,
            Served::Only(listed) => listed.contains(&(statement, access)),
        }
    }
}

impl Cache {
    /// Stands for a statement whose instances are the array's elements.
    pub const ELEMENTS: StatementId = StatementId(0);

    /// The elements to copy in for `instances`, and those to copy back.
    pub fn footprints(
        scop: &Scop,
        array: ArrayId,
        served: &Served,
        instances: &Instances,
    ) -> [Option<Set>; 2] {
        let elements = |wanted: &dyn Fn(StatementId, usize) -> bool| {
            let mut footprint: Option<Set> = None;
            for (&id, running) in instances {
                for (index, access) in scop[id].accesses.iter().enumerate() {
                    if access.array == array && served.contains(id, index) && wanted(id, index) {
                        let touched = running.apply(&access.relation);
                        footprint = Some(match footprint {
                            Some(earlier) => earlier.union(&touched),
                            None => touched,
                        });
                    }
                }
            }
            footprint.map(|footprint| footprint.coalesce())
        };
        // An element that a conditional write may skip is copied in too, since it is copied back
        // either way.
        [
            elements(&|id, index| {
                !(scop[id].accesses[index].writes() && scop[id].always_makes(index))
            }),
            elements(&|id, index| scop[id].accesses[index].writes()),
        ]
    }
}

impl Pack {
    /// The accesses that the value is computed from.
    pub fn reads<'a>(&self, scop: &'a Scop) -> impl Iterator<Item = &'a Access> + use<'a> {
        let statement = &scop[self.statement];
        statement
            .slice(self.value)
            .into_iter()
            .filter_map(|index| Some(&statement.accesses[statement.body[index].access()?]))
    }

    /// The points at which the value is computed to fill the buffer for `instances`. They agree
    /// with an instance in the axes and in the indices of `loops`, and need not be instances
    /// themselves.
    pub fn fillers<'a>(
        &'a self,
        instances: &Set,
        loops: impl IntoIterator<Item = &'a PwAff>,
    ) -> Set {
        let universe = instances.space().universe();
        let axes = universe.map_by(self.axes.iter().chain(loops));
        let zero = |set: Set, unused: &PwAff| {
            set.intersect(&unused.nonnegative()).intersect(&unused.neg().nonnegative())
        };
        self.unused.iter().fold(instances.apply(&axes).apply(&axes.reverse()), zero).coalesce()
    }
}
