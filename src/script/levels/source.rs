//! The nest as the source has it, and the numbers of its statements.

use super::{Both, Fragment, Level, Role, ScriptedNest, Steps};
use crate::isl::{self, Dim, PwAff};
use crate::scop::{Base, LoopId, Scop, Statement, StatementId};
use crate::transform::Plan;
use itertools::Itertools;
use std::collections::VecDeque;

impl ScriptedNest {
    /// `plan` is in source order. Only the stores in and between the outermost loops `nests` get numbers.
    pub fn new(plan: Plan, nests: &[LoopId]) -> isl::Result<ScriptedNest> {
        let (scop, mut pieces) = (plan.scop(), Vec::<Fragment>::new());
        for id in scop.statement_ids() {
            let statement = &scop[id];
            let mut places = pieces.last().map_or(vec![], |last| {
                let shared = scop[last.statement].shared_depth(statement);
                [&last.places[..shared], &[last.places[shared] + 1]].concat()
            });
            places.resize(statement.depth() + 1, 0);
            let (indices, levels) = (0..statement.depth())
                .map(|depth| source_level(scop, statement, depth))
                .collect::<isl::Result<_>>()?;
            let role = if is_store(scop, statement) { Role::Store } else { Role::Scalar };
            pieces.push(Fragment::new(id, role, statement.domain.clone(), indices, levels, places));
        }
        let mut nest =
            ScriptedNest { pieces, datacopies: vec![], numbers: 0, names: 0, start: plan };
        nest.number(nests);
        Ok(nest)
    }

    fn number(&mut self, nests: &[LoopId]) {
        let (scop, source) = (self.start.scop(), self.start.source());
        let in_nests = |statement: &Statement| {
            statement.loops.first().is_some_and(|outermost| nests.contains(outermost))
        };
        // The source also has the statements that `known` rules out, and those keep their numbers.
        let span = source.statements.iter().positions(in_nests).minmax().into_option();
        let selected = span.map_or(&[][..], |(first, last)| &source.statements[first..=last]);
        let mut stores =
            selected.iter().filter(|statement| is_store(source, statement)).collect_vec();
        if stores.is_empty() {
            // The nest only computes scalars, so its last statement stands for them all.
            stores.extend(selected.last());
        }
        let number = |id: StatementId| stores.iter().position(|store| store.name == scop[id].name);
        for piece in &mut self.pieces {
            let id = piece.statement;
            let is_scalar = piece.role == Role::Scalar && number(id).is_none();
            let nearest = || {
                let near = scop
                    .statement_ids()
                    .filter(|other| number(*other).is_some() && in_nests(&scop[id]));
                near.min_by_key(|other| {
                    (
                        std::cmp::Reverse(scop[*other].shared_depth(&scop[id])),
                        other.0.abs_diff(id.0),
                    )
                })
                .and_then(number)
            };
            piece.number =
                if is_scalar { first_fed(scop, id, number).or_else(nearest) } else { number(id) };
            if piece.role == Role::Scalar && !is_scalar {
                piece.role = Role::Store;
            }
        }
        self.numbers = stores.len();
    }
}

fn is_store(scop: &Scop, statement: &Statement) -> bool {
    statement.write().is_some_and(|write| scop[write.array].is_in_memory())
}

/// The number of the nearest store that a scalar's value reaches.
fn first_fed(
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

/// The index of a statement's loop as the source has it, and as a level, which always counts upwards.
fn source_level(scop: &Scop, statement: &Statement, depth: usize) -> isl::Result<(PwAff, Level)> {
    let (ctx, counter) = (&scop.ctx, statement.counter(depth));
    let counting = (counter.clone(), Level::plain(Both::same(counter.clone())));
    let Some(source) = &scop[statement.loops[depth]].index else { return Ok(counting) };
    let own = source
        .value
        .add_dims(Dim::In, statement.depth() - source.value.dim(Dim::In)?)
        .set_tuple_id(Dim::In, &ctx.id(&statement.name));
    let domain = statement.domain.intersect_params(&scop.context);
    let index = own
        .linear_on(&domain)?
        .map_or(own.gist_params(&scop.context), |linear| linear.to_pw_aff(ctx, &domain.space()));
    // The direction is the loop's own, whatever few iterations this statement runs in.
    let step = index.linear()?.map(|linear| linear.dims[depth]);
    let in_loop = scop.statements.iter().filter(|other| other.shared_depth(statement) > depth);
    let iterations = in_loop.map(|other| {
        other.domain.project_out(Dim::Out, depth + 1, other.depth() - depth - 1).reset_tuple_id()
    });
    let iterations = iterations
        .reduce(|all, more| all.union(&more))
        .ok_or(isl::Error)?
        .intersect_params(&scop.context);
    let later = (0..depth)
        .fold(iterations.to(&iterations), |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at))
        .order_lt(Dim::In, depth, Dim::Out, depth);
    let rises = later.is_subset(&source.value.lt_map(&source.value))?
        && (!later.is_empty()? || step.is_none_or(|step| step > 0));
    if !iterations.is_subset(&source.value.domain())?
        || !rises && !later.is_subset(&source.value.gt_map(&source.value))?
    {
        return Ok(counting);
    }
    let value = if rises { index.clone() } else { index.neg() };
    let steps = step.map(i64::abs).filter(|step| *step > 1).map(|step| Steps {
        base: Both::same(value.sub(&counter.scale(&ctx.val(step)))),
        step,
        index: Both::same(counter),
        strip: None,
    });
    Ok((index, Level { value: Both::same(value), steps }))
}
