//! The orders that a perfect nest can be given, and which of them its dependences allow.

use super::nest::Nest;
use super::problem::Problem;
use super::sizes::TYPICAL_REPEATS;
use super::view::Home;
use super::volume::Volume;
use crate::isl::{self, Dim};
use crate::scop::scalar_reduction;
use crate::target::Target;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

/// From the outside in: `outer` loops, `tiles`, the strips of `vector` and `unrolled`, `inner`
/// loops, and the lanes of `unrolled` and `vector`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub outer: Vec<usize>,
    pub tiles: Vec<(usize, i64)>,
    pub unrolled: Option<Block>,
    pub vector: Option<Block>,
    pub inner: Vec<usize>,
    /// The multiple of the [skewed](Recipe::skewed) dimension that is added to the innermost one.
    pub skew: i64,
    /// Whether values that several lanes share are packed.
    pub packs: bool,
    /// Whether the innermost loop is split where it writes an element that it keeps reading: at `j == k` in
    /// `a[j] += a[k]`.
    pub cut: bool,
    /// Whether the innermost loop runs the instances at a border apart from the others.
    pub interior: bool,
    /// The position in [`Recipe::loops`] of the loop that goes to threads.
    pub threads: Option<usize>,
    /// Whether the first tile is only there for threads, and is as long as their number allows. Its size is then
    /// only what the model assumes.
    pub stretches: bool,
}

/// Lanes along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub dim: usize,
    pub count: i64,
    /// Lanes in one vector.
    pub width: i64,
}

/// For each dimension, the least and the greatest distance of some dependences.
#[derive(Clone, Debug, PartialEq)]
pub struct Distance {
    ranges: Vec<(i64, i64)>,
    pub ordered: bool,
    /// Whether they join the steps of a [`scalar_reduction`].
    is_combined: bool,
    /// Whether they start at an earlier statement of the body than they end at, the same, or a later one.
    lexical: Ordering,
}

const FAR: i64 = 1 << 30;

impl Problem<'_> {
    /// The dependences of a perfect nest, by the dimension that carries them.
    pub fn distances(&self) -> isl::Result<Vec<Distance>> {
        let (first, mut all) = (&self.pieces[0], vec![]);
        let natural = self.pieces.iter().map(|piece| piece.view.to_natural.clone()).collect_vec();
        for edge in &self.edges {
            let mut rest = edge
                .pairs
                .apply_domain(&natural[edge.from])
                .apply_range(&natural[edge.to])
                .deltas()
                .project_out_all_params()
                .coalesce();
            let mut goes_back = false;
            for &carrier in &first.free {
                // isl takes an empty first piece to have the optimum 0; coalescing drops it.
                let carried = rest.lower_bound(Dim::Out, carrier, 1).coalesce();
                if !carried.is_empty()? {
                    let mut ranges = vec![(0, 0); first.extents.len()];
                    for &dim in first.free.iter().filter(|dim| **dim >= carrier) {
                        ranges[dim] = (
                            carried.dim_min_val(dim).to_i64()?.unwrap_or(-FAR).max(-FAR),
                            carried.dim_max_val(dim).to_i64()?.unwrap_or(FAR).min(FAR),
                        );
                    }
                    ranges[carrier].0 = ranges[carrier].0.max(1);
                    all.extend(
                        Some(Distance {
                            ranges,
                            ordered: edge.ordered,
                            is_combined: !edge.ordered
                                && scalar_reduction(self.scop, self.pieces[edge.from].id)?
                                    .is_some(),
                            lexical: edge.from.cmp(&edge.to),
                        })
                        .filter(|distance| !all.contains(distance)),
                    );
                }
                goes_back |= !rest.upper_bound(Dim::Out, carrier, -1).is_empty()?;
                rest = rest.fix(Dim::Out, carrier, 0);
            }
            // Below a loop that shifts one statement against another, the source's order may be illegal.
            if goes_back || edge.from > edge.to && !rest.is_empty()? {
                let ranges = vec![(0, 0); first.extents.len()];
                return Ok(vec![Distance {
                    ranges,
                    ordered: true,
                    is_combined: false,
                    lexical: Ordering::Greater,
                }]);
            }
        }
        Ok(all)
    }
}

impl Distance {
    /// Unordered steps may come either way round.
    fn along(&self, dim: usize) -> (i64, i64) {
        let (low, high) = self.ranges[dim];
        if self.ordered { (low, high) } else { (low.min(-high), high.max(-low)) }
    }

    pub fn may_be_zero(&self, dim: usize) -> bool {
        self.ranges[dim].0 <= 0 && 0 <= self.ranges[dim].1
    }

