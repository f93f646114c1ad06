//! Recovers the dimensions of an array and the subscripts of its accesses from flat offsets in
//! bytes. This is known as delinearisation.
//!
//! ```text
//! a + 8 * (i * n + j + 1)    =>    a[i][j + 1], with strides of 8 * n and 8 bytes
//! ```
//!
//! [`delinearise`] does the algebra. This module prepares its input and corrects its output with
//! what is known of the loops. For a written array it also states the assumption that no subscript
//! spans more than a row, without which different subscripts could name the same bytes.

use super::Extractor;
use super::accesses::PointerUse;
use crate::isl::{Dim, Map, PwAff};
use crate::llvm::bindings::{Block, Loop, Opcode};
use crate::scev::{
    Atom, Class, Invalid, Polynomial, Products, Requirement, RequirementKind, Shape, delinearise,
};
use crate::scop::{ArrayId, Claim, Rejection};
use itertools::Itertools;
use num_integer::Integer;

/// An array type of fewer elements does not suggest a dimension.
const LEAST_ROW_ELEMENTS: i128 = 8;

/// The dimensions of an array, and where its accesses lie in them.
pub(super) struct Layout {
    pub shape: Shape,
    /// One for each use that is [affine](PointerUse::affine), in their order.
    pub subscripted: Vec<Subscripted>,
    /// What the guard must test so that different subscripts name different bytes.
    pub claim: Option<Claim>,
}

/// Where one access lies.
pub(super) struct Subscripted {
    /// The subscripts of its first element.
    pub subscripts: Vec<PwAff>,
    /// Maps each iteration to all elements that it covers, which for a `memset` are many.
    pub elements: Map,
}

