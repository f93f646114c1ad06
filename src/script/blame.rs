//! Turns a violated dependence into one pair of iterations, and the call that made them swap.

use super::levels::{Fragment, ScriptedNest};
use super::run::{NEEDS_NAMES, Run, State};
use super::{Fault, show};
use crate::analysis::Dependence;
use crate::isl::{self, Dim, PwAff, Set};
use crate::scop::StatementId;
use itertools::Itertools;

/// One instance of a statement, for one value of each parameter.
struct Instance {
    statement: StatementId,
    point: Set,
}

impl Instance {
    fn value(&self, function: &PwAff) -> isl::Result<i64> {
        function.intersect_domain(&self.point).min_val().integer()
    }

    fn piece<'n>(&self, nest: &'n ScriptedNest) -> isl::Result<(usize, &'n Fragment)> {
        let holds = |piece: &Fragment| {
            piece.statement == self.statement
                && piece.datacopy().is_none()
                && self.point.is_subset(&piece.instances) == Ok(true)
        };
        nest.pieces().iter().find_position(|piece| holds(piece)).ok_or(isl::Error)
    }

    fn runs_before(&self, other: &Instance, nest: &ScriptedNest) -> isl::Result<bool> {
        let ((own_place, own), (other_place, others)) = (self.piece(nest)?, other.piece(nest)?);
        let shared = (1..=own.depth()).take_while(|level| own.shares(others, *level)).count();
        let mut loops = own.values(shared).zip(others.values(shared)).collect_vec();
        if own.depth() == shared && others.depth() == shared {
            let between = &nest.pieces()[own_place.min(other_place)..=own_place.max(other_place)];
            let in_all =
                |at: &usize| between.iter().map(|piece| piece.jam(shared + at)).all_equal();
            loops.extend(
                (0..own.jams.len())
                    .take_while(in_all)
                    .map(|at| (&own.jams[at].1.exact, &others.jams[at].1.exact)),
            );
        }
        for (first, second) in loops {
            let (first, second) = (self.value(first)?, other.value(second)?);
            if first != second {
                return Ok(first < second);
            }
        }
        Ok(own_place < other_place)
    }

    /// Such as ``statement 0 (line 7) at i = 1, j = 2``.
    fn describe(&self, nest: &ScriptedNest) -> isl::Result<String> {
        let (piece, scop) = (self.piece(nest)?.1, nest.scop());
        let index = |(depth, index): (usize, &PwAff)| {
            let name = scop[scop[self.statement].loops[depth]]
                .index
                .as_ref()
                .and_then(|index| index.name.clone());
            Ok(format!("{} = {}", name.unwrap_or(format!("i{depth}")), self.value(index)?))
        };
        let indices = piece
            .indices
            .iter()
            .enumerate()
            .map(index)
            .collect::<isl::Result<Vec<_>>>()?
            .join(", ");
        let origin = scop[self.statement]
            .location
            .as_ref()
            .map_or(scop[self.statement].name.clone(), |at| format!("{}:{}", at.file, at.line));
        Ok(format!(
            "{} ({origin}){}{indices}",
            show::title(piece),
            if indices.is_empty() { "" } else { " at " }
        ))
    }
}

/// `violated` holds only pairs that run backwards in the last state.
pub(super) fn explain(
    run: &Run<'_>,
    violated: &Dependence,
    history: &[State],
) -> isl::Result<Fault> {
    let (last, ctx) = (&history[history.len() - 1], &run.scop.ctx);
    let is_own =
        |name: &String| run.scop.parameters.iter().any(|parameter| parameter.name == *name);
    let pairs = violated.pairs.wrap().align_params(&run.scop.context.space());
    let strips = pairs.parameter_names()?.into_iter().filter(|name| !is_own(name));
    let pair = small_point(
        run,
        &strips.fold(pairs, |pairs, name| pairs.project_out_param(&ctx.id(&name))),
    )?
    .unwrap();
    let source = Instance { statement: violated.source, point: pair.domain() };
    let sink = Instance { statement: violated.sink, point: pair.range() };
    let mut culprit = last;
    for state in history.iter().rev() {
        if source.runs_before(&sink, &state.nest)? {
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
    let message = format!(
        "this violates a dependence on `{array}` ({}): {} would run after {}{}{sizes}{advice}",
        show::kind(violated.kind),
        source.describe(&culprit.nest)?,
        sink.describe(&culprit.nest)?,
        if sizes.is_empty() { "" } else { ", when " },
    );
    Ok(Fault::new(culprit.span.clone(), message))
}

/// A point that is easy to follow by hand, with every parameter fixed.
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
    for at in 0..points.dim(Dim::Out)? {
        points = points.intersect(
            &points
                .space()
                .variable(at)
                .eq(&points.space().universe().constant(&points.dim_min_val(at))),
        );
    }
    Ok(points)
}