    /// Whether a loop over `dim` may carry it, below plain loops over `fixed`.
    pub fn is_carried_by(&self, dim: usize, fixed: impl IntoIterator<Item = usize>) -> bool {
        self.ranges[dim] != (0, 0) && fixed.into_iter().all(|outer| self.may_be_zero(outer))
    }
}

impl Recipe {
    pub fn plain(order: Vec<usize>) -> Recipe {
        Recipe { inner: order, ..Recipe::default() }
    }

    pub fn has_lanes(&self) -> bool {
        self.unrolled.is_some() || self.vector.is_some()
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> + use<> {
        self.vector.into_iter().chain(self.unrolled)
    }

    /// The lanes that a skew applies to. A recipe with a skew has no others.
    pub fn skewed(&self) -> Option<Block> {
        self.unrolled.or(self.vector)
    }

    /// The dimension along which neighbouring instances run.
    pub fn fastest(&self) -> Option<usize> {
        self.vector.map(|block| block.dim).or(self.inner.last().copied())
    }

    /// Its loops from the outside in, each with its dimension and its step.
    pub fn loops(&self) -> impl Iterator<Item = (usize, i64)> {
        let plain = |dim: &usize| (*dim, 1);
        let strips =
            self.tiles.iter().copied().chain(self.blocks().map(|block| (block.dim, block.count)));
        self.outer.iter().map(plain).chain(strips).chain(self.inner.iter().map(plain))
    }

    /// Whether it is well formed, and gives each of these dimensions one loop or one set of lanes.
    pub fn orders(&self, dims: &[usize]) -> bool {
        let placed = self
            .outer
            .iter()
            .chain(&self.inner)
            .copied()
            .chain(self.blocks().map(|block| block.dim));
        placed.sorted().eq(dims.iter().copied())
            && self.loops().all(|(dim, step)| dims.contains(&dim) && step > 0)
            && self.blocks().all(|block| block.width > 0 && block.count % block.width == 0)
    }

    pub fn is_source_order(&self) -> bool {
        !self.has_lanes()
            && !self.cut
            && !self.interior
            && self.tiles.is_empty()
            && self.outer.iter().chain(&self.inner).is_sorted()
    }

    pub fn tile(&self, dim: usize) -> Option<i64> {
        self.tiles.iter().find(|(tiled, _)| *tiled == dim).map(|(_, size)| *size)
    }

    /// The range of a dependence along the index of the loop over `dim`.
    fn range(&self, distance: &Distance, dim: usize) -> (i64, i64) {
        let (low, high) = distance.along(dim);
        let skewing = self
            .skewed()
            .filter(|_| self.inner.last() == Some(&dim))
            .map_or((0, 0), |block| distance.along(block.dim));
        (low + self.skew * skewing.0, high + self.skew * skewing.1)
    }

    pub fn respects(&self, distance: &Distance) -> bool {
        let strips =
            self.tiles.iter().map(|(dim, _)| *dim).chain(self.blocks().map(|block| block.dim));
        let loops = (self.outer.iter().map(|dim| (distance.along(*dim), true)))
            .chain(strips.map(|dim| (distance.along(dim), false)))
            .chain(self.inner.iter().map(|dim| (self.range(distance, *dim), true)));
        let mut plain = self
            .outer
            .iter()
            .chain(&self.inner)
            .copied()
            .chain(self.unrolled.map(|block| block.dim));
        if !distance.ordered {
            // LLVM's own vectoriser does better wherever the lanes need no skew.
            return self.vector.is_none()
                || distance.is_combined && self.skew != 0
                || plain.any(|dim| !distance.may_be_zero(dim));
        }
        for ((low, _), fixes) in loops {
            if low < 0 || low > 0 && fixes {
                return low > 0;
            }
        }
        // Each statement runs for all lanes before the next does.
        let across =
            |block: Option<Block>| block.map_or((0, 0), |block| distance.ranges[block.dim]);
        match distance.lexical {
            Ordering::Less => true,
            Ordering::Equal => across(self.unrolled).0 > 0 || across(self.vector) == (0, 0),
            Ordering::Greater => false,
        }
    }

    /// The dependences that the innermost loop may carry.
    pub fn carried<'d>(&self, distances: &'d [Distance]) -> impl Iterator<Item = &'d Distance> {
        distances.iter().filter(|distance| {
            let Some((last, around)) = self.inner.split_last() else { return false };
            self.range(distance, *last) != (0, 0)
                && self.outer.iter().chain(around).all(|dim| distance.may_be_zero(*dim))
        })
    }
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let loops = |dims: &[usize]| {
            (!dims.is_empty()).then(|| format!("loops {}", dims.iter().format(" ")))
        };
        let tiles = self.tiles.iter().map(|(dim, size)| Some(format!("tile {dim} by {size}")));
        let flags = [
            (self.packs, "pack"),
            (self.cut, "split"),
            (self.interior, "separate borders"),
            (self.threads.is_some(), "threads"),
            (self.stretches, "stretch"),
        ];
        let steps = [loops(&self.outer)].into_iter().chain(tiles).chain([
            self.vector.map(|block| {
                format!(
                    "vectorise {} as {} x {}",
                    block.dim,
                    block.count / block.width,
                    block.width
                )
            }),
            self.unrolled.map(|block| format!("unroll and jam {} by {}", block.dim, block.count)),
            (self.skew != 0).then(|| format!("skew by {}", self.skew)),
            loops(&self.inner),
        ]);
        let steps = steps.chain(flags.map(|(is_set, name)| is_set.then(|| name.to_owned())));
        write!(f, "{}", steps.flatten().pad_using(1, |_| "once".to_owned()).format(", "))
    }
}

