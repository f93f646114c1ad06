//! Counts cache misses, by footprints.
//!
//! For each level of cache there is an outermost loop of which one iteration fits. That loop brings
//! each line that it touches in once, and nothing inside it misses again: it *settles* the level.

use super::features::{Counts, Feature};
use crate::optimize::view::{Home, Reference, View};
use crate::scop::ArrayId;
use crate::target::Target;
use itertools::Itertools;

pub const LINE_BYTES: f64 = 64.0;
const PAGE_BYTES: f64 = 4096.0;
/// The pages that each level of cache serves well. The first two are the reach of the TLBs. Rows on more
/// pages than that also tend to fall into the same few sets.
const PAGES: [f64; 3] = [64.0, 1536.0, f64::MAX];
/// Prefetchers follow this many runs of lines at once.
const STREAMS: f64 = 16.0;
/// Conflicts evict lines before a cache is full.
const USABLE_SHARE: f64 = 0.8;
/// Adjacent rows count as one run for every so many rows or lines, whichever gives fewer runs.
const ROWS_PER_RUN: f64 = 8.0;
const LINES_PER_RUN: f64 = 64.0;

const PER_LEVEL: [[Feature; 3]; 3] = {
    use Feature::*;
    [[Line1, DirtyLine1, Run1], [Line2, DirtyLine2, Run2], [Line3, DirtyLine3, Run3]]
};

/// A statement's references to one array that differ only in their constants, such as `a[i - 1]` and
/// `a[i + 1]`. They share most of their lines.
#[derive(Clone)]
pub struct Group {
    array: ArrayId,
    element: f64,
    members: f64,
    is_written: bool,
    is_buffer: bool,
    /// The dimensions along which its address changes.
    moving: Vec<usize>,
    subscripts: Vec<Subscript>,
}

#[derive(Clone)]
struct Subscript {
    /// From the least constant to the greatest.
    spread: f64,
    /// Each dimension that moves it, with the size of a step.
    steps: Vec<(usize, f64)>,
}

/// What some accesses to one array touch.
#[derive(Clone, Copy)]
struct Touched {
    array: ArrayId,
    lines: f64,
    /// The number of separate runs of lines.
    runs: f64,
    pages: f64,
    is_written: bool,
    is_buffer: bool,
    is_packed: bool,
}

impl Group {
    pub fn new(members: &[&Reference], depth: usize) -> Self {
        let first = members[0];
        let subscript = |position: usize| {
            let constants = members.iter().map(|member| member.subscripts[position].constant);
            let (least, most) = constants.minmax().into_option().unwrap_or_default();
            // Within one row, as of a band matrix, the dimension that picks the row stands still.
            let picks_row = |dim: usize| {
                let mut outer = first.subscripts[..position].iter();
                outer.any(|form| form.dims.iter().positions(|factor| *factor != 0).eq([dim]))
            };
            let factors = first.subscripts[position].dims.iter().enumerate();
            let moving = factors.filter(|(dim, factor)| **factor != 0 && !picks_row(*dim));
            let steps = moving.map(|(dim, factor)| (dim, factor.abs() as f64)).collect();
            Subscript { spread: most.abs_diff(least) as f64, steps }
        };
        Group {
            array: first.array,
            element: first.element,
            members: members.len() as f64,
            is_written: members.iter().any(|member| member.writes),
            is_buffer: first.home == Home::Buffer,
            moving: (0..depth).filter(|dim| first.moves_with(*dim)).collect(),
            subscripts: (0..first.subscripts.len()).map(subscript).collect(),
        }
    }

    /// How many values a subscript takes, and how far apart its ends are.
    fn range(&self, Subscript { spread, steps }: &Subscript, extents: &[f64]) -> (f64, f64) {
        let reach: f64 = steps.iter().map(|(dim, step)| step * (extents[*dim] - 1.0)).sum();
        let points: f64 = steps.iter().map(|(dim, _)| extents[*dim]).product();
        let span = 1.0 + spread + reach;
        ((points * (spread + 1.0).min(self.members)).min(span), span)
    }

    /// Returns the number of *planes*, and the bytes from one to the next.
    ///
    /// Whole rows follow each other in memory only until an outer subscript leaves a gap. Take `a[y][x][c]` with one
    /// `x`, and all `y` and `c`. Each row of channels is whole, but the other `x` lie between two of them. So there is
    /// a plane for each `y`.
    fn separate_planes(&self, extents: &[f64], whole: &[f64]) -> (f64, f64) {
        let is_partial = |subscript: &Subscript| {
            subscript.steps.iter().any(|(dim, _)| extents[*dim] < whole[*dim])
        };
        let before_last = &self.subscripts[..self.subscripts.len().saturating_sub(1)];
        let (outer, inner) =
            self.subscripts.split_at(before_last.iter().rposition(is_partial).unwrap_or(0));
        let planes = outer.iter().map(|subscript| self.range(subscript, extents).0).product();
        let elements: f64 = inner.iter().map(|subscript| self.range(subscript, whole).1).product();
        (planes, elements * self.element)
    }

