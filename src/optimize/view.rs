//! Each statement as small integer matrices, so that candidates can be costed without isl.
//!
//! The matrices use *natural* dimensions. The model counts each loop from 0, which makes `j` of
//! `for (j = i; …)` the sum of two counters. A natural dimension takes such a sum as its own, where
//! that makes subscripts and bounds simpler. The order of the instances stays the same.

use crate::isl::{self, Dim, Linear, Map, PwAff, Set};
use crate::scop::{ArrayId, Base, LoopId, Scop, StatementId};
use itertools::Itertools;
use std::cmp::Reverse;

#[derive(Clone)]
pub struct View {
    /// Each natural dimension, as coefficients of the counters.
    pub basis: Vec<Vec<i64>>,
    /// Each counter, as coefficients of the natural dimensions.
    counters: Vec<Vec<i64>>,
    /// From the statement's instances to their natural dimensions.
    pub to_natural: Map,
    /// One for each access of the statement.
    pub references: Vec<Reference>,
    /// The references that are not to registers, by index, grouped where only constants differ.
    pub classes: Vec<Vec<usize>>,
    /// The convex part of the domain in which every subscript has its usual form, away from borders.
    pub regular: Set,
    /// Of the domain, or of its interior.
    bounds: Vec<isl::Constraint>,
    /// Whether they only enclose it, since its own have a division.
    bounds_are_loose: bool,
    /// A guess at each dimension's trip count, for a large instance.
    pub extents: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub array: ArrayId,
    pub writes: bool,
    pub home: Home,
    /// The size of the unit that the last subscript counts.
    pub element: f64,
    /// One that divides has a 1 for each dimension that it depends on, and a parity has none.
    pub subscripts: Vec<Linear>,
    /// A bit for each dimension that a subscript depends on in a way that is not linear.
    pub irregular: u32,
    /// A bit for each dimension along which a subscript takes another form at a border.
    pub bends: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Memory,
    /// A private copy, whose layout is chosen to suit the loops.
    Buffer,
    /// A scalar that lives no longer than one instance, or of which there is only one.
    Register,
}

impl Reference {
    pub fn moves_with(&self, dim: usize) -> bool {
        self.irregular >> dim & 1 == 1 || self.advances_with(dim)
    }

    /// Whether steps in `dim` keep reaching new elements.
    pub fn advances_with(&self, dim: usize) -> bool {
        self.subscripts.iter().any(|subscript| subscript.dims[dim] != 0)
    }

    /// Whether one step in `dim` leads to the neighbouring value, of `bytes` bytes.
    pub fn streams_along(&self, dim: usize, bytes: f64) -> bool {
        self.stride_along(dim, bytes) == Some(1.0)
    }

    /// How many values of `bytes` bytes one step in `dim` moves on, if it stays within a row.
    pub fn stride_along(&self, dim: usize, bytes: f64) -> Option<f64> {
        let moving = self.subscripts.iter().positions(|subscript| subscript.dims[dim] != 0);
        let position = moving.exactly_one().ok()?;
        let is_last = position + 1 == self.subscripts.len() || self.home != Home::Memory;
        let stride = self.subscripts[position].dims[dim].abs() as f64 * self.element / bytes;
        (is_last && self.irregular >> dim & 1 == 0).then_some(stride)
    }
}

impl View {
    /// The step of the counters for one step in `dim` alone.
    pub fn direction(&self, dim: usize) -> Vec<i64> {
        self.counters.iter().map(|counter| counter[dim]).collect()
    }

    /// A function of the natural dimensions, as one of the counters.
    pub fn over_counters(&self, form: &Linear) -> Linear {
        let dims = (0..self.basis.len()).map(|counter| {
            form.dims.iter().zip(&self.basis).map(|(factor, row)| factor * row[counter]).sum()
        });
        Linear { dims: dims.collect(), ..form.clone() }
    }

    pub fn unit(&self, dim: usize) -> Linear {
        unit(self.basis.len(), dim)
    }

    pub fn function(&self, scop: &Scop, id: StatementId, form: &Linear) -> PwAff {
        self.over_counters(form).to_pw_aff(&scop.ctx, &scop[id].domain.space())
    }

    fn forms(&mut self) -> impl Iterator<Item = &mut Vec<i64>> {
        let in_memory =
            self.references.iter_mut().filter(|reference| reference.home == Home::Memory);
        let subscripts = in_memory.flat_map(|reference| &mut reference.subscripts);
        subscripts
            .chain(self.bounds.iter_mut().map(|bound| &mut bound.function))
            .map(|form| &mut form.dims)
    }

