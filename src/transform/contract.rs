//! Array contraction: folds the private copies of an array onto a buffer for what is live at once.
//!
//! ```text
//! for i:                          for i:
//!   for j: t[i][j] = A[i][j];       local t[];
//!   for j: B[i][j] = t[i][j];       for j: t[j] = A[i][j];
//!                                   for j: B[i][j] = t[j];
//! ```
//!
//! The first subscripts of a private array are the counters that pick a copy. If a loop's index is
//! a function of those counters alone, its iterations use different copies, and so they can all
//! reuse one buffer. The buffer goes inside as many such loops as hold all accesses. Each plain
//! loop among them removes a subscript, and each loop over strips shortens one to the size of a
//! strip.

use super::{Indices, Lanes, Local, Node};
use crate::isl::{self, Dim, Linear};
use crate::scop::{ArrayId, Base, Scop, StatementId};
use itertools::Itertools;

/// The state of the walk from the root down to the place for one array's buffer.
struct Contraction<'a> {
    scop: &'a Scop,
    array: ArrayId,
    /// The statements that access the array.
    users: Vec<StatementId>,
    /// How many of the array's subscripts, from the first, are counters that pick a copy.
    counters: usize,
    /// How many subscripts the array has in all.
    rank: usize,
    /// The coefficients of functions of the subscripts that are constant in one iteration of the
    /// loops above.
    fixed: Vec<Vec<i64>>,
    /// Functions of the subscripts that a loop above confines to a strip, each as its offset from
    /// the strip's origin. That of the innermost loop comes first.
    confined: Vec<Linear>,
}

/// Puts a [`Local`] for `array` into the tree, if it is a private copy that something accesses.
/// `fastest` is [`Plan::fastest`](super::Plan::fastest).
pub(super) fn contract(
    root: &mut Node,
    scop: &Scop,
    array: ArrayId,
    fastest: &[(StatementId, Vec<i64>)],
) -> isl::Result<()> {
    let (Base::Private { loops, .. }, Some((_, first))) =
        (&scop[array].base, scop.accesses_to(array).next())
    else {
        return Ok(());
    };
    let users = scop.accesses_to(array).map(|(id, _)| id).unique().collect();
    let mut contraction = Contraction {
        scop,
        array,
        users,
        counters: loops.len(),
        rank: first.relation.dim(Dim::Out)?,
        fixed: vec![],
        confined: vec![],
    };
    let scope = contraction.descend(root)?;
    let mut subscripts = contraction.subscripts();
    let deciding = fastest.iter().rev().find_map(|(id, direction)| {
        let access = scop[*id].accesses.iter().rfind(|access| access.array == array)?;
        Some((access, direction))
    });
    if let Some((access, direction)) = deciding {
        let steps =
            access.subscripts.iter().flatten().map(|subscript| {
                Ok(subscript.linear()?.map_or(0, |linear| linear.along(direction)))
            });
        let steps = steps.collect::<isl::Result<Vec<_>>>()?;
        // The subscripts that change along the fastest direction go last, where the stride is
        // least.
        subscripts.sort_by_key(|subscript| subscript.along(&steps) != 0);
    }
    scope.wrap(|body| Node::Local(Box::new(Local { array, subscripts, body })));
    Ok(())
}

