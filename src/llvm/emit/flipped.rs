//! Accesses to an array whose addresses have their low bits flipped, as pixels that are packed into words from
//! the top byte down have on a little-endian machine.
//!
//! ```text
//! pixel x is the byte at  (row + x) ^ 3
//! ```

use super::Emitter;
use super::statement::Instance;
use crate::ast::{AccessPattern, Place, Storage};
use crate::llvm::bindings::{Opcode::*, Type, Value};
use itertools::Itertools;

impl Emitter<'_> {
    /// See [`Array::flipped_bits`](crate::scop::Array::flipped_bits).
    pub(super) fn flipped_bits(&self, place: &Place) -> i64 {
        match place.storage {
            Storage::Array(array) => self.nest.scop[array].flipped_bits,
            Storage::Buffer(_) | Storage::Register(_) => 0,
        }
    }

    /// Where the element of `place` lies whose subscripts give `address`.
    pub(super) fn flipped(&self, place: &Place, address: Value) -> Value {
        match self.flipped_bits(place) {
            0 => address,
            bits => self
                .with_low_bits(address, |number| self.b.binary(LLVMXor, number, self.b.size(bits))),
        }
    }

    /// `address` with its low bits changed by `change`. It stays a pointer into the same object.
    fn with_low_bits(&self, address: Value, change: impl FnOnce(Value) -> Value) -> Value {
        let (b, number) = (&self.b, self.b.address_of(address));
        b.offset(address, b.binary(LLVMSub, change(number), number))
    }

    /// Loads `width` neighbouring bytes by way of the words that hold them. `None` unless they are whole words.
    pub(super) fn load_flipped_bytes(
        &self,
        place: &Place,
        ty: Type,
        instance: &Instance<'_>,
        width: i64,
    ) -> Option<Value> {
        let (b, bits) = (&self.b, self.flipped_bits(place));
        let bytes = bits + 1;
        if place.pattern != AccessPattern::Forwards
            || ty.integer_width() != Some(8)
            || bytes.count_ones() != 1
            || width % bytes != 0
            || !b.module.is_little_endian()
        {
            return None;
        }
        let word = b.module.integer(8 * bytes as u32);
        let words = b.vector(word, width / bytes);
        // Unless the first lane starts a word, each group of lanes lies in two of them.
        let [first, second] = [0, bits].map(|lane| {
            let start = self
                .with_low_bits(self.unflipped_address(place, instance, lane, None), |number| {
                    b.binary(LLVMAnd, number, b.size(!bits))
                });
            self.annotate(b.load(words, start, 1), Some(place.storage))
        });
        let first_lane =
            b.resize(b.address_of(self.unflipped_address(place, instance, 0, None)), word, false);
        let skipped = b.binary(LLVMAnd, first_lane, word.constant(bits));
        let shift = b.splat(b.binary(LLVMMul, skipped, word.constant(8)), width / bytes);
        let aligned =
            b.cast(LLVMBitCast, b.intrinsic("fshl", &[first, second, shift]), b.vector(ty, width));
        Some(b.shuffle(aligned, &(0..width).map(|lane| lane ^ bits).collect_vec()))
    }
}
