// A `no_std` program links without a C library, as firmware and kernels do. This catches a call from
// generated code to something that is not there.
// REQUIRES: rustc
// RUN: RUSTC_BOOTSTRAP=1 rustc -O -Cpanic=abort -Clink-arg=-nostdlib -Clink-arg=-static -Crelocation-model=static \
// RUN:   -Zllvm-plugins=%plugin -Cremark=scoptile -Cdebuginfo=1 %s -o %t 2>&1 | FileCheck %s
// CHECK: loop nest transformed
#![no_std]
#![no_main]
use core::hint::black_box;

const N: usize = 96;
type Matrix = [[f32; N]; N];
static mut ALL: [Matrix; 3] = [[[1.0; N]; N]; 3];

#[inline(never)]
fn product(a: &Matrix, b: &Matrix, c: &mut Matrix) {
    for i in 0..N {
        for j in 0..N {
            for k in 0..N {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

#[no_mangle]
extern "C" fn _start() -> ! {
    let [a, b, c] = unsafe { &mut *black_box(&raw mut ALL) };
    product(a, b, c);
    loop {}
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
