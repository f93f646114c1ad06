//! The nest as the source has it, and the numbers of its statements.

use super::{Fragment, Level, ReducedIndex, Role, ScriptedNest, Sinking, TwoForms};
use crate::isl::{self, Dim, PwAff};
use crate::scop::{Base, LoopId, Scop, Statement, StatementId};
use crate::transform::Plan;
use itertools::Itertools;
use std::collections::VecDeque;

impl ScriptedNest {
    /// `plan` is in source order. Only the stores in and between the outermost loops `nests` get numbers.
    pub fn new(plan: Plan, nests: &[LoopId], sinking: Sinking) -> isl::Result<ScriptedNest> {
        let (scop, mut fragments) = (plan.scop(), Vec::<Fragment>::new());
        for id in scop.statement_ids() {
            let statement = &scop[id];
            let mut places = fragments.last().map_or(vec![], |last| {
                let shared = scop[last.statement].shared_depth(statement);
                [&last.places[..shared], &[last.places[shared] + 1]].concat()
            });
            places.resize(statement.depth() + 1, 0);
            let (indices, levels) = (0..statement.depth())
                .map(|depth| source_level(scop, statement, depth))
                .collect::<isl::Result<_>>()?;
            let role = if is_store(scop, statement) { Role::Store } else { Role::Scalar };
            fragments.push(Fragment::new(
                id,
                role,
                statement.domain.clone(),
                indices,
                levels,
                places,
            ));
        }
        let mut nest = ScriptedNest {
            fragments,
            datacopies: vec![],
            pragmas: vec![],
            sinking,
            has_joined: false,
            statement_count: 0,
            name_count: 0,
            start: plan,
        };
        nest.number(nests);
        Ok(nest)
    }

    /// Numbers the stores in source order. A scalar gets the number of the first store that its
    /// value reaches or, failing that, of the store that shares most loops with it.
    fn number(&mut self, nests: &[LoopId]) {
        let (scop, source) = (self.start.scop(), self.start.source());
        let in_nests = |statement: &Statement| {
            statement.loops.first().is_some_and(|outermost| nests.contains(outermost))
        };
        // `source` also has the statements that `known` rules out. They count too, so that a
        // condition does not change the numbers of the others.
        let span = source.statements.iter().positions(in_nests).minmax().into_option();
        let selected = span.map_or(&[][..], |(first, last)| &source.statements[first..=last]);
        let mut stores =
            selected.iter().filter(|statement| is_store(source, statement)).collect_vec();
        if stores.is_empty() {
            // The nest only computes scalars, so its last statement stands for them all.
            stores.extend(selected.last());
        }
        let number = |id: StatementId| stores.iter().position(|store| store.name == scop[id].name);
        for fragment in &mut self.fragments {
            let id = fragment.statement;
            let is_scalar = fragment.role == Role::Scalar && number(id).is_none();
            let nearest = || {
                let near = scop
                    .statement_ids()
                    .filter(|store| number(*store).is_some() && in_nests(&scop[id]));
                near.min_by_key(|store| {
                    (
                        std::cmp::Reverse(scop[*store].shared_depth(&scop[id])),
                        store.0.abs_diff(id.0),
                    )
                })
                .and_then(number)
            };
            fragment.number = if is_scalar {
                first_store_reached(scop, id, number).or_else(nearest)
            } else {
                number(id)
            };
            if fragment.role == Role::Scalar && !is_scalar {
                fragment.role = Role::Store;
            }
        }
        self.statement_count = stores.len();
        // The copying in and out of private arrays is not in the source. An element is copied in just
        // before the statement that reads it, and out just after the one that writes it.
        let is_in_source = |id: &StatementId| source.statement_named(&scop[*id].name).is_some();
        for id in scop.statement_ids().filter(|id| !is_in_source(id)) {
            let (mut earlier, mut later) =
                ((0..id.0).map(StatementId), scop.statement_ids().skip(id.0));
            let served = if is_store(scop, &scop[id]) {
                earlier.rfind(is_in_source)
            } else {
                later.find(is_in_source)
            };
            self.fragments[id.0].number = served.and_then(|served| self.fragments[served.0].number);
            self.fragments[id.0].role = Role::Scalar;
        }
    }
}

