// Arrays that touch pass the guard. Arrays that share one element do not.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: fast 1, original 1; failed 1: {{.*}}overlapped
#include "../optimize/Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[n - 1 - i][j] += b[n - 1 - i][j];
}

int main(void) {
  long n = opaque(50);
  double *pool = doubles(2 * n * n);
  kernel(n, (void *)pool, (void *)(pool + n * n));
  kernel(n, (void *)pool, (void *)(pool + n * n - 1));
  digest(pool, 16 * n * n);
}
