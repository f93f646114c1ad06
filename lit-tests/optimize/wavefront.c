// Tiles that depend on their neighbours go to threads by diagonals, with the same bits for any number.
// RUN: for threads in 1 2 5; do \
// RUN:   OMP_NUM_THREADS=$threads SCOPTILE_OPTIONS='force;parallel;trace;only=kernel' %same %s -Rpass=scoptile -lomp 2>&1 | FileCheck %s; \
// RUN: done
// CHECK: remark: {{.*}}shared among threads
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n]) {
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      a[i][k] /= n + a[k][k];
      for (long j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
    }
}

int main(void) {
  long n = opaque(230);
  void *a = doubles(n * n);
  kernel(n, a);
  digest(a, 8 * n * n);
}
