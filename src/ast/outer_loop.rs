//! Generates one loop from the bounds of its index, without isl's code generator.
//!
//! The loop's variable is the origin of a strip, and a parameter for the body. For strips of 32 of
//! an index with `low <= j <= high`:
//!
//! ```text
//! for (t0 = 32 * floord(low, 32); t0 <= high; t0 += 32)
//!   the body, for the instances with t0 <= j < t0 + 32
//! ```

use super::lower::{Lowering, Scope};
use super::{For, Header, Stretch, Style, Tree};
use crate::isl::expr::{bounds, condition};
use crate::isl::{self, AstExpr, AstOp, Ctx, Dim, Linear, Set};
use crate::scop::{Reason, Rejection};
use crate::transform::{Indices, Instances, Loop, Node, Numbering, Strip};

/// How many stretched strips each thread gets where they differ in work, as those of a triangle do.
const UNEVEN_STRIPS: i64 = 4;

impl Lowering<'_> {
    pub(super) fn outer_loop<'p>(
        &mut self,
        this: &'p Loop,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let ctx = &self.scop.ctx;
        let strip = this.iteration(scope.plain_loops.len());
        let values = values_of(&this.index, instances)?.remove_divs().coalesce();
        if values.intersect_params(&scope.context).is_empty()? {
            return Ok(Tree::nothing());
        }
        // A convex hull gives the simplest bounds, and a convex fact for the context of the body.
        // Where the hull is unbounded, the bounds come from the pieces, and the body learns nothing.
        let hull = values.simple_hull().to_set();
        let (range, known) = match bounds(&hull, &scope.context)? {
            Some(range) => (range, hull),
            None => (
                bounds(&values, &scope.context)?.ok_or(Reason::TooComplex)?,
                values.space().universe(),
            ),
        };
        let entered = condition(&known.params().remove_divs(), &scope.context)?;
        let inner = scope.inside(ctx, this, &strip, &known)?;
        let in_strip = instances
            .iter()
            .map(|(id, running)| (*id, running.intersect(&strip.holds(ctx, &this.index[id]))))
            .collect();
        let body = self.node(&this.body, &in_strip, &inner)?;

        let (variable, step) = (strip.variable.clone(), AstExpr::from(strip.size));
        let first = step.clone() * range.0.clone().with(AstOp::FloorDiv, step.clone());
        let test = AstExpr::Name(variable.clone()).at_most(range.1.clone());
        let shown = match &this.numbering {
            Some(numbering) => header(numbering, &strip, &range, instances, scope)?.map(Box::new),
            None => None,
        };
        let stretch = match strip.length() {
            Some(length) => {
                let iterations_per_thread = if are_boxes(instances)? { 1 } else { UNEVEN_STRIPS };
                Some(Box::new(Stretch { length, last: range.1.clone(), iterations_per_thread }))
            }
            None => None,
        };
        let style = self.style(this);
        let mut for_loop = For { variable, first, test, step, style, shown, stretch, body };
        if let Node::Loop(across) = &this.body
            && this.wavefront
        {
            let values = values_of(&across.index, instances)?;
            let across = bounds(&values, &scope.context)?.ok_or(Reason::TooComplex)?;
            for_loop = by_diagonals(for_loop, range.1, across)?;
        }
        Ok(Tree::For(Box::new(for_loop)).only_if(entered))
    }
}

impl<'p> Scope<'p> {
    /// The scope of the body of a loop, whose iterations are the strips that meet `values`.
    fn inside(&self, ctx: &Ctx, this: &'p Loop, strip: &Strip, values: &Set) -> isl::Result<Self> {
        let mut inner = self.clone();
        // A strip that stretches starts where one of its size would.
        let unstretched = Strip { stretches: false, ..strip.clone() };
        let origins = unstretched.holds(ctx, &values.space().variable(0));
        let origins = values.intersect(&origins).params().remove_divs();
        let origins = origins.intersect(&aligned_origins(ctx, values, strip, &self.strips)?);
        inner.context = self.context.intersect(&origins).remove_redundancies();
        inner.strips.push(strip.clone());
        if let Some(length) = strip.length() {
            let beyond =
                inner.context.parameter(&ctx.id(&length)).add_constant(&ctx.val(-strip.size));
            inner.context = beyond.nonnegative();
            // Like the origin, the length is a multiple of the size.
            inner.strips.push(Strip::new(length, strip.size));
        }
        inner.on_threads |= this.threads || this.wavefront;
        inner.plain_loops.extend(this.strip.is_none().then_some(&this.index));
        Ok(inner)
    }
}

/// Whether no loop's bounds depend on another loop.
fn are_boxes(instances: &Instances) -> isl::Result<bool> {
    let mut bounds = vec![];
    for running in instances.values() {
        bounds.extend(running.remove_divs().simple_hull().constraints()?.unwrap_or_default());
    }
    Ok(bounds
        .iter()
        .all(|bound| bound.function.dims.iter().filter(|factor| **factor != 0).count() <= 1))
}

