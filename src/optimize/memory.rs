//! The cost of cache misses.
//!
//! For each level of cache there is an outermost loop of which one iteration fits. That loop brings
//! each line that it touches in once, and nothing inside it misses again.

use super::problem::{Piece, Problem};
use super::view::{Home, Reference, View};
use crate::scop::ArrayId;
use crate::target::Target;
use itertools::Itertools;
use std::collections::BTreeMap;

const LINE: f64 = 64.0;
/// For each level: the cycles to fetch a line of a long run, and the extra for the start of a run,
/// which no prefetcher foresees and which often needs a new page's translation.
const MISS: [(f64, f64); 3] = [(1.5, 2.0), (3.0, 9.0), (10.0, 40.0)];
/// Prefetchers follow this many runs at once.
const STREAMS: f64 = 16.0;
/// Conflicts evict lines before a cache is full.
const USABLE: f64 = 0.8;

/// What some accesses to one array touch.
#[derive(Clone, Copy, Default)]
struct Touched {
    lines: f64,
    /// The number of separate runs of lines.
    runs: f64,
    /// Evicting a written line costs a second transfer.
    written: bool,
    in_buffer: bool,
    /// Whether it is read in order from a pack, so that the next cache delivers it in time.
    packed: bool,
}

#[derive(Clone, Default)]
pub struct Footprint(BTreeMap<ArrayId, Touched>);

/// `alike` are references that differ in their constants only.
fn touched(alike: &[&Reference], extents: &[f64], whole: &[f64]) -> Touched {
    let first = alike[0];
    // For each subscript: how many values it takes, and how far apart its ends are.
    let mut spans = first.subscripts.iter().enumerate().map(|(position, subscript)| {
        let constants = alike.iter().map(|reference| reference.subscripts[position].constant);
        let spread = (constants.clone().max().unwrap_or(0) - constants.min().unwrap_or(0)) as f64;
        // Within one row, as of a band matrix, the dimension that picks the row stands still.
        let picks_row = |dim: usize| {
            first.subscripts[..position]
                .iter()
                .any(|outer| outer.dims.iter().positions(|factor| *factor != 0).eq([dim]))
        };
        let moving = (0..extents.len()).filter(|dim| subscript.dims[*dim] != 0 && !picks_row(*dim));
        let moving = moving.map(|dim| (subscript.dims[dim], extents[dim]));
        let span = 1.0
            + spread
            + moving
                .clone()
                .map(|(factor, extent)| factor.abs() as f64 * (extent - 1.0))
                .sum::<f64>();
        let values = moving.map(|(_, extent)| extent).product::<f64>()
            * (spread + 1.0).min(alike.len() as f64);
        (values.min(span), span)
    });
    let (written, in_buffer) =
        (alike.iter().any(|reference| reference.writes), first.home == Home::Buffer);
    if in_buffer {
        return Touched {
            lines: (spans.map(|(values, _)| values).product::<f64>() * first.element / LINE).ceil(),
            runs: 1.0,
            written,
            in_buffer,
            packed: false,
        };
    }
    let (values, span) = spans.next_back().unwrap_or((1.0, 1.0));
    let instances: f64 =
        (0..extents.len()).filter(|dim| first.moves_with(*dim)).map(|dim| extents[dim]).product();
    let rows = spans.map(|(values, _)| values).product::<f64>().min(instances * alike.len() as f64);
    // Whole rows follow each other in memory.
    let is_whole = |dim: usize| {
        first.subscripts.last().is_some_and(|last| last.dims[dim] != 0)
            && whole[dim] > 16.0
            && extents[dim] >= whole[dim]
    };
    let runs = if (0..extents.len()).any(is_whole) { (rows / 8.0).ceil() } else { rows };
    Touched {
        lines: rows * values.min((span - 1.0) * first.element / LINE + 1.0),
        runs,
        written,
        in_buffer,
        packed: false,
    }
}

