//! Writes loads and stores, and tells LLVM what the guard has proved about them.

use super::statement::Instance;
use super::{Emitter, Key, Replacement};
use crate::ast::{AccessPattern, Place, Storage};
use crate::llvm::bindings::{Builder, Metadata, Opcode, Predicate, Type, Value};
use crate::scop::{ArrayId, Base, Scalar};
use itertools::Itertools;
use std::collections::HashMap;

/// The alias scope of each array and buffer, with the list of all others. `None` is for the tables
/// of row pointers.
pub(super) struct Scopes(HashMap<Option<Storage>, (Metadata, Metadata)>);

impl Scopes {
    pub fn new(b: &Builder, nest: &Replacement<'_>) -> Self {
        let arrays = nest
            .scop
            .array_ids()
            .filter(|array| nest.scop[*array].is_in_memory())
            .map(Storage::Array);
        let buffers = nest
            .program
            .buffers
            .iter()
            .positions(|buffer| !buffer.extents.is_empty())
            .map(Storage::Buffer);
        let domain = b.distinct_node(&[], true);
        let all = arrays
            .chain(buffers)
            .map(Some)
            .chain([None])
            .map(|storage| (storage, b.distinct_node(&[domain], true)))
            .collect_vec();
        let others = |own: Metadata| {
            b.node(&all.iter().map(|(_, scope)| *scope).filter(|scope| *scope != own).collect_vec())
        };
        Scopes(
            all.iter()
                .map(|(storage, scope)| (*storage, (b.node(&[*scope]), others(*scope))))
                .collect(),
        )
    }
}

/// What a lane reads in place of its own memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Filler {
    Zero,
    Nan,
}

/// The type that `model` loads, stores or computes.
fn value_type(model: Value) -> Type {
    if model.is(Opcode::LLVMStore) { model.operand(0).ty() } else { model.ty() }
}