    /// Whether `dim` only counts the tiles of a deeper loop, as in a nest that was blocked by hand.
    pub fn counts_tiles(&self, dim: usize) -> bool {
        let in_memory = self.references.iter().filter(|each| each.home == Home::Memory);
        let starts_tile = |bound: &isl::Constraint| {
            let dims = &bound.function.dims;
            dims[dim].abs() > 1 && dims[dim + 1..].iter().any(|factor| factor.abs() == 1)
        };
        self.bounds.iter().any(starts_tile)
            && !in_memory.into_iter().any(|each| each.moves_with(dim))
    }

    /// A guess at how often its statement runs.
    pub fn instances(&self) -> f64 {
        self.extents.iter().product()
    }

    /// Whether a bound ties `dim` to another dimension, as in a triangle or a band.
    pub fn is_slanted(&self, dim: usize) -> bool {
        let mut own =
            self.bounds.iter().map(|bound| &bound.function.dims).filter(|dims| dims[dim] != 0);
        own.any(|dims| dims.iter().filter(|factor| factor.abs() == 1).count() > 1)
    }

    /// How many of a reference's subscripts sweep over more than a few values.
    fn rank(&self, reference: &Reference) -> usize {
        let is_long = |dim: usize| self.constant_extent(dim).is_none_or(|extent| extent > 16.0);
        let sweeps =
            |form: &&Linear| form.dims.iter().positions(|factor| *factor != 0).any(is_long);
        reference.subscripts.iter().filter(sweeps).count().max(1)
    }

    /// Whether `dim` always has the same number of iterations, which lets LLVM unroll it fully.
    pub fn has_fixed_length(&self, dim: usize) -> bool {
        !self.bounds_are_loose
            && self.own_bounds(dim).count() <= 2
            && self.true_extent(dim).is_some()
    }

    /// A constant extent that is small enough to be a size, and not just the limit of a type.
    fn true_extent(&self, dim: usize) -> Option<f64> {
        self.constant_extent(dim).filter(|extent| *extent < 1e6)
    }

    /// The bounds in which `dim` is the deepest dimension.
    fn own_bounds(&self, dim: usize) -> impl Iterator<Item = &isl::Constraint> + Clone {
        self.bounds.iter().filter(move |bound| {
            bound.function.dims.iter().rposition(|factor| *factor != 0) == Some(dim)
        })
    }

    /// The most iterations of `dim` for fixed outer dimensions, if a pair of bounds limits that.
    fn constant_extent(&self, dim: usize) -> Option<f64> {
        let own = self.own_bounds(dim);
        if own.clone().any(|bound| bound.is_equality) {
            return Some(1.0);
        }
        let widths =
            own.map(|bound| &bound.function).tuple_combinations().filter_map(|(first, second)| {
                let sum = first.plus(1, second);
                (sum.dims.iter().all(|factor| *factor == 0) && sum.parameters.is_empty())
                    .then(|| sum.constant / first.dims[dim].abs() + 1)
            });
        widths.min().map(|width| width.max(1) as f64)
    }
}

/// A bit for each dimension with a factor.
fn mask(factors: &[i64]) -> u32 {
    factors.iter().rev().fold(0, |bits, factor| bits << 1 | u32::from(*factor != 0))
}

fn unit(depth: usize, dim: usize) -> Linear {
    Linear { dims: (0..depth).map(|other| i64::from(other == dim)).collect(), ..Linear::default() }
}

pub fn views(scop: &Scop) -> isl::Result<Vec<View>> {
    let mut views =
        scop.statement_ids().map(|id| in_counters(scop, id)).collect::<isl::Result<Vec<_>>>()?;
    for each in scop.loop_ids() {
        let inside = scop
            .statement_ids()
            .filter_map(|id| Some((id.0, scop[id].loops.iter().position(|own| *own == each)?)));
        let (members, depths): (Vec<usize>, Vec<usize>) = inside.unzip();
        if let Some(depth) = depths.first() {
            naturalise(&mut views, &members, *depth);
        }
    }
    let guesses = scop.loop_ids().map(|each| guess_extent(scop, &views, each)).collect_vec();
    for (view, statement) in views.iter_mut().zip(&scop.statements) {
        let extent =
            |(dim, each): (usize, &LoopId)| view.true_extent(dim).unwrap_or(guesses[each.0]);
        view.extents = statement.loops.iter().enumerate().map(extent).collect();
        // A side of a triangle is as short as the constant that bounds another side.
        for dim in (0..statement.depth()).filter(|dim| view.is_slanted(*dim)).collect_vec() {
            let index =
                view.over_counters(&view.unit(dim)).to_pw_aff(&scop.ctx, &statement.domain.space());
            let values = statement.domain.values(&index).project_out_all_params().coalesce();
            if let (Some(least), Some(most)) =
                (values.dim_min_val(0).to_i64()?, values.dim_max_val(0).to_i64()?)
            {
                view.extents[dim] = view.extents[dim].min(most.abs_diff(least) as f64 + 1.0);
            }
        }
        if (0..statement.depth()).any(|dim| view.basis[dim] != view.unit(dim).dims) {
            let space = statement.domain.space();
            let dim = |dim| view.over_counters(&view.unit(dim)).to_pw_aff(&scop.ctx, &space);
            view.to_natural =
                space.universe().map_by(&(0..statement.depth()).map(dim).collect_vec());
        }
    }
    Ok(views)
}

