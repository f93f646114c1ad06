//! Explains an illegal script: finds one pair of instances that run in the wrong order, and the
//! call that swapped them.
//!
//! Only the final nest has to be legal. So the call to blame is the one after which the pair is out
//! of order in every state.

use super::levels::{Fragment, Pragma, ScriptedNest};
use super::names::NEEDS_NAMES;
use super::run::{Run, State};
use super::{Fault, show};
use crate::analysis::Dependence;
use crate::isl::{self, Dim, PwAff, Set};
use crate::scop::StatementId;
use itertools::Itertools;
use std::cmp::Ordering;

/// One instance of a statement, for one value of each parameter.
struct Instance {
    statement: StatementId,
    point: Set,
}

impl Instance {
    fn value(&self, function: &PwAff) -> isl::Result<i64> {
        function.intersect_domain(&self.point).min_val().integer()
    }

    fn fragment<'n>(&self, nest: &'n ScriptedNest) -> isl::Result<(usize, &'n Fragment)> {
        let holds = |fragment: &Fragment| {
            fragment.statement == self.statement
                && fragment.datacopy().is_none()
                && self.point.is_subset(&fragment.instances) == Ok(true)
        };
        nest.fragments().iter().find_position(|fragment| holds(fragment)).ok_or(isl::Error)
    }

    /// Compares the indices of the shared loops, and then the textual order. The two are `Equal` if they
    /// may run at once, on two threads.
    fn order(&self, other: &Instance, nest: &ScriptedNest) -> isl::Result<Ordering> {
        let ((position, fragment), (other_position, other_fragment)) =
            (self.fragment(nest)?, other.fragment(nest)?);
        let shared = (1..=fragment.depth())
            .take_while(|level| fragment.shares(other_fragment, *level))
            .count();
        let mut loops = fragment.values(shared).zip(other_fragment.values(shared)).collect_vec();
        if fragment.depth() == shared && other_fragment.depth() == shared {
            let between =
                &nest.fragments()[position.min(other_position)..=position.max(other_position)];
            let is_shared = |depth: &usize| {
                between.iter().map(|fragment| fragment.unrolling(shared + depth)).all_equal()
            };
            loops.extend((0..fragment.unrollings.len()).take_while(is_shared).map(|depth| {
                (&fragment.unrollings[depth].1.exact, &other_fragment.unrollings[depth].1.exact)
            }));
        }
        for (level, (first, second)) in (1..).zip(loops) {
            let (first, second) = (self.value(first)?, other.value(second)?);
            if first != second {
                let on_threads = nest.pragmas_on(fragment, level).any(Pragma::asks_for_threads);
                return Ok(if on_threads { Ordering::Equal } else { first.cmp(&second) });
            }
        }
        Ok(if position < other_position { Ordering::Less } else { Ordering::Greater })
    }

    /// Such as ``statement 0 (line 7) at i = 1, j = 2``.
    fn describe(&self, nest: &ScriptedNest) -> isl::Result<String> {
        let (fragment, scop) = (self.fragment(nest)?.1, nest.scop());
        let index = |(depth, index): (usize, &PwAff)| {
            let name = scop[scop[self.statement].loops[depth]]
                .index
                .as_ref()
                .and_then(|index| index.name.clone());
            Ok(format!("{} = {}", name.unwrap_or(format!("i{depth}")), self.value(index)?))
        };
        let indices = fragment
            .indices
            .iter()
            .enumerate()
            .map(index)
            .collect::<isl::Result<Vec<_>>>()?
            .join(", ");
        let origin = scop[self.statement]
            .location
            .as_ref()
            .map_or(scop[self.statement].name.clone(), |location| {
                format!("{}:{}", location.file, location.line)
            });
        Ok(format!(
            "{} ({origin}){}{indices}",
            show::title(fragment),
            if indices.is_empty() { "" } else { " at " }
        ))
    }
}

/// `violated` holds only pairs that run backwards, or at once, in the last state.
pub(super) fn explain(
    run: &Run<'_>,
    violated: &Dependence,
    history: &[State],
) -> isl::Result<Fault> {
    let (last, ctx) = (&history[history.len() - 1], &run.scop.ctx);
    let is_parameter =
        |name: &String| run.scop.parameters.iter().any(|parameter| parameter.name == *name);
    let pairs = violated.pairs.wrap().align_params(&run.scop.context.space());
    let strips = pairs.parameter_names()?.into_iter().filter(|name| !is_parameter(name));
    let pair = small_point(
        run,
        &strips.fold(pairs, |pairs, name| pairs.project_out_param(&ctx.id(&name))),
    )?
    .unwrap();
    let source = Instance { statement: violated.source, point: pair.domain() };
    let sink = Instance { statement: violated.sink, point: pair.range() };
    let mut culprit = last;
    for state in history.iter().rev() {
        if source.order(&sink, &state.nest)?.is_lt() {
            break;
        }
        culprit = state;
    }
    let domains = [&source, &sink]
        .map(|instance| last.nest.scop()[instance.statement].domain.parameter_names());
    let sizes = domains
        .into_iter()
        .flatten_ok()
        .collect::<isl::Result<Vec<_>>>()?
        .into_iter()
        .unique()
        .map(|name| {
            Ok(format!(
                "{} = {}",
                run.shown_name(&name),
                source.value(&source.point.space().universe().parameter(&ctx.id(&name)))?
            ))
        });
    let sizes = sizes.collect::<isl::Result<Vec<_>>>()?.join(", ");
    let array = &last.nest.scop()[violated.array].source_name;
    let is_unnamed = array.starts_with(|letter: char| letter.is_ascii_digit());
    let advice = if is_unnamed { format!("; {NEEDS_NAMES}") } else { String::new() };
    let when =
        if source.order(&sink, &culprit.nest)?.is_eq() { "at the same time as" } else { "after" };
    let message = format!(
        "this violates a dependence on `{array}` ({}): {} would run {when} {}{}{sizes}{advice}",
        show::kind(violated.kind),
        source.describe(&culprit.nest)?,
        sink.describe(&culprit.nest)?,
        if sizes.is_empty() { "" } else { ", when " },
    );
    Ok(Fault::new(culprit.span.clone(), message))
}

/// One of `points` that is easy to follow by hand. Each parameter is as near to 0 as can be, and
/// not negative if possible. Each counter is then as small as can be.
fn small_point(run: &Run<'_>, points: &Set) -> isl::Result<Set> {
    let ctx = &run.scop.ctx;
    let mut points = points.clone();
    for parameter in &run.scop.parameters {
        let value = points.space().universe().parameter(&ctx.id(&parameter.name));
        let natural = points.intersect(&value.nonnegative());
        let best = if natural.is_empty()? {
            value.intersect_domain(&points).max_val()
        } else {
            value.intersect_domain(&natural).min_val()
        };
        points = points.intersect(&value.eq(&points.space().universe().constant(&best)));
    }
    for dimension in 0..points.dim(Dim::Out)? {
        points = points.intersect(
            &points
                .space()
                .variable(dimension)
                .eq(&points.space().universe().constant(&points.dim_min_val(dimension))),
        );
    }
    Ok(points)
}
