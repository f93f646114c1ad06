//! Picks up to three versions of a nest, and learns the tests on its sizes that choose between them.
//!
//! The input is a table of predicted times: a row for each workload of a grid, a column for each candidate.
//! Versions are picked greedily, each for what it adds to those before. A small decision tree over
//! products of sizes then parts the workloads, and each of its leaves gets the action that does best there.

use crate::isl::{AstExpr, AstOp};
use itertools::Itertools;

const MAX_VERSIONS: usize = 3;
/// A slowdown counts this many times as much as an equal speed-up.
const LOSS_AVERSION: f64 = 5.0;
/// The share of nests that are called often enough for a trial to find a gain.
const CALLED_OFTEN: f64 = 0.4;
/// What a call pays for looking up the verdict of a trial.
const TRIAL_CYCLES: f64 = 60.0;
/// The share of its time that a nest loses to trials that the challenger does not win.
const TRIAL_SHARE: f64 = 0.03;
/// A trial waits until the calls so far have taken this many times as long as it is expected to lose.
pub const PATIENCE: f64 = 24.0;
/// What a version must gain over the whole grid, as the logarithm of a speed-up: the first, and any other.
const LEAST_GAINS: [f64; 2] = [0.04, 0.12];
/// Code takes time to build, so each 25 instructions raise the gain that a version needs by 0.01.
const INSTRUCTIONS_PER_GAIN: f64 = 2500.0;
/// What one more test must gain.
const LEAST_GAIN_OF_TEST: f64 = 0.001;
const MAX_TESTS_IN_A_ROW: usize = 6;

/// One workload.
pub struct Row {
    pub weight: f64,
    /// The value of each of [`Table::measures`].
    pub measures: Vec<f64>,
    pub source_cycles: f64,
    /// For each candidate, the logarithm of its time over the source's. Below zero it gains.
    pub ratios: Vec<f64>,
    /// The same if conditions on data seldom hold. No test of the sizes can tell such a call from this one.
    pub seldom: Vec<f64>,
}

pub struct Table {
    pub rows: Vec<Row>,
    /// What a test may look at: products of trip counts, such as the instances or the elements of an array.
    pub measures: Vec<Vec<AstExpr>>,
    /// The size of each candidate's code.
    pub instructions: Vec<f64>,
    /// Whether each candidate tests its conditions ahead, outside all tiles. Where they seldom hold it then runs loops
    /// like the source's, so the model's errors cancel.
    pub tests_ahead: Vec<bool>,
    /// The standard deviation of a ratio's error.
    pub error: f64,
    /// Whether the program may time the versions.
    pub may_try: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Original,
    /// Starts with this candidate.
    Run(usize),
    /// Starts with the original loops, and tries this candidate later.
    Try(usize),
}

/// A version, and when to use it.
pub struct Selected {
    pub candidate: usize,
    pub worthwhile: AstExpr,
    /// See [`Trial::patience`](crate::transform::Trial::patience).
    pub patience: AstExpr,
}

enum Tree {
    Leaf { action: Action, patience: i64 },
    Test { measure: usize, least: i64, below: Box<Tree>, from: Box<Tree> },
}

impl Table {
    /// What an action costs at one workload, beside the original loops, given the model's error.
    fn loss(&self, action: Action, row: &Row) -> f64 {
        // The expected slowdown under the model's error: a softplus, close to the mean of `max(0, ratio + noise)`.
        let spread = 0.58 * self.error;
        let slowdown = |ratio: f64| ratio.max(0.0) + spread * (-ratio.abs() / spread).exp().ln_1p();
        match action {
            Action::Original => 0.0,
            Action::Run(candidate) => {
                // A trial ends a slowdown in the same nests in which it would have found a gain.
                let (lasting, price) =
                    if self.may_try { (1.0 - CALLED_OFTEN, TRIAL_SHARE) } else { (1.0, 0.0) };
                let ratio = row.ratios[candidate];
                // A nest that runs once gets no trial, so it must be safe at any rate of its conditions. Where the
                // rate matters, the model's error counts against it.
                let seldom = row.seldom[candidate];
                let error = if self.tests_ahead[candidate] { 0.0 } else { self.error };
                let doubt = (seldom - ratio).clamp(0.0, error);
                let risk = (seldom + doubt - ratio.max(0.0)).max(0.0);
                price
                    + ratio
                    + (lasting * LOSS_AVERSION - 1.0) * slowdown(ratio)
                    + LOSS_AVERSION * risk
            }
            Action::Try(candidate) => {
                let price = TRIAL_SHARE + LOSS_AVERSION * TRIAL_CYCLES / row.source_cycles;
                price - CALLED_OFTEN * slowdown(-row.ratios[candidate])
            }
        }
    }

