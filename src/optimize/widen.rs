//! Prices the one plan that a [summary](Summary) has: the iterations of its outermost loop in the lanes of vectors.

use super::Versions;
use super::model::{Counts, Feature, Model};
use super::select::{PATIENCE, product_reaches};
use crate::analysis::is_carried;
use crate::isl::{self, AstExpr, expr::bounds};
use crate::scop::{OpClass, Reach, Scalar, Scop, Spread, Summary, Work, WorkKind};
use crate::target::Target;
use crate::transform::{Plan, Trial};
use itertools::Itertools;
use scoptile_formats::options::Options;

/// LLVM's `VectorizeMemoryCheckThreshold`: its vectoriser leaves a loop that needs more tests for overlap.
const LLVM_MAX_OVERLAPS: usize = 128;
/// The loop must take this many times as long as the guard.
const LEAST_GUARDS: f64 = 8.0;

/// The lanes for a summary, and what they are predicted to gain.
#[derive(Clone, Copy, Debug)]
pub struct Widening {
    lanes: i64,
    speed_up: f64,
    /// The cycles of one iteration in the source.
    source_cycles: f64,
}

impl Widening {
    /// `None` unless the gain exceeds the model's error.
    pub fn of(
        scop: &Scop,
        summary: &Summary,
        target: &Target,
        options: &Options,
    ) -> isl::Result<Option<Self>> {
        let in_vectors = summary.work.iter().filter(|work| work.spread == Spread::Vector);
        let widest = in_vectors.map(|work| work.scalar.bits()).fold(32, u32::max);
        let (lanes, model) = (i64::from(target.vector_bits / widest), Model::new(target));
        let (mut source_cycles, mut cycles) = (0.0, 0.0);
        for block in summary.work.chunk_by(|first, second| first.statement == second.statement) {
            let price = |lanes: i64| {
                let mut counts = Counts::default();
                block.iter().for_each(|work| count(work, lanes, target, &mut counts));
                model.weights.computing(&counts) * block[0].runs / lanes as f64
            };
            let by_llvm = llvm_vectorises(scop, block)?.then(|| {
                price(1) / f64::from(target.of_source().llvm_vector_bits / widest).max(1.0)
            });
            source_cycles += by_llvm.unwrap_or(price(1));
            cycles += price(lanes.max(1));
        }
        let speed_up = source_cycles / cycles;
        let pays = options.force || speed_up.ln() > model.weights.error / 2.0;
        Ok((lanes > 1 && pays).then_some(Widening { lanes, speed_up, source_cycles }))
    }

    /// `may_try` tells whether the program may time it.
    pub fn plan(
        self,
        scop: &Scop,
        summary: &Summary,
        target: &Target,
        options: &Options,
        may_try: bool,
    ) -> isl::Result<Plan> {
        let mut plan = Plan::widened(scop, self.lanes)?;
        (plan.vector_bits, plan.extension) = (Some(target.vector_bits), target.extension);
        plan.steps = vec![format!(
            "ran {} iterations of the outermost loop in the lanes of vectors",
            self.lanes
        )];
        let copied = summary.scratch.iter().map(|array| scop[*array].name_for_message());
        plan.steps.extend(copied.unique().map(|name| format!("gave each lane a copy of {name}")));
        let deepest = scop.statements.iter().max_by_key(|statement| statement.depth());
        let mut trips = vec![];
        for (statement, depth) in deepest
            .into_iter()
            .flat_map(|deepest| (0..deepest.depth()).map(move |depth| (deepest, depth)))
        {
            let range = bounds(&statement.domain.values(&statement.counter(depth)), &scop.context)?;
            trips.push(range.map_or(AstExpr::from(1), |(first, last)| last - first + 1.into()));
        }
        if !options.force {
            let weights = Model::new(target).weights;
            let guard = weights.of(Feature::GuardCall)
                + weights.of(Feature::GuardPair) * scop.may_overlap.len() as f64;
            let least = ((LEAST_GUARDS * guard / self.source_cycles) as i64).max(2 * self.lanes);
            plan.worthwhile = vec![product_reaches(&trips[..1], least)];
            let patience = ((PATIENCE * (self.speed_up - 1.0).max(0.25)) as i64).into();
            plan.trial = may_try.then_some(Trial { trips, patience });
        }
        Ok(plan)
    }

