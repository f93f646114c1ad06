//! For which parameters a plan is made, and from which sizes on it pays.

use super::search::Candidate;
use super::view::{Home, View};
use crate::isl::expr::bounds;
use crate::isl::{AstExpr, AstOp, Result, Set};
use crate::scop::{Scop, StatementId};
use crate::target::Target;
use itertools::Itertools;

/// Instances of the deepest statement from which the guard, and an allocation, no longer show.
pub const LEAST_WORK: i64 = 4096;
/// Likewise for starting threads.
const LEAST_THREADED_WORK: i64 = 1 << 19;
/// The trip count from which a new innermost loop beats the old one.
const LEAST_TRIPS: i64 = 16;
/// How much slower than a scalar loop the plain loops at a block's edges are, being short and compact.
const COLD: f64 = 2.0;

/// The valid parameters for which the deepest loops run at all. Leaving out the others spares
/// isl the special cases of empty loops, and they never reach the size threshold anyway.
pub fn running_context(scop: &Scop) -> Result<Set> {
    let mut context = scop.valid_context()?;
    for statement in scop.statements.iter().filter(|statement| statement.depth() == scop.depth()) {
        let mut sizes = vec![];
        for piece in statement.domain.pieces()? {
            let on_loops = piece
                .constraints()?
                .unwrap_or_default()
                .into_iter()
                .filter(|bound| bound.function.dims.iter().any(|factor| *factor != 0));
            sizes.extend(on_loops.flat_map(|bound| bound.function.parameters.into_keys()));
        }
        let running = statement
            .domain
            .intersect_params(&context)
            .params()
            .remove_divs()
            .simple_hull()
            .to_set()
            .gist(&context);
        for bound in running.simple_hull().constraints()?.unwrap_or_default() {
            let parameters = &bound.function.parameters;
            if !bound.is_equality
                && parameters.keys().all(|name| sizes.contains(name))
                && parameters.values().any(|factor| *factor > 0)
            {
                let narrower = context.intersect(
                    &bound.function.to_pw_aff(&scop.ctx, &context.space()).nonnegative(),
                );
                context = if narrower.is_empty()? { context } else { narrower };
            }
        }
    }
    Ok(context.remove_redundancies())
}

pub struct Sizes<'a> {
    pub scop: &'a Scop,
    pub views: &'a [View],
}

