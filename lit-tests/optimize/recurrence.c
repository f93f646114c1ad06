// Rows of a recurrence run side by side, each a step behind the one above.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}skewed loop `j`; unrolled and jammed loop `i`
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 1; j < n; j++) a[i][j] = 0.3 * (a[i - 1][j] + a[i][j - 1]) + 0.1;
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  kernel(n, a);
  digest(a, 8 * n * n);
}
