// A vector that a nest takes from outside arrives whole, though the fast version may use wider
// registers than its caller.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel;vector-bits=512' %same %s -march=native 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;only=kernel' %clang -O2 -march=skylake-avx512 -fpass-plugin=%plugin \
// RUN:   -S -emit-llvm %s -o - | FileCheck %s --check-prefix=IR
// CHECK: kernel{{.*}} fast 1, original 0
// IR: define {{.*}}@kernel.scoptile.fast({{[^<]*}}) {{.*}}{
#include "../optimize/Inputs/check.h"

typedef int lanes __attribute__((vector_size(64), aligned(4)));

NOINLINE void kernel(long n, lanes *rows, const lanes *offsets) {
  lanes offset = *offsets * 3;
  opaque(0);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) rows[j * n + i] ^= offset;
}

int main(void) {
  long n = opaque(20);
  lanes *rows = (lanes *)doubles(8 * n * n);
  kernel(n, rows, (lanes *)doubles(8));
  digest(rows, n * n * sizeof *rows);
}
