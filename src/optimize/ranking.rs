//! The schedules of one SCoP, ranked, and the plans that they give.

use super::apply::{Applier, Misfit};
use super::context::running_context;
use super::model::{Candidate, Counts, Feature, Features, Kernel, Model};
use super::problem::Problem;
use super::schedule::Schedule;
use super::search::Search;
use super::select::{Row, Table, product_reaches};
use super::sizes::{Size, Sizes, Workload};
use super::view::{self, Home};
use super::volume::{MAX_DEPTH, Scope};
use super::{explain, threads};
use crate::isl::AstExpr;
use crate::scop::{Array, Overhead, Reason, Rejection, Scop, StatementId};
use crate::target::Target;
use crate::transform::Plan;
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::rc::Rc;

/// How many recipes of the heaviest nest are kept, in case the best is refused.
const RUNNERS_UP: usize = 4;
/// How many other workloads get recipes of their own.
const MAX_CONTRASTS: usize = 5;
/// The most workloads on the grid, and the most perfect nests that are counted for all of them together.
const GRID_POINTS: usize = 360;
const GRID_COUNTS: usize = 12_000;
const MAX_MEASURES: usize = 24;

pub struct Ranking<'a> {
    pub(super) model: Model<'a>,
    pub(super) options: &'a Options,
    pub(super) sizes: Sizes,
    pub(super) typical: Scope,
    pub(super) source: Candidate,
    /// By their time at the typical workload, the fastest first.
    candidates: Vec<Candidate>,
    pub(super) is_short_of_budget: bool,
    /// The plan in the source's order. It holds the isl context, so it is the last field, and is dropped last.
    start: Plan,
}

fn recipes(candidate: &Candidate) -> Schedule {
    candidate.map(&mut |kernel| kernel.recipe.clone())
}

impl<'a> Ranking<'a> {
    pub fn new(scop: &Scop, target: &'a Target, options: &'a Options) -> Result<Self, Rejection> {
        Reason::limit("loops inside each other", scop.depth(), MAX_DEPTH)?;
        let start = Plan::normalised(scop, &running_context(scop)?)?;
        let sizes = Sizes::new(start.scop(), &view::views(start.scop())?)?;
        let (model, typical) = (Model::new(target), sizes.scope(&sizes.typical(), target));
        let (problem, search) = (
            Problem::new(&start, &typical, options.parallel),
            Search::new(model, options, &scop.ctx),
        );
        let source =
            Search::new(Model { target: &target.of_source(), ..model }, options, &scop.ctx)
                .source_order(&problem, start.moved_accesses())?;
        let found = search.candidates(&problem)?;
        let is_short_of_budget = search.is_short_of_budget();
        let mut ranking = Ranking {
            model,
            options,
            sizes,
            typical,
            source,
            candidates: vec![],
            is_short_of_budget,
            start,
        };
        ranking.rank(found, &search);
        if !options.force {
            ranking.rank(ranking.variations(&search), &search);
        }
        Ok(ranking)
    }

    fn rank(&mut self, more: Vec<Candidate>, search: &Search<'_>) {
        for candidate in more {
            if self.candidates.iter().all(|known| recipes(known) != recipes(&candidate)) {
                self.candidates.push(candidate);
            }
        }
        // The size of the code decides between equals, as it does among the recipes of one nest.
        let typical = &self.typical;
        self.candidates.sort_by_cached_key(|candidate| {
            Search::price(search.cycles_in(typical, candidate), instructions(candidate)).to_bits()
        });
    }

    /// The search's schedules with other recipes for their heavy nests. This needs no isl, so it is cheap.
    fn variations(&self, search: &Search<'_>) -> Vec<Candidate> {
        let mut found = vec![];
        let contrasts = self.sizes.contrasts().into_iter().take(MAX_CONTRASTS);
        for scope in contrasts.map(|workload| self.sizes.scope(&workload, self.model.target)) {
            let best_there = self
                .candidates
                .iter()
                .min_by_key(|candidate| self.model.cycles(candidate, &scope).to_bits());
            found.extend(
                best_there
                    .into_iter()
                    .flat_map(|candidate| self.with_other_recipes(candidate, &scope, search, 1)),
            );
        }
        let best = self.candidates.first();
        found.extend(
            best.into_iter()
                .flat_map(|best| self.with_other_recipes(best, &self.typical, search, RUNNERS_UP)),
        );
        found
    }

