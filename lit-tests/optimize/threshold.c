// A small instance runs the original loops.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: fast 1, original 1; failed 1: loop {{.*}} ran {{[0-9]+}} times; this version needs
#include "Inputs/check.h"

NOINLINE void kernel(long n, double alpha, double c[n][n], double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += alpha * a[i][k] * b[k][j];
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  void *b = doubles(n * n);
  void *c = doubles(n * n);
  kernel(3, 1.5, c, a, b);
  kernel(n, 1.5, c, a, b);
  digest(c, 8 * n * n);
}