/// All values that `index` takes on `instances`, as a set of one dimension.
fn values_of(index: &Indices, instances: &Instances) -> Result<Set, Reason> {
    let values = instances.iter().map(|(id, running)| running.values(&index[id]));
    values.reduce(|union, values| union.union(&values)).ok_or(Reason::NoEffect)
}

/// Bounds on the origin of a strip that meets `values`, tightened by the fact that the origin is a
/// multiple of the size.
///
/// For `j >= 0` and strips of 8, isl alone knows only `t0 >= -7`, and this gives `t0 >= 0`. In the
/// same way, no strip crosses the end of a tile `around` it whose size is a multiple of its own.
fn aligned_origins(ctx: &Ctx, values: &Set, strip: &Strip, around: &[Strip]) -> isl::Result<Set> {
    let size_of = |name: &String| {
        around.iter().rfind(|outer| outer.variable == *name).map_or(1, |outer| outer.size)
    };
    let mut origins = ctx.everything();
    for bound in values.simple_hull().constraints()?.unwrap_or_default() {
        let Linear { dims, mut parameters, constant } = bound.function;
        // A bound can be rounded only if its other terms are multiples of the size too.
        let is_aligned =
            parameters.iter().all(|(name, factor)| factor * size_of(name) % strip.size == 0);
        if let (sign @ (1 | -1), true, 2..) = (dims[0], is_aligned, strip.size) {
            // A lower bound holds for the strip's last index, and an upper one for its first.
            let reach = constant + (sign * (strip.size - 1)).max(0);
            *parameters.entry(strip.variable.clone()).or_default() += sign;
            let rounded =
                Linear { dims: vec![], parameters, constant: reach - reach.rem_euclid(strip.size) };
            origins = origins.intersect(&rounded.to_pw_aff(ctx, &origins.space()).nonnegative());
        }
    }
    Ok(origins)
}

/// The header to print for a loop over the strips of an index from `low` to `high`, in a script's
/// numbering.
fn header(
    Numbering { base, step }: &Numbering,
    strip: &Strip,
    (low, high): &(AstExpr, AstExpr),
    instances: &Instances,
    scope: &Scope<'_>,
) -> Result<Option<Header>, Rejection> {
    let bases = values_of(base, instances)?;
    let bases = bases.intersect_params(&scope.context).coalesce();
    let Some(first_base) = instances.keys().next().map(|id| &base[id]) else { return Ok(None) };
    // A base that depends on no counter is used as it stands. Solving for it would give the same
    // value, with its divisions in a form that is harder to read.
    let base = match first_base.involves_dims(Dim::In, 0, first_base.dim(Dim::In)?)? {
        _ if bases.is_empty()? => return Ok(None),
        true => bases.dim_min(0).gist_params(&bases.params()).coalesce(),
        false => first_base.project_domain_on_params(),
    };
    let base = bases.params().ast_build().value(&base)?;
    let number = |index: &AstExpr| index.clone().with(AstOp::FloorDiv, strip.size.into());
    Ok(Some(Header {
        first: base.clone() + AstExpr::from(*step) * number(low),
        last: base.clone() + high.clone().with(AstOp::FloorDiv, (strip.size / step).into()),
        step: *step,
        real: AstExpr::from(strip.size / step) * (AstExpr::Name(strip.variable.clone()) - base),
    }))
}

/// Turns two loops over tiles into a wavefront: a loop over diagonals, whose tiles go to threads.
/// `last` is the greatest value of the outer index, and `across` the range of the inner one.
///
/// ```text
/// for row:             for diagonal:
///   for column:          for row, on threads:
///     tile;                column = diagonal - row; if it is within its bounds: tile;
/// ```
///
/// The inner loop stays, and runs once or not at all.
fn by_diagonals(
    mut outer: For,
    last: AstExpr,
    across: (AstExpr, AstExpr),
) -> Result<For, Rejection> {
    let body = match &mut outer.body {
        Tree::If(_, then, _) => then,
        body => body,
    };
    let Tree::For(inner) = body else { return Err(Reason::NoEffect.into()) };
    let number = |index: AstExpr, of: &For| index.with(AstOp::FloorDiv, of.step.clone());
    let variable = format!("diagonal.{}", outer.variable);
    let row = AstExpr::Name(outer.variable.clone()).with(AstOp::FloorDiv, outer.step.clone());
    let origin = inner.step.clone() * (AstExpr::Name(variable.clone()) - row);
    let (low, high) = (number(across.0, inner), number(across.1, inner));
    let column = AstExpr::Name(inner.variable.clone());
    let first = std::mem::replace(&mut inner.first, origin.clone());
    inner.test =
        AstExpr::all([first.at_most(column.clone()), column.at_most(origin), inner.test.clone()]);
    outer.style.threads = true;
    Ok(For {
        first: number(outer.first.clone(), &outer) + low,
        test: AstExpr::Name(variable.clone()).at_most(number(last, &outer) + high),
        variable,
        step: 1.into(),
        style: Style::default(),
        shown: None,
        stretch: None,
        body: Tree::For(Box::new(outer)),
    })
}
