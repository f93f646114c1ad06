// A nest that walks columns is turned to walk rows.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}interchanged, with loop `j` innermost
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i][j] += b[i][j];
}

int main(void) {
  long n = opaque(700);
  void *a = doubles(n * n);
  void *b = doubles(n * n);
  kernel(n, a, b);
  digest(a, 8 * n * n);
}
