// An index that starts at an outer one does not make rows seem one longer, and arrays seem to overlap.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double c[n][n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = i; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += a[k][i] * a[k][j];
}

int main(void) {
  long n = opaque(130);
  double *pool = doubles(2 * n * n);
  kernel(n, (void *)pool, (void *)(pool + n * n));
  digest(pool, 8 * n * n);
}
