//! Groups the region's loads and stores into arrays, and builds the relation of each access.
//!
//! All uses of pointers with one base make one array, whose shape and subscripts `subscripts`
//! finds. An access whose offset is not affine, such as `a[index[i]]`, may touch any element.

use super::Extractor;
use super::bases::Address;
use super::subscripts::{Layout, Subscripted};
use crate::isl::{Dim, Set};
use crate::llvm::bindings::{Block, Opcode, Scev, Type, Value};
use crate::llvm::classify::effects::Effect;
use crate::scev::{Class, Expr, Invalid, Kind, Polynomial};
use crate::scop::{
    Access, AccessKind, Array, ArrayId, Assumption, AssumptionKind, Base, Reason, Rejection,
};
use itertools::Itertools;

use std::collections::HashMap;

const MAX_ARRAYS: usize = 64;

/// The accesses of each instruction, with the write first. A load has two if data chooses between
/// them. Their relations start from the counters of the loops around the instruction.
/// Loads that are hoisted as invariants have no entry.
pub(super) type AccessesByInstruction = HashMap<Value, Vec<Access>>;

/// One use of a pointer: by a load, a store or a `memset`, or as one side of a `memcpy`.
#[derive(Clone)]
pub(super) struct PointerUse {
    pub instruction: Value,
    pub block: Block,
    pub pointer: Value,
    pub writes: bool,
    /// The type that is loaded or stored, or `i8` for a call.
    pub ty: Type,
    pub address: Address,
    /// The offset from the array's base in bytes.
    offset: Result<Expr, Invalid>,
    /// How many bytes it covers.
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

    /// The offset from the array's base, if ScalarEvolution has all of it.
    pub fn plain_offset(&self) -> Option<Scev> {
        self.address.moved.is_empty().then_some(self.address.offset)
    }

    /// The offset and the length, if they are simple enough to give subscripts. The offset may have
    /// strides that are parameters, as `i * n + j` has.
    pub fn affine(&self) -> Option<(&Expr, &Expr)> {
        let (offset, length) = (self.offset.as_ref().ok()?, self.length.as_ref().ok()?);
        (offset.class().is_ok() && length.class().is_ok_and(|class| class <= Class::Affine))
            .then_some((offset, length))
    }
}

