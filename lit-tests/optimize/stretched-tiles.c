// A tile that exists only for threads takes its length from their number. The sides make the last tile short or
// empty, and the triangle gets several tiles for each thread.
// RUN: for threads in 1 2 3 7 64; do \
// RUN:   OMP_NUM_THREADS=$threads SCOPTILE_OPTIONS='parallel;trace;trial=off;only=^(columns|triangle)$' \
// RUN:     %same %s -Rpass=scoptile -lomp 2>&1 | FileCheck %s; \
// RUN: done
// CHECK-COUNT-2: remark: {{.*}}by the number of threads{{.*}}shared among threads
// CHECK-DAG: scoptile: columns{{.*}}: fast 4, original 0
// CHECK-DAG: scoptile: triangle{{.*}}: fast 4, original 0
#include "Inputs/check.h"

NOINLINE void columns(long n, long first, double a[n][n], double *restrict sums) {
  for (long j = first; j < n; j++)
    for (long i = 0; i < n; i++) sums[j] = 0.5 * sums[j] + a[i][j];
}

NOINLINE void triangle(long n, double a[n][n], double *restrict sums) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i <= j; i++) sums[j] = 0.5 * sums[j] + a[i][j];
}

int main(void) {
  const long sides[] = {1024, 1025, 1343, 2047};
  for (int round = 0; round < 4; round++) {
    long n = opaque(sides[round]);
    void *a = doubles(n * n);
    double *sums = doubles(n);
    columns(n, opaque(37 * round), a, sums);
    triangle(n, a, sums);
    digest(sums, 8 * n);
  }
}
