//! What the Rust drivers share. It prints the same lines as cases.h.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::time::Instant;

/// A byte that looks random, and is the same in every run.
pub fn noise(index: u32) -> u8 {
    let mixed = index.wrapping_mul(0x9e37_79b1);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> 24) as u8
}

/// Times `repeats` calls, and hashes the `bits` of the last result.
pub fn case<T, B: Hash>(name: &str, repeats: u32, call: impl Fn() -> T, bits: impl Fn(T) -> B) {
    if std::env::args().nth(1).is_some_and(|only| only != name) {
        return;
    }
    let start = Instant::now();
    let result = (0..repeats).fold(None, |_, _| Some(black_box(call())));
    let seconds = start.elapsed().as_secs_f64();
    let mut hasher = DefaultHasher::new();
    result.map(bits).hash(&mut hasher);
    println!("{name} {seconds:.6} {:016x}", hasher.finish());
}

pub fn float_bits(values: impl IntoIterator<Item = f32>) -> Vec<u32> {
    values.into_iter().map(f32::to_bits).collect()
}