    fn actions(&self, candidate: usize) -> impl Iterator<Item = Action> + use<> {
        [Action::Run(candidate)].into_iter().chain(self.may_try.then_some(Action::Try(candidate)))
    }

    /// The mean loss if each workload got the best of these candidates.
    fn least_loss(&self, candidates: &[usize]) -> f64 {
        let at = |row: &Row| {
            let actions = candidates.iter().flat_map(|candidate| self.actions(*candidate));
            row.weight * actions.map(|action| self.loss(action, row)).fold(0.0, f64::min)
        };
        self.rows.iter().map(at).sum::<f64>() / self.total_weight()
    }

    /// The logarithm of the speed-up that these versions are expected to give, as a mean over all workloads.
    pub fn gain(&self, versions: &[Selected]) -> f64 {
        -self.least_loss(&versions.iter().map(|version| version.candidate).collect_vec())
    }

    fn total_weight(&self) -> f64 {
        self.rows.iter().map(|row| row.weight).sum()
    }

    /// The versions among `eligible` that are worth building, the most useful first.
    pub fn select(&self, eligible: &[usize], most: usize) -> Vec<Selected> {
        let mut chosen = vec![];
        while chosen.len() < MAX_VERSIONS.min(most) {
            let so_far = self.least_loss(&chosen);
            let profit = |candidate: &usize| {
                let gain = so_far - self.least_loss(&[&chosen[..], &[*candidate]].concat());
                gain - LEAST_GAINS[chosen.len().min(1)]
                    - self.instructions[*candidate] / INSTRUCTIONS_PER_GAIN
            };
            // Of equal candidates, the earlier wins.
            let profits = eligible.iter().rev().map(|candidate| (profit(candidate), *candidate));
            match profits.max_by(|first, second| first.0.total_cmp(&second.0)) {
                Some((profit, candidate)) if profit > 0.0 => chosen.push(candidate),
                _ => break,
            }
        }
        let actions = [Action::Original]
            .into_iter()
            .chain(chosen.iter().flat_map(|candidate| self.actions(*candidate)));
        let tree = Learner::new(self, actions.collect())
            .grow((0..self.rows.len()).collect(), MAX_TESTS_IN_A_ROW);
        let selected = chosen.into_iter().map(|candidate| {
            let uses = |action| matches!(action, Action::Run(used) | Action::Try(used) if used == candidate);
            let patience = self.patience(&tree, &uses).unwrap_or(0.into());
            Selected { candidate, worthwhile: self.condition(&tree, &uses), patience }
        });
        selected.filter(|version| version.worthwhile != AstExpr::Int(0)).collect()
    }

    /// The test that the sizes lead to a leaf whose action passes `wanted`.
    fn condition(&self, tree: &Tree, wanted: &impl Fn(Action) -> bool) -> AstExpr {
        match tree {
            Tree::Leaf { action, .. } => i64::from(wanted(*action)).into(),
            Tree::Test { measure, least, below, from } => {
                let reaches = product_reaches(&self.measures[*measure], *least);
                match [below, from].map(|side| self.condition(side, wanted)) {
                    [below, from] if below == from => from,
                    [below, AstExpr::Int(1)] => AstExpr::any([reaches, below]),
                    [AstExpr::Int(1), from] => AstExpr::any([reaches.negated(), from]),
                    [below, from] => AstExpr::any([
                        AstExpr::all([reaches.clone(), from]),
                        AstExpr::all([reaches.negated(), below]),
                    ]),
                }
            }
        }
    }

    /// `None` if no leaf's action passes `wanted`.
    fn patience(&self, tree: &Tree, wanted: &impl Fn(Action) -> bool) -> Option<AstExpr> {
        match tree {
            Tree::Leaf { action, patience } => wanted(*action).then(|| (*patience).into()),
            Tree::Test { measure, least, below, from } => {
                match [below, from].map(|side| self.patience(side, wanted)) {
                    [Some(below), Some(from)] if below != from => Some(AstExpr::Op(
                        AstOp::Select,
                        vec![product_reaches(&self.measures[*measure], *least), from, below],
                    )),
                    [below, from] => below.or(from),
                }
            }
        }
    }
}

