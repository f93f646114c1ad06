//! Memory-based dependences: every pair of instances that touch one element, where at least one of
//! them writes it.
//!
//! ```text
//! for (i = 0; i < n; i++)
//!     S: A[0] = B[i];        write after write: S[i] -> S[j] for all i < j
//! ```
//!
//! The direct dependences would hold only `S[i] -> S[i + 1]`. Both kinds allow the same schedules.
//! But these stay complete for any subset of the instances, such as the even ones, so the optimiser
//! and the checker can split a statement without analysing it again.

use crate::isl::{self, Dim, Map};
use crate::scop::{Access, ArrayId, Scop, StatementId, reduction};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependenceKind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    /// Two steps of one reduction. They may swap, but not run at once.
    Reduction,
}

/// All dependences of one kind from one statement to another, through one array.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: StatementId,
    pub sink: StatementId,
    pub array: ArrayId,
    pub kind: DependenceKind,
    /// From instances of the source to the later instances of the sink.
    pub pairs: Map,
}

impl Dependence {
    /// Whether the source instance must run before the sink.
    pub fn fixes_order(&self) -> bool {
        self.kind != DependenceKind::Reduction
    }
}

/// All pairs of an instance of `first` and an instance of `second` that the source runs later. The
/// map is not limited to the statements' domains.
pub fn source_order(scop: &Scop, first: StatementId, second: StatementId) -> Map {
    let mut same_iteration =
        scop[first].domain.space().universe().to(&scop[second].domain.space().universe());
    let mut earlier = same_iteration.space().empty_map();
    for depth in 0..scop[first].shared_depth(&scop[second]) {
        earlier = earlier.union(&same_iteration.order_lt(Dim::In, depth, Dim::Out, depth));
        same_iteration = same_iteration.equate(Dim::In, depth, Dim::Out, depth);
    }
    // Within one iteration of all shared loops, the order of the text decides.
    if first < second { earlier.union(&same_iteration) } else { earlier }
}

/// How a statement uses an array.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Read,
    /// The read of `x` in a reduction `x = x op y`.
    Accumulate,
    Write,
}

/// For one array: the elements that each statement touches in each role.
type Uses = BTreeMap<(StatementId, Role), Map>;

fn uses_by_array(scop: &Scop) -> isl::Result<BTreeMap<ArrayId, Uses>> {
    let mut uses = BTreeMap::<ArrayId, Uses>::new();
    for id in scop.statement_ids() {
        let accumulator = reduction(&scop[id])?.map(|(read, _)| read);
        for (index, access @ Access { array, relation, .. }) in scop[id].accesses.iter().enumerate()
        {
            let read = if accumulator == Some(index) { Role::Accumulate } else { Role::Read };
            let role = if access.writes() { Role::Write } else { read };
            let entry = uses.entry(*array).or_default().entry((id, role));
            entry
                .and_modify(|known| *known = known.union(relation))
                .or_insert_with(|| relation.clone());
        }
    }
    Ok(uses)
}

/// The kind of dependence from a use in the role `first` to a later one in the role `second`.
/// `in_reduction` says that both belong to one statement, which reduces into this array.
fn dependence_kind(first: Role, second: Role, in_reduction: bool) -> Option<DependenceKind> {
    match (first, second) {
        (Role::Write, Role::Write) if in_reduction => Some(DependenceKind::Reduction),
        // The accumulating read touches what the write does, so the arm above has these pairs.
        (Role::Write, Role::Accumulate) | (Role::Accumulate, Role::Write) if in_reduction => None,
        (Role::Write, Role::Write) => Some(DependenceKind::WriteAfterWrite),
        (Role::Write, _) => Some(DependenceKind::ReadAfterWrite),
        (_, Role::Write) => Some(DependenceKind::WriteAfterRead),
        _ => None,
    }
}

/// All dependences of the SCoP, sorted by their arrays.
pub fn dependences(scop: &Scop) -> isl::Result<Vec<Dependence>> {
    let mut found = vec![];
    for (array, uses) in uses_by_array(scop)? {
        // Which instances of two uses share an element does not depend on which use comes first.
        // So each result is kept, and reversed when the loops below reach the opposite order.
        let mut mirrored = BTreeMap::<_, Map>::new();
        for (&(source, first), source_elements) in &uses {
            for (&(sink, second), sink_elements) in &uses {
                let in_reduction = source == sink && uses.contains_key(&(source, Role::Accumulate));
                let Some(kind) = dependence_kind(first, second, in_reduction) else { continue };
                // Without a shared loop, nothing leads back to an earlier statement.
                if sink < source && scop[source].shared_depth(&scop[sink]) == 0 {
                    continue;
                }
                let sharing = match mirrored.remove(&(sink, second, source, first)) {
                    Some(known) => known.reverse(),
                    None => source_elements.apply_range(&sink_elements.reverse()),
                };
                mirrored.insert((source, first, sink, second), sharing.clone());
                if sharing.plain_is_empty()? {
                    continue;
                }
                let pairs = sharing.intersect(&source_order(scop, source, sink));
                if !pairs.is_empty()? {
                    found.push(Dependence { source, sink, array, kind, pairs: pairs.coalesce() });
                }
            }
        }
    }
    Ok(found)
}

/// The dependences on `arrays` if the instances ran at the times in `order`, which has a map for each
/// statement. No reduction is set apart.
pub fn dependences_in_order(
    scop: &Scop,
    arrays: &[ArrayId],
    order: &[Map],
) -> isl::Result<Vec<Dependence>> {
    let mut found = vec![];
    for (array, uses) in
        uses_by_array(scop)?.into_iter().filter(|(array, _)| arrays.contains(array))
    {
        for (&(source, first), source_elements) in &uses {
            for (&(sink, second), sink_elements) in &uses {
                let Some(kind) = dependence_kind(first, second, false) else { continue };
                let sharing = source_elements.apply_range(&sink_elements.reverse());
                let pairs = sharing.intersect(&order[source.0].lex_lt(&order[sink.0]));
                if !pairs.is_empty()? {
                    found.push(Dependence { source, sink, array, kind, pairs: pairs.coalesce() });
                }
            }
        }
    }
    Ok(found)
}
