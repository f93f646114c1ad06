//! Turns a recipe into the nodes of a plan.

use super::model::Kernel;
use super::nest::{Packed, has};
use super::problem::{Piece, Problem};
use super::recipe::{Block, Recipe};
use super::volume::Axis;
use crate::isl::{self, Linear, Set};
use crate::transform::{Indices, Lane, Node, Pack, Part, Strip};
use itertools::Itertools;

/// About the least length of a tile that stretches. Threads with shorter ones would share too many cache lines.
const SHORTEST_STRETCH: i64 = 32;

/// `None` where the shape of the domain does not suit the recipe's lanes.
pub fn build(problem: &Problem<'_>, kernel: &Kernel) -> isl::Result<Option<Node>> {
    let (mut problem, recipe) = (problem.clone(), &kernel.recipe);
    let mut tiles =
        recipe.tiles.iter().map(|(dim, size)| (*dim, problem.new_strip(*size))).collect_vec();
    if let Some((dim, strip)) = tiles.first_mut().filter(|_| recipe.stretches) {
        let lanes = recipe.blocks().find(|block| block.dim == *dim).map_or(1, |block| block.count);
        (strip.size, strip.stretches) = ((SHORTEST_STRETCH / lanes).max(1) * lanes, true);
    }
    let lanes = recipe
        .unrolled
        .into_iter()
        .chain(recipe.vector)
        .map(|block| lane(&mut problem, block, recipe))
        .collect_vec();
    let builder = Builder { problem: &problem, recipe, tiles, lanes };
    let Some(mut node) = (if recipe.has_lanes() {
        builder.block(kernel.has_plain_edges())?
    } else {
        Some(builder.plain())
    }) else {
        return Ok(None);
    };
    // A loop that stores to one row after another was priced as scalar code, so LLVM is told to leave it so. In
    // vectors, it would have to extract each lane to store it.
    if recipe.vector.is_none()
        && recipe.inner.last().is_some_and(|last| kernel.nest.scatters_along(*last))
    {
        node = node.with_all_loops(&|inner| inner.scalar = true);
    }
    let mut packs = kernel.nest.packed(recipe);
    let loops = recipe
        .outer
        .iter()
        .map(|dim| (*dim, None))
        .chain(builder.tiles.iter().map(|(dim, strip)| (*dim, Some(strip.clone()))));
    for (position, (dim, strip)) in loops.enumerate().collect_vec().into_iter().rev() {
        // A pack goes outside every tile loop that its value does not depend on.
        for packed in packs.extract_if(.., |packed| strip.is_none() || has(packed.dims, dim)) {
            node = builder.pack(packed, node);
        }
        node =
            node.inside(builder.indices(dim), strip).on_threads(recipe.threads == Some(position));
    }
    Ok(Some(packs.into_iter().fold(node, |node, packed| builder.pack(packed, node))))
}

fn lane(problem: &mut Problem<'_>, block: Block, recipe: &Recipe) -> Lane {
    let view = problem.pieces[0].view.clone();
    let mut direction = view.direction(block.dim);
    for (step, behind) in direction
        .iter_mut()
        .zip(recipe.inner.last().into_iter().flat_map(|last| view.direction(*last)))
    {
        *step -= recipe.skew * behind;
    }
    let width = recipe.vector.filter(|vector| vector.dim == block.dim).map(|vector| vector.width);
    Lane {
        strip: problem.new_strip(block.count),
        index: problem.indices(&problem.source_axis(block.dim)),
        direction,
        width,
    }
}

struct Builder<'a> {
    problem: &'a Problem<'a>,
    recipe: &'a Recipe,
    tiles: Vec<(usize, Strip)>,
    lanes: Vec<Lane>,
}

