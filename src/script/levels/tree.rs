//! From pieces back to a plan's tree.

use super::{Both, Fragment, Role, ScriptedNest, Side, Steps};
use crate::isl::{self, PwAff, Set};
use crate::transform::{Cache, Indices, Instances, Node, Numbering, Part, Plan};
use itertools::Itertools;
use std::rc::Rc;

/// What holds some neighbouring pieces together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Datacopy(usize),
    Loop,
    Unrolled,
    Statement,
}

/// Groups pieces that share their first `depth` loops, and are inside the first `copied` datacopies already.
pub fn runs<'a, 'p>(
    pieces: &'a [&'p Fragment],
    depth: usize,
    copied: usize,
) -> Vec<(&'a [&'p Fragment], Shape)> {
    let shape = |piece: &Fragment| {
        let marks = pieces
            .iter()
            .filter(|other| other.shares(piece, depth + 1))
            .flat_map(|other| &other.copies);
        match marks.filter(|(around, copy)| *around == depth && *copy >= copied).min() {
            Some((_, copy)) => Shape::Datacopy(*copy),
            None if piece.depth() > depth => Shape::Loop,
            None if piece.jam(depth).is_some() => Shape::Unrolled,
            None => Shape::Statement,
        }
    };
    let together = |first: &&Fragment, second: &&Fragment| match shape(first) {
        copy @ Shape::Datacopy(_) => copy == shape(second),
        Shape::Loop => first.shares(second, depth + 1),
        Shape::Unrolled => first.jam(depth) == second.jam(depth),
        Shape::Statement => false,
    };
    pieces.chunk_by(together).map(|run| (run, shape(run[0]))).collect()
}

impl ScriptedNest {
    pub fn plan(&self) -> isl::Result<Plan> {
        let mut plan = self.start.clone();
        plan.root = self.body(
            &self.pieces.iter().filter(|piece| piece.datacopy().is_none()).collect_vec(),
            0,
            &[],
            0,
        )?;
        Ok(plan)
    }

    /// `pieces` share their first `depth` loops, among which are the `strips`. See [`runs`] for `copied`.
    fn body(
        &self,
        pieces: &[&Fragment],
        depth: usize,
        strips: &[String],
        copied: usize,
    ) -> isl::Result<Node> {
        let (mut filters, mut parts) = (self.filters(pieces, strips)?.into_iter(), vec![]);
        for (run, kind) in runs(pieces, depth, copied) {
            let mut instances = Instances::new();
            for (piece, filter) in run.iter().zip(filters.by_ref()) {
                let has_all =
                    pieces.iter().filter(|other| other.statement == piece.statement).count()
                        == run.iter().filter(|other| other.statement == piece.statement).count();
                let earlier = instances.remove(&piece.statement).unwrap_or(filter.space().empty());
                instances.insert(
                    piece.statement,
                    if has_all {
                        filter.space().universe()
                    } else {
                        earlier.union(&filter).coalesce()
                    },
                );
            }
            let body = match kind {
                Shape::Datacopy(copy) => {
                    self.cached(copy, self.body(run, depth, strips, copy + 1)?)?
                }
                Shape::Loop => self.one_loop(run, depth, strips)?,
                Shape::Unrolled => self.unrolled(run, depth, strips)?,
                Shape::Statement => Node::Statement(run[0].statement),
            };
            parts.push(Part { instances, body });
        }
        Ok(Node::sequence(parts))
    }

    fn unrolled(&self, pieces: &[&Fragment], depth: usize, strips: &[String]) -> isl::Result<Node> {
        let index = self.indices(pieces, strips, |piece| &piece.jams[depth - piece.depth()].1)?;
        let mut node = self.body(pieces, depth + 1, strips, 0)?.inside(index, None);
        if let Node::Loop(each) = &mut node {
            each.unrolled = true;
        }
        Ok(node)
    }

    fn cached(&self, copy: usize, body: Node) -> isl::Result<Node> {
        let own = &self.datacopies[copy];
        let order = |role: Role| {
            self.body(
                &self.pieces.iter().filter(|piece| piece.role == role).collect_vec(),
                own.depth,
                &[],
                0,
            )
        };
        let (fill, drain) = (order(Role::Fill(copy))?, order(Role::Drain(copy))?);
        Ok(Node::Cache(Box::new(Cache {
            array: own.array,
            layout: own.layout.clone(),
            fill,
            drain,
            body,
        })))
    }