    /// The candidate with the best recipes for `scope` in its heavy nests, then with the second best, and so on.
    fn with_other_recipes(
        &self,
        candidate: &Candidate,
        scope: &Scope,
        search: &Search<'_>,
        count: usize,
    ) -> Vec<Candidate> {
        let nests = candidate.nests_in(scope, self.model.target);
        let work = |scope: &Scope| scope.hottest().work();
        let most = nests.iter().map(|(_, scope)| work(scope)).fold(0.0, f64::max);
        // A limit on their number keeps a function of many equal sweeps quick.
        let mut left = 4;
        let ranked = nests.iter().map(|(kernel, scope)| {
            let is_heavy = left > 0 && 4.0 * work(scope) >= most;
            left -= i32::from(is_heavy);
            if is_heavy { search.ranked(&kernel.nest, scope) } else { vec![] }
        });
        let ranked = ranked.collect_vec();
        let with_rank = |rank: usize| {
            let mut lists = ranked.iter();
            candidate.map(&mut |kernel: &Rc<Kernel>| {
                lists.next().and_then(|list| list.get(rank)).unwrap_or(kernel).clone()
            })
        };
        (0..count).map(with_rank).collect()
    }

    pub(super) fn has_parameter(&self, name: &str) -> bool {
        self.start.scop().parameters.iter().any(|parameter| parameter.name == name)
    }

    /// The fastest at the typical workload comes first.
    pub fn schedules(&self) -> Vec<Schedule> {
        self.candidates.iter().map(recipes).collect()
    }

    /// The plan that a schedule gives, with no test of the sizes. It has yet to be checked.
    pub fn apply(&self, schedule: &Schedule) -> Result<Plan, Misfit> {
        let mut applier = Applier::new(self.model);
        let mut plan = self.start.clone();
        plan.root = applier.apply(schedule, &Problem::new(&self.start, &self.typical, false))?;
        let volume = |id: StatementId| &self.typical.volumes[id.0];
        let fastest =
            applier.fastest.into_iter().sorted_by_key(|(id, _)| (volume(*id).count() as u128, *id));
        plan.fastest = fastest.map(|(id, dim)| (id, volume(id).view.direction(dim))).collect();
        // Skewed rows load what their neighbours have just stored, and a vector load of that would stall. So if
        // all heavy nests are skewed, a width of 0 tells LLVM not to vectorise.
        let nests = schedule.nests_in(&self.typical, self.model.target);
        let most = self.typical.hottest().count();
        let mut heavy =
            nests.iter().filter(|(_, scope)| 4.0 * volume(scope.hottest().id).count() >= most);
        plan.vector_bits =
            Some(if heavy.all(|(recipe, _)| recipe.skew != 0 && recipe.vector.is_none()) {
                0
            } else {
                self.model.target.vector_bits
            });
        plan.steps = applier.steps.iter().map(|(step, _)| step.clone()).unique().collect();
        plan.steps_by_nest = applier.steps;
        let name =
            |size: &Size| (explain::loop_name(self.start.scop(), size.of), size.trips.clone());
        plan.trip_counts = self.sizes.sizes.iter().map(name).collect();
        plan.extension = self.model.target.extension;
        if plan.steps.is_empty() {
            plan.steps = self.savings();
        }
        let copied = self.start.expansions().iter().map(|copies| &self.start.scop()[copies.array]);
        let copied = copied.filter(|array| array.is_in_memory()).map(Array::name_for_message);
        plan.steps.extend(copied.unique().map(|name| format!("gave {name} private copies")));
        plan.steps.extend(schedule.uses_threads().then(|| "shared among threads".to_owned()));
        Ok(plan)
    }