impl Sizes<'_> {
    fn extent(&self, id: StatementId, dim: usize) -> Result<AstExpr> {
        let view = &self.views[id.0];
        let values = self.scop[id].domain.values(&view.function(self.scop, id, &view.unit(dim)));
        Ok(bounds(&values, &self.scop.context)?
            .map_or(1.into(), |(low, high)| high - low + 1.into()))
    }

    /// A product that is at least `least` exactly where the true one is, and cannot overflow.
    fn product_reaches(
        &self,
        id: StatementId,
        dims: impl IntoIterator<Item = usize>,
        least: i64,
    ) -> Result<AstExpr> {
        let capped = |value: AstExpr| value.with(AstOp::Min, least.into());
        let product = dims.into_iter().try_fold(1.into(), |product: AstExpr, dim| {
            Ok(capped(product) * capped(self.extent(id, dim)?))
        })?;
        Ok(AstExpr::from(least).at_most(product))
    }

    pub fn heaviest(&self) -> Vec<StatementId> {
        let work = |id: &StatementId| self.views[id.0].instances();
        let most = self.scop.statement_ids().map(|id| work(&id)).fold(0.0, f64::max);
        self.scop.statement_ids().filter(|id| work(id) * 4.0 >= most).collect()
    }

    fn work_reaches(&self, least: i64) -> Result<AstExpr> {
        let each = self
            .heaviest()
            .into_iter()
            .map(|id| self.product_reaches(id, 0..self.scop[id].depth(), least));
        Ok(AstExpr::any(each.collect::<Result<Vec<_>>>()?.into_iter().unique()))
    }

    pub fn threads_pay(&self) -> Result<AstExpr> {
        self.work_reaches(LEAST_THREADED_WORK)
    }

    /// The conditions under which `chosen` beats the source, the cheapest to test first.
    pub fn worthwhile(
        &self,
        chosen: &Candidate,
        source: &Candidate,
        target: &Target,
    ) -> Result<Vec<AstExpr>> {
        let (heaviest, mut conditions) = (self.heaviest(), vec![]);
        for (id, dim, long) in source.unbeaten_from.iter().filter(|(id, ..)| heaviest.contains(id))
        {
            let is_short = self.extent(*id, *dim)?.at_most((long - 1).into());
            let shared = chosen.uses_threads().then(|| self.threads_pay()).transpose()?;
            conditions.push(AstExpr::any(std::iter::once(is_short).chain(shared)));
        }
        let source = source.cost;
        // A block that promises much still gains with only one lane in so many at work.
        let idle_lanes = (source.compute / chosen.cost.compute / 4.0).clamp(1.0, 4.0);
        let instances: f64 = heaviest.iter().map(|id| self.views[id.0].instances()).sum();
        let (before, after) = (source.compute / instances, chosen.cost.compute / instances);
        for (id, recipe) in chosen.recipes.iter().filter(|(id, _)| heaviest.contains(id)) {
            // Whole blocks must win back what the plain loops at their ends lose.
            let repaid = recipe.edge_cycles.into_iter().flat_map(|cycles| {
                let whole = ((COLD * cycles - after) / (before - after).max(f64::MIN_POSITIVE))
                    .clamp(1.0, 8.0);
                // Without a loop inside, missing rows turn a transposition into gathers under masks.
                let rows = recipe
                    .unrolled
                    .filter(|_| recipe.inner.is_empty())
                    .map(|block| (block, whole.max(4.0)));
                let blocks = recipe.vector.map(|block| (block, whole)).into_iter().chain(rows);
                blocks.map(|(block, whole)| (block.dim, (whole * block.count as f64) as i64))
            });
            let moved = recipe
                .inner
                .last()
                .filter(|last| !recipe.has_lanes() && **last + 1 != self.scop[*id].depth());
            let blocks = recipe.blocks().map(|block| {
                let full = block.count.max(block.width * 2);
                let spare = if recipe.masks && block.width > 1 { idle_lanes } else { 1.0 };
                (block.dim, ((full as f64 / spare) as i64).max(full.min(8)))
            });
            let packed =
                recipe.unrolled.filter(|_| recipe.packs).map(|block| (block.dim, LEAST_TRIPS));
            let others = chosen
                .least_trips
                .iter()
                .filter(|(own, ..)| own == id)
                .map(|(_, dim, least)| (*dim, *least));
            let blocks = blocks.chain(packed).chain(repaid).chain(others);
            if recipe.blocks().count() == 2 && !recipe.inner.is_empty() {
                // A block fetches its accumulators from rows that lie far apart.
                let in_memory = self.views[id.0]
                    .references
                    .iter()
                    .any(|each| each.writes && each.home == Home::Memory);
                let steps = self.product_reaches(
                    *id,
                    recipe.inner.iter().copied(),
                    if in_memory { 8 } else { 2 },
                )?;
                conditions.extend(Some(steps).filter(|test| !test.names().is_empty()));
            }
            let ramped = recipe
                .inner
                .last()
                .zip(recipe.unrolled)
                .filter(|_| recipe.vector.is_none())
                .map(|(last, block)| (*last, 4 * block.count * recipe.skew.max(1)));
            // The processor overlaps short chains by itself.
            let chains = ramped
                .map(|_| (self.scop[*id].depth() - 1, LEAST_TRIPS))
                .filter(|_| recipe.skew != 0);
            for (dim, least) in
                blocks.chain(moved.map(|last| (*last, LEAST_TRIPS))).chain(ramped).chain(chains)
            {
                // A trip count that the source fixes has been costed as it is.
                conditions.push(
                    Some(AstExpr::from(least).at_most(self.extent(*id, dim)?))
                        .filter(|test| !test.names().is_empty())
                        .unwrap_or(AstExpr::TRUE),
                );
            }
        }
        conditions.push(self.work_reaches(LEAST_WORK)?);
        if chosen.cost.only_saves_misses(source) {
            let mut large = vec![];
            for id in heaviest {
                let in_memory =
                    self.views[id.0].references.iter().filter(|each| each.home == Home::Memory);
                for reference in in_memory.clone() {
                    let dims =
                        (0..self.scop[id].depth()).filter(|dim| reference.advances_with(*dim));
                    large.push(self.product_reaches(
                        id,
                        dims,
                        (target.caches[1] / reference.element) as i64,
                    )?);
                }
            }
            conditions.push(AstExpr::any(large.into_iter().unique()));
        }
        Ok(conditions.into_iter().unique().collect())
    }
}
