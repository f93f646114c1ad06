// Sweeps of a stencil are skewed and tiled in time.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}tiled loop `t` by {{.*}}skewed and tiled
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long steps, long n, double a[n][n], double b[n][n]) {
  for (long t = 0; t < steps; t++) {
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++) b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++) a[i][j] = 0.25 * (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]);
  }
}

int main(void) {
  long n = opaque(1100);
  void *a = doubles(n * n);
  void *b = doubles(n * n);
  kernel(opaque(21), n, a, b);
  digest(a, 8 * n * n);
}
