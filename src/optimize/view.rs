//! Each statement as small integer matrices, so that candidates can be costed without isl.
//!
//! The matrices use *natural* dimensions. The model counts each loop from 0, which makes `j` of
//! `for (j = i; …)` the sum of two counters. A natural dimension takes such a sum as its own, where
//! that makes subscripts and bounds simpler. The order of the instances stays the same.

use super::model::Group;
use super::nest::has;
use crate::isl::{self, Dim, Linear, Map, PwAff, Set};
use crate::scop::{ArrayId, Base, Scop, StatementId};
use crate::transform::AccessPattern;
use itertools::Itertools;
use std::cmp::Reverse;
use std::rc::Rc;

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
    /// The references that are not to registers, sorted by array.
    pub groups: Vec<Group>,
    /// The convex part of the domain in which every subscript has its usual form, away from borders.
    pub regular: Set,
    /// The constraints of the domain. If it has several convex parts, those of the one that [`interior`] picks.
    bounds: Vec<isl::Constraint>,
    /// Whether `bounds` are only those of a hull around the domain, whose own need a division, as `i % 2 == 0`
    /// does.
    bounds_are_loose: bool,
    /// A bit for each dimension that [is triangular](View::is_triangular).
    triangular: u32,
    /// The length of the statement's body.
    pub operations: usize,
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub array: ArrayId,
    pub writes: bool,
    /// See [`Access::is_hoisted`](crate::scop::Access::is_hoisted).
    pub is_hoisted: bool,
    pub home: Home,
    /// The size of the unit that the last subscript counts.
    pub element: f64,
    /// A subscript that is not linear is approximated. It gets the factor 1 for each dimension that it depends
    /// on, so `i / 2` is stored as `i`. One that stays below 4, such as `t % 2`, is stored as a constant.
    pub subscripts: Vec<Linear>,
    /// A bit for each dimension that a subscript depends on in a way that is not linear.
    pub irregular: u32,
    /// A bit for each dimension along which a subscript takes another form at a border.
    pub border_dims: u32,
    /// Whether its addresses have [bits flipped](crate::scop::Array::flipped_bits).
    pub is_flipped: bool,
    /// If its array is [transient](Scop::transient): how many accesses to it the SCoP has.
    pub transient_accesses: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Memory,
    /// A private copy, whose layout is chosen to suit the loops.
    Buffer,
    /// A scalar variable, or a private copy of one that lives for a single iteration of the innermost loop.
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

    /// How a register block's vector along `dim` reaches its values of `bytes` bytes, as lowering will find.
    pub fn pattern(&self, dim: usize, bytes: i64) -> AccessPattern {
        if has(self.irregular, dim) {
            return AccessPattern::Scattered;
        }
        let steps = self.subscripts.iter().map(|subscript| Some(subscript.dims[dim]));
        match self.home {
            Home::Memory => {
                match AccessPattern::of(&steps.collect_vec(), bytes, self.element as i64) {
                    // A run of flipped bytes takes two loads and two shuffles, as one with a stride of 2 does.
                    AccessPattern::Forwards if self.is_flipped && bytes == 1 => {
                        AccessPattern::Strided(2)
                    }
                    pattern if self.is_flipped && pattern != AccessPattern::Uniform => {
                        AccessPattern::Scattered
                    }
                    pattern => pattern,
                }
            }
            // A buffer is laid out so that the subscript which moves comes last.
            _ => {
                AccessPattern::of(&steps.sorted_by_key(|step| *step != Some(0)).collect_vec(), 1, 1)
            }
        }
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
        let in_memory = self.references.iter().filter(|access| access.home == Home::Memory);
        let starts_tile = |bound: &isl::Constraint| {
            let dims = &bound.function.dims;
            dims[dim].abs() > 1 && dims[dim + 1..].iter().any(|factor| factor.abs() == 1)
        };
        self.bounds.iter().any(starts_tile)
            && !in_memory.into_iter().any(|access| access.moves_with(dim))
    }

    /// Whether a change of variables would merge two loops into one counter. `shift` has a factor for each outer
    /// dimension, and is added to the next one.
    ///
    /// For `i < 3`, the variable `k = 3 * j + i` is such a counter: each `k` belongs to only one `j`. If `j` is also
    /// used alone, as in `a[j]`, the model would price a box of all `j` and all `k`, most of which is empty.
    fn is_flattened_by(&self, shift: &[i64]) -> bool {
        let dim = shift.len();
        let Some(extent) = self.true_extent(dim).filter(|extent| *extent > 1.0) else {
            return false;
        };
        let in_memory = self.references.iter().filter(|access| access.home == Home::Memory);
        let subscripts = in_memory.flat_map(|access| &access.subscripts);
        shift.iter().enumerate().any(|(outer, factor)| {
            factor.abs() as f64 >= extent
                && subscripts.clone().any(|form| form.dims[outer] != form.dims[dim] * factor)
        })
    }

    /// Whether the statement writes the same element all along `dim`.
    pub fn sums_along(&self, dim: usize) -> bool {
        self.references.iter().all(|access| !access.writes || !access.moves_with(dim))
    }

    /// The same view of those instances that lie in `regular`.
    pub fn with_regular(&self, regular: Set) -> View {
        View { regular, ..self.clone() }
    }

    /// Whether the trip count of `dim` changes with outer dimensions, as that of `j` in `j < i` does.
    pub fn is_triangular(&self, dim: usize) -> bool {
        has(self.triangular, dim)
    }

    fn has_sloped_bounds(&self, dim: usize) -> bool {
        let bounds = self
            .own_bounds(dim)
            .filter(|bound| !bound.is_equality)
            .map(|bound| &bound.function.dims);
        let mut pairs = bounds
            .tuple_combinations()
            .filter(|(first, second)| first[dim] * second[dim] < 0)
            .peekable();
        // In `i - 2 <= j <= i + 2` both ends move together, so the trip count does not change.
        let is_parallel = |(first, second): (&Vec<i64>, &Vec<i64>)| {
            first.iter().zip(second).all(|(low, high)| low * second[dim] == high * first[dim])
        };
        pairs.peek().is_some() && !pairs.any(is_parallel)
    }

    /// Whether some bound depends on both dimensions.
    pub fn are_bounded_together(&self, first: usize, second: usize) -> bool {
        first != second
            && self
                .bounds
                .iter()
                .any(|bound| bound.function.dims[first] != 0 && bound.function.dims[second] != 0)
    }

    /// How many of a reference's subscripts sweep over more than a few values.
    pub fn rank(&self, reference: &Reference) -> usize {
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
    pub fn true_extent(&self, dim: usize) -> Option<f64> {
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

pub fn views(scop: &Scop) -> isl::Result<Vec<Rc<View>>> {
    let mut views =
        scop.statement_ids().map(|id| in_counters(scop, id)).collect::<isl::Result<Vec<_>>>()?;
    for around in scop.loop_ids() {
        let inside = scop.statement_ids().filter_map(|id| {
            Some((id.0, scop[id].loops.iter().position(|inner| *inner == around)?))
        });
        let (members, depths): (Vec<usize>, Vec<usize>) = inside.unzip();
        if let Some(depth) = depths.first() {
            naturalise(&mut views, &members, *depth);
        }
    }
    for (view, statement) in views.iter_mut().zip(&scop.statements) {
        view.triangular = (0..statement.depth())
            .filter(|dim| view.has_sloped_bounds(*dim))
            .map(|dim| 1 << dim)
            .sum();
        view.groups = groups(&view.references, statement.depth());
        if (0..statement.depth()).any(|dim| view.basis[dim] != view.unit(dim).dims) {
            let space = statement.domain.space();
            let dim = |dim| view.over_counters(&view.unit(dim)).to_pw_aff(&scop.ctx, &space);
            view.to_natural =
                space.universe().map_by(&(0..statement.depth()).map(dim).collect_vec());
        }
    }
    Ok(views.into_iter().map(Rc::new).collect())
}

fn groups(references: &[Reference], depth: usize) -> Vec<Group> {
    let key = |access: &&Reference| {
        (access.array, access.subscripts.iter().map(|form| form.dims.clone()).collect_vec())
    };
    let stored = references
        .iter()
        .filter(|access| access.home != Home::Register)
        .sorted_by_key(key)
        .collect_vec();
    stored
        .chunk_by(|first, second| key(first) == key(second))
        .map(|members| Group::new(members, depth))
        .collect()
}

fn in_counters(scop: &Scop, id: StatementId) -> isl::Result<View> {
    let (statement, depth) = (&scop[id], scop[id].depth());
    let (mut regular, mut references) = (statement.domain.clone(), vec![]);
    for access in &statement.accesses {
        let mut irregular = if access.subscripts.is_none() { u32::MAX } else { 0 };
        let (mut subscripts, mut border_dims) = (vec![], 0);
        for subscript in access.subscripts.iter().flatten() {
            let mut pieces = vec![];
            for (place, function) in subscript.pieces()? {
                if !place.is_disjoint(&regular)? {
                    pieces.push(function.linear()?.map(|linear| (place, linear)));
                }
            }
            // Ranks the cases of a subscript, to find the one that holds away from the borders, such as `i - 1`.
            // At a border, a clamp gives `0`, with fewer counters. A wrap gives `i - 1 + n`, with more
            // parameters. A mirror gives `1 - i`, with a negative factor.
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
                        border_dims |= if has_border { mask(&linear.dims) } else { 0 };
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
            Base::Private { .. } if scop.holds_terms_of_chain(access.array) => Home::Buffer,
            _ if array.is_in_memory() => Home::Memory,
            _ => Home::Register,
        };
        references.push(Reference {
            array: access.array,
            writes: access.writes(),
            is_hoisted: access.is_hoisted,
            home,
            element: array.element_bytes as f64,
            subscripts,
            irregular,
            border_dims,
            is_flipped: array.flipped_bits != 0,
            transient_accesses: scop
                .transient
                .contains(&access.array)
                .then(|| scop.accesses_to(access.array).count()),
        });
    }
    let has_borders = references.iter().any(|reference| reference.border_dims != 0);
    let (regular, mut bounds) = interior(&regular)?;
    if has_borders {
        // A clamp such as `a[min(i + k, n - 1)]` gives `regular` the bound `i + k < n`. That does not end the
        // loop over `k`, so the bounds come from the domain instead.
        bounds = interior(&statement.domain)?.1;
    }
    let bounds_are_loose = bounds.is_empty() && depth > 0;
    if bounds_are_loose {
        bounds = statement.domain.remove_divs().simple_hull().constraints()?.unwrap_or_default();
    }
    let identity = (0..depth).map(|dim| unit(depth, dim).dims).collect_vec();
    Ok(View {
        basis: identity.clone(),
        counters: identity,
        to_natural: statement.domain.space().universe().identity().reset_tuple_id(Dim::Out),
        references,
        groups: vec![],
        triangular: 0,
        regular,
        bounds,
        bounds_are_loose,
        operations: statement.body.len(),
    })
}

/// The convex part of a set that is most like a box, with its bounds. It has the fewest equalities, and then the
/// fewest bounds that mix dimensions. If no part qualifies, returns the whole set and no bounds.
fn interior(set: &Set) -> isl::Result<(Set, Vec<isl::Constraint>)> {
    let (mut pieces, all) = (vec![], set.without_parameter_conditions()?.pieces()?);
    for piece in &all {
        pieces.extend(piece.to_set().convex_bounds()?.map(|bounds| (piece.to_set(), bounds)));
    }
    // A part whose bounds need a division was left out above, and may be the main one. A thin border such as
    // `j == 0` must not be picked in its place.
    if pieces.len() < all.len() {
        pieces.retain(|(_, bounds)| bounds.iter().all(|bound| !bound.is_equality));
    }
    let thin = |(_, bounds): &(Set, Vec<isl::Constraint>)| {
        let clamps = bounds.iter().filter(|bound| mask(&bound.function.dims).count_ones() > 1);
        (bounds.iter().filter(|bound| bound.is_equality).count(), clamps.count())
    };
    Ok(pieces.into_iter().min_by_key(thin).unwrap_or((set.clone(), vec![])))
}

/// Adds to dimension `dim` of `members` the outer dimensions that leave the fewest coefficients in subscripts and
/// bounds. In counters, `for (j = i; …) a[j]` reads `a[i0 + i1]`, so `i0 + i1` becomes the dimension.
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
        .map(|form| form[..dim].iter().map(|factor| factor * form[dim]).collect_vec())
        .filter(|shift| !members.iter().any(|member| views[*member].is_flattened_by(shift)));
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