impl Footprint {
    /// Statements are taken to touch the same part of an array.
    pub fn of<'v>(statements: impl IntoIterator<Item = (&'v View, &'v [f64])>) -> Self {
        let mut all = Footprint::default();
        for (view, extents) in statements {
            let mut own = BTreeMap::<ArrayId, Touched>::new();
            for class in &view.classes {
                let alike: Vec<&Reference> =
                    class.iter().map(|index| &view.references[*index]).collect();
                let (more, sum) = (
                    touched(&alike, extents, &view.extents),
                    own.entry(alike[0].array).or_default(),
                );
                *sum = Touched {
                    lines: sum.lines + more.lines,
                    runs: sum.runs + more.runs,
                    written: sum.written || more.written,
                    ..more
                };
            }
            for (array, more) in own {
                let known = all.0.entry(array).or_default();
                *known = Touched {
                    written: known.written || more.written,
                    ..if more.lines > known.lines { more } else { *known }
                };
            }
        }
        all
    }

    /// The same data, as one run for each array that is only read.
    pub fn dense(&self) -> Footprint {
        let packed = |touched: &Touched| {
            if touched.written {
                *touched
            } else {
                Touched {
                    lines: (touched.lines - 0.85 * touched.runs).max(touched.lines / 4.0),
                    runs: 1.0,
                    packed: true,
                    ..*touched
                }
            }
        };
        Footprint(self.0.iter().map(|(array, touched)| (*array, packed(touched))).collect())
    }

    pub fn bytes(&self) -> f64 {
        self.0.values().map(|touched| touched.lines * LINE).sum()
    }

    /// The cycles that one run of a loop spends on misses at the levels that it settles. `self` is the
    /// whole loop's footprint, and `iteration` one iteration's.
    pub fn settle(
        &self,
        iteration: &Footprint,
        trips: f64,
        settled: &mut [bool; 3],
        target: &Target,
    ) -> f64 {
        let mut cycles = 0.0;
        for (level, (per_line, per_run)) in MISS.into_iter().enumerate() {
            if settled[level] || iteration.bytes() > USABLE * target.caches[level] {
                continue;
            }
            settled[level] = true;
            for (array, whole) in &self.0 {
                let once = iteration.0.get(array).unwrap_or(whole);
                // A buffer is reused by every run, and so stays in the cache that it fits.
                if whole.in_buffer && once.lines * LINE * trips.min(4.0) <= target.caches[level] {
                    continue;
                }
                let runs = if once.runs <= STREAMS {
                    whole.runs
                } else {
                    whole
                        .lines
                        .min(once.runs * trips)
                        .max(whole.runs)
                        .min(whole.lines * once.runs / once.lines * 2.0)
                };
                let per_line = if whole.packed && level == 0 { per_line / 3.0 } else { per_line };
                cycles += (whole.lines * per_line + runs * per_run)
                    * if whole.written { 1.5 } else { 1.0 };
            }
        }
        cycles
    }
}

impl Problem<'_> {
    pub fn footprint(&self, with_drift: bool) -> Footprint {
        let reach = |piece: &Piece| {
            piece
                .extents
                .iter()
                .zip(&piece.drift)
                .map(|(extent, drift)| extent + if with_drift { *drift } else { 0.0 })
                .collect()
        };
        let extents: Vec<Vec<f64>> = self.pieces.iter().map(reach).collect();
        Footprint::of(
            self.pieces
                .iter()
                .zip(&extents)
                .map(|(piece, extents)| (self.view(piece), extents.as_slice())),
        )
    }

    /// The cycles on misses of all runs of the loop whose iteration is `inner`.
    pub fn settle(&self, inner: &mut Problem<'_>, target: &Target) -> f64 {
        let (hot, once) = (self.hottest(), inner.footprint(true));
        let trips = inner
            .pieces
            .iter()
            .find(|piece| piece.id == hot.id)
            .map_or(1.0, |piece| piece.runs / hot.runs);
        hot.runs * self.footprint(true).settle(&once, trips, &mut inner.settled, target)
    }
}
