//! Groups the region's loads and stores into arrays, and finds their subscripts.

use super::Extractor;
use super::bases::Address;
use crate::isl::{Dim, Map, PwAff, Set};
use crate::llvm::bindings::{Block, Loop, Opcode, Type, Value};
use crate::llvm::detect::effects::Effect;
use crate::scev::{
    Atom, Class, Expr, Invalid, Kind, Polynomial, Products, Requirement, RequirementKind, Shape,
    delinearise,
};
use crate::scop::{
    Access, AccessKind, Array, ArrayId, Assumption, AssumptionKind, Base, Claim, Reason, Rejection,
};
use itertools::Itertools;
use num_integer::Integer;
use std::collections::HashMap;

const MAX_ARRAYS: usize = 32;

/// The accesses of each instruction, the write first, over the counters around its block.
pub(super) type Sites = HashMap<Value, Vec<Access>>;

/// One use of a pointer.
pub(super) struct PointerUse {
    pub instruction: Value,
    block: Block,
    pointer: Value,
    writes: bool,
    pub ty: Type,
    address: Address,
    offset: Result<Expr, Invalid>,
    /// In bytes.
    length: Result<Expr, Invalid>,
}

impl PointerUse {
    /// Makes a large member an array of its own.
    fn enter_member(&mut self) {
        if let Some((start, back)) = self.address.member.take() {
            self.address.base = Base::Pointer(start);
            self.offset = self.offset.clone().map(|offset| offset.plus(back.clone()));
            self.address.moved.push(back);
        }
    }
    fn affine(&self) -> Option<(&Expr, &Expr)> {
        let (offset, length) = (self.offset.as_ref().ok()?, self.length.as_ref().ok()?);
        (offset.class().is_ok() && length.class().is_ok_and(|class| class <= Class::Affine))
            .then_some((offset, length))
    }
}