/// Every order with one dimension moved innermost, or two, with and without tiles.
fn plain_recipes(nest: &Nest, target: &Target) -> Vec<Recipe> {
    let mut recipes = vec![Recipe::plain(nest.free.clone())];
    for inner in nest.free.iter().copied().permutations(nest.free.len().min(2)) {
        let outer = nest.free.iter().copied().filter(|dim| !inner.contains(dim)).collect_vec();
        recipes.push(Recipe::plain([outer.clone(), inner.clone()].concat()));
        if let ([across, along], true) = (&inner[..], nest.allows.tiles) {
            // Square tiles serve an array that is walked against its layout, and long ones a reused row.
            let (side, row) =
                (target.square_tile(nest.widest_bits()), target.row_tile(nest.widest_bits()));
            for tiles in [vec![(*across, side), (*along, side)], vec![(*along, row)]] {
                recipes.push(Recipe {
                    outer: outer.clone(),
                    tiles,
                    inner: inner.clone(),
                    ..Recipe::default()
                });
            }
        }
    }
    recipes
}

/// Every choice of a vector dimension, an unrolled one, and their counts.
fn block_recipes(nest: &Nest, volume: &Volume, target: &Target) -> Vec<Recipe> {
    let width = nest.lanes_in(target.vector_bits);
    let writes = nest
        .references()
        .filter(|reference| reference.writes && reference.home != Home::Register)
        .collect_vec();
    let usable = nest
        .free
        .iter()
        .copied()
        .filter(|dim| volume.extents[*dim] > 1.0)
        .map(Some)
        .chain([None])
        .collect_vec();
    let mut recipes = vec![];
    for (vector, unrolled) in usable
        .iter()
        .copied()
        .cartesian_product(usable.iter().copied())
        .filter(|(vector, unrolled)| vector != unrolled)
    {
        let rest = nest
            .free
            .iter()
            .copied()
            .filter(|dim| Some(*dim) != vector && Some(*dim) != unrolled)
            .collect_vec();
        let accumulating = rest
            .iter()
            .copied()
            .filter(|dim| writes.iter().all(|write| !write.moves_with(*dim)))
            .collect_vec();

        let inners =
            [accumulating].into_iter().chain(rest.last().map(|last| vec![*last])).chain([vec![]]);
        for inner in inners
            .unique()
            .filter(|inner| vector.is_some() && width > 1 || vector.is_none() && !inner.is_empty())
        {
            let outer = rest.iter().copied().filter(|dim| !inner.contains(dim)).collect_vec();
            let vectors: &[i64] = if vector.is_some() { &[1, 2, 3, 4] } else { &[1] };
            let copies: &[i64] = if unrolled.is_some() { &[2, 3, 4, 6, 8] } else { &[1] };
            for (vectors, count) in vectors
                .iter()
                .cartesian_product(copies)
                .filter(|(vectors, count)| *vectors * *count <= target.vector_registers.into())
            {
                let mut recipe = Recipe {
                    outer: outer.clone(),
                    unrolled: unrolled.map(|dim| Block { dim, count: *count, width: 1 }),
                    vector: vector.map(|dim| Block { dim, count: vectors * width, width }),
                    inner: inner.clone(),
                    ..Recipe::default()
                };
                match (vector, unrolled, &inner[..]) {
                    (None, Some(rows), [along]) => recipe.skew = skew(nest, &outer, rows, *along),
                    (Some(rows), None, [along]) if *vectors == 1 => {
                        let skew = skew(nest, &outer, rows, *along);
                        recipes.extend((skew > 0).then(|| Recipe { skew, ..recipe.clone() }));
                    }
                    _ => {}
                }
                recipes.extend(with_cache_tiles(&recipe, nest, volume, target));
                recipes.push(recipe);
            }
        }
    }
    recipes
}

