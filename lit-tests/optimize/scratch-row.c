// A scratch row pins no order, and ends with the values of the last iteration.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}vectorised
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n], double b[n][n], double *row) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) {
      row[j] = 0;
      for (long k = 0; k < n; k++) row[j] += a[i][k] * b[k][j];
    }
    for (long j = 0; j < n; j++) a[i][j] = row[j];
  }
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  void *b = doubles(n * n);
  void *c = doubles(n * n);
  kernel(n, a, b, c);
  digest(c, 8 * n);
  digest(a, 8 * n * n);
}
