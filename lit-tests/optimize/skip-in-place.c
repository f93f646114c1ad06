// The condition and the factor come from the array that the inner loop writes.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace;tile-sizes=5x7x3' %same %s -O3 -march=native 2>&1 | FileCheck %s
// CHECK: scoptile: triangular at {{.*}}: fast 2, original 0
//
// The source loads them in front of that loop, and LLVM vectorises it. So its own order is no gain.
// RUN: %clang -O3 -march=haswell -fpass-plugin=%plugin -Rpass-analysis=scoptile -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=PRICE
// PRICE: {{(0\.9|1\.[0-2])[0-9]+}} for: loop i0 { loop i1 { distribute { 0: loops 2 } { 1: once } } }
#include "Inputs/check.h"

NOINLINE void triangular(long n, const double *restrict a, double *restrict b) {
  for (long j = 0; j < n; j++)
    for (long k = 0; k < n; k++)
      if (b[j * n + k] != 0) {
        double factor = 0.25 * b[j * n + k];
        for (long i = 0; i < k; i++) b[j * n + i] += factor * a[k * n + i];
        b[j * n + k] = factor * a[k * n + k];
      }
}

int main(void) {
  long n = opaque(101), size = n * n;
  double *a = doubles(size), *b = doubles(size);
  triangular(n, a, b);
  digest(b, 8 * size);
  for (long at = 0; at < size; at += 7) b[at] = 0;
  // A skipped zero times this would give a NaN.
  for (long j = 0; j < n; j++) b[j * n + 50] = 0;
  a[50 * n + 3] = __builtin_inf();
  triangular(n, a, b);
  digest(b, 8 * size);
}