    /// `extents` are those of the part in question, and `whole` those of the whole SCoP.
    fn touched(&self, extents: &[f64], whole: &[f64]) -> Touched {
        let mut ranges = self.subscripts.iter().map(|subscript| self.range(subscript, extents));
        let mut row_pages = 0.0;
        let (lines, runs) = if self.is_buffer {
            let elements: f64 = ranges.map(|(values, _)| values).product();
            ((elements * self.element / LINE_BYTES).ceil(), 1.0)
        } else {
            let (values, span) = ranges.next_back().unwrap_or((1.0, 1.0));
            let instances: f64 = self.moving.iter().map(|dim| extents[*dim]).product();
            let rows =
                ranges.map(|(values, _)| values).product::<f64>().min(instances * self.members);
            let mut along_row = self.subscripts.last().into_iter().flat_map(|last| &last.steps);
            let row_bytes: f64 =
                along_row.clone().map(|(dim, step)| step * whole[*dim] * self.element).sum();
            let (planes, plane_bytes) = self.separate_planes(extents, whole);
            let planes = planes.min(rows);
            let pages = |count: f64, bytes_apart: f64| count * (bytes_apart / PAGE_BYTES).min(1.0);
            row_pages = pages(rows, row_bytes).max(pages(planes, plane_bytes));
            let row_lines = span * self.element / LINE_BYTES;
            // Within a plane, rows that are swept from end to end are taken to follow each other.
            if along_row.any(|(dim, _)| {
                whole[*dim] >= span / 2.0 && extents[*dim] >= whole[*dim] && whole[*dim] > 1.0
            }) {
                let gaps = planes * (plane_bytes / LINE_BYTES).min(1.0);
                let lines = (rows * row_lines).max(gaps).ceil();
                (lines, (rows / ROWS_PER_RUN).min(lines / LINES_PER_RUN).max(gaps).ceil())
            } else {
                (rows * values.min((span - 1.0) * self.element / LINE_BYTES + 1.0), rows)
            }
        };
        let Group { array, is_written, is_buffer, .. } = *self;
        let pages = row_pages.max(lines * LINE_BYTES / PAGE_BYTES);
        Touched { array, lines, runs, pages, is_written, is_buffer, is_packed: false }
    }
}

/// The memory that a part of a SCoP touches, by array.
#[derive(Clone, Default)]
pub struct Footprint(Vec<Touched>);

impl Footprint {
    /// Adds a statement's accesses. Statements are taken to touch the same part of an array.
    pub fn add(&mut self, view: &View, extents: &[f64], whole: &[f64]) {
        for groups in view.groups.chunk_by(|first, second| first.array == second.array) {
            let mut sum = groups[0].touched(extents, whole);
            for more in groups[1..].iter().map(|group| group.touched(extents, whole)) {
                sum.lines += more.lines;
                sum.runs += more.runs;
                sum.pages += more.pages;
                sum.is_written |= more.is_written;
            }
            match self.0.iter_mut().find(|known| known.array == sum.array) {
                Some(known) => {
                    let larger = if sum.lines > known.lines { sum } else { *known };
                    *known = Touched { is_written: known.is_written || sum.is_written, ..larger };
                }
                None => self.0.push(sum),
            }
        }
    }

    /// The same data after packing: one dense run for each array that is only read.
    #[must_use]
    pub fn packed(&self) -> Footprint {
        let packed = |touched: &Touched| match touched.is_written {
            true => *touched,
            // Each run had a partly used line at an end.
            false => Touched {
                lines: (touched.lines - 0.85 * touched.runs).max(touched.lines / 4.0),
                runs: 1.0,
                pages: touched.lines * LINE_BYTES / PAGE_BYTES,
                is_packed: true,
                ..*touched
            },
        };
        Footprint(self.0.iter().map(packed).collect())
    }

    pub fn bytes(&self) -> f64 {
        self.0.iter().map(|touched| touched.lines * LINE_BYTES).sum()
    }

    /// For each level of cache, whether all this fits it.
    pub fn fits(&self, target: &Target) -> [bool; 3] {
        let bytes = self.bytes();
        let pages: f64 = self.0.iter().map(|touched| touched.pages).sum();
        [0, 1, 2].map(|level| bytes <= USABLE_SHARE * target.caches[level] && pages <= PAGES[level])
    }

    /// Counts the misses of a loop at the levels that it settles. `self` is the footprint of the loop,
    /// which goes round `trips` times in each of its `entries`.
    pub fn settle(
        &self,
        iteration: &Footprint,
        (entries, trips): (f64, f64),
        settled: &mut [bool; 3],
        target: &Target,
        counts: &mut Counts,
    ) {
        for (level, fits) in iteration.fits(target).into_iter().enumerate() {
            if !fits || std::mem::replace(&mut settled[level], true) {
                continue;
            }
            let [line, dirty_line, run] = PER_LEVEL[level];
            for whole in &self.0 {
                let once =
                    iteration.0.iter().find(|once| once.array == whole.array).unwrap_or(whole);
                // A buffer is reused by every entry, and so stays in the cache that it fits.
                if whole.is_buffer
                    && once.lines * LINE_BYTES * trips.min(4.0) <= target.caches[level]
                {
                    continue;
                }
                // If one iteration touches more runs of lines than a prefetcher follows, each is a new start
                // in every iteration.
                let restarts = whole.lines.min(once.runs * trips).max(whole.runs);
                let runs = match once.runs <= STREAMS {
                    true => whole.runs,
                    false => restarts.min(whole.lines * once.runs / once.lines * 2.0),
                };
                let line = if whole.is_packed && level == 0 { Feature::PackedLine } else { line };
                counts[line] += entries * whole.lines;
                counts[run] += entries * runs;
                if whole.is_written {
                    // Writing a run back takes about as long as a few more lines.
                    counts[dirty_line] += entries * (whole.lines + 3.0 * runs);
                }
            }
        }
    }
}
