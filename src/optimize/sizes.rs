//! The trip counts that are known only at run time, and workloads that give them values.
//!
//! Loops whose trip counts differ by a constant, such as `n` and `n - 2`, share one *size*. Different
//! sizes are taken to be independent.

use super::view::{Home, View};
use super::volume::{Scope, Volume};
use crate::isl::{self, AstExpr, Linear, expr::bounds};
use crate::scop::{LoopId, ObservedCalls, Scop, StatementId};
use crate::target::Target;
use itertools::Itertools;
use std::rc::Rc;

/// The elements of the largest array in the typical workload: more than the caches hold.
const TYPICAL_ELEMENTS: f64 = 6e6;
/// The elements of a typical window and of a large one: 7 x 7 and 24 x 24 in an image, or as many taps in a row.
const TYPICAL_WINDOW: f64 = 49.0;
const LARGE_WINDOW: f64 = 576.0;
/// The typical trip count of a loop that repeats a sweep, as a time loop does. It also stands in for a trip count
/// that has no expression in the parameters.
pub const TYPICAL_REPEATS: f64 = 64.0;
/// The rates of conditions on data that the grid tries: seldom, as often as not, nearly always, and always.
/// [`Sizes::grid`] cycles through these five, and through its kinds of workload with a period of four, so each
/// kind meets each rate.
const RATES: [f64; 5] = [0.03, 0.5, NEARLY_ALWAYS, 1.0, 1.0];
pub const NEARLY_ALWAYS: f64 = 0.99;
/// The weight of all workloads that a profile has not seen, and how many stand for each class of calls that it has.
const UNSEEN_WEIGHT: f64 = 0.03;
const NEIGHBOURS: usize = 6;

/// A trip count that is known only at run time.
pub struct Size {
    pub trips: AstExpr,
    /// One of the loops that have it.
    pub of: LoopId,
    /// The most that the SCoP's assumptions allow.
    most: f64,
    role: Role,
}

/// What the loops of a size do, which says what values are likely.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// They touch the same memory again and again, as a time loop does.
    Repeats,
    /// They slide along with another loop, as `k` does in `x[i + k]`, in a window of this rank.
    Window(usize),
    /// They sweep one side of an array of this rank.
    Side(usize),
}

#[derive(Clone, Copy)]
enum Trips {
    Fixed(f64),
    /// An index into [`Sizes::sizes`].
    Of(usize),
}

pub struct Sizes {
    pub sizes: Vec<Size>,
    /// For each statement and dimension.
    trips: Vec<Vec<Trips>>,
    views: Vec<Rc<View>>,
    has_conditions: bool,
    /// The heavy calls of a profile, the heaviest first. Their weights add up to about 1.
    observed: Vec<Workload>,
}

/// One way in which a SCoP may be called.
#[derive(Clone, Debug)]
pub struct Workload {
    /// A value for each of [`Sizes::sizes`].
    pub values: Vec<f64>,
    /// How often conditions on data hold, from 0 to 1.
    pub rate: f64,
    /// How much it counts among the workloads of a grid.
    pub weight: f64,
    /// Whether a profile has seen it, so that its rate is known.
    pub is_observed: bool,
}

impl Size {
    fn for_elements(&self, elements: f64) -> Option<f64> {
        let Role::Side(rank) = self.role else { return None };
        Some(elements.powf(1.0 / rank as f64))
    }

    fn for_window(&self, elements: f64) -> Option<f64> {
        let Role::Window(rank) = self.role else { return None };
        Some(elements.powf(1.0 / rank as f64))
    }

    fn typical(&self) -> f64 {
        let otherwise = self.for_window(TYPICAL_WINDOW).unwrap_or(TYPICAL_REPEATS);
        self.for_elements(TYPICAL_ELEMENTS).map_or(otherwise, |side| side.max(TYPICAL_REPEATS))
    }
}