impl Problem<'_> {
    /// The pieces of a perfect nest, once all its loops are around them.
    pub fn statements(&self) -> Node {
        Node::sequence(
            self.pieces
                .iter()
                .map(|piece| Part::whole(self.scop, [piece.id], Node::Statement(piece.id))),
        )
    }

    /// The first piece's instances at which no piece of a perfect nest meets a border.
    fn interior(&self) -> Set {
        let name = self.scop.ctx.id(&self.scop[self.pieces[0].id].name);
        let own = self.pieces.iter().map(|piece| piece.view.regular.set_tuple_id(&name));
        own.fold(self.pieces[0].instances.space().universe(), |all, more| all.intersect(&more))
    }

    /// The instances of every piece that lie in `set`, which is a set of the first piece's.
    fn part(&self, set: &Set, body: Node) -> Part {
        Part {
            instances: self
                .pieces
                .iter()
                .map(|piece| (piece.id, self.of_piece(set, piece)))
                .collect(),
            body,
        }
    }

    /// For a loop over `dim` that keeps reading an element which it also writes: a function that is zero in the
    /// iteration that writes it, and grows with the loop. For `for j: a[j] += a[k]`, that is `j - k`.
    pub fn cut(&self, dim: usize) -> Option<Linear> {
        let references = self.references().collect_vec();
        let pairs = references.iter().cartesian_product(&references);
        let meeting = pairs.filter(|(read, write)| {
            write.writes
                && !read.writes
                && read.array == write.array
                && !read.moves_with(dim)
                && read.irregular == 0
        });
        let gaps = meeting.filter_map(|(read, write)| {
            let (own, other) = write
                .subscripts
                .iter()
                .zip(&read.subscripts)
                .find(|(own, _)| own.dims[dim].abs() == 1)?;
            Some(own.plus(-1, other).scaled(own.dims[dim]))
        });
        gaps.dedup().exactly_one().ok()
    }

    /// Whether the innermost loop, over `dim`, carries nothing once it is cut.
    pub fn cut_frees(&self, dim: usize) -> isl::Result<bool> {
        let Some(cut) = self.cut(dim).filter(|_| self.pieces[0].free.last() == Some(&dim)) else {
            return Ok(false);
        };
        let mut inner = self.clone();
        for outer in self.pieces[0].free.iter().filter(|outer| **outer != dim) {
            let axis = self.source_axis(*outer);
            inner = inner.iteration(&axis, &self.indices(&axis))?;
        }
        for side in self.sides(&cut) {
            let part = self.part(&side, self.statements()).instances;
            let narrowed = |piece: &Piece| piece.part(piece.instances.intersect(&part[&piece.id]));
            if !inner
                .split(inner.pieces.iter().map(narrowed).enumerate().collect())?
                .is_parallel(&self.indices(&self.source_axis(dim)))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The instances before a [cut](Self::cut), at it, and after it.
    pub fn sides(&self, cut: &Linear) -> [Set; 3] {
        let gap = self.function(&self.pieces[0], cut);
        let zero = self.function(&self.pieces[0], &cut.scaled(0));
        [gap.lt(&zero), gap.eq(&zero), gap.gt(&zero)]
    }
}

impl Builder<'_> {
    /// The index of the loop over `dim`.
    fn form(&self, dim: usize) -> Linear {
        let view = &self.problem.pieces[0].view;
        let skewing = self.recipe.skewed().filter(|_| self.recipe.inner.last() == Some(&dim));
        skewing.map_or(view.unit(dim), |block| {
            view.unit(dim).plus(self.recipe.skew, &view.unit(block.dim))
        })
    }

    fn indices(&self, dim: usize) -> Indices {
        self.problem.indices(
            &self.problem.pieces.iter().map(|piece| (piece.id, self.form(dim))).collect::<Axis>(),
        )
    }

    fn nest(&self, dims: &[usize], body: Node) -> Node {
        dims.iter().rev().fold(body, |body, dim| body.inside(self.indices(*dim), None))
    }

    /// Whether a bound, such as 0 or the end of a tile, only falls between two of the block's strips.
    fn is_between_strips(&self, bound: &Linear, block: Block) -> bool {
        let view = &self.problem.pieces[0].view;
        let index = view.over_counters(&view.unit(block.dim));
        let is_multiple = |name: &String| {
            self.tiles
                .iter()
                .any(|(_, tile)| tile.variable == *name && tile.size % block.count == 0)
        };
        let fits = |(sign, past): (i64, i64)| {
            bound.dims == index.scaled(sign).dims && (bound.constant + past) % block.count == 0
        };
        [(1, 0), (-1, 1)].into_iter().any(fits) && bound.parameters.keys().all(is_multiple)
    }

    fn plain(&self) -> Node {
        let (problem, inner) = (self.problem, &self.recipe.inner);
        if let Some((last, around)) = inner.split_last().filter(|_| self.recipe.interior) {
            let (interior, along) =
                (problem.interior(), || self.nest(&[*last], problem.statements()));
            let interior = interior.gist(&problem.pieces[0].instances);
            let parts = vec![
                problem.part(&interior, along()),
                problem.part(&interior.complement().coalesce(), along().cold()),
            ];
            return self.nest(around, Node::Sequence(parts));
        }
        let cut = inner
            .split_last()
            .filter(|_| self.recipe.cut)
            .and_then(|(last, around)| Some((problem.cut(*last)?, last, around)));
        let Some((cut, last, around)) = cut else { return self.nest(inner, problem.statements()) };
        self.nest(
            around,
            Node::Sequence(
                problem
                    .sides(&cut)
                    .map(|side| problem.part(&side, self.nest(&[*last], problem.statements())))
                    .into(),
            ),
        )
    }

    /// The loops over the block's strips, and inside them the block itself. Instances that its lanes cannot run
    /// together, at a border or on the slope of a triangle, get loops of their own.
    fn block(&self, plain_edges: bool) -> isl::Result<Option<Node>> {
        let (problem, recipe, ctx) = (self.problem, self.recipe, &self.problem.scop.ctx);
        let first = &problem.pieces[0];
        let strips =
            self.tiles.iter().map(|(dim, strip)| strip.holds(ctx, &self.indices(*dim)[&first.id]));
        let strips = strips
            .chain(self.lanes.iter().map(|lane| lane.strip.holds(ctx, &lane.index[&first.id])));
        let all = strips.fold(first.instances.clone(), |all, strip| all.intersect(&strip));
        let regular = all.intersect(&problem.interior());
        let is_regular = all.is_subset(&regular)?;
        let Some(bounds) = regular.without_parameter_conditions()?.convex_bounds()? else {
            return Ok(None);
        };
        // Lanes share their inner loops, but a bound such as `k <= i`, with lanes along `i`, gives each lane
        // another range of `k`. `steady` is where such bounds hold for all lanes. If they limit only the first
        // inner loop, the rest is a *ramp*, which runs `before` or after the steady part.
        let view = &first.view;
        let moves = |bound: &Linear, dim: &usize| bound.along(&view.direction(*dim)) != 0;
        let (mut steady, mut before, mut is_ramp) = (regular.clone(), all.space().empty(), true);
        let (mut has_ramp, mut cuts_vectors) = (false, false);
        let is_inner = |bound: &Linear| recipe.inner.iter().any(|dim| moves(bound, dim));
        // Some bounds hold for all of a block's lanes or for none.
        let is_strip = |bound: &Linear| {
            self.lanes.iter().any(|lane| bound.parameters.contains_key(&lane.strip.variable))
                || recipe.blocks().any(|block| self.is_between_strips(bound, block))
        };
        for bound in bounds
            .iter()
            .filter(|bound| is_inner(&bound.function) || plain_edges && !is_strip(&bound.function))
        {
            let slopes = self
                .lanes
                .iter()
                .map(|lane| (lane, bound.function.along(&lane.direction)))
                .filter(|(_, slope)| *slope != 0)
                .collect_vec();
            if slopes.is_empty() {
                continue;
            }
            if bound.is_equality {
                return Ok(None);
            }
            cuts_vectors |= slopes.iter().any(|(lane, _)| lane.width.is_some());
            let worst = slopes.into_iter().fold(
                bound.function.to_pw_aff(ctx, &all.space()),
                |value, (lane, slope)| {
                    let number = lane.strip.offset(ctx, &lane.index[&first.id]);
                    value
                        .sub(&number.scale(&ctx.val(slope)))
                        .add_constant(&ctx.val((slope * (lane.strip.size - 1)).min(0)))
                },
            );
            has_ramp = true;
            is_ramp &= is_inner(&bound.function)
                && !recipe.inner[1..].iter().any(|dim| moves(&bound.function, dim));
            steady = steady.intersect(&worst.nonnegative());
            if is_ramp && bound.function.along(&view.direction(recipe.inner[0])) > 0 {
                before = before.union(&all.subtract(&worst.nonnegative()));
            }
        }
        if steady.is_empty()? {
            return Ok(None);
        }
        let lanes = self.nest(&recipe.inner, problem.statements()).in_lanes(self.lanes.clone());
        let rest = || {
            // Where only the rows of a block differ, each can still run as vectors.
            if let ([rows, vector], true) =
                (&self.lanes[..], is_regular && is_ramp && !cuts_vectors)
            {
                let row = problem.statements().in_lanes(vec![vector.clone()]);
                return self.nest(&recipe.inner, row.inside(rows.index.clone(), None));
            }
            let unrolled = self
                .lanes
                .iter()
                .rev()
                .fold(problem.statements(), |body, lane| body.inside(lane.index.clone(), None));
            self.nest(&recipe.inner, unrolled).cold()
        };
        let body = if is_regular && !has_ramp {
            lanes
        } else if is_regular && is_ramp {
            let after = all.subtract(&steady).subtract(&before).coalesce();
            Node::Sequence(vec![
                problem.part(&before.coalesce(), rest()),
                problem.part(&steady, lanes),
                problem.part(&after, rest()),
            ])
        } else {
            // A block that touches a border runs as plain loops altogether.
            let universe = all.space().universe();
            let fixed = universe.map_by(
                &(0..first.extents.len())
                    .filter(|dim| !first.free.contains(dim) || recipe.outer.contains(dim))
                    .map(|dim| self.indices(dim)[&first.id].clone())
                    .collect_vec(),
            );
            let border = all
                .subtract(&steady)
                .apply(&fixed)
                .apply(&fixed.reverse())
                .remove_divs()
                .coalesce();
            if all.is_subset(&border)? {
                return Ok(None);
            }
            Node::Sequence(vec![
                problem.part(&border.complement(), lanes),
                problem.part(&border, rest()),
            ])
        };
        let threads = recipe.threads == Some(recipe.outer.len() + recipe.tiles.len());
        Ok(Some(
            self.lanes
                .iter()
                .fold(body, |body, lane| body.inside(lane.index.clone(), Some(lane.strip.clone())))
                .on_threads(threads),
        ))
    }

    fn pack(&self, packed: Packed, body: Node) -> Node {
        let (problem, recipe) = (self.problem, self.recipe);
        let piece = &problem.pieces[packed.member];
        let (id, view) = (piece.id, &piece.view);
        let own = |dim: usize| Indices::from([(id, problem.function(piece, &view.unit(dim)))]);
        let blocked =
            if packed.is_panel { recipe.vector } else { recipe.unrolled }.map(|block| block.dim);
        let inside = piece.free.iter().copied().filter(|dim| !recipe.outer.contains(dim));
        let (dims, unused): (Vec<usize>, Vec<usize>) =
            inside.partition(|dim| has(packed.dims, *dim));
        let dims = dims.into_iter().sorted_by_key(|dim| Some(*dim) != blocked).collect_vec();
        let relative = |dim: &usize| {
            let tile = self
                .tiles
                .iter()
                .find(|(tiled, _)| tiled == dim)
                .map(|(_, strip)| strip.offset_of(&view.unit(*dim)));
            let around =
                piece.tile_offsets[*dim].clone().filter(|form| form.dims == view.unit(*dim).dims);
            problem.function(piece, &tile.or(around).unwrap_or(view.unit(*dim)))
        };
        let panel = self
            .lanes
            .last()
            .filter(|_| packed.is_panel)
            .map(|lane| Lane { index: own(dims[0]), ..lane.clone() });
        let around = |dims: &[usize], body: Node| {
            dims.iter().rev().fold(body, |body, dim| body.inside(own(*dim), None))
        };
        // The source is read in its own order, as far as lanes allow.
        let order = problem.in_memory_order(piece, packed.value, &dims);
        let bounds = piece.instances.pieces().into_iter().flatten();
        let bounds = bounds.filter_map(|part| part.constraints().ok()?).flatten().collect_vec();
        let is_slanted = |dim: usize| {
            bounds.iter().any(|bound| {
                let moves = |own: &&usize| bound.function.along(&view.direction(**own)) != 0;
                moves(&&dim) && piece.free.iter().filter(moves).count() > 1
            })
        };
        let fill = match &panel {
            None => around(&order, Node::Statement(id)),
            Some(lane) => {
                let at = order.iter().position(|dim| *dim == dims[0]).unwrap_or(0);
                // All lanes must run the same inner iterations. In a triangle they would not, so such a loop goes
                // outside the lanes.
                let (inside, outside): (Vec<usize>, Vec<usize>) =
                    order.iter().filter(|dim| **dim != dims[0]).partition(|dim| {
                        order[at..].contains(dim) && !(is_slanted(**dim) && is_slanted(dims[0]))
                    });
                let lanes = around(&inside, Node::Statement(id)).in_lanes(vec![lane.clone()]);
                around(&outside, lanes.inside(lane.index.clone(), Some(lane.strip.clone())))
            }
        };
        let unused = unused.iter().map(|dim| problem.function(piece, &view.unit(*dim))).collect();
        Node::Pack(Box::new(Pack {
            statement: id,
            value: packed.value,
            axes: dims.iter().map(relative).collect(),
            unused,
            panel,
            fill,
            body,
            otherwise: None,
        }))
    }
}