    /// The answer to a request for versions, with the one that its plan has given.
    pub fn versions<T>(self, version: T) -> Versions<T> {
        let analysis = format!(
            "predicted speed-up: {:.2} for {} iterations in lanes",
            self.speed_up, self.lanes
        );
        // A long body takes too long to compile for one more clone.
        Versions { versions: Ok(vec![version]), analysis: Some(analysis), outlook: None }
    }
}

/// Whether the block is the body of a long innermost loop that carries nothing through memory and walks along rows.
fn llvm_vectorises(scop: &Scop, block: &[Work]) -> isl::Result<bool> {
    let statement = &scop[block[0].statement];
    let Some(&inner) = statement.loops.last() else { return Ok(false) };
    let is_innermost = scop.loops.iter().all(|other| other.parent != Some(inner));
    let counter = statement.domain.values(&statement.counter(statement.depth() - 1));
    let is_short =
        counter.project_out_all_params().dim_max_val(0).to_i64()?.is_some_and(|last| last < 8);
    if !is_innermost
        || is_short
        || scop[inner].overhead.keeps_scalar()
        || scop.may_overlap.len() > LLVM_MAX_OVERLAPS
    {
        return Ok(false);
    }
    let mut along_rows = 0;
    for access in &statement.accesses {
        let last = access
            .subscripts
            .iter()
            .flatten()
            .last()
            .map(|last| last.linear())
            .transpose()?
            .flatten();
        along_rows +=
            usize::from(last.is_some_and(|last| last.dims[statement.depth() - 1].abs() == 1));
        if access.writes() && is_carried(scop, access.array, inner)? {
            return Ok(false);
        }
    }
    Ok(statement.write().is_some() && 2 * along_rows > statement.accesses.len())
}

/// Adds what one instruction costs for so many lanes.
fn count(work: &Work, lanes: i64, target: &Target, counts: &mut Counts) {
    use Feature::*;
    let (all, is_vector) = (lanes as f64, lanes > 1 && work.spread == Spread::Vector);
    let scalars = if work.spread == Spread::Uniform { 1.0 } else { all };
    let is_load = matches!(work.kind, WorkKind::Load(_));
    let (scalar_access, vector_access) =
        if is_load { (ScalarLoad, VectorLoad) } else { (ScalarStore, VectorStore) };
    match work.kind {
        WorkKind::Load(reach) | WorkKind::Store(reach) => match reach {
            _ if lanes == 1 || reach == Reach::Shared => {
                counts.add_instructions(scalar_access, 1.0)
            }
            Reach::ByLane if work.is_repeated => {}
            Reach::ByLane => {
                counts.add_instructions(scalar_access, all);
                counts.add_instructions(LaneMove, all - 1.0);
            }
            _ => counts.add_instructions(vector_access, 1.0),
        },
        WorkKind::Compute(OpClass::Serial | OpClass::Rare) => {
            counts[SlowOperation] += scalars;
            counts.add_instructions(LaneMove, 2.0 * (scalars - 1.0));
        }
        WorkKind::Compute(OpClass::Divide) if is_vector => {
            counts[VectorDivide] +=
                target.divider_pieces(all * f64::from(work.scalar.bits())) / 2.0;
        }
        WorkKind::Compute(OpClass::Divide) => counts[ScalarDivide] += 1.0,
        WorkKind::Compute(OpClass::Float) if is_vector => counts.add_instructions(VectorFloat, 1.0),
        WorkKind::Compute(OpClass::Float) => counts.add_instructions(ScalarFloat, 1.0),
        WorkKind::Compute(_) if is_vector => counts.add_instructions(VectorOperation, 1.0),
        // Strength reduction leaves little of the arithmetic on counters.
        WorkKind::Compute(_)
            if matches!(work.scalar, Scalar::Integer(_)) && work.spread != Spread::Vector => {}
        WorkKind::Compute(_) => counts.add_instructions(ScalarOperation, scalars),
    }
}
