// Packing inside a factorisation reads only finished elements, and keeps none of them in a register.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}separated each tile's bulk from its diagonal
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = j + 1; i < n; i++) {
      for (long p = 0; p < j; p++) a[i][j] -= a[i][p] * a[j][p];
      a[i][j] /= n + a[j][j];
    }
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  kernel(n, a);
  digest(a, 8 * n * n);
}
