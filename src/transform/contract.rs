//! Folds the private copies of an array onto a buffer for what is live at once.
//!
//! A loop whose index is a function of the copies' counters never needs two of its iterations'
//! copies together. The buffer goes inside as many such loops as hold all accesses.

use super::{Local, Node};
use crate::isl::{self, Dim, Linear};
use crate::scop::{ArrayId, Base, Scop, StatementId};
use itertools::Itertools;

struct Folding<'a> {
    scop: &'a Scop,
    array: ArrayId,
    users: Vec<StatementId>,
    /// How many of the array's subscripts are counters, and how many it has in all.
    counters: usize,
    rank: usize,
    /// Functions of the subscripts that the loops above fix.
    fixed: Vec<Vec<i64>>,
    /// Functions that the loops above confine to a strip, less its origin. The innermost come first.
    confined: Vec<Linear>,
}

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
    let mut folding = Folding {
        scop,
        array,
        users,
        counters: loops.len(),
        rank: first.relation.dim(Dim::Out)?,
        fixed: vec![],
        confined: vec![],
    };
    let scope = folding.descend(root)?;
    let mut subscripts = folding.subscripts();
    let hottest = fastest.iter().rev().find_map(|(id, direction)| {
        let own = scop[*id].accesses.iter().rfind(|access| access.array == array)?;
        Some((own, direction))
    });
    if let Some((access, direction)) = hottest {
        let steps = access
            .subscripts
            .iter()
            .flatten()
            .map(|each| Ok(each.linear()?.map_or(0, |linear| linear.along(direction))));
        let steps = steps.collect::<isl::Result<Vec<_>>>()?;
        subscripts.sort_by_key(|subscript| subscript.along(&steps) != 0);
    }
    scope.wrap(|body| Node::Local(Box::new(Local { array, subscripts, body })));
    Ok(())
}

impl Folding<'_> {
    fn uses(&self, node: &Node) -> bool {
        node.any(&|each| matches!(each, Node::Statement(id) if self.users.contains(id)))
    }

    /// The index as a function of the array's subscripts, if it is the same one for every user.
    fn shared(&self, index: &super::Indices) -> isl::Result<Option<Linear>> {
        let mut forms = vec![];
        for id in &self.users {
            let form = index.get(id).map(|each| each.linear()).transpose()?.flatten();
            forms.push(
                form.filter(|form| form.dims[self.counters..].iter().all(|factor| *factor == 0))
                    .map(|mut form| {
                        form.dims.resize(self.rank, 0);
                        form
                    }),
            );
        }
        Ok(forms.into_iter().all_equal_value().ok().flatten())
    }

    /// The deepest node whose every run has copies of its own.
    fn descend<'n>(&mut self, node: &'n mut Node) -> isl::Result<&'n mut Node> {
        let passes = match &*node {
            Node::Statement(_) => false,
            Node::Sequence(parts) => parts.iter().filter(|part| self.uses(&part.body)).count() == 1,
            Node::Loop(each) => match (self.shared(&each.index)?, &each.strip) {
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
            // Inside lanes, only a single value per lane can be kept.
            Node::Lanes(lanes) => {
                let mut inner = Folding {
                    users: self.users.clone(),
                    fixed: self.fixed.clone(),
                    confined: vec![],
                    ..*self
                };
                for lane in &lanes.lanes {
                    inner.fixed.extend(self.shared(&lane.index)?.map(|form| form.dims));
                }
                let at_lanes = inner.fixed.clone();
                inner.descend(&mut lanes.body.clone())?;
                let single = inner.subscripts().is_empty();
                if single {
                    self.fixed = at_lanes;
                }
                single
            }
            Node::Pack(pack) if pack.otherwise.is_some() => false,
            Node::Pack(pack) => {
                !self.users.contains(&pack.statement)
                    || !pack.reads(self.scop).any(|read| read.array == self.array)
            }
            Node::Local(_) | Node::Cache(_) => true,
        };
        if !passes {
            return Ok(node);
        }
        let child = node.children_mut().into_iter().find(|child| self.uses(child));
        self.descend(child.ok_or(isl::Error)?)
    }

    /// As few functions as tell apart the elements that the fixed ones do not.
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

/// The linear span of some vectors, in echelon form.
#[derive(Default)]
pub struct LinearSpan(Vec<Vec<i128>>);

impl LinearSpan {
    /// Adds a vector, and tells whether it lay outside.
    pub fn extend(&mut self, vector: &[i64]) -> bool {
        let mut rest = vector.iter().map(|entry| i128::from(*entry)).collect_vec();
        for row in &self.0 {
            if let Some(pivot) =
                row.iter().position(|entry| *entry != 0).filter(|pivot| rest[*pivot] != 0)
            {
                rest = rest
                    .iter()
                    .zip(row)
                    .map(|(own, other)| own * row[pivot] - other * rest[pivot])
                    .collect();
            }
        }
        let outside = rest.iter().any(|entry| *entry != 0);
        self.0.extend(outside.then_some(rest));
        outside
    }
}