impl Extractor<'_> {
    /// The layout of the array `id`, which all of `uses` access.
    pub(super) fn layout(
        &mut self,
        id: ArrayId,
        uses: &[&PointerUse],
    ) -> Result<Layout, Rejection> {
        let written = uses.iter().any(|usage| usage.writes);
        let affine = uses.iter().filter(|usage| usage.affine().is_some()).copied().collect_vec();
        let (offsets, lengths) = self.offsets(&affine)?;
        self.limit_parameters()?;
        let unit = self.common_unit(uses, &lengths);
        let rows = uses.iter().flat_map(|usage| self.row_sizes(usage.pointer));
        let rows = rows.filter(|row| *row >= LEAST_ROW_ELEMENTS * unit).collect_vec();
        let blocks = affine.iter().map(|usage| usage.block).collect_vec();
        // Rows of constant length are tried first. If the guard would then always fail, only strides
        // that have a parameter make dimensions.
        let mut constant_rows = Some(rows.as_slice());
        loop {
            let mut shape = self.shape(&offsets, &blocks, unit, constant_rows)?;
            self.carry(&mut shape, &affine)?;
            let subscripted = self.subscripts(&shape, &affine, &lengths)?;
            let claim =
                if written { self.distinct(id, &shape, &affine, &subscripted)? } else { None };
            let always_fails = match &claim {
                Some(Claim::Avoid(set)) => {
                    self.domains.blocks[&uses[0].block].domain.params().is_subset(set)?
                }
                _ => false,
            };
            if !always_fails || constant_rows.is_none() {
                return Ok(Layout { shape, subscripted, claim });
            }
            constant_rows = None;
        }
    }

    /// The largest number of bytes that divides the size of every load and store, and every length.
    fn common_unit(&self, uses: &[&PointerUse], lengths: &[Polynomial]) -> i128 {
        let loads_and_stores = uses.iter().filter(|usage| !usage.instruction.is(Opcode::LLVMCall));
        let sizes = loads_and_stores.map(|usage| i128::from(self.module.stored_size(usage.ty)));
        sizes
            .chain(lengths.iter().map(Polynomial::content))
            .fold(0, |unit, size| unit.gcd(&size))
            .max(1)
    }

    /// The offset and the length of each access, in bytes.
    fn offsets(
        &mut self,
        uses: &[&PointerUse],
    ) -> Result<(Vec<Polynomial>, Vec<Polynomial>), Rejection> {
        let exprs = uses.iter().filter_map(|usage| usage.affine()).collect_vec();
        let strided = exprs.iter().any(|(offset, _)| offset.class() == Ok(Class::Strided));
        let products = if strided { Products::Expanded } else { Products::Whole };
        let (mut offsets, mut lengths) = (vec![], vec![]);
        for (usage, (offset, length)) in uses.iter().zip(exprs) {
            offsets.push(self.translator.value(offset, products)?);
            lengths.push(self.translator.value(length, products)?);
            self.take_requirements(usage.block, usage.instruction);
        }
        if let Some(first) = uses.first() {
            self.guess(|guess, extractor| guess.offsets(extractor, first, &mut offsets))
                .transpose()?;
        }
        Ok((offsets, lengths))
    }

    /// Delinearises `offsets`, each of which is used in the corresponding one of `blocks`.
    ///
    /// The offsets are rewritten in terms of the source's indices first, and the subscripts back in
    /// terms of counters. In `for (j = i; ...) a[i * n + j]`, the offset is `i * (n + 1) + c` for
    /// the inner counter `c`, so the rows would seem to have `n + 1` elements.
    pub(super) fn shape(
        &mut self,
        offsets: &[Polynomial],
        blocks: &[Block],
        unit: i128,
        rows: Option<&[i128]>,
    ) -> Result<Shape, Invalid> {
        let starts = blocks
            .iter()
            .map(|block| {
                self.loops_around(*block)
                    .into_iter()
                    .map(|around| self.moving_start(around))
                    .collect_vec()
            })
            .collect_vec();
        let shifted = |value: Polynomial, (depth, start): (usize, &Polynomial), sign: i128| {
            value.substitute(
                Atom::Counter(depth),
                &Polynomial::atom(Atom::Counter(depth)).add(&start.scale(sign)?)?,
            )
        };
        let in_indices = offsets.iter().zip(&starts).map(|(offset, starts)| {
            starts
                .iter()
                .enumerate()
                .rev()
                .try_fold(offset.clone(), |offset, start| shifted(offset, start, -1))
        });
        let mut shape = delinearise(&in_indices.collect::<Result<Vec<_>, _>>()?, unit, rows)?;
        for (subscripts, starts) in shape.subscripts.iter_mut().zip(&starts) {
            for subscript in subscripts {
                *subscript = starts
                    .iter()
                    .enumerate()
                    .try_fold(subscript.clone(), |subscript, start| shifted(subscript, start, 1))?;
            }
        }
        Ok(shape)
    }

    /// The part of a loop's start that depends on the counters around it, in steps of the loop.
    /// That is `i` for `for (j = i + 1; ...; j++)`, and 0 unless the loop has an index with a step
    /// of 1 or -1.
    fn moving_start(&mut self, of: Loop) -> Polynomial {
        let before = self.checkpoint();
        let mut integer_phis = of.header().phis().filter(|phi| phi.ty().integer_width().is_some());
        let index = integer_phis
            .find_map(|phi| Some((phi, self.induction_step(phi).filter(|step| step.abs() == 1)?)));
        let start = index.and_then(|(phi, step)| {
            let ((from, start), _) = self.phi_inputs(phi)?;
            let start = self.read_value(start, from).ok()?;
            let start = self.translator.value(&start, Products::Whole).ok()?;
            Some(start.map(|atoms, factor| {
                if matches!(atoms, [Atom::Counter(_)]) {
                    factor.saturating_mul(step.into())
                } else {
                    0
                }
            }))
        });
        self.rewind(before);
        start.unwrap_or_default()
    }

    /// The number of elements along dimension `inner`, if that is affine.
    fn row_length(shape: &Shape, inner: usize) -> Result<Option<Polynomial>, Invalid> {
        let (length, rest) = shape.strides[inner - 1].divide(&shape.strides[inner])?;
        Ok((rest.is_zero() && length.degree() <= 1).then_some(length))
    }

    /// Moves one row between neighbouring subscripts, like the carry in an addition, if the inner
    /// one is otherwise never within its row. So with rows of `n`, `a[i + 1][-1]` becomes
    /// `a[i][n - 1]`.
    fn carry(&mut self, shape: &mut Shape, uses: &[&PointerUse]) -> Result<(), Rejection> {
        for inner in (1..shape.strides.len()).rev() {
            let Some(length) = Self::row_length(shape, inner)? else { continue };
            for (subscripts, usage) in shape.subscripts.iter_mut().zip(uses) {
                if subscripts[inner].degree() > 1
                    || subscripts[inner].terms().all(|(atoms, coefficient)| {
                        coefficient == 1 && matches!(atoms, [Atom::Counter(_)])
                    })
                {
                    continue;
                }
                let (domain, depth) =
                    (self.domains.blocks[&usage.block].domain.clone(), self.depth(usage.block));
                for rows in [0, 1, -1] {
                    let moved = subscripts[inner].add(&length.scale(rows)?)?;
                    let value = self.translator.affine(&moved, depth)?;
                    let inside = value
                        .nonnegative()
                        .intersect(&value.lt(&self.translator.affine(&length, depth)?));
                    if !inside.is_disjoint(&domain)? {
                        subscripts[inner] = moved;
                        subscripts[inner - 1] =
                            subscripts[inner - 1].sub(&Polynomial::constant(rows))?;
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// The block of elements that `length` bytes cover, from `subscripts` on. Returns the outermost
    /// dimension along which they cover whole steps, the number of those steps, and the lengths of
    /// the dimensions inside it. So a `memset` of a matrix covers its rows, and not one overlong
    /// row.
    fn covered(
        shape: &Shape,
        subscripts: &[Polynomial],
        length: &Polynomial,
    ) -> Result<(usize, Polynomial, Vec<Polynomial>), Invalid> {
        let last = shape.strides.len() - 1;
        for position in (0..last).filter(|at| subscripts[at + 1..].iter().all(Polynomial::is_zero))
        {
            let (count, rest) = length.divide(&shape.strides[position])?;
            let rows = (position + 1..=last).map(|inner| Self::row_length(shape, inner));
            if let Some(rows) =
                rows.collect::<Result<Option<Vec<_>>, _>>()?.filter(|_| rest.is_zero())
            {
                return Ok((position, count, rows));
            }
        }
        Ok((last, length.divide(&shape.strides[last])?.0, vec![]))
    }

    /// For each access, its subscripts and the elements that it covers.
    fn subscripts(
        &mut self,
        shape: &Shape,
        uses: &[&PointerUse],
        lengths: &[Polynomial],
    ) -> Result<Vec<Subscripted>, Rejection> {
        let mut subscripted = vec![];
        for ((subscripts, usage), length) in shape.subscripts.iter().zip(uses).zip(lengths) {
            let (domain, depth) =
                (self.domains.blocks[&usage.block].domain.clone(), self.depth(usage.block));
            let functions = subscripts
                .iter()
                .map(|subscript| Ok(self.translator.affine(subscript, depth)?.coalesce()));
            let functions = functions.collect::<Result<Vec<_>, Invalid>>()?;
            let (position, count, rows) = Self::covered(shape, subscripts, length)?;
            // Two negative extents multiply to a positive length, yet their block is empty. So no
            // row may have a negative length.
            self.translator.requirements.extend(rows.iter().map(|row| Requirement {
                kind: RequirementKind::NotNegative,
                value: row.clone(),
                low: 0,
                high: i64::MAX.into(),
            }));
            let mut relation = domain.map_by(&functions);
            if count.as_constant() != Some(1) || !rows.is_empty() {
                relation = domain.map_by(&functions[..position]);
                let any = self.translator.space(1).variable(0);
                for (start, count) in functions[position..].iter().zip([count].iter().chain(&rows))
                {
                    let end = start.add(&self.translator.affine(count, depth)?);
                    relation = relation
                        .flat_range_product(&end.gt_map(&any).subtract(&start.gt_map(&any)));
                }
            }
            self.take_requirements(usage.block, usage.instruction);
            subscripted.push(Subscripted { subscripts: functions, elements: relation });
        }
        Ok(subscripted)
    }

    /// The claim that no inner subscript spans more than a row, so that different subscripts name
    /// different bytes. `None` if that is always so.
    fn distinct(
        &mut self,
        id: ArrayId,
        shape: &Shape,
        uses: &[&PointerUse],
        subscripted: &[Subscripted],
    ) -> Result<Option<Claim>, Rejection> {
        let Some(touched) = subscripted
            .iter()
            .map(|access| access.elements.range())
            .reduce(|union, next| union.union(&next))
        else {
            return Ok(None);
        };
        let (count, touched) = (shape.strides.len(), touched.coalesce());
        let mut avoided = self.scop.context.space().empty();
        for inner in 1..count {
            let Some(length) = Self::row_length(shape, inner)? else {
                return Ok(Some(Claim::Distinct(id)));
            };
            let values = touched
                .project_out(Dim::Out, inner + 1, count - inner - 1)
                .project_out(Dim::Out, 0, inner)
                .coalesce();
            let spans = values.to(&values).deltas();
            avoided = avoided.union(
                &spans
                    .intersect(&spans.space().variable(0).ge(&self.translator.affine(&length, 1)?))
                    .params(),
            );
            self.take_requirements(uses[0].block, uses[0].instruction);
        }
        Ok((!avoided.is_empty()?).then(|| Claim::Avoid(avoided.coalesce())))
    }
}