impl Contraction<'_> {
    fn uses(&self, node: &Node) -> bool {
        node.any(&|below| matches!(below, Node::Statement(id) if self.users.contains(id)))
    }

    /// A loop's index as a function of the array's subscripts. `None` unless it is linear, depends
    /// only on the counters that pick a copy, and is the same for every user.
    fn common_form(&self, index: &Indices) -> isl::Result<Option<Linear>> {
        let mut forms = vec![];
        for id in &self.users {
            let form = index.get(id).map(|function| function.linear()).transpose()?.flatten();
            let picks_copy =
                |form: &Linear| form.dims[self.counters..].iter().all(|factor| *factor == 0);
            forms.push(form.filter(picks_copy).map(|mut form| {
                form.dims.resize(self.rank, 0);
                form
            }));
        }
        Ok(forms.into_iter().all_equal_value().ok().flatten())
    }

    /// Finds the deepest node of which no two runs use the same copy. The buffer goes around it.
    fn descend<'n>(&mut self, node: &'n mut Node) -> isl::Result<&'n mut Node> {
        let can_enter = match &*node {
            Node::Statement(_) => false,
            Node::Sequence(parts) => parts.iter().filter(|part| self.uses(&part.body)).count() == 1,
            Node::Loop(around) => match (self.common_form(&around.index)?, &around.strip) {
                (None, _) => false,
                (Some(form), None) => {
                    self.fixed.push(form.dims);
                    true
                }
                (Some(form), Some(strip)) => {
                    self.confined.insert(0, strip.offset_of(&form));
                    true
                }
            },
            Node::Lanes(block) => self.enter_lanes(block)?,
            Node::Pack(pack) if pack.otherwise.is_some() => false,
            // The loops that fill a pack run before its body, so what they read must lie outside.
            Node::Pack(pack) => {
                !self.users.contains(&pack.statement)
                    || !pack.reads(self.scop).any(|read| read.array == self.array)
            }
            Node::Local(_) | Node::Cache(_) => true,
        };
        if !can_enter {
            return Ok(node);
        }
        let child = node.children_mut().into_iter().find(|child| self.uses(child));
        self.descend(child.ok_or(isl::Error)?)
    }

    /// Whether the buffer can go inside a register block, which keeps only one value for each lane.
    /// If so, the indices of the lanes count as fixed from here on.
    fn enter_lanes(&mut self, block: &Lanes) -> isl::Result<bool> {
        let mut trial = Contraction {
            users: self.users.clone(),
            fixed: self.fixed.clone(),
            confined: vec![],
            ..*self
        };
        for lane in &block.lanes {
            trial.fixed.extend(self.common_form(&lane.index)?.map(|form| form.dims));
        }
        let fixed_in_lane = trial.fixed.clone();
        trial.descend(&mut block.body.clone())?;
        let is_single_value = trial.subscripts().is_empty();
        if is_single_value {
            self.fixed = fixed_in_lane;
        }
        Ok(is_single_value)
    }

    /// The buffer's subscripts: the fewest functions that, together with the fixed ones, tell all
    /// elements apart. Offsets within strips are preferred, since their range is short.
    fn subscripts(&self) -> Vec<Linear> {
        let unit = |position: usize| Linear {
            dims: (0..self.rank).map(|at| i64::from(at == position)).collect(),
            ..Linear::default()
        };
        let mut span = LinearSpan::default();
        for form in &self.fixed {
            span.extend(form);
        }
        let candidates = self.confined.iter().cloned().chain((0..self.rank).map(unit));
        let chosen = candidates.filter(|form| span.extend(&form.dims));
        chosen.sorted_by_key(|form| form.dims.iter().rposition(|factor| *factor != 0)).collect()
    }
}

/// The linear span of some vectors, kept in echelon form by fraction-free Gaussian elimination.
#[derive(Default)]
pub struct LinearSpan(Vec<Vec<i128>>);

impl LinearSpan {
    /// Adds a vector, and returns whether it is linearly independent of those before.
    pub fn extend(&mut self, vector: &[i64]) -> bool {
        let mut rest = vector.iter().map(|entry| i128::from(*entry)).collect_vec();
        for row in &self.0 {
            if let Some(pivot) =
                row.iter().position(|entry| *entry != 0).filter(|pivot| rest[*pivot] != 0)
            {
                rest = rest
                    .iter()
                    .zip(row)
                    .map(|(entry, row_entry)| entry * row[pivot] - row_entry * rest[pivot])
                    .collect();
            }
        }
        let is_independent = rest.iter().any(|entry| *entry != 0);
        self.0.extend(is_independent.then_some(rest));
        is_independent
    }
}
