//! Computes the address of an element in one lane.
//!
//! An inactive lane must not touch its element, which may not exist. Where lanes are accessed one by
//! one, it is sent to a dummy slot on the stack, which takes no branch.

use super::statement::Instance;
use super::{Emitter, Key};
use crate::ast::{Place, Storage};
use crate::llvm::bindings::{Builder, Opcode, Predicate, Value};
use crate::scop::{ArrayId, Base};

/// What an inactive lane reads in place of its element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filler {
    Zero,
    Nan,
}

impl Emitter<'_> {
    /// The address of `place` in one lane. `active` tells whether a row's pointer may be loaded.
    pub(super) fn address(
        &self,
        place: &Place,
        instance: &Instance<'_>,
        lane: i64,
        active: Option<Value>,
    ) -> Value {
        self.flipped(place, self.unflipped_address(place, instance, lane, active))
    }

    /// The address that the subscripts give.
    pub(super) fn unflipped_address(
        &self,
        place: &Place,
        instance: &Instance<'_>,
        lane: i64,
        active: Option<Value>,
    ) -> Value {
        let b = &self.b;
        self.enter_lane(instance, lane);
        let fold = if let Storage::Array(array) = place.storage {
            self.nest.program.folds.get(&array)
        } else {
            None
        };
        let mut subscripts = place.subscripts.iter().enumerate().map(|(position, subscript)| {
            let value = self.subscript(subscript);
            fold.filter(|_| position == 0)
                .map_or(value, |rows| b.binary(Opcode::LLVMAnd, value, b.int(rows - 1)))
        });
        let (base, strides) = match place.storage {
            Storage::Array(array) => match self.nest.scop[array].base {
                Base::Pointer(pointer) => {
                    (self.get(&Key::Invariant(pointer)), self.nest.program.strides[&array].clone())
                }
                Base::Rows { .. } | Base::Swapped(_) => (
                    self.row_pointer(
                        array,
                        subscripts.next().expect("a row has a subscript"),
                        active,
                    ),
                    self.nest.program.strides[&array].clone(),
                ),
                _ => (self.get(&Key::Scalar(array)), vec![]),
            },
            Storage::Buffer(index) => {
                (self.get(&Key::Buffer(index)), self.nest.program.buffers[index].strides())
            }
            Storage::Register(_) => unreachable!("a register has no address"),
        };
        subscripts.zip(&strides).fold(base, |address, (subscript, stride)| {
            b.offset(address, b.binary(Opcode::LLVMMul, subscript, self.integer(stride)))
        })
    }

    /// The start of one row of an array with row pointers, or of one of two swapped buffers. Where
    /// `active` is false, the table of rows is not read.
    pub(super) fn row_pointer(&self, array: ArrayId, row: Value, active: Option<Value>) -> Value {
        let b = &self.b;
        match self.nest.scop[array].base {
            Base::Rows { table, offset, stride } => {
                let scaled = b.binary(Opcode::LLVMMul, row, b.int(stride));
                let bytes = b.binary(Opcode::LLVMAdd, scaled, b.int(offset));
                let entry = b.offset(self.get(&Key::Invariant(table)), bytes);
                let load = b.load(b.pointer(), self.or_filler(entry, active, Filler::Zero), 1);
                // The guard's own loads get no alias scope: it reads the table before it knows that
                // nothing writes there.
                let is_checking = self.overflowed.get().is_some();
                if is_checking || active.is_some() { load } else { self.annotate(load, None) }
            }
            Base::Swapped(pointers) => {
                let [first, second] =
                    pointers.map(|pointer| self.as_pointer(self.get(&Key::Invariant(pointer))));
                b.select(b.compare(Predicate::LLVMIntEQ, row, b.int(0)), first, second)
            }
            _ => unreachable!("the array has one pointer"),
        }
    }

    /// `address` if the lane is active, and otherwise a slot that nothing reads.
    pub(super) fn or_dummy_target(&self, address: Value, active: Option<Value>) -> Value {
        let Some(active) = active else { return address };
        self.b.select(active, address, *self.dummy_target.get_or_init(|| self.b.slot(16, 16)))
    }

    /// `address` if the lane is active, and otherwise a slot that holds `filler`. An uninitialised slot
    /// would tend to read as a denormal, on which some processors spend a hundred cycles.
    pub(super) fn or_filler(&self, address: Value, active: Option<Value>, filler: Filler) -> Value {
        let Some(active) = active else { return address };
        let filled = self.fillers[filler as usize].get_or_init(|| {
            let (slot, entry) = (self.b.slot(16, 16), Builder::new(self.b.function));
            // The slot is filled once, right after its `alloca` at the start of the function.
            let first = self.b.function.blocks()[0];
            match first.instructions().get(1) {
                Some(next) => entry.insert_before(*next),
                None => entry.enter(first),
            }
            let bits = if filler == Filler::Nan { -1 } else { 0 };
            entry.store(entry.wide_constant(entry.module.integer(128), bits), slot, 16);
            slot
        });
        self.b.select(active, address, *filled)
    }
}
