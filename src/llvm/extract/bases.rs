//! Tells which array an address belongs to, and which arrays may overlap.
//!
//! ScalarEvolution splits an address into a root pointer and an offset. The root decides the array:
//!
//! | The root is | Example | The array is |
//! | --- | --- | --- |
//! | Invariant | `a[i]` | The memory behind that pointer |
//! | Loaded from a table | `a[i][j]` with `double **a` | All rows of the table |
//! | A phi that the loops advance | `*p++` in nested loops | The array that the phi starts in |

use super::{Extractor, InvariantSource};
use crate::llvm::bindings::{Block, Opcode, Scev, Value};

use crate::scev::{Expr, Invalid, InvariantId};
use crate::scop::{ArrayId, Base};
use itertools::Itertools;

/// An address, split into an array and an offset in bytes.
#[derive(Clone)]
pub(super) struct Address {
    pub base: Base,
    /// The value whose name the array takes.
    pub named: Value,
    /// The subscript that picks the pointer, if the base is a table of rows or two swapped buffers.
    pub row: Option<Expr>,
    /// The pointer that the offsets count from.
    pub root: Value,
    pub offset: Scev,
    /// Further offsets to add, such as the distance that a pointer has advanced in the loops.
    pub moved: Vec<Expr>,
    /// Set if the address lies in a large member of a struct, which may become an array of its own.
    /// It holds the member's start, and the negative offset from there to the root.
    pub member: Option<(InvariantId, Expr)>,
    /// Tells apart the members of one object that are arrays of their own, though they have one base.
    pub part: usize,
    /// See [`Array::flipped_bits`](crate::scop::Array::flipped_bits).
    pub flipped_bits: i64,
}

impl Address {
    pub fn is_in_array_of(&self, other: &Address) -> bool {
        self.base == other.base
            && self.part == other.part
            && self.flipped_bits == other.flipped_bits
    }
}

/// A pointer that lies a constant number of bytes from its root.
#[derive(Clone, Copy)]
pub(super) struct ConstantStep {
    pointer: Value,
    pub bytes: i128,
    width: u32,
}