fn in_counters(scop: &Scop, id: StatementId) -> isl::Result<View> {
    let (statement, depth) = (&scop[id], scop[id].depth());
    let (mut regular, mut references) = (statement.domain.clone(), vec![]);
    for access in &statement.accesses {
        let mut irregular = if access.subscripts.is_none() { u32::MAX } else { 0 };
        let (mut subscripts, mut bends) = (vec![], 0);
        for subscript in access.subscripts.iter().flatten() {
            let mut pieces = vec![];
            for (place, function) in subscript.pieces()? {
                if !place.is_disjoint(&regular)? {
                    pieces.push(function.linear()?.map(|linear| (place, linear)));
                }
            }
            // At a border, a clamped subscript stops moving, one that wraps gains a size, and a
            // mirrored one turns back.
            let usual = |(_, linear): &(Set, Linear)| {
                (
                    linear.dims.iter().filter(|factor| **factor != 0).count(),
                    Reverse(linear.parameters.len()),
                    linear.dims.iter().sum::<i64>(),
                )
            };
            let has_border = pieces.len() > 1 || subscript.linear_on(&statement.domain)?.is_none();
            let moving = |dim| subscript.involves_dims(Dim::In, dim, 1).map(i64::from);
            subscripts.push(
                match pieces
                    .into_iter()
                    .collect::<Option<Vec<_>>>()
                    .and_then(|all| all.into_iter().max_by_key(usual))
                {
                    Some((place, linear)) => {
                        regular = regular.intersect(&place);
                        bends |= if has_border { mask(&linear.dims) } else { 0 };
                        linear
                    }
                    None => {
                        let dims: Vec<i64> = (0..depth).map(moving).collect::<isl::Result<_>>()?;
                        irregular |= mask(&dims);
                        let values = statement.domain.values(subscript).coalesce();
                        let is_parity =
                            values.dim_max_val(0).to_i64()?.is_some_and(|most| most < 4);
                        Linear {
                            dims: if is_parity { vec![0; depth] } else { dims },
                            constant: i64::from(is_parity && access.writes()),
                            ..Linear::default()
                        }
                    }
                },
            );
        }
        let array = &scop[access.array];
        let home = match &array.base {
            Base::Private { loops, .. } if loops.len() < depth || subscripts.len() > depth => {
                Home::Buffer
            }
            Base::Private { .. }
                if scop.accesses_to(access.array).any(|(other, _)| scop[other].depth() > depth) =>
            {
                Home::Buffer
            }
            _ if array.is_in_memory() => Home::Memory,
            _ => Home::Register,
        };
        references.push(Reference {
            array: access.array,
            writes: access.writes(),
            home,
            element: array.element as f64,
            subscripts,
            irregular,
            bends,
        });
    }
    let has_borders = references.iter().any(|reference| reference.bends != 0);
    let (regular, mut bounds) = interior(&regular)?;
    if has_borders {
        // Where a window meets a border says nothing about the window's own loop.
        bounds = interior(&statement.domain)?.1;
    }
    let bounds_are_loose = bounds.is_empty() && depth > 0;
    if bounds_are_loose {
        bounds = statement.domain.remove_divs().simple_hull().constraints()?.unwrap_or_default();
    }
    let class = |index: &usize| {
        (
            references[*index].array,
            references[*index].subscripts.iter().map(|form| form.dims.clone()).collect_vec(),
        )
    };
    let stored = references
        .iter()
        .positions(|reference| reference.home != Home::Register)
        .sorted_by_key(class)
        .collect_vec();
    let classes = stored
        .chunk_by(|first, second| class(first) == class(second))
        .map(<[usize]>::to_vec)
        .collect();
    let identity = (0..depth).map(|dim| unit(depth, dim).dims).collect_vec();
    Ok(View {
        basis: identity.clone(),
        counters: identity,
        to_natural: statement.domain.space().universe().identity().reset_tuple_id(Dim::Out),
        references,
        classes,
        regular,
        bounds,
        bounds_are_loose,
        extents: vec![],
    })
}

