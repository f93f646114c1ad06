// Steps of `x -= y` on integers may run in any order, and those of `x = y - x` may not.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -g 2>&1 | FileCheck %s
// CHECK-COUNT-2: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel_minus(long n, unsigned a[n][n], unsigned *x) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) x[i + j] -= a[i][j];
}

NOINLINE void kernel_from(long n, unsigned a[n][n], unsigned *x) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) x[i + j] = a[i][j] - x[i + j];
}

int main(void) {
  long n = opaque(100);
  void *a = doubles(n * n), *x = doubles(n);
  kernel_minus(n, a, x);
  kernel_from(n, a, x);
  digest(x, 8 * n);
}
