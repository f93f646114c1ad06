// None of these nests raises an exception, but each would with one operation more than the source's.
// RUN: SCOPTILE_OPTIONS='force;trace;only=^quiet;l1-cache=1K;l2-cache=4K;l3-cache=16K' %same %s -O3 -march=native 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace;only=^quiet' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace;only=^quiet;vector-bits=64;vector-registers=32' %same %s 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: quiet_rows{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: quiet_counter{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: quiet_sum{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: quiet_triangle{{.*}}: fast 1, original 0
// CHECK-DAG: raised 0
#include "Inputs/product.h"
#include <fenv.h>
#include <stdio.h>

enum { N = 88 };
float a[N * N], c[N * N], d[N * N];

// The divisor is 0 for a column just beyond the last, so it must stay behind the test for a full block.
NOINLINE void quiet_counter(int m, float scale) {
  for (int j = 0; j < m; j++)
    for (int k = 0; k < m; k++)
      for (int i = 0; i < m; i++) c[i * N + j] += a[i * N + k] * a[k * N + j] * (scale / ((float)m + 1 - j));
}

// The same for the idle rows of a block without vectors.
double wide[2][N * N];
NOINLINE void quiet_rows(int m, int pitch, double scale, double *out, const double *in) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < m; i++) out[i * pitch + j] = in[j * pitch + i] * (scale / ((double)m + 1 - j));
}

// The condition is the same in all lanes, and becomes a select on the sum.
NOINLINE void quiet_sum(int m) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++) {
      float sum = 0;
      for (int k = 0; k < m; k++)
        if (d[j * N + k] < 2) sum += a[k * N + i] * (d[j * N + k] * d[j * N + k]);
      c[j * N + i] += sum;
    }
}

// LLVM would run the inner loop as one vector with an idle lane.
NOINLINE void quiet_triangle(int m, int pitch, float *c, float *a, float *d) {
  for (int i = 0; i < (m < 3 ? m : 3); i++)
    for (int j = 0; j < 3; j++) c[i * pitch + j] = d[j] / a[i * pitch + j];
}

int main(void) {
  for (int i = 0; i < N * N; i++) a[i] = 1 + i % 13, d[i] = i % 7 == 5 ? 1e30f : 1;
  volatile int m = 38;
  feclearexcept(FE_ALL_EXCEPT);
  quiet_counter(m, 3), quiet_rows(m, 2 * m, 3, wide[0], wide[1]), quiet_sum(m), quiet_triangle(m, 2 * m, c, a, d);
  printf("raised %d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
  for (int i = 0; i < N * N; i += 5) printf("%a\n", c[i]);
}