    fn one_loop(&self, pieces: &[&Fragment], depth: usize, strips: &[String]) -> isl::Result<Node> {
        let Some(Steps { step, strip, .. }) = self.shared_steps(pieces, depth)? else {
            return Ok(self
                .body(pieces, depth + 1, strips, 0)?
                .inside(self.indices(pieces, strips, |piece| &piece.levels[depth].value)?, None));
        };
        let of_steps = |part: fn(&Steps) -> &Both<PwAff>| {
            self.indices(pieces, strips, |piece| {
                piece.levels[depth].steps.as_ref().map_or(&piece.levels[depth].value, part)
            })
        };
        let inner =
            strips.iter().chain(strip.as_ref().map(|strip| &strip.variable)).cloned().collect_vec();
        let mut node = self
            .body(pieces, depth + 1, &inner, 0)?
            .inside(of_steps(|steps| &steps.index)?, strip.clone());
        if let (Node::Loop(each), Some(_)) = (&mut node, strip) {
            each.numbering = Some(Numbering { base: of_steps(|steps| &steps.base)?, step: *step });
        }
        Ok(node)
    }

    /// If the pieces' simpler indices give the loop's order: the steps of one, whose size and strip all share.
    fn shared_steps<'p>(
        &self,
        pieces: &[&'p Fragment],
        depth: usize,
    ) -> isl::Result<Option<&'p Steps>> {
        let Some(all) = pieces
            .iter()
            .map(|piece| piece.levels[depth].steps.as_ref())
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        if !all.iter().map(|steps| (steps.step, &steps.strip)).all_equal() {
            return Ok(None);
        }
        let bases = pieces.iter().zip(&all).map(|(piece, steps)| {
            piece
                .instances
                .map_by(piece.values(depth))
                .reverse()
                .apply_range(&steps.base.exact.to_map())
        });
        let bases = bases.reduce(|all, more| all.union(&more)).ok_or(isl::Error)?;
        Ok(bases.is_single_valued()?.then_some(all[0]))
    }

    /// One index for each statement, piecewise where its pieces differ.
    fn indices<'p>(
        &self,
        pieces: &[&'p Fragment],
        strips: &[String],
        index: impl Fn(&'p Fragment) -> &'p Both<PwAff>,
    ) -> isl::Result<Indices> {
        let own = pieces.iter().map(|piece| {
            Ok(self.form(index(piece), &index(piece).short.to_map().wrap(), strips)?.clone())
        });
        let own = own.collect::<isl::Result<Vec<PwAff>>>()?;
        let (filters, mut indices) = (self.filters(pieces, strips)?, Indices::new());
        for (id, all) in (0..pieces.len()).into_group_map_by(|at| pieces[*at].statement) {
            let alike = all.iter().all(|at| own[*at].plain_is_equal(&own[all[0]]) == Ok(true));
            let parts = all.iter().map(|at| own[*at].intersect_domain(&filters[*at]));
            indices.extend(
                if alike {
                    Some(own[all[0]].clone())
                } else {
                    parts.reduce(|all, more| all.union_add(&more))
                }
                .map(|index| (id, index)),
            );
        }
        Ok(indices)
    }

    /// For each piece, what tells it from the other pieces of its statement. Together they cover everything.
    fn filters(&self, pieces: &[&Fragment], strips: &[String]) -> isl::Result<Vec<Set>> {
        let mut filters: Vec<Set> = vec![];
        for (at, piece) in pieces.iter().enumerate() {
            let universe = piece.instances.space().universe();
            let kin = (0..pieces.len())
                .filter(|other| pieces[*other].statement == piece.statement)
                .collect_vec();
            let has = |other: &usize, side: &Side| {
                pieces[*other]
                    .sides
                    .iter()
                    .any(|own| Rc::ptr_eq(&own.cut, &side.cut) && own.inside == side.inside)
            };
            let narrow = |filter: Set, side: &Side| {
                let cut = self.form(&side.cut, &side.cut.short, strips)?;
                Ok(if side.inside { filter.intersect(cut) } else { filter.subtract(cut) })
            };
            let filter = match kin.split_last() {
                Some((last, earlier)) if *last == at => {
                    earlier.iter().fold(universe, |rest, other| rest.subtract(&filters[*other]))
                }
                _ => piece
                    .sides
                    .iter()
                    .filter(|side| !kin.iter().all(|other| has(other, side)))
                    .try_fold(universe, narrow)?,
            };
            filters.push(filter.coalesce());
        }
        Ok(filters)
    }

    /// The short form, unless it names a strip that is not around. `named` has the same parameters.
    fn form<'b, T>(&self, both: &'b Both<T>, named: &Set, strips: &[String]) -> isl::Result<&'b T> {
        let in_scope = |name: &String| {
            strips.contains(name)
                || self.scop().parameters.iter().any(|parameter| parameter.name == *name)
        };
        Ok(if named.parameter_names()?.iter().all(in_scope) { &both.short } else { &both.exact })
    }
}
