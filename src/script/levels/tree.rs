//! Builds a plan's tree from the flat list of fragments.
//!
//! Neighbouring fragments that share a loop become one `Loop` node, from the outermost level in.

use super::{Fragment, ReducedIndex, Role, ScriptedNest, Side, TwoForms};
use crate::isl::{self, PwAff, Set};
use crate::transform::{Cache, Indices, Instances, Node, Numbering, Part, Plan};
use itertools::Itertools;
use std::rc::Rc;

/// What a group of neighbouring fragments forms at some depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Datacopy(usize),
    Loop,
    Unrolled,
    Statement,
}

/// Splits fragments that share their first `depth` loops into the constructs that follow each other
/// there. Datacopies numbered below `first_copy` are already around them, and are passed over.
pub fn group_by_construct<'a, 'p>(
    fragments: &'a [&'p Fragment],
    depth: usize,
    first_copy: usize,
) -> Vec<(&'a [&'p Fragment], Construct)> {
    let construct = |fragment: &Fragment| {
        let marks = fragments
            .iter()
            .filter(|other| other.shares(fragment, depth + 1))
            .flat_map(|other| &other.datacopies)
            .chain(&fragment.datacopies);
        match marks.filter(|(around, copy)| *around == depth && *copy >= first_copy).min() {
            Some((_, copy)) => Construct::Datacopy(*copy),
            None if fragment.depth() > depth => Construct::Loop,
            None if fragment.unrolling(depth).is_some() => Construct::Unrolled,
            None => Construct::Statement,
        }
    };
    let together = |first: &&Fragment, second: &&Fragment| match construct(first) {
        copy @ Construct::Datacopy(_) => copy == construct(second),
        Construct::Loop => first.shares(second, depth + 1),
        Construct::Unrolled => first.unrolling(depth) == second.unrolling(depth),
        Construct::Statement => false,
    };
    fragments.chunk_by(together).map(|group| (group, construct(group[0]))).collect()
}

impl ScriptedNest {
    pub fn plan(&self) -> isl::Result<Plan> {
        let mut plan = self.start.clone();
        plan.root = self.body(
            &self.fragments.iter().filter(|fragment| fragment.datacopy().is_none()).collect_vec(),
            0,
            &[],
            0,
        )?;
        Ok(plan)
    }

    /// The tree for `fragments`, which share their first `depth` loops. `strips` are the variables
    /// of those that run over strips. See [`group_by_construct`] for `first_copy`.
    fn body(
        &self,
        fragments: &[&Fragment],
        depth: usize,
        strips: &[String],
        first_copy: usize,
    ) -> isl::Result<Node> {
        let (mut filters, mut parts) = (self.filters(fragments, strips)?.into_iter(), vec![]);
        for (group, kind) in group_by_construct(fragments, depth, first_copy) {
            let mut instances = Instances::new();
            for (fragment, filter) in group.iter().zip(filters.by_ref()) {
                let has_all = fragments
                    .iter()
                    .filter(|other| other.statement == fragment.statement)
                    .count()
                    == group.iter().filter(|other| other.statement == fragment.statement).count();
                let earlier =
                    instances.remove(&fragment.statement).unwrap_or(filter.space().empty());
                instances.insert(
                    fragment.statement,
                    if has_all {
                        filter.space().universe()
                    } else {
                        earlier.union(&filter).coalesce()
                    },
                );
            }
            let body = match kind {
                Construct::Datacopy(copy) => {
                    self.cached(copy, self.body(group, depth, strips, copy + 1)?)?
                }
                Construct::Loop => {
                    let mut node = self.one_loop(group, depth, strips)?;
                    if let Node::Loop(new_loop) = &mut node {
                        self.pragmas_on(group[0], depth + 1)
                            .for_each(|pragma| pragma.apply(new_loop));
                    }
                    node
                }
                Construct::Unrolled => self.unrolled(group, depth, strips)?,
                Construct::Statement => Node::Statement(group[0].statement),
            };
            parts.push(Part { instances, body });
        }
        Ok(Node::sequence(parts))
    }

    fn unrolled(
        &self,
        fragments: &[&Fragment],
        depth: usize,
        strips: &[String],
    ) -> isl::Result<Node> {
        let index = self.indices(fragments, strips, |fragment| {
            &fragment.unrollings[depth - fragment.depth()].1
        })?;
        let mut node = self.body(fragments, depth + 1, strips, 0)?.inside(index, None);
        if let Node::Loop(over_copies) = &mut node {
            over_copies.unrolled = true;
        }
        Ok(node)
    }

    fn cached(&self, copy: usize, body: Node) -> isl::Result<Node> {
        let datacopy = &self.datacopies[copy];
        let order = |role: Role| {
            self.body(
                &self.fragments.iter().filter(|fragment| fragment.role == role).collect_vec(),
                datacopy.depth,
                &[],
                0,
            )
        };
        let (fill, drain) = (order(Role::Fill(copy))?, order(Role::Drain(copy))?);
        Ok(Node::Cache(Box::new(Cache {
            array: datacopy.array,
            served: datacopy.served.clone(),
            layout: datacopy.layout.clone(),
            fill,
            drain,
            body,
        })))
    }