fn is_store(scop: &Scop, statement: &Statement) -> bool {
    statement.write().is_some_and(|write| scop[write.array].is_in_memory())
}

/// The number of the nearest store that a scalar's value reaches.
fn first_store_reached(
    scop: &Scop,
    from: StatementId,
    number: impl Fn(StatementId) -> Option<usize>,
) -> Option<usize> {
    let (mut seen, mut waiting) = (vec![from], VecDeque::from([from]));
    while let Some(id) = waiting.pop_front() {
        if number(id).is_some() {
            return number(id);
        }
        let scalar = scop[id]
            .write()
            .filter(|write| matches!(scop[write.array].base, Base::Scalar | Base::Private { .. }));
        for (reader, _) in scalar
            .into_iter()
            .flat_map(|write| scop.accesses_to(write.array))
            .filter(|(_, access)| !access.writes())
        {
            if !seen.contains(&reader) {
                seen.push(reader);
                waiting.push_back(reader);
            }
        }
    }
    None
}

/// The variable of a statement's loop as the source has it, and the level for that loop. A level
/// always counts upwards, so for `for (i = n; i > 0; i--)` its value is `-i`. Where the variable is
/// unknown or not monotonic, both are the loop's counter.
fn source_level(scop: &Scop, statement: &Statement, depth: usize) -> isl::Result<(PwAff, Level)> {
    let (ctx, counter) = (&scop.ctx, statement.counter(depth));
    let counting = (counter.clone(), Level::plain(TwoForms::same(counter.clone())));
    let Some(source) = &scop[statement.loops[depth]].index else { return Ok(counting) };
    let variable = source
        .value
        .add_dims(Dim::In, statement.depth() - source.value.dim(Dim::In)?)
        .set_tuple_id(Dim::In, &ctx.id(&statement.name));
    let domain = statement.domain.intersect_params(&scop.context);
    let index =
        variable.linear_on(&domain)?.map_or(variable.gist_params(&scop.context), |linear| {
            linear.to_pw_aff(ctx, &domain.space())
        });
    // The direction is taken from all iterations of the loop, since this statement may run in too
    // few of them to show it.
    let step = index.linear()?.map(|linear| linear.dims[depth]);
    let in_loop =
        scop.statements.iter().filter(|neighbour| neighbour.shared_depth(statement) > depth);
    let iterations = in_loop.map(|neighbour| {
        neighbour
            .domain
            .project_out(Dim::Out, depth + 1, neighbour.depth() - depth - 1)
            .reset_tuple_id()
    });
    let iterations = iterations
        .reduce(|so_far, next| so_far.union(&next))
        .ok_or(isl::Error)?
        .intersect_params(&scop.context);
    let later = (0..depth)
        .fold(iterations.to(&iterations), |pairs, outer| {
            pairs.equate(Dim::In, outer, Dim::Out, outer)
        })
        .order_lt(Dim::In, depth, Dim::Out, depth);
    let rises = later.is_subset(&source.value.lt_map(&source.value))?
        && (!later.is_empty()? || step.is_none_or(|step| step > 0));
    if !iterations.is_subset(&source.value.domain())?
        || !rises && !later.is_subset(&source.value.gt_map(&source.value))?
    {
        return Ok(counting);
    }
    let value = if rises { index.clone() } else { index.neg() };
    let reduced = step.map(i64::abs).filter(|step| *step > 1).map(|step| ReducedIndex {
        base: TwoForms::same(value.sub(&counter.scale(&ctx.val(step)))),
        step,
        index: TwoForms::same(counter),
        strip: None,
    });
    Ok((index, Level { value: TwoForms::same(value), reduced }))
}
