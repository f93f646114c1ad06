//! Candidates for a cycle of dependences, from a band of permutable loops. If the source's loops do not form a
//! band, isl's scheduler finds one by Pluto's algorithm.
//!
//! ```text
//! for t: for i: a[i] = f(a[i - 1], a[i + 1]);  =>  for T: for I: for t in T: for t + i in I: ...
//! ```

use super::model::Candidate;
use super::problem::{Piece, Problem};
use super::schedule::Schedule;
use super::search::{Origin, Search};
use super::view::Home;
use super::volume::Axis;
use crate::isl::{Result, Set};
use itertools::Itertools;

/// The side of the tiles from which the bulk of a factorisation is taken. Every count of unrolled lanes divides
/// it.
const PANEL: i64 = 48;
/// The tile size for a parallel loop whose iterations each need private copies, such as the loop over the
/// right-hand sides of a triangular solve. It bounds the buffer for those copies.
const SYSTEMS: i64 = 192;

impl Search<'_> {
    pub fn in_band(&self, problem: &Problem<'_>) -> Result<Vec<Candidate>> {
        let (mut problem, hottest) = (problem.clone(), problem.hottest());
        let is_fresh = hottest.free.iter().all(|dim| !hottest.is_tiled(*dim));
        if problem.is_perfect()
            && (!is_fresh
                || !self.options.force
                    && problem.repeating_dims(hottest).is_empty()
                    && !problem.feeds_itself()?)
        {
            return Ok(vec![]);
        }
        problem.band.retain(|axis| hottest.leading(&axis[&hottest.id]).is_some());
        if problem.band.len() < 2 && is_fresh {
            problem.band = problem.find_band()?;
        }
        let (problem, band) = (&problem, &problem.band);
        log::trace!("band {band:?}");
        let mut found = vec![];
        if band.len() < 2 {
            return Ok(found);
        }
        let leads =
            band.iter().filter_map(|axis| hottest.leading(&axis[&hottest.id])).collect_vec();
        if is_fresh && leads.iter().all_unique() {
            let owners = problem.owner_axes()?;
            if !owners.is_empty() && problem.feeds_itself()? {
                let written = hottest.view.references.iter().find(|access| access.writes);
                // If the only tiled loop runs along the rows of the result, what is left beside the bulk gets
                // only short vectors. Smaller tiles leave less of it.
                let is_along = |axis: &Axis| {
                    written
                        .zip(hottest.leading(&axis[&hottest.id]))
                        .is_some_and(|(write, dim)| write.streams_along(dim, write.element))
                };
                let side =
                    if matches!(owners[..], [only] if is_along(only)) { PANEL / 2 } else { PANEL };
                let mut tiles = owners.into_iter().map(|axis| (axis, side)).collect_vec();
                for axis in band.iter().filter(|_| problem.shares_unbounded_buffer()) {
                    if problem.is_parallel(&problem.indices(axis))? {
                        tiles.insert(0, (axis, SYSTEMS));
                    }
                }
                let inside = |tile: &Problem<'_>| {
                    self.with_bulk_apart(&Problem { may_expand: true, ..tile.clone() }, side)
                };
                // These tiles keep many private copies alive at once. Only a register block with both vectors and
                // unrolled lanes gains enough to repay that.
                let is_blocked = |found: &Candidate| {
                    found.nests().iter().any(|kernel| kernel.recipe.blocks().count() == 2)
                };
                found.extend(
                    self.inside_tiles(problem, &tiles, &inside)?
                        .filter(|found| !problem.shares_unbounded_buffer() || is_blocked(found)),
                );
            } else if !problem.shares_unbounded_buffer() || !problem.feeds_itself()? {
                let levels = if hottest.free.len() > 2 { 1..3 } else { 0..1 };
                for sizes in levels
                    .map(|level| {
                        self.band_tiles(problem, hottest, &leads, self.model.target.caches[level])
                    })
                    .dedup()
                {
                    found.extend(self.inside_tiles(
                        problem,
                        &band.iter().zip(sizes).collect_vec(),
                        &|tile| self.best(tile),
                    )?);
                }
            }
        }
        // Another of the loops may be the better one to keep outermost.
        let source = problem.common_dims().first().map(|dim| problem.source_axis(*dim));
        for axis in
            band.iter().filter(|_| !problem.is_perfect() && (!self.options.force || !is_fresh))
        {
            let is_simple = |piece: &Piece| {
                piece.free.iter().filter(|dim| axis[&piece.id].dims[**dim] != 0).count() <= 1
            };
            let is_source = source
                .as_ref()
                .is_some_and(|source| source.iter().all(|(id, form)| form.dims == axis[id].dims));
            if problem.pieces.iter().all(is_simple)
                && !is_source
                && (self.has_fuel() || found.is_empty())
            {
                found.extend(self.inside_loop(problem, axis.clone(), Origin::Interchange)?);
            }
        }
        Ok(found)
    }

    fn inside_tiles(
        &self,
        problem: &Problem<'_>,
        tiles: &[(&Axis, i64)],
        inside: &dyn Fn(&Problem<'_>) -> Result<Option<Candidate>>,
    ) -> Result<Option<Candidate>> {
        let Some(((axis, size), rest)) = tiles.split_first() else { return inside(problem) };
        let mut wavefront = problem.can_use_threads() && !rest.is_empty();
        // A wavefront runs two loops over tiles as one, by diagonals, which leaves no place for a buffer between
        // them.
        wavefront &= problem.references().all(|access| access.home != Home::Buffer);
        for axis in &problem.band {
            wavefront = wavefront && !problem.is_parallel(&problem.indices(axis))?;
        }
        for (axis, _) in tiles.iter().take(2) {
            wavefront = wavefront && problem.runs_forwards(&problem.indices(axis))?;
        }
        let problem = &Problem { may_thread: problem.may_thread && !wavefront, ..problem.clone() };
        let mut found = self.inside_tile(problem, (axis, *size), Origin::Source, |inner| {
            self.inside_tiles(inner, rest, inside)
        })?;
        if let Some(Schedule::Tile { wavefront: outer, .. }) = &mut found {
            *outer = wavefront;
        }
        Ok(found)
    }

    /// A tile size for each loop of the band. What a tile touches in one sweep, such as one time step of a
    /// stencil, must fit `cache`, so that the next sweep finds it there.
    fn band_tiles(
        &self,
        problem: &Problem<'_>,
        hottest: &Piece,
        leads: &[usize],
        cache: f64,
    ) -> Vec<i64> {
        let repeating = problem.repeating_dims(hottest);
        let in_memory = hottest.view.references.iter().filter(|access| access.home == Home::Memory);
        let streams = |dim: &usize| {
            in_memory.clone().any(|access| access.streams_along(*dim, access.element))
        };
        let spatial = leads.iter().filter(|dim| !repeating.contains(dim)).count();
        let sizes = |side: i64| {
            let size = |dim: &usize| match (repeating.contains(dim), streams(dim), spatial) {
                (true, ..) if problem.may_thread => (side / 8).min(32),
                (true, _, 1) => side / 8,
                (true, _, 2) => 2 * side,
                (true, ..) => side / 2,
                (false, true, 2..) => 512,
                _ => side,
            };
            leads.iter().map(|dim| size(dim).clamp(4, 4096)).collect_vec()
        };
        let fits = |side: &i64| {
            let mut sweep = problem.scope();
            for piece in &mut sweep.volumes {
                for (axis, (dim, size)) in problem.band.iter().zip(leads.iter().zip(sizes(*side))) {
                    if let Some(own) = piece.leading(&axis[&piece.id]) {
                        piece.extents[own] = if repeating.contains(dim) {
                            1.0
                        } else {
                            piece.extents[own].min(size as f64)
                        };
                    }
                }
            }
            sweep.footprint(false).bytes() <= 0.6 * cache
        };
        sizes((3..=12).rev().map(|power| 1 << power).find(fits).unwrap_or(8))
    }

    fn with_bulk_apart(&self, tile: &Problem<'_>, side: i64) -> Result<Option<Candidate>> {
        let (hottest, trips) = (tile.hottest(), side / 2);
        let accumulating = |index: usize| {
            let piece = &tile.pieces[index];
            let dim = piece.free.iter().copied().find(|dim| tile.accumulates_along(piece, *dim));
            dim.filter(|_| piece.free.len() == hottest.free.len())
        };
        let (split, pieces) = tile.with_bulk_apart(trips, accumulating)?;
        let mut parts = vec![];
        for cluster in split.clusters() {
            let part = split.only(&cluster);
            let is_remainder =
                part.pieces.iter().any(|piece| piece.count() < hottest.count() / 4.0);
            let Some(found) = self.best(&Problem { is_remainder, ..part })? else {
                return Ok(None);
            };
            parts.push((cluster, found));
        }
        Ok(Some(Schedule::SplitBulk { pieces, trips, body: Box::new(Schedule::Distribute(parts)) }))
    }
}