/// Of a set's pieces, the one that is a box, with its bounds: they mix the fewest dimensions.
fn interior(set: &Set) -> isl::Result<(Set, Vec<isl::Constraint>)> {
    let (mut pieces, all) = (vec![], set.without_parameter_conditions()?.pieces()?);
    for piece in &all {
        pieces.extend(piece.to_set().convex_bounds()?.map(|bounds| (piece.to_set(), bounds)));
    }
    // Where the bulk has no plain bounds, those of a border say nothing about it.
    if pieces.len() < all.len() {
        pieces.retain(|(_, bounds)| bounds.iter().all(|bound| !bound.is_equality));
    }
    let thin = |(_, bounds): &(Set, Vec<isl::Constraint>)| {
        let clamps = bounds.iter().filter(|bound| mask(&bound.function.dims).count_ones() > 1);
        (bounds.iter().filter(|bound| bound.is_equality).count(), clamps.count())
    };
    Ok(pieces.into_iter().min_by_key(thin).unwrap_or((set.clone(), vec![])))
}

/// Adds to dimension `dim` of `members` the outer dimensions that leave the fewest coefficients.
fn naturalise(views: &mut [View], members: &[usize], dim: usize) {
    let forms = members
        .iter()
        .flat_map(|member| views[*member].forms().map(|form| form[..=dim].to_vec()).collect_vec());
    let forms = forms.filter(|form| form[dim] != 0).collect_vec();
    let shifted = |form: &mut Vec<i64>, shift: &[i64]| {
        let own = form[dim];
        form.iter_mut().zip(shift).for_each(|(factor, outer)| *factor -= own * outer);
    };
    let coefficients = |shift: &Vec<i64>| {
        let left = |form: &Vec<i64>| {
            form.iter().zip(shift).filter(|(factor, outer)| **factor != form[dim] * **outer).count()
        };
        forms.iter().map(left).sum::<usize>()
    };
    let shifts = forms
        .iter()
        .filter(|form| form[dim].abs() == 1)
        .map(|form| form[..dim].iter().map(|factor| factor * form[dim]).collect_vec());
    let shift =
        [vec![0; dim]].into_iter().chain(shifts).min_by_key(coefficients).unwrap_or_default();
    for member in members {
        let view = &mut views[*member];
        view.forms().for_each(|form| shifted(form, &shift));
        view.counters.iter_mut().for_each(|form| shifted(form, &shift));
        // A copy is named by counters, but its buffer can be laid out by natural dimensions as well.
        let temporaries =
            view.references.iter_mut().filter(|reference| reference.home != Home::Memory);
        temporaries
            .flat_map(|reference| reference.subscripts.iter_mut().skip(dim + 1))
            .for_each(|form| shifted(&mut form.dims, &shift));
        for (outer, factor) in shift.iter().enumerate() {
            view.basis[dim] = view.basis[dim]
                .iter()
                .zip(&view.basis[outer])
                .map(|(own, more)| own + factor * more)
                .collect();
        }
    }
}

/// Sizes are unknown, so arrays are taken to be larger than the caches, and windows to be small.
fn guess_extent(scop: &Scop, views: &[View], of: LoopId) -> f64 {
    let (mut rank, mut is_window) = (0, false);
    for (view, statement) in views.iter().zip(&scop.statements) {
        let Some(dim) = statement.loops.iter().position(|each| *each == of) else { continue };
        for reference in view
            .references
            .iter()
            .filter(|reference| reference.home == Home::Memory && reference.advances_with(dim))
        {
            rank = rank.max(view.rank(reference));
            let slides = |subscript: &Linear| {
                subscript.dims[dim] != 0
                    && subscript.dims[..dim]
                        .iter()
                        .any(|outer| outer.abs() == subscript.dims[dim].abs())
            };
            is_window |= reference.subscripts.iter().any(slides);
        }
    }
    // A vector beside matrices is about as long as their sides.
    let ranks = views.iter().flat_map(|view| {
        view.references.iter().filter(|each| each.home == Home::Memory).map(|each| view.rank(each))
    });
    let rank = if rank == 1 { ranks.fold(1, usize::max) } else { rank };
    match rank {
        _ if is_window => 7.0,
        1 => 1_000_000.0,
        2 => 2000.0,
        3 => 200.0,
        _ => 64.0,
    }
}