impl Sizes {
    pub fn new(scop: &Scop, views: &[Rc<View>]) -> isl::Result<Self> {
        let has_conditions =
            scop.statements.iter().any(|statement| statement.behind_branch().contains(&true));
        let mut all = Sizes {
            sizes: vec![],
            trips: vec![],
            views: views.to_vec(),
            has_conditions,
            observed: vec![],
        };
        let mut of_loop = vec![None; scop.loops.len()];
        all.trips.resize(views.len(), vec![]);
        // The deepest statement of a loop is the one whose trip count matters.
        for id in scop.statement_ids().sorted_by_key(|id| std::cmp::Reverse(scop[*id].depth())) {
            for (dim, around) in scop[id].loops.iter().enumerate() {
                let trips = match (views[id.0].true_extent(dim), of_loop[around.0]) {
                    (Some(extent), _) => Trips::Fixed(extent),
                    (None, Some(known)) => known,
                    (None, None) => *of_loop[around.0].insert(all.add_loop(scop, id, dim)?),
                };
                all.trips[id.0].push(trips);
            }
        }
        let seen = &scop.observed;
        let rate = seen.rate.filter(|rate| has_conditions && *rate < 1.0).unwrap_or(1.0);
        let workload = |class: &ObservedCalls| Workload {
            rate,
            is_observed: true,
            ..all.workload(class.iterations / seen.iterations(), |_, size| class.trips[size.of.0])
        };
        all.observed = seen.heavy_calls().map(workload).collect();
        Ok(all)
    }

    fn add_loop(&mut self, scop: &Scop, id: StatementId, dim: usize) -> isl::Result<Trips> {
        let (counts, of) = (scop[id].domain.values(&scop[id].counter(dim)), scop[id].loops[dim]);
        let hull = counts.remove_divs().coalesce();
        let most = hull
            .intersect_params(&scop.context)
            .project_out_all_params()
            .dim_max_val(0)
            .to_i64()?;
        let most = most.map_or(f64::MAX, |last| last.max(0) as f64 + 1.0);
        let Some((first, last)) = bounds(&hull, &scop.context)? else {
            return Ok(Trips::Fixed(TYPICAL_REPEATS.min(most)));
        };
        let (trips, role) = (last - first + 1.into(), role(scop, &self.views, of));
        if trips.names().is_empty() {
            return Ok(Trips::Fixed(most));
        }
        let index = self.sizes.iter().position(|size| differ_by_constant(&size.trips, &trips));
        let index = index.unwrap_or_else(|| {
            self.sizes.push(Size { trips, of, most, role });
            self.sizes.len() - 1
        });
        self.sizes[index].role = self.sizes[index].role.max(role);
        Ok(Trips::Of(index))
    }

    /// The sizes of those of a statement's dimensions that pass `test` and are not fixed.
    pub fn of_statement(&self, id: StatementId, test: impl Fn(usize) -> bool) -> Vec<usize> {
        let trips = self.trips[id.0].iter().enumerate().filter(|(dim, _)| test(*dim));
        trips
            .filter_map(|(_, trips)| if let Trips::Of(size) = trips { Some(*size) } else { None })
            .sorted()
            .collect()
    }

    pub fn scope(&self, workload: &Workload, target: &Target) -> Scope {
        let volume = |(index, view): (usize, &Rc<View>)| {
            let most = |dim: usize| match self.trips[index][dim] {
                Trips::Fixed(trips) => trips,
                Trips::Of(size) => workload.values[size],
            };
            // In the mean, `for (j = i; j < n; j++)` loses half of the range of `i`, and at most half its own.
            let extent = |dim: usize| {
                let around = (0..dim).filter(|outer| {
                    view.is_triangular(dim) && view.are_bounded_together(*outer, dim)
                });
                let lost: f64 = around.map(|outer| most(outer) - 1.0).sum();
                most(dim) - lost.min(most(dim) - 1.0) / 2.0
            };
            Volume::new(
                StatementId(index),
                view.clone(),
                (0..self.trips[index].len()).map(extent).collect(),
            )
        };
        Scope::new(self.views.iter().enumerate().map(volume).collect(), workload.rate, target)
    }

