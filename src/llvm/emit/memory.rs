//! Writes loads and stores, of one value or of a vector.
//!
//! The [`AccessPattern`] of a place decides how a vector is accessed:
//!
//! | Pattern | Example, with lanes along `j` | Load | Store |
//! | --- | --- | --- | --- |
//! | `Uniform` | `A[i]` | One scalar | Lane by lane |
//! | `Forwards` | `A[j]` | One vector | One vector |
//! | `Padded` | A packed panel | One vector, never masked | The same |
//! | `Backwards` | `A[n - j]` | One vector, reversed | The same |
//! | `Strided` | `A[2 * j]` | A longer vector, shuffled | Lane by lane |
//! | `Transposed` | `A[j][i]`, with rows along `i` | Pieces of rows, transposed | Lane by lane |
//! | `Scattered` | Any other | Lane by lane | Lane by lane |
//!
//! `original` is always the source's instruction, which gives the access its type and alignment.

use super::Emitter;
use super::address::Filler;
use super::statement::Instance;
use crate::ast::{AccessPattern, Place, Storage};
use crate::llvm::bindings::{Opcode, Type, Value};
use crate::scop::Scalar;
use itertools::Itertools;

/// The type that `original` loads, stores or computes.
fn value_type(original: Value) -> Type {
    if original.is(Opcode::LLVMStore) { original.operand(0).ty() } else { original.ty() }
}

/// How many elements a single load must cover to hold `width` lanes.
fn elements_covered(pattern: AccessPattern, width: i64) -> i64 {
    match pattern {
        AccessPattern::Strided(stride) => (width - 1) * stride + 1,
        _ => width,
    }
}

