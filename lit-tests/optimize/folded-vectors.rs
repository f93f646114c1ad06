// The intermediate images of a pipeline are folded if they are vectors that nothing reads afterwards. Each kernel is
// also called with slices that are too short, and must then panic at the same place, with the same output written.
// REQUIRES: rustc
// RUN: rustc --edition=2024 -O -Ccodegen-units=1 %s -o %t.plain
// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off;only=kernel' RUSTC_BOOTSTRAP=1 rustc --edition=2024 -O \
// RUN:   -Ccodegen-units=1 -Zllvm-plugins=%plugin -Cremark=scoptile -Cdebuginfo=1 %s -o %t 2>%t.log
// RUN: %t.plain >%t.expected
// RUN: MALLOC_PERTURB_=190 %t 2>>%t.log | diff %t.expected -
// RUN: FileCheck %s <%t.log
// RUN: FileCheck %s --check-prefix=NEVER <%t.log
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

// The first two stages leave out `$border` rows that the next one reads.
#[collapse_debuginfo(yes)]
macro_rules! stages {
    ($input:ident => $a:ident => $b:ident => $out:ident, $w:ident, $h:ident, $border:expr) => {
        let (w, h) = ($w, $h);
        for y in $border..h - $border {
            for x in 0..w {
                $a[y * w + x] = $input[y * w + x] / 3.0 + 1.0;
            }
        }
        for y in 1 + $border..h - 1 - $border {
            for x in 0..w {
                $b[y * w + x] = $a[(y - 1 - $border) * w + x] + $a[(y + 1) * w + x] / 2.0;
            }
        }
        for y in 2..h - 2 {
            for x in 0..w {
                $out[y * w + x] = $b[(y - 1) * w + x] - $b[(y + 1) * w + x] / 2.0;
            }
        }
    };
}

// CHECK-DAG: :[[@LINE+5]]:{{.*}}kept 4 rows
// CHECK-DAG: kernel_whole at {{.*}}: fast 2, original 5
#[inline(never)]
fn kernel_whole(out: &mut [f32], input: &[f32], w: usize, h: usize, size: usize) -> f32 {
    let (mut a, mut b) = (vec![0.0f32; size], vec![0.0f32; size]);
    stages!(input => a => b => out, w, h, 0);
    0.0
}

// It reads zeros.
// CHECK-DAG: :[[@LINE+6]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+5]]:{{.*}}kept
// CHECK-DAG: kernel_with_border at {{.*}}: fast 2, original 5
#[inline(never)]
fn kernel_with_border(out: &mut [f32], input: &[f32], w: usize, h: usize, size: usize) -> f32 {
    let (mut a, mut b) = (vec![0.0f32; size], vec![0.0f32; size]);
    stages!(input => a => b => out, w, h, 1);
    0.0
}

// CHECK-DAG: :[[@LINE+6]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+5]]:{{.*}}kept
// CHECK-DAG: kernel_read_afterwards at {{.*}}: fast 2, original 5
#[inline(never)]
fn kernel_read_afterwards(out: &mut [f32], input: &[f32], w: usize, h: usize, size: usize) -> f32 {
    let (mut a, mut b) = (vec![0.0f32; size], vec![0.0f32; size]);
    stages!(input => a => b => out, w, h, 0);
    a[size / 2] + b[size / 2]
}

// CHECK-DAG: :[[@LINE+6]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+5]]:{{.*}}kept
// CHECK-DAG: kernel_escapes at {{.*}}: fast 2, original 5
#[inline(never)]
fn kernel_escapes(out: &mut [f32], input: &[f32], w: usize, h: usize, size: usize) -> f32 {
    let (mut a, mut b) = (vec![0.0f32; size], vec![0.0f32; size]);
    stages!(input => a => b => out, w, h, 0);
    black_box(&a[..])[99] + black_box(&b[..])[99]
}

fn main() {
    std::panic::set_hook(Box::new(|panic| println!("{panic}")));
    let (w, h) = black_box((37, 41));
    let all = w * h;
    let input: Vec<f32> = (0..all).map(|i| 0.5 + (i * 7919 % 1000) as f32 / 999.0).collect();
    for kernel in [kernel_whole, kernel_with_border, kernel_read_afterwards, kernel_escapes] {
        for (outputs, inputs, size, w) in [
            (all, all, all, w),
            (all - 2 * w, all, all, w),
            (all / 2, all, all, w),
            (all, all / 2, all, w),
            (all, all, all / 2, w),
            (all, all, 0, w),
            (all, all, 0, 0),
        ] {
            let mut out = input[..outputs].to_vec();
            let call = AssertUnwindSafe(|| kernel(&mut out, &input[..inputs], w, h, size));
            println!("{:?}", catch_unwind(call).ok());
            println!("{out:?}");
        }
    }
}
