// A loop is cut where it writes the element that it keeps reading.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile -lm 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}split loop `j`
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n]) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++) a[i][j] = __builtin_fmin(a[i][j], 0.4 * (a[i][k] + a[k][j]));
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  kernel(n, a);
  digest(a, 8 * n * n);
}