    /// What a fast version gains even in the source's order.
    fn savings(&self) -> Vec<String> {
        let loops = &self.start.scop().loops;
        let any = |has: fn(Overhead) -> bool| loops.iter().any(|inner| has(inner.overhead));
        let savings = [
            (any(|overhead| overhead.reloads > 0), "loaded bounds and pointers once"),
            (any(|overhead| overhead.sets_errno), "set errno after the loops"),
            (any(|overhead| overhead.finds_column), "split one counter into two"),
            (any(|overhead| overhead.calls > 0), "made invariant calls once"),
            (any(|overhead| overhead.chosen_loads > 0), "chose between values, not subscripts"),
            (any(|overhead| overhead.has_untested_overlap), "bounded the subscripts from data"),
            (self.model.target.extension.is_some(), "kept the source's order"),
        ];
        savings
            .into_iter()
            .filter(|(is_made, _)| *is_made)
            .map(|(_, text)| text.to_owned())
            .collect()
    }

    /// Whether the schedule of this rank does anything that LLVM would not do with the source.
    pub(super) fn changes_something(&self, rank: usize) -> bool {
        let schedule = recipes(&self.candidates[rank]);
        let reorders = |step: &Schedule| match step {
            Schedule::Nest(recipe) => !recipe.is_source_order(),
            Schedule::Loop { is_interchanged, .. } => *is_interchanged,
            Schedule::Distribute(_) => false,
            _ => true,
        };
        schedule.any(&reorders) || schedule.uses_threads() || !self.savings().is_empty()
    }

    /// A schedule from elsewhere, ready to be counted.
    pub(super) fn adopt(&self, schedule: &Schedule) -> Result<Candidate, Misfit> {
        let mut applier = Applier::new(self.model);
        applier.apply(schedule, &Problem::new(&self.start, &self.typical, false))?;
        let mut kernels = applier.kernels.into_iter();
        Ok(schedule.map(&mut |_| kernels.next().expect("each nest has a kernel")))
    }

    pub(super) fn guarded_features(&self, candidate: &Candidate, scope: &Scope) -> Features {
        let mut features = self.model.features(candidate, scope);
        Model::count_guard(self.start.scop(), scope, &mut features.rest);
        features
    }

    /// The cycles on one thread, and on several if it has a loop for them.
    fn cycles(&self, candidate: &Candidate, scope: &Scope) -> (f64, Option<f64>) {
        let alone = self.model.weights.cycles(&self.guarded_features(candidate, scope));
        let shared = || threads::cycles_on_threads(self.model, candidate, scope, alone);
        (alone, self.options.parallel.then(shared).flatten())
    }

    fn grid(&self) -> Vec<Workload> {
        let nests: usize = self
            .candidates
            .iter()
            .chain([&self.source])
            .map(|candidate| candidate.nests().len())
            .sum();
        self.sizes.grid((GRID_COUNTS / nests).clamp(GRID_POINTS / 6, GRID_POINTS))
    }

    /// The sizes whose product is the number of instances of the heaviest statement, up to a constant.
    pub(super) fn work(&self) -> Vec<usize> {
        self.sizes.of_statement(self.typical.hottest().id, |_| true)
    }

    pub(super) fn trips(&self, sizes: &[usize]) -> Vec<AstExpr> {
        sizes.iter().map(|size| self.sizes.sizes[*size].trips.clone()).collect()
    }

    /// Products of sizes that decide which version wins: for each heavy statement its instances, each of
    /// its trip counts, and the elements of each of its arrays.
    fn measures(&self) -> Vec<Vec<usize>> {
        let most = self.typical.hottest().work();
        let heavy = self.typical.volumes.iter().filter(|volume| 16.0 * volume.work() >= most);
        let of_statement = heavy.flat_map(|volume| {
            let all = self.sizes.of_statement(volume.id, |_| true);
            let in_memory =
                volume.view.references.iter().filter(|access| access.home == Home::Memory);
            let arrays = in_memory
                .map(|access| self.sizes.of_statement(volume.id, |dim| access.advances_with(dim)));
            all.iter().map(|size| vec![*size]).collect_vec().into_iter().chain([all]).chain(arrays)
        });
        of_statement.filter(|product| !product.is_empty()).unique().take(MAX_MEASURES).collect()
    }

