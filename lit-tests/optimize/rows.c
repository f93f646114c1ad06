// Rows behind pointers are blocked like any others, unless two of them overlap.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: fast 1, original 1; failed 1: {{.*}}overlapped
#include "Inputs/check.h"

NOINLINE void kernel(long n, double **c, double **a, double **b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
  long n = opaque(90);
  double *pool = doubles(3 * n * n), **rows = malloc(3 * n * sizeof *rows);
  for (long i = 0; i < 3 * n; i++) rows[i] = pool + (i * 7 % (3 * n)) * n;
  kernel(n, rows, rows + n, rows + 2 * n);
  rows[5] = rows[60] + n - 1;
  kernel(n, rows, rows + n, rows + 2 * n);
  digest(pool, 8 * 3 * n * n);
}
