//! What is still to be ordered below some loops: instances, and the dependences among them.

use super::view::{Home, Reference};
use super::volume::{Axis, Scope, Volume};
use crate::isl::{self, Dim, Linear, Map, PwAff, Set};
use crate::scop::{Base, Scop, StatementId};
use crate::transform::{Indices, Instances, Plan, Strip};
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeMap;

/// Some instances of one statement.
#[derive(Clone)]
pub struct Piece {
    pub instances: Set,
    /// Whether its statement has other instances below the same loops.
    is_split: bool,
    /// For a dimension that a loop around has tiled: the position in the tile, such as `i - t1` in the tile that
    /// starts at `t1`.
    pub tile_offsets: Vec<Option<Linear>>,
    /// How many instances they are, at the workload of the search.
    pub volume: Volume,
}

impl std::ops::Deref for Piece {
    type Target = Volume;
    fn deref(&self) -> &Volume {
        &self.volume
    }
}

/// The dependences from one piece to another.
#[derive(Clone)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub pairs: Map,
    /// False for the steps of a reduction.
    pub ordered: bool,
}

#[derive(Clone)]
pub struct Problem<'a> {
    pub scop: &'a Scop,
    /// In source order.
    pub pieces: Vec<Piece>,
    pub edges: Vec<Edge>,
    /// The levels of cache whose misses a loop around has already accounted for.
    pub settled: [bool; 3],
    /// How many loops over strips lie around. Their origins are named `t1`, `t2`, …, so this gives the next name.
    pub strips: usize,
    /// The parameters for which each of those origins is a multiple of its strip's size, as in `t1 % 48 == 0`.
    pub aligned: Set,
    /// Loops that may be freely permuted, if they are known.
    pub band: Vec<Axis>,
    /// Whether recipes are limited to plain loops here, since tiles and register blocks would not repay their
    /// build time. An example is what is left of a tile once its bulk is split off.
    pub is_remainder: bool,
    /// Whether a buffer of private copies may have one dimension that no tile bounds, and so be as long as a row.
    pub may_expand: bool,
    /// The most instances that any statement of the whole SCoP has.
    pub heaviest: f64,
    /// Whether a loop here may go to threads.
    pub may_thread: bool,
}

impl Piece {
    /// A piece for some of its instances.
    pub fn part(&self, instances: Set) -> Piece {
        Piece { instances, is_split: true, ..self.clone() }
    }
}

impl<'a> Problem<'a> {
    /// The whole SCoP, at the workload of `scope`.
    pub fn new(plan: &'a Plan, scope: &Scope, may_thread: bool) -> Self {
        let scop = plan.scop();
        let piece = |volume: &Volume| Piece {
            instances: scop[volume.id].domain.clone(),
            is_split: false,
            tile_offsets: vec![None; volume.extents.len()],
            volume: volume.clone(),
        };
        let mut merged = BTreeMap::<_, Map>::new();
        for dependence in plan.dependences() {
            let entry =
                merged.entry((dependence.source.0, dependence.sink.0, dependence.fixes_order()));
            entry
                .and_modify(|all| *all = all.union(&dependence.pairs).coalesce())
                .or_insert_with(|| dependence.pairs.clone());
        }
        let edges = merged
            .into_iter()
            .map(|((from, to, ordered), pairs)| Edge { from, to, pairs, ordered })
            .collect();
        Problem {
            scop,
            pieces: scope.volumes.iter().map(piece).collect(),
            heaviest: scope.volumes.iter().map(Volume::count).fold(0.0, f64::max),
            edges,
            settled: scope.settled,
            strips: 0,
            aligned: scop.ctx.everything(),
            band: vec![],
            is_remainder: false,
            may_expand: false,
            may_thread,
        }
    }