    pub(super) fn table(&self, may_try: bool) -> Table {
        let measures = self.measures();
        let ratios_at = |workload: &Workload| {
            let scope = self.sizes.scope(workload, self.model.target);
            let source_cycles = self.model.cycles(&self.source, &scope).max(1.0);
            let ratio = |candidate| {
                let (alone, shared) = self.cycles(candidate, &scope);
                (shared.map_or(alone, |shared| shared.min(alone)) / source_cycles).ln()
            };
            (source_cycles, self.candidates.iter().map(ratio).collect_vec())
        };
        let row = |workload: Workload| {
            let (source_cycles, ratios) = ratios_at(&workload);
            let seldom =
                self.sizes.seldom(&workload).map_or(ratios.clone(), |seldom| ratios_at(&seldom).1);
            log::trace!("{workload:.2?}: {ratios:.2?}, and {seldom:.2?} if conditions seldom hold");
            Row {
                weight: workload.weight,
                measures: measures.iter().map(|sizes| product(sizes, &workload)).collect(),
                source_cycles,
                ratios,
                seldom,
            }
        };
        Table {
            rows: self.grid().into_iter().map(row).collect(),
            measures: measures.iter().map(|sizes| self.trips(sizes)).collect(),
            instructions: self.candidates.iter().map(instructions).collect(),
            tests_ahead: self.candidates.iter().map(Schedule::tests_outside_tiles).collect(),
            error: self.model.weights.error,
            may_try,
        }
    }

    /// The run-time test that the schedule of this rank has enough work for threads to pay.
    pub(super) fn threads_pay(&self, rank: usize) -> AstExpr {
        if !self.options.parallel {
            return AstExpr::TRUE;
        }
        let (work, grid) = (self.work(), self.grid());
        let pays = |workload: &&Workload| {
            let (alone, shared) =
                self.cycles(&self.candidates[rank], &self.sizes.scope(workload, self.model.target));
            shared.is_some_and(|shared| shared < alone)
        };
        // If threads lose at 100 workloads, the threshold lies just above the 100 smallest. One above the largest
        // loser would let a few large but oddly shaped workloads rule out threads altogether.
        let losing = grid.len() - grid.iter().filter(pays).count();
        let sorted = grid.iter().map(|workload| product(&work, workload)).sorted_by(f64::total_cmp);
        match sorted.into_iter().nth(losing) {
            Some(least) => product_reaches(&self.trips(&work), least.min(1e9) as i64),
            None => 0.into(),
        }
    }

    /// The predicted speed-up of each schedule at the typical workload.
    pub(super) fn speed_ups(&self) -> Vec<f64> {
        let source = self.source_cycles();
        self.candidates
            .iter()
            .map(|candidate| source / self.cycles(candidate, &self.typical).0)
            .collect()
    }

    /// The cycles of the best schedule at the typical workload, and what they would be with vectors of half the width.
    pub fn best_cycles(&self) -> (f64, f64) {
        let Some(best) = self.candidates.first() else { return (f64::MAX, f64::MAX) };
        let mut features = self.model.features(best, &self.typical);
        let cycles = self.model.weights.cycles(&features);
        let in_vectors = |counts: &&mut Counts| counts[Feature::VectorOperation] > 0.0;
        features.loops.iter_mut().filter(in_vectors).for_each(|counts| *counts = counts.times(2.0));
        (cycles, self.model.weights.cycles(&features))
    }

    pub(super) fn source_cycles(&self) -> f64 {
        self.model.cycles(&self.source, &self.typical)
    }

    pub(super) fn bound(&self) -> String {
        explain::bound(&self.start, &self.source, &self.typical, self.model)
    }

    /// The typical sizes, as in "loop `i`: 2449, loop `k`: 7".
    pub(super) fn typical_text(&self) -> String {
        let named = self.sizes.sizes.iter().zip(self.sizes.typical().values);
        named
            .map(|(size, trips)| {
                format!("{}: {trips}", explain::loop_name(self.start.scop(), size.of))
            })
            .join(", ")
    }
}

fn product(sizes: &[usize], workload: &Workload) -> f64 {
    sizes.iter().map(|size| workload.values[*size]).product()
}

fn instructions(candidate: &Candidate) -> f64 {
    candidate.nests().into_iter().map(|kernel| kernel.instructions()).sum()
}