impl Emitter<'_> {
    fn annotate(&self, access: Value, storage: Option<Storage>) -> Value {
        if let Some((own, others)) = self.scopes.0.get(&storage) {
            self.b.attach(access, "alias.scope", *own);
            self.b.attach(access, "noalias", *others);
            self.group.get().inspect(|group| self.b.attach(access, "llvm.access.group", *group));
        }
        access
    }

    /// `address` if the lane is active, and otherwise memory that nobody looks at.
    fn or_sink(&self, address: Value, active: Option<Value>) -> Value {
        let Some(active) = active else { return address };
        self.b.select(active, address, *self.sink.get_or_init(|| self.b.slot(16, 16)))
    }

    /// `address` if the lane is active, and otherwise memory that holds `filler`. What lies on the
    /// stack tends to read as a denormal, on which some processors spend a hundred cycles.
    fn or_filler(&self, address: Value, active: Option<Value>, filler: Filler) -> Value {
        let Some(active) = active else { return address };
        let filled = self.fillers[filler as usize].get_or_init(|| {
            let (slot, entry) = (self.b.slot(16, 16), Builder::new(self.b.function));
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

    pub(super) fn row_pointer(&self, array: ArrayId, row: Value, active: Option<Value>) -> Value {
        let b = &self.b;
        match self.nest.scop[array].base {
            Base::Rows { table, offset, stride } => {
                let entry = b.offset(
                    self.get(&Key::Invariant(table)),
                    b.binary(
                        Opcode::LLVMAdd,
                        b.binary(Opcode::LLVMMul, row, b.int(stride)),
                        b.int(offset),
                    ),
                );
                let load = b.load(b.pointer(), self.or_filler(entry, active, Filler::Zero), 1);
                // The guard reads the table before it knows that nothing writes there.
                if self.overflowed.get().is_none() && active.is_none() {
                    self.annotate(load, None)
                } else {
                    load
                }
            }
            Base::Swapped(both) => {
                let [first, second] =
                    both.map(|pointer| self.as_pointer(self.get(&Key::Invariant(pointer))));
                b.select(b.compare(Predicate::LLVMIntEQ, row, b.int(0)), first, second)
            }
            _ => unreachable!("the array has one pointer"),
        }
    }

    /// The address for one lane. `active` tells whether a row's pointer may be loaded.
    pub(super) fn address(
        &self,
        place: &Place,
        instance: &Instance<'_>,
        lane: i64,
        active: Option<Value>,
    ) -> Value {
        let b = &self.b;
        self.enter_lane(instance, lane);
        let mut subscripts = place.subscripts.iter().map(|subscript| self.subscript(subscript));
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

    fn alignment(&self, place: &Place, model: Value) -> u32 {
        let natural = 1 << self.b.module.stored_size(value_type(model)).trailing_zeros().min(4);
        let in_memory =
            matches!(place.storage, Storage::Array(array) if self.nest.scop[array].is_in_memory());
        if in_memory { model.alignment().min(natural) } else { natural }
    }

    fn register(&self, number: usize, ty: Type, instance: &Instance<'_>) -> (Value, Type) {
        let ty = instance.width().map_or(ty, |width| self.b.vector(ty, width));
        let mut registers = self.registers.borrow_mut();
        (
            *registers
                .entry((number, instance.copy.index))
                .or_insert_with(|| self.b.slot(self.b.module.allocated_size(ty), 64)),
            ty,
        )
    }

    /// A vector of `i1` is packed in memory, where an array of them is not.
    fn in_memory(&self, element: Type, width: i64) -> Type {
        self.b.vector(
            if element.integer_width() == Some(1) { self.b.module.integer(8) } else { element },
            width,
        )
    }

    /// The address of a contiguous vector, and what puts its lanes in memory's order.
    fn contiguous(
        &self,
        place: &Place,
        instance: &Instance<'_>,
        width: i64,
        mask: Option<Value>,
    ) -> (Value, impl Fn(Value) -> Value) {
        let backwards = place.pattern == AccessPattern::Backwards;
        let address = self.address(
            place,
            instance,
            if backwards { width - 1 } else { 0 },
            mask.map(|mask| self.b.any(mask)),
        );
        (address, move |vector| {
            if backwards { self.b.shuffle(vector, &(0..width).rev().collect_vec()) } else { vector }
        })
    }

    /// Loads the piece of each lane's row that the unrolled lanes cover, and picks out this copy's
    /// column. LLVM merges what the copies have in common, which leaves one transposition.
    fn column(
        &self,
        place: &Place,
        ty: Type,
        alignment: u32,
        instance: &Instance<'_>,
        width: i64,
    ) -> Value {
        let (b, (number, rows)) =
            (&self.b, instance.copy.row.expect("the block has unrolled lanes"));
        let first = instance.moved(self, &rows.direction, -number);
        let piece = |lane| {
            let load = b.load(
                b.vector(ty, rows.count),
                self.address(place, &first, lane, None),
                alignment,
            );
            self.annotate(load, Some(place.storage))
        };
        let pairwise = |all: Vec<Value>, picks: Vec<i64>| {
            all.into_iter()
                .tuples()
                .map(|(low, high)| b.shuffle_two(low, high, &picks))
                .collect_vec()
        };
        let mut all = (0..width).map(piece).collect_vec();
        while let Some(length) = b.lanes_of(all[0]).filter(|length| *length < width) {
            all = pairwise(all, (0..2 * length).collect());
        }
        for bit in 0..rows.count.trailing_zeros() {
            all = pairwise(all, (0..width).map(|lane| 2 * lane + (number >> bit & 1)).collect());
        }
        all[0]
    }

    /// Loads a value of the type of `model`. `mask` is a vector, if there is one.
    pub(super) fn read(
        &self,
        place: &Place,
        model: Value,
        instance: &Instance<'_>,
        mask: Option<Value>,
    ) -> Value {
        let (copy, b) = (instance.copy, &self.b);
        let is_register = matches!(place.storage, Storage::Register(_));
        let Some(edge) = copy.mask.filter(|edge| !is_register && b.lanes_of(*edge).is_some())
        else {
            return self.load(place, model, instance, mask, Filler::Zero);
        };
        if place.pattern == AccessPattern::Still && mask == copy.mask {
            // The vectors of one row then share a load.
            let is_float = matches!(b.module.scalar(value_type(model)), Scalar::Float(_));
            let filler = if is_float { Filler::Nan } else { Filler::Zero };
            return self.load(place, model, instance, copy.row_is_active, filler);
        }
        // Likewise the rows share a vector of a panel.
        let is_shared = place.pattern == AccessPattern::Padded && !copy.moves_with_rows(place);
        let active = copy.column_is_active.filter(|_| is_shared).unwrap_or(edge);
        self.nan_where_idle(self.load(place, model, instance, mask, Filler::Zero), active)
    }

    fn load(
        &self,
        place: &Place,
        model: Value,
        instance: &Instance<'_>,
        mask: Option<Value>,
        filler: Filler,
    ) -> Value {
        let (b, ty, alignment) = (&self.b, value_type(model), self.alignment(place, model));
        let one = |lane: i64, active: Option<Value>| {
            let address = self.address(place, instance, lane, active);
            let load = b.load(ty, self.or_filler(address, active, filler), alignment);
            if active.is_some() { b.freeze(load) } else { self.annotate(load, Some(place.storage)) }
        };
        let span = |width: i64| match place.pattern {
            AccessPattern::Strided(stride) => (width - 1) * stride + 1,
            _ => width,
        };
        let is_too_wide = |width: i64| {
            let bits = 8 * b.module.stored_size(ty) * span(width);
            mask.is_some() && !self.host.machine.can_mask_load(bits)
        };
        let pattern = match place.pattern {
            AccessPattern::Still | AccessPattern::Padded => place.pattern,
            _ if instance.width().is_some_and(is_too_wide) => AccessPattern::Scattered,
            pattern => pattern,
        };
        match (place.storage, instance.width(), pattern) {
            (Storage::Register(number), ..) => {
                let (slot, ty) = self.register(number, ty, instance);
                b.load(ty, slot, 1)
            }
            (_, None, _) | (_, _, AccessPattern::Still) => one(0, mask.map(|mask| b.any(mask))),
            // What lies between two lanes belongs to the same object, so it can be read.
            (_, Some(width), AccessPattern::Strided(stride))
                if self.in_memory(ty, width) == b.vector(ty, width) =>
            {
                let (address, span) =
                    (self.address(place, instance, 0, mask.map(|mask| b.any(mask))), span(width));
                let all = match mask {
                    Some(mask) => {
                        let spread =
                            b.shuffle(mask, &(0..span).map(|at| at / stride).collect_vec());
                        let own = (0..span).map(|at| b.truth(at % stride == 0)).collect_vec();
                        let mask = b.binary(Opcode::LLVMAnd, spread, b.constant_vector(&own));
                        b.masked_load(b.vector(ty, span), address, alignment, mask)
                    }
                    None => b.load(b.vector(ty, span), address, alignment),
                };
                b.shuffle(
                    self.annotate(all, Some(place.storage)),
                    &(0..width).map(|lane| lane * stride).collect_vec(),
                )
            }
            (_, Some(width), AccessPattern::Across)
                if mask.is_none()
                    && instance.copy.mask.is_none()
                    && self.in_memory(ty, width) == b.vector(ty, width) =>
            {
                self.column(place, ty, alignment, instance, width)
            }
            (
                _,
                Some(width),
                AccessPattern::Scattered | AccessPattern::Strided(_) | AccessPattern::Across,
            ) => (0..width).fold(b.vector(ty, width).zero(), |vector, lane| {
                b.with_lane(vector, lane, one(lane, mask.map(|mask| b.lane(mask, lane))))
            }),
            (_, Some(width), pattern) => {
                let ((address, ordered), stored) =
                    (self.contiguous(place, instance, width, mask), self.in_memory(ty, width));
                let load = match mask.filter(|_| pattern != AccessPattern::Padded) {
                    Some(mask) => b.masked_load(stored, address, alignment, ordered(mask)),
                    None => b.load(stored, address, alignment),
                };
                let vector = ordered(self.annotate(load, Some(place.storage)));
                if stored == b.vector(ty, width) {
                    vector
                } else {
                    b.resize(vector, b.vector(ty, width), false)
                }
            }
        }
    }

    pub(super) fn write(
        &self,
        place: &Place,
        model: Value,
        value: Value,
        instance: &Instance<'_>,
        mask: Option<Value>,
    ) {
        let (b, ty, alignment) = (&self.b, value_type(model), self.alignment(place, model));
        let value = instance.width().map_or(value, |width| b.splat(value, width));
        let one = |value: Value, lane: i64, active: Option<Value>| {
            let store = b.store(
                value,
                self.or_sink(self.address(place, instance, lane, active), active),
                alignment,
            );
            if active.is_none() {
                self.annotate(store, Some(place.storage));
            }
        };
        match (place.storage, instance.width(), place.pattern) {
            (Storage::Register(number), ..) => {
                let (slot, ty) = self.register(number, ty, instance);
                // An inactive lane is never written back, so only a condition on data needs the old value.
                let mask = mask.filter(|mask| Some(*mask) != instance.copy.mask);
                b.store(
                    mask.map_or(value, |mask| b.select(mask, value, b.load(ty, slot, 1))),
                    slot,
                    1,
                );
            }
            (_, None, _) => one(value, 0, None),
            (
                _,
                Some(width),
                AccessPattern::Still
                | AccessPattern::Scattered
                | AccessPattern::Strided(_)
                | AccessPattern::Across,
            ) => {
                (0..width).for_each(|lane| {
                    one(b.lane(value, lane), lane, mask.map(|mask| b.lane(mask, lane)))
                });
            }
            (_, Some(width), pattern) => {
                let ((address, ordered), stored) =
                    (self.contiguous(place, instance, width, mask), self.in_memory(ty, width));
                let vector = ordered(if stored == value.ty() {
                    value
                } else {
                    b.resize(value, stored, false)
                });
                let store = match mask.filter(|_| pattern != AccessPattern::Padded) {
                    Some(mask) => b.masked_store(vector, address, alignment, ordered(mask)),
                    // A choice between a new value and the old one would become a masked store, which
                    // without AVX-512 takes some processors twenty cycles. The fence takes only floats.
                    None if vector.is(Opcode::LLVMSelect)
                        && matches!(b.module.scalar(ty), Scalar::Float(_))
                        && self.host.machine.has_weak_masks() =>
                    {
                        b.store(b.intrinsic("arithmetic.fence", &[vector]), address, alignment)
                    }
                    None => b.store(vector, address, alignment),
                };
                self.annotate(store, Some(place.storage));
            }
        }
    }
}