impl Emitter<'_> {
    /// The alignment of one element: its natural one up to 16 bytes, and in the program's own arrays no
    /// more than the source promises.
    fn alignment(&self, place: &Place, original: Value) -> u32 {
        let natural = 1 << self.b.module.stored_size(value_type(original)).trailing_zeros().min(4);
        let in_memory =
            matches!(place.storage, Storage::Array(array) if self.nest.scop[array].is_in_memory());
        if in_memory { original.alignment().min(natural) } else { natural }
    }

    /// The slot that stands for a register in the instance's copy, and the type of what it holds.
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

    /// The vector type that matches `width` elements in memory. A vector of `i1` is packed into bits, but
    /// an array of them takes a byte for each.
    fn stored_vector(&self, element: Type, width: i64) -> Type {
        self.b.vector(
            if element.integer_width() == Some(1) { self.b.module.integer(8) } else { element },
            width,
        )
    }

    /// The lowest address of a contiguous vector, and a function that converts between the order of the
    /// lanes and that of memory.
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

    /// Loads a vector whose lanes lie in different rows of an array, as a column of a transposed tile.
    ///
    /// Each lane loads the piece of its row that the block's unrolled rows cover, and shuffles pick out
    /// this copy's column. LLVM merges what the copies have in common, which leaves one transposition.
    fn load_transposed(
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
        let pairwise = |vectors: Vec<Value>, picks: Vec<i64>| {
            vectors
                .into_iter()
                .tuples()
                .map(|(low, high)| b.shuffle_two(low, high, &picks))
                .collect_vec()
        };
        let mut vectors = (0..width).map(piece).collect_vec();
        // First join the pieces into whole vectors. Then each bit of the row's number keeps either the
        // even or the odd elements.
        while let Some(length) = b.lanes_of(vectors[0]).filter(|length| *length < width) {
            vectors = pairwise(vectors, (0..2 * length).collect());
        }
        for bit in 0..rows.count.trailing_zeros() {
            vectors =
                pairwise(vectors, (0..width).map(|lane| 2 * lane + (number >> bit & 1)).collect());
        }
        vectors[0]
    }

    /// Loads the value at `place`, with NaNs in the idle lanes of a floating-point vector. `mask` is a
    /// vector, if there is one.
    pub(super) fn read(
        &self,
        place: &Place,
        original: Value,
        instance: &Instance<'_>,
        mask: Option<Value>,
    ) -> Value {
        let (copy, b) = (instance.copy, &self.b);
        let is_register = matches!(place.storage, Storage::Register(_));
        let Some(edge) = copy.mask.filter(|edge| !is_register && b.lanes_of(*edge).is_some())
        else {
            return self.load(place, original, instance, mask, Filler::Zero);
        };
        if place.pattern == AccessPattern::Uniform && mask == copy.mask {
            // Under the mask of the whole row, all vectors of the row share one load.
            let is_float = matches!(b.module.scalar(value_type(original)), Scalar::Float(_));
            let filler = if is_float { Filler::Nan } else { Filler::Zero };
            return self.load(place, original, instance, copy.row_is_active, filler);
        }
        // Likewise, under the mask of the whole column, all rows share one vector of a panel.
        let is_shared = place.pattern == AccessPattern::Padded && !copy.moves_with_rows(place);
        let active = copy.column_is_active.filter(|_| is_shared).unwrap_or(edge);
        self.nan_where_idle(self.load(place, original, instance, mask, Filler::Zero), active)
    }

    /// At the edge of a block, a cheaper way to make a load that is under no condition: once for a whole row
    /// or column, and with no test in the block's loops. `None` if there is no such way.
    pub(super) fn read_shared(
        &self,
        place: &Place,
        original: Value,
        instance: &Instance<'_>,
    ) -> Option<Value> {
        let (copy, (_, rows)) = (instance.copy, instance.copy.row?);
        match (place.storage, place.pattern) {
            (Storage::Register(_), _) => None,
            (_, AccessPattern::Uniform) => {
                let lender = match copy.moves_with_rows(place) {
                    true => &instance.moved_by(self, &rows.direction, copy.active_row?),
                    false => copy.active_row.map(|_| instance)?,
                };
                Some(self.load(place, original, lender, None, Filler::Zero))
            }
            _ => {
                let column = copy.column_is_active.filter(|_| !copy.moves_with_rows(place))?;
                let vector = self.load(place, original, instance, Some(column), Filler::Zero);
                Some(self.nan_where_idle(vector, column))
            }
        }
    }

    /// Loads the lanes in `mask`. Where lanes are loaded one by one, the others read `filler`.
    fn load(
        &self,
        place: &Place,
        original: Value,
        instance: &Instance<'_>,
        mask: Option<Value>,
        filler: Filler,
    ) -> Value {
        let (b, ty, alignment) = (&self.b, value_type(original), self.alignment(place, original));
        if let Storage::Register(number) = place.storage {
            let (slot, ty) = self.register(number, ty, instance);
            return b.load(ty, slot, 1);
        }
        let load_lane = |lane: i64, active: Option<Value>| {
            let address = self.address(place, instance, lane, active);
            let load = b.load(ty, self.or_filler(address, active, filler), alignment);
            if active.is_some() { b.freeze(load) } else { self.annotate(load, Some(place.storage)) }
        };
        let Some(width) = instance.width().filter(|_| place.pattern != AccessPattern::Uniform)
        else {
            return load_lane(0, mask.map(|mask| b.any(mask)));
        };
        let bits = 8 * b.module.stored_size(ty) * elements_covered(place.pattern, width);
        let fits_mask = mask.is_none() || self.machine().can_mask_load(bits);
        let can_shuffle = || self.stored_vector(ty, width) == b.vector(ty, width);
        let by_lane = || {
            (0..width).fold(b.vector(ty, width).zero(), |vector, lane| {
                b.with_lane(vector, lane, load_lane(lane, mask.map(|mask| b.lane(mask, lane))))
            })
        };
        let earlier = mask
            .is_none()
            .then(|| self.earlier_diagonal(place, |lane| load_lane(lane, None), by_lane));
        match place.pattern {
            _ if let Some(vector) = earlier.flatten() => vector,
            _ if self.flipped_bits(place) != 0 => {
                let whole =
                    mask.is_none().then(|| self.load_flipped_bytes(place, ty, instance, width));
                whole.flatten().unwrap_or_else(by_lane)
            }
            AccessPattern::Padded => self.load_contiguous(place, original, instance, width, mask),
            AccessPattern::Forwards | AccessPattern::Backwards if fits_mask => {
                self.load_contiguous(place, original, instance, width, mask)
            }
            AccessPattern::Strided(stride) if fits_mask && can_shuffle() => {
                self.load_strided(place, original, instance, width, stride, mask)
            }
            AccessPattern::Transposed
                if mask.is_none() && instance.copy.mask.is_none() && can_shuffle() =>
            {
                self.load_transposed(place, ty, alignment, instance, width)
            }
            _ => by_lane(),
        }
    }

    fn load_contiguous(
        &self,
        place: &Place,
        original: Value,
        instance: &Instance<'_>,
        width: i64,
        mask: Option<Value>,
    ) -> Value {
        let (b, ty, alignment) = (&self.b, value_type(original), self.alignment(place, original));
        let (address, reorder) = self.contiguous(place, instance, width, mask);
        let stored = self.stored_vector(ty, width);
        let pattern = place.pattern;
        let load = match mask.filter(|_| pattern != AccessPattern::Padded) {
            Some(mask) => b.masked_load(stored, address, alignment, reorder(mask)),
            None => b.load(stored, address, alignment),
        };
        let vector = reorder(self.annotate(load, Some(place.storage)));
        let wanted = b.vector(ty, width);
        if stored == wanted { vector } else { b.resize(vector, wanted, false) }
    }

    /// Loads everything from the first lane to the last, and picks out the lanes. What lies between
    /// two lanes belongs to the same object, so it can be read.
    fn load_strided(
        &self,
        place: &Place,
        original: Value,
        instance: &Instance<'_>,
        width: i64,
        stride: i64,
        mask: Option<Value>,
    ) -> Value {
        let (b, ty, alignment) = (&self.b, value_type(original), self.alignment(place, original));
        let address = self.address(place, instance, 0, mask.map(|mask| b.any(mask)));
        let length = elements_covered(place.pattern, width);
        let load = match mask {
            Some(mask) => {
                let spread = b.shuffle(mask, &(0..length).map(|at| at / stride).collect_vec());
                let is_lane = (0..length).map(|at| b.truth(at % stride == 0)).collect_vec();
                let mask = b.binary(Opcode::LLVMAnd, spread, b.constant_vector(&is_lane));
                b.masked_load(b.vector(ty, length), address, alignment, mask)
            }
            None => b.load(b.vector(ty, length), address, alignment),
        };
        let lanes = (0..width).map(|lane| lane * stride).collect_vec();
        b.shuffle(self.annotate(load, Some(place.storage)), &lanes)
    }

    /// Stores the lanes of `value` that are in `mask`. `mask` is a vector, if there is one.
    pub(super) fn write(
        &self,
        place: &Place,
        original: Value,
        value: Value,
        instance: &Instance<'_>,
        mask: Option<Value>,
    ) {
        let (b, ty, alignment) = (&self.b, value_type(original), self.alignment(place, original));
        let value = instance.width().map_or(value, |width| b.splat(value, width));
        self.keep_diagonal(place, value);
        let store_lane = |value: Value, lane: i64, active: Option<Value>| {
            let address = self.or_dummy_target(self.address(place, instance, lane, active), active);
            let store = b.store(value, address, alignment);
            if active.is_none() {
                self.annotate(store, Some(place.storage));
            }
        };
        match (place.storage, instance.width(), place.pattern) {
            (Storage::Register(number), ..) => {
                let (slot, ty) = self.register(number, ty, instance);
                // An inactive lane is never written back, so only a condition on data needs the old value.
                let mask = mask.filter(|mask| Some(*mask) != instance.copy.mask);
                let merged = mask.map_or(value, |mask| b.select(mask, value, b.load(ty, slot, 1)));
                b.store(merged, slot, 1);
            }
            (_, None, _) => store_lane(value, 0, None),
            (
                _,
                Some(width),
                AccessPattern::Forwards | AccessPattern::Backwards | AccessPattern::Padded,
            ) if self.flipped_bits(place) == 0 => {
                self.store_contiguous(place, original, value, instance, width, mask);
            }
            (_, Some(width), _) => {
                for lane in 0..width {
                    store_lane(b.lane(value, lane), lane, mask.map(|mask| b.lane(mask, lane)));
                }
            }
        }
    }

    fn store_contiguous(
        &self,
        place: &Place,
        original: Value,
        value: Value,
        instance: &Instance<'_>,
        width: i64,
        mask: Option<Value>,
    ) {
        let (b, ty, alignment) = (&self.b, value_type(original), self.alignment(place, original));
        let (address, reorder) = self.contiguous(place, instance, width, mask);
        let stored = self.stored_vector(ty, width);
        let vector =
            reorder(if stored == value.ty() { value } else { b.resize(value, stored, false) });
        let pattern = place.pattern;
        let store = match mask.filter(|_| pattern != AccessPattern::Padded) {
            Some(mask) => b.masked_store(vector, address, alignment, reorder(mask)),
            // LLVM would turn a choice between a new value and the old one into a masked store, which
            // takes some processors without AVX-512 twenty cycles. A fence prevents that, but exists
            // only for floats.
            None if vector.is(Opcode::LLVMSelect)
                && matches!(b.module.scalar(ty), Scalar::Float(_))
                && self.machine().has_weak_masks() =>
            {
                b.store(b.intrinsic("arithmetic.fence", &[vector]), address, alignment)
            }
            None => b.store(vector, address, alignment),
        };
        self.annotate(store, Some(place.storage));
    }
}