impl Extractor<'_> {
    pub(super) fn build_accesses(&mut self) -> Result<AccessesByInstruction, Rejection> {
        let mut uses = self.pointer_uses()?;
        self.join_fixed_rows(&mut uses);
        self.guess(|guess, extractor| guess.members(extractor, &mut uses));
        uses.iter_mut().for_each(PointerUse::enter_member);
        let mut by_array: Vec<Vec<&PointerUse>> = vec![];
        for usage in &uses {
            match by_array.iter_mut().find(|known| known[0].address.is_in_array_of(&usage.address))
            {
                Some(known) => known.push(usage),
                None => by_array.push(vec![usage]),
            }
        }
        Reason::limit("arrays", by_array.len(), MAX_ARRAYS)?;
        let mut accesses = vec![];
        for of_array in &by_array {
            let id = ArrayId(self.scop.arrays.len());
            self.arrays_by_pointer.extend(of_array.iter().map(|usage| (usage.pointer, id)));
            let instructions = of_array.iter().map(|usage| usage.instruction);
            accesses.extend(instructions.zip(self.build_each_once(of_array)?));
        }
        self.confirm_guesses(&accesses)?;
        if self.flow.is_for_speed {
            self.bound_data_offsets(&by_array.concat(), &accesses);
        }
        Ok(self.hoist_loads(&uses, accesses))
    }

    fn pointer_uses(&mut self) -> Result<Vec<PointerUse>, Rejection> {
        let mut uses = vec![];
        for instruction in self.region.instructions() {
            // Each pair is the index of an operand, and whether the instruction writes through it.
            let pointers: &[(u32, bool)] = match self.effect(instruction) {
                Effect::Load => &[(0, false)],
                Effect::Store => &[(1, true)],
                Effect::Bulk if instruction.is_intrinsic("memset") => &[(0, true)],
                Effect::Bulk => &[(0, true), (1, false)],
                _ => &[],
            };
            for &(operand, writes) in pointers {
                let usage = self.pointer_use(instruction, instruction.operand(operand), writes)?;
                uses.extend(self.with_alternatives(usage));
            }
        }
        Ok(uses)
    }

    /// The use itself, or for a load whose subscript data chooses, a use for each of the two choices.
    fn with_alternatives(&mut self, usage: PointerUse) -> Vec<PointerUse> {
        let PointerUse { instruction, block, address, .. } = &usage;
        let may_choose = self.flow.is_for_speed
            && instruction.is(Opcode::LLVMLoad)
            && usage.offset.is_err()
            && address.row.is_none()
            && address.moved.is_empty()
            && !instruction.ty().is_pointer();
        let found = may_choose.then(|| self.alternatives(*instruction, address.offset, *block));
        let Some((condition, offsets)) = found
            .flatten()
            .filter(|(_, offsets)| offsets.iter().all(|offset| !self.has_row_length(offset)))
        else {
            return vec![usage];
        };
        self.choices.insert(*instruction, condition);
        offsets.map(|offset| PointerUse { offset: Ok(offset), ..usage.clone() }).into()
    }

    /// Records the loads that the guard makes ahead of the loops, and returns the accesses that are left
    /// for statements. The load of a row's pointer belongs to both.
    fn hoist_loads(
        &mut self,
        uses: &[PointerUse],
        accesses: Vec<(Value, Access)>,
    ) -> AccessesByInstruction {
        let bases = uses.iter().flat_map(|usage| usage.address.base.pointers());
        let used = self.used_invariants(bases.chain(self.hoisted_calls.values().copied()));
        let in_rows = uses.iter().filter(|usage| matches!(usage.address.base, Base::Rows { .. }));
        let lengths = self.row_lengths.loads.iter().filter(|length| used.contains(&length.id));
        let row_loads = in_rows
            .map(|usage| usage.address.root)
            .chain(lengths.map(|length| length.load))
            .collect_vec();
        let mut remaining = AccessesByInstruction::new();
        for (instruction, access) in
            accesses.into_iter().sorted_by_key(|(_, access)| !access.writes())
        {
            let is_hoisted = self.known_invariant(instruction).is_some_and(|id| used.contains(&id));
            if is_hoisted || row_loads.contains(&instruction) {
                self.scop.arrays[access.array.0].hoisted.push(access.clone());
                self.guard_loads.push(instruction);
            }
            if !is_hoisted {
                remaining.entry(instruction).or_default().push(access);
            }
        }
        remaining
    }

    fn pointer_use(
        &mut self,
        instruction: Value,
        pointer: Value,
        writes: bool,
    ) -> Result<PointerUse, Rejection> {
        let block = self.region.blocks[self.positions[&instruction].0];
        let address = self
            .address(pointer, block)
            .or_else(|why| self.flipped_address(instruction, pointer, block).ok_or(why))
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
        let offset = self.read_subscript(address.offset, block).and_then(|from_root| {
            let offset = address.moved.iter().cloned().fold(from_root, Expr::plus);
            if self.has_row_length(&offset) { Err(Invalid::Loaded) } else { Ok(offset) }
        });
        Ok(PointerUse { instruction, block, pointer, writes, ty, offset, length, address })
    }

    /// Makes `table[0][j]` an access to the same array as `table[i][j]`. Its root is invariant, so
    /// it would otherwise be an array of its own that overlaps the rows.
    fn join_fixed_rows(&mut self, uses: &mut [PointerUse]) {
        let tables = uses.iter().map(|usage| usage.address.base.clone()).collect_vec();
        for (index, base) in (0..uses.len()).cartesian_product(&tables) {
            let PointerUse { address, block, .. } = &mut uses[index];
            if let (Base::Pointer(_), Base::Rows { stride, .. }) = (&address.base, base)
                && address.root.is(Opcode::LLVMLoad)
                && let Ok(row) =
                    self.row_address(address.root, address.offset, *block, Some(*stride))
                && row.base == *base
            {
                *address = Address {
                    moved: address.moved.clone(),
                    flipped_bits: address.flipped_bits,
                    ..row
                };
            }
        }
    }

    /// A name for isl that no other array has.
    pub(super) fn array_name(&self, value: Value, suffix: &str) -> String {
        let stem = self
            .flow
            .text_of(value)
            .replace(['%', '@', '"'], "")
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let candidates = (0..).map(|count| format!("MemRef_{stem}{suffix}{}", "_".repeat(count)));
        candidates
            .into_iter()
            .find(|name| self.scop.arrays.iter().all(|array| array.name != *name))
            .unwrap_or_default()
    }

    /// Like [`Self::build_array`]. Uses that touch the same bytes in the same iterations share the work, since a long
    /// body has many of them.
    fn build_each_once(&mut self, uses: &[&PointerUse]) -> Result<Vec<Access>, Rejection> {
        let key = |usage: &PointerUse| {
            let place = usage
                .affine()
                .map(|(offset, length)| (offset.clone(), length.clone()))
                .ok_or(usage.instruction);
            (
                place,
                usage.address.row.clone(),
                usage.writes,
                usage.ty,
                self.domains.blocks[&usage.block].leader,
            )
        };
        let keys = uses.iter().map(|usage| key(usage)).collect_vec();
        let distinct = uses.iter().copied().zip(&keys).unique_by(|(_, key)| *key).collect_vec();
        let built = self.build_array(&distinct.iter().map(|(usage, _)| *usage).collect_vec())?;
        let by_key: HashMap<_, _> = distinct.iter().map(|(_, key)| *key).zip(built).collect();
        Ok(keys.iter().map(|key| by_key[key].clone()).collect())
    }

    /// Adds the array that `uses` share, and returns one access for each of them.
    fn build_array(&mut self, uses: &[&PointerUse]) -> Result<Vec<Access>, Rejection> {
        let (first, id) = (uses[0], ArrayId(self.scop.arrays.len()));
        let name = self.array_name(
            first.address.named,
            if first.address.row.is_some() { "_rows" } else { "" },
        );
        let Layout { shape, subscripted, claim } = self.layout(id, uses)?;
        let location =
            uses.iter().find(|usage| usage.writes).and_then(|usage| usage.instruction.location());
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
            name,
            source_name: first.address.named.array_name(),
            declared_name: self.declared_name(uses),
            base: first.address.base.clone(),
            type_name: first.ty.text(),
            element_bytes: element,
            strides: strides.collect::<Result<_, _>>()?,
            hoisted: vec![],
            data_offsets: vec![],
            flipped_bits: first.address.flipped_bits,
        });
        let mut subscripted = subscripted.into_iter();
        let access = |usage: &&PointerUse| {
            self.build_access(id, usage, usage.affine().and_then(|_| subscripted.next()))
        };
        uses.iter().map(access).collect()
    }

    /// `subscripted` is `None` if the offset depends on data.
    fn build_access(
        &mut self,
        id: ArrayId,
        usage: &PointerUse,
        subscripted: Option<Subscripted>,
    ) -> Result<Access, Rejection> {
        let (domain, depth) =
            (self.domains.blocks[&usage.block].domain.clone(), self.depth(usage.block));
        let row = usage.address.row.as_ref();
        let row = row.map(|row| self.translator.function(row, depth)).transpose()?;
        self.take_requirements(usage.block, usage.instruction);
        let array = &self.scop[id];
        let (subscripts, within_row) = match subscripted {
            Some(Subscripted { subscripts, elements }) => {
                (Some(row.iter().cloned().chain(subscripts).collect()), elements)
            }
            None => {
                (None, domain.to(&self.anywhere(usage, array.strides.len(), array.element_bytes)))
            }
        };
        let certain = subscripts.is_some() && self.domains.blocks[&usage.block].exact;
        let kind = match usage.writes {
            true if certain => AccessKind::MustWrite,
            true => AccessKind::MayWrite,
            false => AccessKind::Read,
        };
        let relation = domain
            .map_by(&row)
            .flat_range_product(&within_row)
            .set_tuple_id(Dim::Out, &self.scop.ctx.id(&array.name));
        Ok(Access { array: id, kind, subscripts, relation, is_hoisted: false })
    }

    /// The elements that a subscript which depends on data may name. That is all of them, unless
    /// the array is flat and the subscript has a small range, as a byte that indexes a histogram
    /// has.
    fn anywhere(&self, usage: &PointerUse, dimensions: usize, element: i64) -> Set {
        let whole_array = self.translator.space(dimensions).universe();
        let narrow = || {
            let (low, high) = self
                .evolution
                .signed_range(usage.address.offset)
                .filter(|_| dimensions == 1 && usage.address.moved.is_empty())?;
            let last = high.checked_add(usage.length.as_ref().ok()?.as_constant()? - 1)?;
            let index = |bytes: i128| {
                i32::try_from(bytes.div_euclid(element.into()))
                    .ok()
                    .filter(|index| index.unsigned_abs() <= 1 << 17)
            };
            Some(whole_array.lower_bound(Dim::Out, 0, index(low)?).upper_bound(
                Dim::Out,
                0,
                index(last)?,
            ))
        };
        narrow().unwrap_or(whole_array)
    }
}