/// The test that a product is at least `least`. Its factors are capped, so that it cannot overflow.
pub fn product_reaches(factors: &[AstExpr], least: i64) -> AstExpr {
    let capped = |value: AstExpr| value.with(AstOp::Min, least.into());
    let product =
        factors.iter().cloned().reduce(|product, factor| capped(product) * capped(factor));
    AstExpr::from(least).at_most(product.unwrap_or(1.into()))
}

/// Grows a decision tree greedily, as CART does.
struct Learner<'a> {
    table: &'a Table,
    actions: Vec<Action>,
    /// For each row and action, weighted.
    losses: Vec<Vec<f64>>,
}

impl<'a> Learner<'a> {
    fn new(table: &'a Table, actions: Vec<Action>) -> Self {
        let total = table.total_weight();
        let of_row = |row: &Row| {
            actions.iter().map(|action| table.loss(*action, row) * row.weight / total).collect()
        };
        Learner { table, losses: table.rows.iter().map(of_row).collect(), actions }
    }

    fn sums(&self, rows: &[usize]) -> Vec<f64> {
        (0..self.actions.len())
            .map(|action| rows.iter().map(|row| self.losses[*row][action]).sum())
            .collect()
    }

    fn grow(&self, rows: Vec<usize>, depth: usize) -> Tree {
        let sums = self.sums(&rows);
        let splits = (0..self.table.measures.len())
            .filter(|_| depth > 0)
            .filter_map(|measure| self.best_split(&rows, &sums, measure));
        match splits.min_by(|first, second| first.0.total_cmp(&second.0)) {
            Some((loss, measure, least))
                if loss < smallest(sums.iter().copied()) - LEAST_GAIN_OF_TEST =>
            {
                let (from, below) = rows
                    .iter()
                    .partition(|row| self.table.rows[**row].measures[measure] >= least as f64);
                let [below, from] = [below, from].map(|side| Box::new(self.grow(side, depth - 1)));
                Tree::Test { measure, least, below, from }
            }
            _ => {
                let action = self.actions[sums
                    .iter()
                    .position_min_by(|first, second| first.total_cmp(second))
                    .unwrap_or(0)];
                Tree::Leaf { action, patience: self.patience(action, &rows) }
            }
        }
    }

    /// The least loss after one test of `measure`, with that measure and the test's threshold.
    fn best_split(
        &self,
        rows: &[usize],
        sums: &[f64],
        measure: usize,
    ) -> Option<(f64, usize, i64)> {
        let value = |row: usize| self.table.rows[row].measures[measure];
        let sorted = rows
            .iter()
            .copied()
            .sorted_by(|first, second| value(*first).total_cmp(&value(*second)));
        let (mut below, mut best) = (vec![0.0; sums.len()], None::<(f64, usize, i64)>);
        for (row, next) in sorted.tuple_windows() {
            below.iter_mut().zip(&self.losses[row]).for_each(|(sum, loss)| *sum += loss);
            let loss = smallest(below.iter().copied())
                + smallest(sums.iter().zip(&below).map(|(all, below)| all - below));
            // Products of two capped factors must fit 64 bits.
            let least = (value(row) * value(next)).sqrt().ceil();
            if value(row) < value(next)
                && least < 1e9
                && best.is_none_or(|(known, ..)| loss < known)
            {
                best = Some((loss, measure, least as i64));
            }
        }
        best
    }

    fn patience(&self, action: Action, rows: &[usize]) -> i64 {
        let (Action::Run(candidate) | Action::Try(candidate)) = action else { return 0 };
        let rows = rows.iter().map(|row| &self.table.rows[*row]);
        let ratio = |row: &Row| match action {
            Action::Try(_) => row.ratios[candidate].max(row.seldom[candidate]),
            _ => row.ratios[candidate],
        };
        let mean = rows.clone().map(|row| row.weight * ratio(row)).sum::<f64>()
            / rows.map(|row| row.weight).sum::<f64>();
        // The larger the predicted gain, the more a trial costs, and the less likely it is to pay.
        let calls = |loss: f64| (PATIENCE * loss.max(0.25)).min(1e6) as i64;
        match action {
            Action::Run(_) => calls((-mean).exp() - 1.0),
            _ => -calls((mean + 2.0 * self.table.error).exp() - 1.0),
        }
    }
}

fn smallest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::MAX, f64::min)
}