impl Extractor<'_> {
    /// Splits `pointer`, as it is used in the block `at`.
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
                    part: 0,
                    flipped_bits: 0,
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

    /// The address of a load or store through `(T *)((uintptr_t)p ^ 3)`. Flipping bits above those of the access's
    /// alignment only permutes the elements, so the subscripts are those of `p`.
    pub(super) fn flipped_address(
        &mut self,
        access: Value,
        pointer: Value,
        at: Block,
    ) -> Option<Address> {
        let operand_of = |value: Value, opcode: Opcode| value.is(opcode).then(|| value.operand(0));
        let flip = operand_of(pointer, Opcode::LLVMIntToPtr).filter(|_| self.flow.is_for_speed)?;
        let plain = operand_of(operand_of(flip, Opcode::LLVMXor)?, Opcode::LLVMPtrToInt)?;
        let bits = flip.operand(1).integer().filter(|bits| (1..8).contains(bits))? as i64;
        let moved = operand_of(access, Opcode::LLVMStore)
            .or(access.is(Opcode::LLVMLoad).then_some(access))?;
        let bytes = self.module.stored_size(moved.ty());
        let is_permutation = bytes.count_ones() == 1
            && bits % bytes == 0
            && i64::from(access.alignment()) >= bytes
            && flip.ty().integer_width() == Some(self.module.pointer_bits());
        let address = self.address(plain, at).ok().filter(|_| is_permutation)?;
        Some(Address { flipped_bits: bits, ..address })
    }

    /// The root that `pointer` is computed from, and its offset from there in bytes.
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

    /// The last constant step on the way to `pointer`, which may be the start of a member.
    pub(super) fn constant_step(&self, pointer: Value, at: Block) -> Option<ConstantStep> {
        let steps = std::iter::successors(Some(pointer), |last| {
            last.stepped_type().map(|_| last.operand(0))
        });
        steps.skip(1).find_map(|pointer| {
            let parts = self.evolution.parts(self.split_pointer(pointer, at).ok()?.1);
            Some(ConstantStep { pointer, bytes: parts.leaf?.integer()?, width: parts.width })
        })
    }

    /// The [`Address::member`] that starts there.
    pub(super) fn member_at(&mut self, start: ConstantStep) -> Option<(InvariantId, Expr)> {
        Some((self.invariant(start.pointer).ok()?, Expr::constant(start.width, -start.bytes)))
    }

    /// An address behind a pointer that keeps advancing through several loops. It counts from the
    /// pointer's value before the loop.
    fn moving_address(&mut self, phi: Value, offset: Scev, at: Block) -> Option<Address> {
        let ((from, start), _) = self.phi_inputs(phi)?;
        let progress = self.reader_at(at).progress(phi)?;
        let mut address = self.address(start, from).ok()?;
        address.moved.extend([self.read_scev(address.offset, from).ok()?, progress]);
        Some(Address { offset, ..address })
    }

    /// What a header's phi receives from before its loop and then from the latch, each with the
    /// block that it comes from. `None` for any other value.
    pub(super) fn phi_inputs(&self, phi: Value) -> Option<((Block, Value), (Block, Value))> {
        let phi_loop = self
            .flow
            .headed_by(phi.block()?)
            .filter(|_| phi.is(Opcode::LLVMPHI) && self.is_inside(phi))?;
        phi.incoming()
            .into_iter()
            .unique()
            .sorted_by_key(|(from, _)| self.analyses.contains(phi_loop, *from))
            .collect_tuple()
    }

    /// The size in bytes of each array type that `pointer` is computed through. For `a[i][j]` with
    /// `double a[][100]`, that is 800.
    pub(super) fn row_sizes(&self, pointer: Value) -> Vec<i128> {
        let steps = std::iter::successors(Some(pointer), |last| {
            last.stepped_type().map(|_| last.operand(0))
        });
        let types = steps.flat_map(|step| {
            // Before LLVM 22, an array is addressed as element 0 of an array of such arrays. The whole
            // array is not a row, so its type is skipped. The JSCoP files and scripts of LLVM 19 have that
            // row, except for a local.
            let is_whole = step.stepped_type().is_some()
                && step.operand_count() > 2
                && (self.flow.is_for_speed
                    || !cfg!(feature = "llvm-19")
                    || step.operand(0).is(Opcode::LLVMAlloca))
                && step.operand(1).integer() == Some(0);
            std::iter::successors(step.stepped_type(), |ty| ty.is_array().then(|| ty.element()))
                .skip(is_whole.into())
        });
        // These are only candidates, since LLVM also writes a step over any object of N bytes as
        // `[N x i8]`.
        let rows =
            types.filter(|ty| ty.is_array()).map(|ty| i128::from(self.module.allocated_size(ty)));
        rows.collect()
    }

    /// Lists the pairs of arrays, at least one of them written, that alias analysis cannot
    /// separate.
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
        // Code that packs pixels of several depths has a view for each, of which a call uses one.
        let used_when = |array: ArrayId| {
            let accesses = self
                .scop
                .accesses_to(array)
                .map(|(_, access)| access)
                .chain(&self.scop[array].hoisted);
            accesses.fold(self.scop.context.space().empty(), |used, access| {
                used.union(&access.relation.domain().params())
            })
        };
        let exclude_each_other = |first: ArrayId, second: ArrayId| {
            self.scop[first].base == self.scop[second].base
                && used_when(first).is_disjoint(&used_when(second)) == Ok(true)
        };
        let pairs = pairs.filter(|(first, second)| {
            !apart(*first, *second) && !exclude_each_other(*first, *second)
        });
        self.scop.may_overlap = pairs.collect();
        self.note_untested_overlaps();
    }
}