impl Problem<'_> {
    /// Separates the instances that read nothing that their own tile writes. They are the bulk of a
    /// factorisation, and depend on each other only as a plain product's do.
    ///
    /// `accumulating` gives the dimension of a piece's sum, of which about `trips` iterations stay behind.
    /// Also returns the pieces that were split, with those dimensions.
    pub fn with_bulk_apart(
        &self,
        trips: i64,
        accumulating: impl Fn(usize) -> Option<usize>,
    ) -> Result<(Self, Vec<(usize, usize)>)> {
        let (mut pieces, mut split) = (vec![], vec![]);
        for (index, piece) in self.pieces.iter().enumerate() {
            if let Some(dim) = accumulating(index).filter(|dim| piece.free.contains(dim))
                && let Some(bulk) = self.bulk(piece)?
            {
                let parts = [bulk.clone(), piece.instances.subtract(&bulk).coalesce()];
                for (instances, volume) in parts.into_iter().zip(piece.split_off(dim, trips as f64))
                {
                    let mut part = piece.part(instances);
                    part.volume = volume;
                    pieces.push((index, part));
                }
                split.push((index, dim));
            } else {
                pieces.push((index, piece.clone()));
            }
        }
        Ok((self.split(pieces)?, split))
    }

    /// The instances of a piece that are not [entangled](Self::entangled). `None` unless they are one convex set.
    fn bulk(&self, piece: &Piece) -> Result<Option<Set>> {
        let entangled = self.entangled(piece)?;
        let aligned = piece.instances.subtract(&entangled).intersect_params(&self.aligned);
        let bulk = aligned
            .coalesce()
            .remove_divs()
            .coalesce()
            .intersect(&piece.instances)
            .subtract(&entangled)
            .coalesce();
        Ok((bulk.piece_count()? == 1 && !bulk.is_empty()?).then_some(bulk))
    }

    /// The dimensions along which a piece touches the same memory again, as time does in a stencil.
    fn repeating_dims(&self, piece: &Piece) -> Vec<usize> {
        let written = piece
            .view
            .references
            .iter()
            .filter(|access| access.home == Home::Memory && access.writes);
        let repeats = |dim: &usize| written.clone().all(|access| !access.advances_with(*dim));
        // Where the innermost loop repeats, it accumulates, which a recipe serves better.
        piece.free.iter().copied().take(1).filter(repeats).collect()
    }

    /// Whether the piece adds to one element all along `dim`, from other elements that change.
    fn accumulates_along(&self, piece: &Piece, dim: usize) -> bool {
        piece.view.sums_along(dim)
            && piece.view.references.iter().any(|access| access.advances_with(dim))
    }

    /// Whether the hottest piece is a product with an operand that the problem itself computes, as
    /// `a[i][j] -= a[i][k] * a[k][j]` is in a factorisation.
    pub fn feeds_itself(&self) -> Result<bool> {
        let hottest = self.hottest();
        Ok(hottest.free.len() > 2
            && hottest.free.iter().any(|dim| self.accumulates_along(hottest, *dim))
            && !self.entangled(hottest)?.is_empty()?)
    }

    /// The instances of a piece that have an operand, other than their accumulator, that is written here.
    fn entangled(&self, piece: &Piece) -> Result<Set> {
        let (statement, references) = (&self.scop[piece.id], &piece.view.references);
        let mut found = piece.instances.space().empty();
        for (access, reference) in statement.accesses.iter().zip(references) {
            if references.iter().any(|write| {
                write.writes
                    && write.array == reference.array
                    && write.subscripts == reference.subscripts
            }) {
                continue;
            }
            let writes = self.pieces.iter().filter_map(|other| {
                Some(
                    self.scop[other.id]
                        .write()
                        .filter(|write| write.array == access.array)?
                        .relation
                        .intersect_domain(&other.instances)
                        .range(),
                )
            });
            if let Some(written) = writes.reduce(|all, more| all.union(&more)) {
                found = found.union(
                    &access
                        .relation
                        .intersect_range(&written.remove_divs().simple_hull().to_set())
                        .domain(),
                );
            }
        }
        Ok(found.intersect(&piece.instances).coalesce())
    }

    /// The axes of the band that pick the element which the hottest piece writes, and carry a dependence.
    fn owner_axes(&self) -> Result<Vec<&Axis>> {
        let (hottest, mut owners) = (self.hottest(), vec![]);
        for axis in &self.band {
            let mut dims = hottest.free.iter().filter(|dim| axis[&hottest.id].dims[**dim] != 0);
            // Only the pieces inside this loop count. One that runs once ahead of it feeds all its iterations,
            // but does not make them depend on each other.
            let inside =
                self.pieces.iter().positions(|piece| piece.leading(&axis[&piece.id]).is_some());
            let inside = self.only(&inside.collect_vec());
            if dims.all(|dim| !self.accumulates_along(hottest, *dim))
                && !inside.is_parallel(&inside.indices(axis))?
            {
                owners.push(axis);
            }
        }
        Ok(owners)
    }
}
