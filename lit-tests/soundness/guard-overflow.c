// Each size is within the guard's limit, but the distance to the last row is 2^64 bytes and wraps to 0.
// RUN: env SCOPTILE_OPTIONS='force;trace;skip=^main$' %same %s 2>&1 | FileCheck %s
// CHECK: kernel at {{.*}}: fast 1, original 1;
#include <stdio.h>

__attribute__((noinline)) void kernel(long rows, long n, long ld, double *a, const double *b) {
  for (long i = 0; i < rows; i++)
    for (long j = 0; j < n; j++)
      if (b[i] > 0) a[i * ld + j] += b[i];
}

int main(void) {
  enum { ROWS = (1 << 14) + 1 };
  static double a[64], b[ROWS] = {1};
  volatile long rows[] = {4, ROWS}, ld[] = {16, 1L << 47}, n = 16;
  for (int run = 0; run < 2; run++) kernel(rows[run], n, ld[run], a, b);
  printf("%g %g\n", a[0], a[16]);
}
