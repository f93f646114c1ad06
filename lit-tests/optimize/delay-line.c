// Statements that feed earlier ones of the same body are not unrolled across that dependence.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n]) {
  for (long j = 0; j < n; j++) {
    double last = 1, older = 2;
    for (long i = 0; i < n; i++) {
      double next = 0.2 * a[i][j] + 0.3 * older + 0.4 * last;
      older = last;
      a[i][j] = last = next;
    }
  }
}

int main(void) {
  long n = opaque(700);
  void *a = doubles(n * n);
  kernel(n, a);
  digest(a, 8 * n * n);
}