    fn workload(&self, weight: f64, mut value: impl FnMut(usize, &Size) -> f64) -> Workload {
        let values = self
            .sizes
            .iter()
            .enumerate()
            .map(|(index, size)| value(index, size).min(size.most).max(1.0).round());
        Workload { values: values.collect(), rate: 1.0, weight, is_observed: false }
    }

    /// The search works at these sizes. Without a profile they are large arrays and short windows, with every
    /// condition true.
    pub fn typical(&self) -> Workload {
        self.observed()
            .next()
            .cloned()
            .unwrap_or_else(|| self.workload(1.0, |_, size| size.typical()))
    }

    pub fn observed(&self) -> impl Iterator<Item = &Workload> {
        self.observed.iter()
    }

    /// The same sizes, with conditions that all but never hold. `None` if that changes nothing.
    pub fn seldom(&self, workload: &Workload) -> Option<Workload> {
        (self.has_conditions && !workload.is_observed)
            .then(|| Workload { rate: 1.0 - NEARLY_ALWAYS, ..workload.clone() })
    }

    /// The workload for these values of the parameters, if all that it needs are given.
    pub fn given(&self, parameter: &dyn Fn(&str) -> Option<i128>) -> Option<Workload> {
        let values = self
            .sizes
            .iter()
            .map(|size| size.trips.value(parameter))
            .collect::<Option<Vec<_>>>()?;
        Some(self.workload(1.0, |index, _| values[index] as f64))
    }

    /// Workloads unlike the typical one, at which other recipes may be best: one that fits a cache, and
    /// for each size one in which that size is small.
    ///
    /// With a profile they are its other calls, and the large arrays that the search would start from without it.
    pub fn contrasts(&self) -> Vec<Workload> {
        if let Some((_, others)) = self.observed.split_first() {
            return [&[self.workload(1.0, |_, size| size.typical())], others].concat();
        }
        let in_cache =
            self.workload(1.0, |_, size| size.for_elements(2500.0).unwrap_or(size.typical()));
        let thin =
            (0..self.sizes.len()).filter(|thin| matches!(self.sizes[*thin].role, Role::Side(_)));
        let thin = thin.map(|thin| {
            self.workload(1.0, |index, size| if index == thin { 4.0 } else { size.typical() })
        });
        let typical = self.typical();
        [in_cache]
            .into_iter()
            .chain(thin)
            .filter(|workload| workload.values != typical.values)
            .collect()
    }

    /// About `count` workloads that stand for all the ways in which the SCoP may be called.
    ///
    /// With a profile nearly all weight lies around its calls. The rest is too little to pay for a version, and
    /// enough to keep one away from sizes at which it would lose.
    pub fn grid(&self, count: usize) -> Vec<Workload> {
        if self.observed.is_empty() {
            return self.blind_grid(count);
        }
        let mut grid = self.blind_grid(count / 2);
        let total: f64 = grid.iter().map(|workload| workload.weight).sum();
        grid.iter_mut().for_each(|workload| workload.weight *= UNSEEN_WEIGHT / total);
        let mut random = fastrand::Rng::with_seed(1);
        for (seen, number) in self.observed.iter().cartesian_product(0..NEIGHBOURS) {
            let spread = if number == 0 { 0.0 } else { 1.0 };
            let near = self.workload(seen.weight / NEIGHBOURS as f64, |index, _| {
                seen.values[index] * (spread * (random.f64() - 0.5)).exp2()
            });
            grid.push(Workload { rate: seen.rate, is_observed: true, ..near });
        }
        grid
    }