    /// What the model needs to know of it. The search takes every condition to hold.
    pub fn scope(&self) -> Scope {
        Scope {
            volumes: self.pieces.iter().map(|piece| piece.volume.clone()).collect(),
            folded: 0,
            settled: self.settled,
            rate: 1.0,
        }
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> + Clone {
        self.pieces.iter().flat_map(|piece| &piece.view.references)
    }

    pub fn hottest(&self) -> &Piece {
        self.pieces
            .iter()
            .max_by(|first, second| first.work().total_cmp(&second.work()))
            .expect("a problem has pieces")
    }

    /// Whether it is too small a part of the SCoP's work to be worth the build time of a block.
    pub fn is_light(&self) -> bool {
        self.hottest().count() * 8.0 < self.heaviest
    }

    /// A set of another piece's instances, as one of this piece's. The two are in the same loops.
    pub fn of_piece(&self, set: &Set, piece: &Piece) -> Set {
        set.set_tuple_id(&self.scop.ctx.id(&self.scop[piece.id].name))
    }

    /// Whether all pieces have the same instances, which lanes need.
    pub fn has_one_domain(&self) -> isl::Result<bool> {
        let sets = self.pieces.iter().map(|piece| piece.instances.reset_tuple_id());
        sets.tuple_windows()
            .map(|(first, second)| first.is_equal(&second))
            .fold_ok(true, |all, equal| all && equal)
    }

    /// What picks these pieces out of a problem that they are part of.
    pub fn filter(&self) -> Instances {
        let own = |piece: &Piece| {
            if piece.is_split {
                piece.instances.clone()
            } else {
                piece.instances.space().universe()
            }
        };
        let all = self.pieces.iter().map(|piece| (piece.id, own(piece))).into_grouping_map();
        all.reduce(|all, _, more| all.union(&more)).into_iter().collect()
    }

    /// A function of a piece's natural dimensions, as one of its instances.
    pub fn function(&self, piece: &Piece, form: &Linear) -> PwAff {
        piece.view.function(self.scop, piece.id, form)
    }

    pub fn indices(&self, axis: &Axis) -> Indices {
        self.pieces.iter().map(|piece| (piece.id, self.function(piece, &axis[&piece.id]))).collect()
    }

    /// The natural dimension `dim` of every piece.
    pub fn source_axis(&self, dim: usize) -> Axis {
        self.pieces.iter().map(|piece| (piece.id, piece.view.unit(dim))).collect()
    }

    /// The axis, shifted so that its tiles start where the hottest piece's register blocks do. Otherwise
    /// each tile would have a masked block at both ends.
    pub fn in_step_with_lanes(&self, axis: &Axis) -> Axis {
        let own = &axis[&self.hottest().id];
        let Ok(factor @ (1 | -1)) = own.dims.iter().filter(|factor| **factor != 0).exactly_one()
        else {
            return axis.clone();
        };
        let shifted = |form: &Linear| {
            let dims = vec![0; form.dims.len()];
            let constant = own.constant + i64::from(*factor < 0);
            form.plus(-1, &Linear { dims, constant, parameters: own.parameters.clone() })
        };
        axis.iter().map(|(id, form)| (*id, shifted(form))).collect()
    }

    /// The free dimensions that belong to source loops around all pieces.
    pub fn common_dims(&self) -> Vec<usize> {
        let first = &self.scop[self.pieces[0].id];
        let shared = self
            .pieces
            .iter()
            .map(|piece| self.scop[piece.id].shared_depth(first))
            .min()
            .unwrap_or(0);
        (0..shared).filter(|dim| self.pieces.iter().all(|piece| piece.free.contains(dim))).collect()
    }

    /// Whether all pieces sit in the same loops, which are all that is free.
    pub fn is_perfect(&self) -> bool {
        let first = &self.pieces[0];
        let alike = |piece: &Piece| {
            self.scop[piece.id].loops == self.scop[first.id].loops && piece.free == first.free
        };
        self.pieces.iter().all(alike) && self.pieces.iter().map(|piece| piece.id).all_unique()
    }

    /// The least and the greatest distance of an edge along an axis, where they are bounded.
    pub fn distance(
        &self,
        edge: &Edge,
        indices: &Indices,
    ) -> isl::Result<(Option<i64>, Option<i64>)> {
        let [from, to] = [edge.from, edge.to].map(|end| indices[&self.pieces[end].id].to_map());
        let distances = edge.pairs.apply_domain(&from).apply_range(&to).deltas().coalesce();
        Ok((distances.dim_min_val(0).to_i64()?, distances.dim_max_val(0).to_i64()?))
    }

    fn some_edge(
        &self,
        indices: &Indices,
        all: bool,
        relation: fn(&PwAff, &PwAff) -> Map,
    ) -> isl::Result<bool> {
        for edge in self.edges.iter().filter(|edge| all || edge.ordered) {
            if !edge.pairs.is_disjoint(&relation(
                &indices[&self.pieces[edge.from].id],
                &indices[&self.pieces[edge.to].id],
            ))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a loop over the axis may go outermost.
    pub fn allows(&self, indices: &Indices) -> isl::Result<bool> {
        Ok(!self.some_edge(indices, false, PwAff::gt_map)?)
    }

    /// Whether no dependence runs backwards along the axis, not even between the steps of a reduction.
    pub fn runs_forwards(&self, indices: &Indices) -> isl::Result<bool> {
        Ok(!self.some_edge(indices, true, PwAff::gt_map)?)
    }

    pub fn is_parallel(&self, indices: &Indices) -> isl::Result<bool> {
        Ok(!self.some_edge(indices, true, PwAff::lt_map)? && self.runs_forwards(indices)?)
    }

    pub fn can_use_threads(&self) -> bool {
        self.may_thread && self.pieces.iter().all(|piece| !self.scop.orders_errno(piece.id))
    }

    /// Keeps the edges that have pairs left.
    fn narrow_edges(&mut self, narrow: impl Fn(&Self, &Edge) -> Map) -> isl::Result<()> {
        for edge in std::mem::take(&mut self.edges) {
            let pairs = narrow(self, &edge);
            if !pairs.is_empty()? {
                self.edges.push(Edge { pairs, ..edge });
            }
        }
        Ok(())
    }

    /// One iteration of a loop over `axis`, which depends on at most one free dimension of each piece.
    pub fn iteration(&self, axis: &Axis, indices: &Indices) -> isl::Result<Self> {
        let mut inner = self.clone();
        inner.narrow_edges(|all, edge| {
            edge.pairs.intersect(
                &indices[&all.pieces[edge.from].id].eq_map(&indices[&all.pieces[edge.to].id]),
            )
        })?;
        for piece in &mut inner.pieces {
            piece.volume.enter_iteration(&axis[&piece.volume.id]);
        }
        Ok(inner)
    }

    /// One strip of a loop over `axis`.
    pub fn strip(&self, axis: &Axis, indices: &Indices, size: i64) -> isl::Result<(Self, Strip)> {
        let mut inner = self.clone();
        let strip = inner.new_strip(size);
        let origin = inner.aligned.parameter(&self.scop.ctx.id(&strip.variable));
        inner.aligned = origin.modulo(&self.scop.ctx.val(size)).neg().nonnegative();
        for piece in &mut inner.pieces {
            piece.instances =
                piece.instances.intersect(&strip.holds(&self.scop.ctx, &indices[&piece.id]));
            let form = &axis[&piece.id];
            if let Some(dim) = piece.leading(form) {
                piece.tile_offsets[dim] = Some(strip.offset_of(form));
            }
            piece.volume.enter_strip(form, size);
        }
        inner.narrow_to_pieces()?;
        Ok((inner, strip))
    }

    pub fn new_strip(&mut self, size: i64) -> Strip {
        self.strips += 1;
        Strip::new(format!("t{}", self.strips), size)
    }

    fn narrow_to_pieces(&mut self) -> isl::Result<()> {
        self.narrow_edges(|all, edge| {
            edge.pairs
                .intersect_domain(&all.pieces[edge.from].instances)
                .intersect_range(&all.pieces[edge.to].instances)
        })
    }

    /// The problem with other pieces, each a part of the old piece whose index comes with it.
    pub fn with_pieces(&self, pieces: Vec<(usize, Piece)>) -> Self {
        let from = |old: usize| pieces.iter().positions(move |(origin, _)| *origin == old);
        let edges =
            self.edges.iter().flat_map(|edge| {
                from(edge.from)
                    .cartesian_product(from(edge.to).collect_vec())
                    .map(|(from, to)| Edge { from, to, ..edge.clone() })
            });
        Problem {
            edges: edges.collect(),
            pieces: pieces.into_iter().map(|(_, piece)| piece).collect(),
            band: self.band.clone(),
            aligned: self.aligned.clone(),
            ..*self
        }
    }

    pub fn only(&self, chosen: &[usize]) -> Self {
        self.with_pieces(
            chosen.iter().sorted().map(|index| (*index, self.pieces[*index].clone())).collect(),
        )
    }

    /// Like [`Problem::with_pieces`], for pieces that are smaller than the old ones.
    pub fn split(&self, pieces: Vec<(usize, Piece)>) -> isl::Result<Self> {
        let mut split = self.with_pieces(pieces);
        split.narrow_to_pieces()?;
        Ok(split)
    }

    /// Whether separating the users of this private copy would need a buffer of unbounded size.
    fn needs_unbounded_buffer(&self, piece: &Piece, reference: &Reference) -> bool {
        let Base::Private { loops, .. } = &self.scop[reference.array].base else { return false };
        let unbounded = piece.free.iter().filter(|dim| {
            **dim < loops.len() && (!piece.is_tiled(**dim) || reference.home == Home::Register)
        });
        unbounded.count() > usize::from(self.may_expand && reference.home == Home::Buffer)
    }

    /// Whether two statements of one body use the same loaded value, as the real and imaginary parts of a complex
    /// sum do. They stay together until tiles let the cost model say whether to part them.
    fn share_work(&self, first: &Piece, second: &Piece) -> bool {
        let loads = |piece: &Piece| {
            let statement = &self.scop[piece.id];
            let in_memory =
                |access: usize| self.scop[statement.accesses[access].array].is_in_memory();
            statement
                .body
                .iter()
                .filter(move |operation| operation.access().is_some_and(in_memory))
                .map(|operation| operation.value)
        };
        self.scop[first.id].loops == self.scop[second.id].loops
            && loads(first).any(|value| loads(second).contains(&value))
    }

    pub fn shares_unbounded_buffer(&self) -> bool {
        self.pieces.iter().any(|piece| {
            piece.view.references.iter().any(|access| {
                access.home == Home::Buffer && self.needs_unbounded_buffer(piece, access)
            })
        })
    }

    /// The smallest groups of pieces that can run one after another, in an order that is legal and
    /// as close to the source's as can be.
    pub fn clusters(&self) -> Vec<Vec<usize>> {
        let mut graph: DiGraphMap<usize, ()> =
            self.edges.iter().map(|edge| (edge.from, edge.to)).collect();
        for (index, piece) in self.pieces.iter().enumerate() {
            graph.add_node(index);
            for buffer in piece
                .view
                .references
                .iter()
                .filter(|reference| self.needs_unbounded_buffer(piece, reference))
            {
                for other in self.pieces.iter().positions(|other| {
                    let mut references = other.view.references.iter();
                    references.clone().any(|access| access.array == buffer.array)
                        || self.share_work(piece, other)
                            && references.any(|access| self.needs_unbounded_buffer(other, access))
                }) {
                    graph.add_edge(index, other, ());
                    graph.add_edge(other, index, ());
                }
            }
        }
        let mut waiting = petgraph::algo::tarjan_scc(&graph)
            .into_iter()
            .map(|cluster| cluster.into_iter().sorted().collect_vec())
            .sorted()
            .collect_vec();
        let mut ordered = vec![];
        while let Some(ready) = waiting.iter().position(|cluster| {
            waiting.iter().all(|other| other == cluster || !self.feeds(other, cluster))
        }) {
            ordered.push(waiting.remove(ready));
        }
        ordered
    }

    pub fn feeds(&self, sources: &[usize], sinks: &[usize]) -> bool {
        self.edges.iter().any(|edge| sources.contains(&edge.from) && sinks.contains(&edge.to))
    }

    /// Loops around all pieces that may be freely permuted: the source's own where they will do.
    pub fn find_band(&self) -> isl::Result<Vec<Axis>> {
        let (hottest, mut band, mut own) = (self.hottest(), vec![], vec![]);
        for dim in self.common_dims() {
            let axis = self.source_axis(dim);
            if self.allows(&self.indices(&axis))? {
                band.push(axis);
                own.push(dim);
            }
        }
        if own.len() < hottest.free.len() {
            let is_new = |axis: &Axis| {
                hottest.leading(&axis[&hottest.id]).is_some_and(|dim| !own.contains(&dim))
            };
            for mut axis in self.scheduled_band()?.into_iter().filter(is_new) {
                // isl's scheduler may skew where no dependence needs it, and give `t + i` where `i` is legal too.
                for (source, dim) in band.iter().zip(&own) {
                    let factor = axis[&hottest.id].dims[*dim];
                    let less = |(id, form): (&StatementId, &Linear)| {
                        (*id, form.plus(-factor, &source[id]))
                    };
                    let simpler = axis.iter().map(less).collect();
                    if factor != 0 && self.allows(&self.indices(&simpler))? {
                        axis = simpler;
                    }
                }
                band.push(axis);
            }
        }
        Ok(band)
    }

    /// The outermost band that isl's scheduler finds.
    fn scheduled_band(&self) -> isl::Result<Vec<Axis>> {
        let named = |piece: &Piece| {
            piece
                .view
                .to_natural
                .set_tuple_id(Dim::Out, &self.scop.ctx.id(&self.scop[piece.id].name))
        };
        let natural = self.pieces.iter().map(named).collect_vec();
        let space = self.scop.context.space();
        let domain =
            self.pieces.iter().zip(&natural).fold(space.empty_union_set(), |all, (piece, map)| {
                all.union(&piece.instances.apply(map).to_union())
            });
        let edges = self.edges.iter().filter(|edge| edge.ordered).map(|edge| {
            edge.pairs.apply_domain(&natural[edge.from]).apply_range(&natural[edge.to])
        });
        let validity = edges
            .fold(space.empty_union_map(), |all, pairs| all.union(&pairs.remove_divs().to_union()));
        let band =
            isl::outermost_band(&self.scop.ctx, &domain, &validity, &space.empty_union_map())?;
        let mut axes: Vec<Option<Axis>> = vec![];
        for piece in &self.pieces {
            let indices = band.indices(&piece.instances.space())?;
            axes.resize(indices.len(), Some(Axis::new()));
            for (axis, index) in axes.iter_mut().zip(indices) {
                *axis = axis.take().zip(index.linear()?).map(|(mut axis, form)| {
                    axis.insert(piece.id, form);
                    axis
                });
            }
        }
        Ok(axes.into_iter().flatten().collect())
    }
}