impl Extractor<'_> {
    pub(super) fn build_accesses(&mut self) -> Result<Sites, Rejection> {
        let mut touches = vec![];
        for instruction in self.region.instructions() {
            let pointers: &[(u32, bool)] = match self.effect(instruction) {
                Effect::Load => &[(0, false)],
                Effect::Store => &[(1, true)],
                Effect::Bulk if instruction.is_intrinsic("memset") => &[(0, true)],
                Effect::Bulk => &[(0, true), (1, false)],
                _ => &[],
            };
            for &(operand, writes) in pointers {
                touches.push(self.touch(instruction, instruction.operand(operand), writes)?);
            }
        }
        self.join_fixed_rows(&mut touches);
        touches.iter_mut().for_each(PointerUse::enter_member);
        let mut sites = Sites::new();
        let bases = touches.iter().fold(vec![], |mut bases: Vec<Base>, touch| {
            bases.extend(Some(touch.address.base.clone()).filter(|base| !bases.contains(base)));
            bases
        });
        Reason::limit("arrays", bases.len(), MAX_ARRAYS)?;
        let mut accesses = vec![];
        for base in bases {
            let own = touches.iter().filter(|touch| touch.address.base == base).collect_vec();
            accesses.extend(own.iter().map(|touch| touch.instruction).zip(self.build_array(&own)?));
        }
        self.confirm_guesses(&accesses)?;
        let roots = touches.iter().flat_map(|touch| touch.address.base.pointers());
        let used = self.used_invariants(roots);
        let row_loads =
            touches.iter().filter(|touch| matches!(touch.address.base, Base::Rows { .. }));
        let lengths = self.row_lengths.loads.iter().filter(|each| used.contains(&each.id));
        let row_loads = row_loads
            .map(|touch| touch.address.root)
            .chain(lengths.map(|each| each.load))
            .collect_vec();
        for (instruction, access) in
            accesses.into_iter().sorted_by_key(|(_, access)| !access.writes())
        {
            let is_hoisted = self.known_invariant(instruction).is_some_and(|id| used.contains(&id));
            if is_hoisted || row_loads.contains(&instruction) {
                self.scop.arrays[access.array.0].hoisted.push(access.clone());
                self.guard_loads.push(instruction);
            }
            if !is_hoisted {
                sites.entry(instruction).or_default().push(access);
            }
        }
        Ok(sites)
    }

    fn touch(
        &mut self,
        instruction: Value,
        pointer: Value,
        writes: bool,
    ) -> Result<PointerUse, Rejection> {
        let block = self.region.blocks[self.positions[&instruction].0];
        let address = self
            .address(pointer, block)
            .map_err(|why| Reason::VaryingBase(why).at(instruction.location()))?;
        let ty = match instruction.opcode() {
            Some(Opcode::LLVMLoad) => instruction.ty(),
            Some(Opcode::LLVMStore) => instruction.operand(0).ty(),
            _ => self.module.integer(8),
        };
        let length = match instruction.is(Opcode::LLVMCall) {
            true => self
                .read_value(instruction.operand(2), block)
                .map(|length| Expr::new(128, Kind::ZeroExtend(length))),
            false => Ok(Expr::constant(64, self.module.stored_size(ty).into())),
        };
        let offset = self.read_subscript(address.offset, block).and_then(|own| {
            let offset = address.moved.iter().cloned().fold(own, Expr::plus);
            if self.has_row_length(&offset) { Err(Invalid::Loaded) } else { Ok(offset) }
        });
        Ok(PointerUse { instruction, block, pointer, writes, ty, offset, length, address })
    }

    /// `table[0][j]` has a base that does not change, but belongs with the `table[i][j]` beside it.
    fn join_fixed_rows(&mut self, touches: &mut [PointerUse]) {
        let tables = touches.iter().map(|touch| touch.address.base.clone()).collect_vec();
        for (index, base) in (0..touches.len()).cartesian_product(&tables) {
            let PointerUse { address, block, .. } = &mut touches[index];
            if let (Base::Pointer(_), Base::Rows { stride, .. }) = (&address.base, base)
                && address.root.is(Opcode::LLVMLoad)
                && let Ok(row) =
                    self.row_address(address.root, address.offset, *block, Some(*stride))
                && row.base == *base
            {
                *address = Address { moved: address.moved.clone(), ..row };
            }
        }
    }

    /// A name for isl that no other array has.
    pub(super) fn array_name(&self, value: Value, suffix: &str) -> String {
        let own = value
            .text()
            .replace(['%', '@', '"'], "")
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let candidates = (0..).map(|count| format!("MemRef_{own}{suffix}{}", "_".repeat(count)));
        candidates
            .into_iter()
            .find(|name| self.scop.arrays.iter().all(|array| array.name != *name))
            .unwrap_or_default()
    }

    fn build_array(&mut self, touches: &[&PointerUse]) -> Result<Vec<Access>, Rejection> {
        let (first, id) = (touches[0], ArrayId(self.scop.arrays.len()));
        let name = self.array_name(
            first.address.named,
            if first.address.row.is_some() { "_rows" } else { "" },
        );
        let written = touches.iter().any(|touch| touch.writes);
        let affine = touches.iter().filter(|touch| touch.affine().is_some()).copied().collect_vec();
        let (offsets, lengths) = self.offsets(&affine)?;
        self.limit_parameters()?;
        let plain = |touch: &&&PointerUse| !touch.instruction.is(Opcode::LLVMCall);
        let sizes =
            touches.iter().filter(plain).map(|touch| i128::from(self.module.stored_size(touch.ty)));
        let unit = sizes
            .chain(lengths.iter().map(Polynomial::content))
            .fold(0, |unit, size| unit.gcd(&size))
            .max(1);
        // A subscript that depends on data may be anywhere, so it is only known in a flat array.
        let rows = touches
            .iter()
            .flat_map(|touch| self.row_sizes(touch.pointer))
            .filter(|row| *row >= 8 * unit)
            .collect_vec();
        let blocks = affine.iter().map(|touch| touch.block).collect_vec();
        let mut choices = [Some(rows.as_slice()), None].into_iter();
        let (shape, parts, claim) = loop {
            let constant_rows = choices.next().flatten();
            let mut shape = self.shape(&offsets, &blocks, unit, constant_rows)?;
            self.carry(&mut shape, &affine)?;
            let parts = self.subscripts(&shape, &affine, &lengths)?;
            let claim = if written { self.distinct(id, &shape, &affine, &parts)? } else { None };
            let hopeless = match &claim {
                Some(Claim::Avoid(set)) => {
                    self.domains.blocks[&first.block].domain.params().is_subset(set)?
                }
                _ => false,
            };
            if !hopeless || constant_rows.is_none() {
                break (shape, parts, claim);
            }
        };
        let location = touches
            .iter()
            .find(|touch| touch.writes)
            .and_then(|touch| touch.instruction.location());
        self.scop.assumptions.extend(claim.map(|claim| Assumption {
            kind: AssumptionKind::WithinRow,
            location,
            claim,
        }));
        let element = shape
            .strides
            .last()
            .and_then(Polynomial::as_constant)
            .and_then(|unit| i64::try_from(unit).ok())
            .unwrap_or(1);
        let strides = shape
            .strides
            .iter()
            .enumerate()
            .map(|(at, stride)| self.stride(stride, shape.strides.get(at + 1)));
        self.scop.arrays.push(Array {
            name: name.clone(),
            source_name: first.address.named.array_name(),
            base: first.address.base.clone(),
            type_name: first.ty.text(),
            element,
            strides: strides.collect::<Result<_, _>>()?,
            hoisted: vec![],
        });
        let mut parts = parts.into_iter();
        let mut accesses = vec![];
        for touch in touches {
            let (domain, depth) =
                (self.domains.blocks[&touch.block].domain.clone(), self.depth(touch.block));
            let row = touch
                .address
                .row
                .as_ref()
                .map(|row| self.translator.function(row, depth))
                .transpose()?;
            self.take_requirements(touch.block, touch.instruction);
            let (subscripts, inner) = match touch.affine().and_then(|_| parts.next()) {
                Some((subscripts, inner)) => {
                    (Some(row.iter().cloned().chain(subscripts).collect()), inner)
                }
                None => (None, domain.to(&self.anywhere(touch, shape.strides.len(), element))),
            };
            let certain = subscripts.is_some() && self.domains.blocks[&touch.block].exact;
            let kind = match touch.writes {
                true if certain => AccessKind::MustWrite,
                true => AccessKind::MayWrite,
                false => AccessKind::Read,
            };
            let relation = domain
                .map_by(&row)
                .flat_range_product(&inner)
                .set_tuple_id(Dim::Out, &self.scop.ctx.id(&name));
            accesses.push(Access { array: id, kind, subscripts, relation });
        }
        Ok(accesses)
    }

    /// The elements that a subscript which depends on data may name: all, unless its type is narrow.
    fn anywhere(&self, touch: &PointerUse, dimensions: usize, element: i64) -> Set {
        let all = self.translator.space(dimensions).universe();
        let narrow = || {
            let (low, high) = self
                .evolution
                .signed_range(touch.address.offset)
                .filter(|_| dimensions == 1 && touch.address.moved.is_empty())?;
            let last = high.checked_add(touch.length.as_ref().ok()?.as_constant()? - 1)?;
            let index = |bytes: i128| {
                i32::try_from(bytes.div_euclid(element.into()))
                    .ok()
                    .filter(|index| index.unsigned_abs() <= 1 << 17)
            };
            Some(all.lower_bound(Dim::Out, 0, index(low)?).upper_bound(Dim::Out, 0, index(last)?))
        };
        narrow().unwrap_or(all)
    }

    /// The offset and the length of each access, in bytes.
    fn offsets(
        &mut self,
        touches: &[&PointerUse],
    ) -> Result<(Vec<Polynomial>, Vec<Polynomial>), Rejection> {
        let exprs = touches.iter().filter_map(|touch| touch.affine()).collect_vec();
        let strided = exprs.iter().any(|(offset, _)| offset.class() == Ok(Class::Strided));
        let products = if strided { Products::Expanded } else { Products::Whole };
        let (mut offsets, mut lengths) = (vec![], vec![]);
        for (touch, (offset, length)) in touches.iter().zip(exprs) {
            offsets.push(self.translator.value(offset, products)?);
            lengths.push(self.translator.value(length, products)?);
            self.take_requirements(touch.block, touch.instruction);
        }
        if let Some(first) = touches.first() {
            self.guess(|guess, extractor| guess.offsets(extractor, first, &mut offsets))
                .transpose()?;
        }
        Ok((offsets, lengths))
    }

    /// Delinearises offsets in terms of the source's indices. Counted from 0, `a[i][j]` with `j`
    /// starting at `i` would seem to have rows of `n + 1`.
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
                    .map(|each| self.moving_start(each))
                    .collect_vec()
            })
            .collect_vec();
        let moved = |value: Polynomial, (depth, start): (usize, &Polynomial), sign: i128| {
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
                .try_fold(offset.clone(), |offset, start| moved(offset, start, -1))
        });
        let mut shape = delinearise(&in_indices.collect::<Result<Vec<_>, _>>()?, unit, rows)?;
        for (subscripts, starts) in shape.subscripts.iter_mut().zip(&starts) {
            for subscript in subscripts {
                *subscript = starts
                    .iter()
                    .enumerate()
                    .try_fold(subscript.clone(), |subscript, start| moved(subscript, start, 1))?;
            }
        }
        Ok(shape)
    }

    /// How the start of a loop's index moves with the counters around it, in steps of the loop.
    fn moving_start(&mut self, of: Loop) -> Polynomial {
        let known = self.mark();
        let mut counters = of.header().phis().filter(|phi| phi.ty().integer_width().is_some());
        let index = counters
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
        self.rewind(known);
        start.unwrap_or_default()
    }

    /// The length of the rows of dimension `inner`, if that is affine.
    fn row_length(shape: &Shape, inner: usize) -> Result<Option<Polynomial>, Invalid> {
        let (length, rest) = shape.strides[inner - 1].divide(&shape.strides[inner])?;
        Ok((rest.is_zero() && length.degree() <= 1).then_some(length))
    }

    /// Moves one row between neighbouring subscripts, where only that brings the inner one in range.
    fn carry(&mut self, shape: &mut Shape, touches: &[&PointerUse]) -> Result<(), Rejection> {
        for inner in (1..shape.strides.len()).rev() {
            let Some(length) = Self::row_length(shape, inner)? else { continue };
            for (subscripts, touch) in shape.subscripts.iter_mut().zip(touches) {
                if subscripts[inner].degree() > 1
                    || subscripts[inner].terms().all(|(atoms, coefficient)| {
                        coefficient == 1 && matches!(atoms, [Atom::Counter(_)])
                    })
                {
                    continue;
                }
                let (domain, depth) =
                    (self.domains.blocks[&touch.block].domain.clone(), self.depth(touch.block));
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

    /// The outermost dimension of which `length` bytes cover whole steps, how many, and the lengths of
    /// the dimensions inside it. So a `memset` of a matrix covers its rows, and not one long one.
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
        touches: &[&PointerUse],
        lengths: &[Polynomial],
    ) -> Result<Vec<(Vec<PwAff>, Map)>, Rejection> {
        let mut all = vec![];
        for ((subscripts, touch), length) in shape.subscripts.iter().zip(touches).zip(lengths) {
            let (domain, depth) =
                (self.domains.blocks[&touch.block].domain.clone(), self.depth(touch.block));
            let functions = subscripts
                .iter()
                .map(|subscript| Ok(self.translator.affine(subscript, depth)?.coalesce()));
            let functions = functions.collect::<Result<Vec<_>, Invalid>>()?;
            let (position, count, rows) = Self::covered(shape, subscripts, length)?;
            // Two negative factors would give a length, and yet cover nothing.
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
            self.take_requirements(touch.block, touch.instruction);
            all.push((functions, relation));
        }
        Ok(all)
    }

    /// What makes different subscripts name different bytes: none of them spans more than a row.
    fn distinct(
        &mut self,
        id: ArrayId,
        shape: &Shape,
        touches: &[&PointerUse],
        parts: &[(Vec<PwAff>, Map)],
    ) -> Result<Option<Claim>, Rejection> {
        let Some(touched) =
            parts.iter().map(|(_, relation)| relation.range()).reduce(|all, more| all.union(&more))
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
            self.take_requirements(touches[0].block, touches[0].instruction);
        }
        Ok((!avoided.is_empty()?).then(|| Claim::Avoid(avoided.coalesce())))
    }
}
