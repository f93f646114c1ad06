// Rust tests that the end of `at..at + 3` has not wrapped round. The guard takes that test over, and leaves a range
// that wraps or is too long to the original loops, which panic at the same place.
// REQUIRES: rustc
// RUN: rustc --edition=2024 -O -Ccodegen-units=1 %s -o %t.plain
// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off;only=luma' RUSTC_BOOTSTRAP=1 rustc --edition=2024 -O \
// RUN:   -Ccodegen-units=1 -Zllvm-plugins=%plugin %s -o %t
// RUN: %t.plain >%t.expected
// RUN: %t 2>%t.log | diff %t.expected -
// RUN: FileCheck %s <%t.log
// RUN: FileCheck %s --check-prefix=PANICS <%t.expected
// CHECK: luma at {{.*}}: fast 2, original 7
// PANICS-COUNT-2: finished
// PANICS-COUNT-7: panicked at
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline(never)]
fn luma(out: &mut [u32], rgb: &[u8], w: usize, h: usize, first: usize, pitch: usize) {
    for x in 0..w {
        for y in 0..h {
            let at = first + y * pitch + 3 * x;
            let pixel = &rgb[at..at + 3];
            out[y * w + x] = 2 * u32::from(pixel[0]) + 5 * u32::from(pixel[1]) + u32::from(pixel[2]);
        }
    }
}

fn main() {
    std::panic::set_hook(Box::new(|panic| println!("{panic}")));
    let (w, h) = black_box((37, 41));
    let (row, all) = (3 * w, 3 * w * h);
    let rgb: Vec<u8> = (0..all + 2).map(|i| (i * 7919 % 251) as u8).collect();
    for case in [
        (all, 0, row),
        (all + 2, 2, row),
        (all - 1, 0, row),
        // The end wraps round to 0 or 1, which the slice's length allows.
        (all, usize::MAX - 2, row),
        (all, usize::MAX - 1, row),
        (all, 0, usize::MAX),
        (all, row - 2, row.wrapping_neg()),
        (all, 0, 1 << 63),
        (all, 1 << 63, row),
    ] {
        let (length, first, pitch) = black_box(case);
        let mut out = vec![1; w * h];
        let call = AssertUnwindSafe(|| luma(&mut out, &rgb[..length], w, h, first, pitch));
        if catch_unwind(call).is_ok() {
            println!("finished");
        }
        println!("{out:?}");
    }
}