    fn one_loop(
        &self,
        fragments: &[&Fragment],
        depth: usize,
        strips: &[String],
    ) -> isl::Result<Node> {
        let Some(ReducedIndex { step, strip, .. }) = self.shared_reduced_index(fragments, depth)?
        else {
            return Ok(self.body(fragments, depth + 1, strips, 0)?.inside(
                self.indices(fragments, strips, |fragment| &fragment.levels[depth].value)?,
                None,
            ));
        };
        let indices_of = |part: fn(&ReducedIndex) -> &TwoForms<PwAff>| {
            self.indices(fragments, strips, |fragment| {
                fragment.levels[depth].reduced.as_ref().map_or(&fragment.levels[depth].value, part)
            })
        };
        let inner =
            strips.iter().chain(strip.as_ref().map(|strip| &strip.variable)).cloned().collect_vec();
        let mut node = self
            .body(fragments, depth + 1, &inner, 0)?
            .inside(indices_of(|reduced| &reduced.index)?, strip.clone());
        if let (Node::Loop(over_strips), Some(_)) = (&mut node, strip) {
            over_strips.numbering =
                Some(Numbering { base: indices_of(|reduced| &reduced.base)?, step: *step });
        }
        Ok(node)
    }

    /// The reduced index of the first fragment, if the reduced indices give the loop's order. For
    /// that, all fragments need the same step and strip, and one base for each iteration of the
    /// outer loops.
    fn shared_reduced_index<'p>(
        &self,
        fragments: &[&'p Fragment],
        depth: usize,
    ) -> isl::Result<Option<&'p ReducedIndex>> {
        let Some(reduced_indices) = fragments
            .iter()
            .map(|fragment| fragment.levels[depth].reduced.as_ref())
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        if !reduced_indices.iter().map(|reduced| (reduced.step, &reduced.strip)).all_equal() {
            return Ok(None);
        }
        let bases = fragments.iter().zip(&reduced_indices).map(|(fragment, reduced)| {
            fragment
                .instances
                .map_by(fragment.values(depth))
                .reverse()
                .apply_range(&reduced.base.exact.to_map())
        });
        let bases = bases.reduce(|so_far, next| so_far.union(&next)).ok_or(isl::Error)?;
        Ok(bases.is_single_valued()?.then_some(reduced_indices[0]))
    }

    /// One index for each statement, piecewise where its fragments differ.
    fn indices<'p>(
        &self,
        fragments: &[&'p Fragment],
        strips: &[String],
        index: impl Fn(&'p Fragment) -> &'p TwoForms<PwAff>,
    ) -> isl::Result<Indices> {
        let mut by_fragment: Vec<PwAff> = vec![];
        for fragment in fragments {
            let forms = index(fragment);
            by_fragment
                .push(self.form_in_scope(forms, &forms.in_strips.to_map().wrap(), strips)?.clone());
        }
        let (filters, mut indices) = (self.filters(fragments, strips)?, Indices::new());
        let by_statement =
            (0..fragments.len()).into_group_map_by(|position| fragments[*position].statement);
        for (id, positions) in by_statement {
            let first = &by_fragment[positions[0]];
            let is_like_first =
                |position: &usize| by_fragment[*position].plain_is_equal(first) == Ok(true);
            let joined = if positions.iter().all(is_like_first) {
                Some(first.clone())
            } else {
                positions
                    .iter()
                    .map(|position| by_fragment[*position].intersect_domain(&filters[*position]))
                    .reduce(|so_far, next| so_far.union_add(&next))
            };
            indices.extend(joined.map(|index| (id, index)));
        }
        Ok(indices)
    }

    /// For each fragment, a condition that tells its instances from those of its statement's other
    /// fragments. The last fragment gets all that is left, so together the conditions cover
    /// everything.
    fn filters(&self, fragments: &[&Fragment], strips: &[String]) -> isl::Result<Vec<Set>> {
        let mut filters: Vec<Set> = vec![];
        for (position, fragment) in fragments.iter().enumerate() {
            let universe = fragment.instances.space().universe();
            let siblings = (0..fragments.len())
                .filter(|sibling| fragments[*sibling].statement == fragment.statement)
                .collect_vec();
            let is_on_side = |sibling: &usize, side: &Side| {
                fragments[*sibling]
                    .sides
                    .iter()
                    .any(|taken| Rc::ptr_eq(&taken.cut, &side.cut) && taken.inside == side.inside)
            };
            let narrow = |filter: Set, side: &Side| {
                let cut = self.form_in_scope(&side.cut, &side.cut.in_strips, strips)?;
                Ok(if side.inside { filter.intersect(cut) } else { filter.subtract(cut) })
            };
            let filter = match siblings.split_last() {
                Some((last, earlier)) if *last == position => {
                    earlier.iter().fold(universe, |rest, sibling| rest.subtract(&filters[*sibling]))
                }
                _ => fragment
                    .sides
                    .iter()
                    .filter(|side| !siblings.iter().all(|sibling| is_on_side(sibling, side)))
                    .try_fold(universe, narrow)?,
            };
            filters.push(filter.coalesce());
        }
        Ok(filters)
    }

    /// The form `in_strips`, unless it names a strip that is not among `strips`. `named` is any set
    /// with the same parameters as that form.
    fn form_in_scope<'b, T>(
        &self,
        forms: &'b TwoForms<T>,
        named: &Set,
        strips: &[String],
    ) -> isl::Result<&'b T> {
        let in_scope = |name: &String| {
            strips.contains(name)
                || self.scop().parameters.iter().any(|parameter| parameter.name == *name)
        };
        Ok(if named.parameter_names()?.iter().all(in_scope) {
            &forms.in_strips
        } else {
            &forms.exact
        })
    }
}