/// The skew that keeps each of the `rows` so far behind the one above that it needs nothing from the same step of
/// the loop `along` them. In a vector, such lanes hold an anti-diagonal.
fn skew(nest: &Nest, outer: &[usize], rows: usize, along: usize) -> i64 {
    let fixed = || outer.iter().copied();
    let crossing = nest
        .distances
        .iter()
        .filter(|distance| distance.ordered && distance.is_carried_by(rows, fixed()));
    let is_recurrence =
        nest.distances.iter().any(|distance| distance.is_carried_by(along, fixed().chain([rows])));
    crossing
        .map(|distance| i64::from(is_recurrence) - distance.ranges[along].0)
        .fold(0, i64::max)
        .min(8)
}

/// Tiles that keep the vector operand's panel in the first cache, and the other's block in the second.
fn with_cache_tiles(recipe: &Recipe, nest: &Nest, volume: &Volume, target: &Target) -> Vec<Recipe> {
    if let (Some(vector), Some(unrolled), []) = (recipe.vector, recipe.unrolled, &recipe.inner[..])
    {
        let side = target.square_tile(nest.widest_bits());
        let fits = [vector, unrolled]
            .iter()
            .all(|block| side % block.count == 0 && !volume.is_tiled(block.dim));
        // Rows of a square tile would end before the hardware starts to fetch ahead.
        let tiled = |[first, second]: [Block; 2]| Recipe {
            tiles: vec![(first.dim, side), (second.dim, 8 * side)],
            ..recipe.clone()
        };
        return [[vector, unrolled], [unrolled, vector]]
            .into_iter()
            .filter(|_| fits)
            .map(tiled)
            .collect();
    }
    let (Some(vector), Some((depth, deeper))) = (recipe.vector, recipe.inner.split_first()) else {
        return vec![];
    };
    let needed = |(dim, size): &(usize, i64)| {
        let may_grow =
            volume.view.true_extent(*dim).is_none() && volume.extents[*dim] >= TYPICAL_REPEATS;
        volume.extents[*dim] > *size as f64
            || !volume.is_tiled(*dim) && (may_grow || *dim == vector.dim)
    };
    let Some(unrolled) = recipe.unrolled else {
        return vec![Recipe {
            tiles: [(*depth, 8)].into_iter().filter(needed).collect(),
            ..recipe.clone()
        }];
    };
    let references = nest.references();
    let panels = references
        .filter(|access| {
            access.moves_with(vector.dim)
                && access.moves_with(*depth)
                && !access.moves_with(unrolled.dim)
        })
        .count()
        .max(1);
    let bytes = f64::from(nest.widest_bits() / 8) * panels as f64;
    let below: f64 = deeper.iter().map(|dim| volume.extents[*dim]).product();
    let steps =
        (target.caches[0] / 2.0 / (vector.count as f64 * bytes)).max(target.caches[0] / 128.0);
    let multiple = |room: f64, of: i64| (room / (steps * bytes) / of as f64).max(2.0) as i64 * of;
    // Threads share out the tiles of the unrolled loop, or else of the vectorised one, and need
    // enough of them to end together.
    let share = target.caches[1] / if nest.allows.threads { 8.0 } else { 2.0 };
    let rows = (unrolled.dim, multiple(share, unrolled.count));
    let room =
        if nest.allows.threads && !needed(&rows) { 2.0 * share } else { target.caches[2] / 2.0 };
    let tiles = [
        (vector.dim, multiple(room, vector.count)),
        (*depth, (steps / below).max(1.0) as i64),
        rows,
    ];
    let tiled = Recipe { tiles: tiles.into_iter().filter(needed).collect(), ..recipe.clone() };
    let packed = target.can_map_memory.then(|| Recipe { packs: true, ..tiled.clone() });
    packed.into_iter().chain([tiled]).collect()
}

/// The recipes for a perfect nest, legal or not. The first is the source's order.
pub fn recipes(nest: &Nest, volume: &Volume, target: &Target) -> Vec<Recipe> {
    let mut all = plain_recipes(nest, target);
    let meets_border = |recipe: &&Recipe| {
        recipe.inner.last().is_some_and(|last| nest.meets_border_along(*last))
            && recipe.carried(&nest.distances).next().is_none()
    };
    let with_borders_apart = all.iter().filter(|_| nest.allows.interior).filter(meets_border);
    let with_borders_apart =
        with_borders_apart.map(|recipe| Recipe { interior: true, ..recipe.clone() }).collect_vec();
    all.extend(nest.allows.cut.then(|| Recipe { cut: true, ..all[0].clone() }));
    all.extend(with_borders_apart);
    if nest.allows.blocks {
        all.extend(block_recipes(nest, volume, target));
    }
    all
}