    /// Half have arrays of the usual proportions, from tiny to huge. In a quarter one size is small. In the rest,
    /// anything goes.
    fn blind_grid(&self, count: usize) -> Vec<Workload> {
        let rates = if self.has_conditions { &RATES[..] } else { &[1.0] };
        if self.sizes.is_empty() {
            return rates.iter().map(|rate| Workload { rate: *rate, ..self.typical() }).collect();
        }
        // A fixed seed keeps builds repeatable.
        let mut random = fastrand::Rng::with_seed(1);
        let mut between = move |least: f64, most: f64| least * (most / least).powf(random.f64());
        let point = |number: usize| {
            let elements = between(8.0, 4.0 * TYPICAL_ELEMENTS);
            let thin = (number % 4 == 2).then_some(number / 4 % self.sizes.len());
            let is_free = number % 4 == 3;
            // Most of a program's time goes to its large calls, and most calls have the usual proportions.
            let weight = match thin {
                None if !is_free => 1.0 + (elements / 1e4).clamp(0.0, 2.0),
                // The first size is that of an outermost loop, which often counts a few samples or channels.
                Some(0) => 2.0,
                _ => 1.0,
            };
            let workload = self.workload(weight, |index, size| match size.for_elements(elements) {
                _ if thin == Some(index) => between(1.0, 48.0),
                Some(_) if is_free => between(1.0, 4.0 * size.typical()),
                Some(side) => side * between(0.7, 1.4),
                None if is_free => between(1.0, 512.0),
                None if let Some(side) = size.for_window(LARGE_WINDOW) => between(2.0, side),
                None => between(4.0, 256.0),
            });
            Workload { rate: rates[number % rates.len()], ..workload }
        };
        (0..count).map(point).collect()
    }
}

/// Tries two unrelated sets of values for the parameters, which is enough for expressions this simple.
fn differ_by_constant(first: &AstExpr, second: &AstExpr) -> bool {
    let names = first.names().into_iter().chain(second.names()).sorted().dedup().collect_vec();
    let difference = |base: i128| {
        let value = |name: &str| {
            names
                .iter()
                .position(|known| *known == name)
                .map(|at| base + base * base * at as i128 / 7)
        };
        Some(first.value(&value)? - second.value(&value)?)
    };
    difference(101).is_some() && difference(101) == difference(1009)
}

fn role(scop: &Scop, views: &[Rc<View>], of: LoopId) -> Role {
    let (mut rank, mut window_rank) = (0, 0);
    for (view, statement) in views.iter().zip(&scop.statements) {
        let Some(dim) = statement.loops.iter().position(|around| *around == of) else { continue };
        let swept = view
            .references
            .iter()
            .filter(|access| access.home == Home::Memory && access.advances_with(dim));
        for access in swept {
            // Of the two loops in `x[i + k]`, the window is the one that the statement sums along. If it sums
            // along both or neither, it is the inner one.
            let order = |dim: usize| (view.sums_along(dim), dim);
            let slides = |form: &Linear, dim: usize| {
                let mut partners =
                    form.dims.iter().positions(|factor| factor.abs() == form.dims[dim].abs());
                form.dims[dim] != 0 && partners.any(|other| order(other) < order(dim))
            };
            rank = rank.max(view.rank(access));
            if access.subscripts.iter().any(|form| slides(form, dim)) {
                let has_window = |form: &&Linear| (0..form.dims.len()).any(|dim| slides(form, dim));
                window_rank = window_rank.max(access.subscripts.iter().filter(has_window).count());
            }
        }
    }
    let ranks = views.iter().flat_map(|view| {
        view.references
            .iter()
            .filter(|access| access.home == Home::Memory)
            .map(|access| view.rank(access))
    });
    match rank {
        _ if window_rank > 0 => Role::Window(window_rank),
        0 => Role::Repeats,
        // A vector beside matrices is about as long as their sides.
        1 => Role::Side(ranks.fold(1, usize::max)),
        _ => Role::Side(rank),
    }
}
