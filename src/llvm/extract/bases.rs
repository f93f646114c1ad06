//! Tells which array an address belongs to, and which arrays may overlap.

use super::{Extractor, InvariantSource};
use crate::llvm::bindings::{Block, Opcode, Scev, Value};
use crate::llvm::detect::effects::Effect;
use crate::scev::{Expr, Invalid, InvariantId};
use crate::scop::{Array, ArrayId, Base, ERRNO_BYTES};
use itertools::Itertools;

/// An address, split into an array and an offset in bytes.
pub(super) struct Address {
    pub base: Base,
    /// The value whose name the array takes.
    pub named: Value,
    /// The subscript that picks a pointer, for a base of several.
    pub row: Option<Expr>,
    /// The pointer that the offsets count from.
    pub root: Value,
    pub offset: Scev,
    /// Further offsets, by which pointers have moved through the loops.
    pub moved: Vec<Expr>,
    /// The start of a large member that it leads into, and the way from there back to the root.
    pub member: Option<(InvariantId, Expr)>,
}

impl Extractor<'_> {
    pub(super) fn address(&mut self, pointer: Value, at: Block) -> Result<Address, Invalid> {
        let (root, offset) = self.split_pointer(pointer, at)?;
        let why = match self.invariant(root) {
            Ok(id) => {
                let member = self.guess(|guess, extractor| guess.member(extractor, pointer, at));
                let base = Base::Pointer(id);
                return Ok(Address {
                    base,
                    named: root,
                    row: None,
                    root,
                    offset,
                    moved: vec![],
                    member,
                });
            }
            Err(why) => why,
        };
        if let Some(guessed) =
            self.guess(|guess, extractor| guess.varying_pointer(extractor, root, offset, at))
        {
            return Ok(guessed);
        }
        match root.opcode() {
            Some(Opcode::LLVMLoad) => self.row_address(root, offset, at, None),
            Some(Opcode::LLVMPHI) => self.moving_address(root, offset, at).ok_or(why),
            _ => Err(why),
        }
    }

    pub(super) fn split_pointer(
        &self,
        pointer: Value,
        at: Block,
    ) -> Result<(Value, Scev), Invalid> {
        let whole = self.evolution_at(pointer, at)?;
        let root = self
            .evolution
            .parts(self.evolution.pointer_base(whole))
            .leaf
            .ok_or(Invalid::TooComplex)?;
        Ok((root, self.evolution.pointer_offset(whole)))
    }

    /// An address behind a pointer that keeps moving on through several loops.
    fn moving_address(&mut self, phi: Value, offset: Scev, at: Block) -> Option<Address> {
        let ((from, start), _) = self.phi_inputs(phi)?;
        let progress = self.reader_at(at).progress(phi)?;
        let mut address = self.address(start, from).ok()?;
        address.moved.extend([self.read_scev(address.offset, from).ok()?, progress]);
        Some(Address { offset, ..address })
    }

    /// What a header's phi receives from outside its loop, and from the latch.
    pub(super) fn phi_inputs(&self, phi: Value) -> Option<((Block, Value), (Block, Value))> {
        let own = self
            .flow
            .headed_by(phi.block()?)
            .filter(|_| phi.is(Opcode::LLVMPHI) && self.is_inside(phi))?;
        phi.incoming()
            .into_iter()
            .unique()
            .sorted_by_key(|(from, _)| self.analyses.contains(own, *from))
            .collect_tuple()
    }

    /// The sizes of the rows of the array types that an address is computed through.
    pub(super) fn row_sizes(&self, pointer: Value) -> Vec<i128> {
        let steps = std::iter::successors(Some(pointer), |last| {
            last.stepped_type().map(|_| last.operand(0))
        });
        let types = steps.flat_map(|step| {
            // LLVM 19 enters a local array as row 0 of an array of such arrays.
            let is_whole = step.stepped_type().is_some()
                && step.operand_count() > 2
                && step.operand(0).is(Opcode::LLVMAlloca)
                && step.operand(1).integer() == Some(0);
            std::iter::successors(step.stepped_type(), |ty| ty.is_array().then(|| ty.element()))
                .skip(is_whole.into())
        });
        // `[N x i8]` is also how LLVM writes a step over any object of that size.
        let rows =
            types.filter(|ty| ty.is_array()).map(|ty| i128::from(self.module.allocated_size(ty)));
        rows.collect()
    }

    pub(super) fn find_dead_arrays(&mut self) {
        let is_dead = |array: &ArrayId| match self.scop[*array].base {
            Base::Pointer(id) => {
                matches!(self.source(id), InvariantSource::Outside(slot) if slot.is(Opcode::LLVMAlloca) && self.has_no_other_reader(slot))
            }
            _ => false,
        };
        // A loop around the region would run it again.
        let runs_once = self.region.parent.is_none();
        self.scop.dead_afterwards =
            self.scop.array_ids().filter(|array| runs_once && is_dead(array)).collect();
    }

    /// Whether the address goes nowhere else, and only the region reads through it.
    fn has_no_other_reader(&self, address: Value) -> bool {
        address.users().into_iter().all(|user| match user.opcode() {
            Some(Opcode::LLVMGetElementPtr) => self.has_no_other_reader(user),
            Some(Opcode::LLVMStore) => user.operand(0) != address,
            Some(Opcode::LLVMLoad) => self.is_inside(user),
            _ if ["memcpy", "memmove"].iter().any(|name| user.is_intrinsic(name)) => {
                self.is_inside(user) || user.operand(1) != address
            }
            _ => ["lifetime", "memset"].iter().any(|name| user.is_intrinsic(name)),
        })
    }

    pub(super) fn find_overlaps(&mut self) {
        let object = |id: InvariantId| {
            if let InvariantSource::Outside(value) = self.source(id) { Some(value) } else { None }
        };
        let pointer = |array: ArrayId| {
            if let Base::Pointer(id) = self.scop[array].base { object(id) } else { None }
        };
        let apart = |first, second| {
            pointer(first).zip(pointer(second)).is_some_and(|(first, second)| {
                !self.analyses.objects_may_alias(self.function, first, second)
            })
        };
        let in_memory = self.scop.array_ids().filter(|array| self.scop[*array].is_in_memory());
        let pairs = in_memory.tuple_combinations().filter(|(first, second)| {
            self.scop.is_written(*first) || self.scop.is_written(*second)
        });
        self.scop.may_overlap = pairs.filter(|(first, second)| !apart(*first, *second)).collect();
    }

    /// A pointer from elsewhere may be `&errno`, which calls write behind the model's back.
    pub(super) fn find_ways_to_errno(&mut self) {
        let sets_errno = |each: Value| matches!(self.effect(each), Effect::SetsErrno(_));
        if !self.region.instructions().any(sets_errno) {
            return;
        }
        let is_named = |id: &InvariantId| match self.source(*id) {
            InvariantSource::Outside(value) => value.underlying_object().is_identified_object(),
            _ => false,
        };
        let may_hold = |array: &Array| {
            let is_known = !matches!(array.base, Base::Rows { .. })
                && array.base.pointers().iter().all(is_named);
            array.is_in_memory() && array.element <= ERRNO_BYTES && !is_known
        };
        self.scop.may_hold_errno =
            self.scop.array_ids().filter(|id| may_hold(&self.scop[*id])).collect();
    }
}
