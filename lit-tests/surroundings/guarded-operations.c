// A test keeps a division, a conversion or a product from raising an exception. This catches lanes that make the
// operation on their real operand all the same.
// RUN: SCOPTILE_OPTIONS='trace;only=^guarded' %same %s 2>&1 | FileCheck %s
// RUN: %if avx2 %{ env SCOPTILE_OPTIONS='trace;only=^guarded' %same %s -march=haswell 2>&1 | FileCheck %s %}
// CHECK-DAG: scoptile: guarded_reciprocal{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: guarded_integer{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: guarded_float{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: guarded_product{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: guarded_comparison{{.*}}: fast 1, original 0
// CHECK-DAG: raised 0
#include "Inputs/product.h"
#include <fenv.h>
#include <stdio.h>

enum { N = 601 };
double a[N][N], b[N][N], c[N][N];
#define COLUMNS for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)

NOINLINE void guarded_reciprocal(int n) {
  COLUMNS if (b[i][j] != 0) {
    double reciprocal = 1 / b[i][j];
    c[i][j] *= reciprocal, a[i][j] *= reciprocal;
  }
}
NOINLINE void guarded_integer(int n) { COLUMNS if (b[i][j] < 1e9) c[i][j] += (int)b[i][j]; }
NOINLINE void guarded_float(int n) { COLUMNS if (b[i][j] < 1e30) c[i][j] += (float)b[i][j]; }
NOINLINE void guarded_product(int n) { COLUMNS if (b[i][j] < 1e9) c[i][j] += b[i][j] * b[i][j] * a[i][j]; }
NOINLINE void guarded_comparison(int n) {
  COLUMNS if (b[i][j] < 1e9) if (b[i][j] * b[i][j] > a[i][j]) c[i][j] += 1;
}

int main(void) {
  volatile int n = N;
  fill(a[0], N * N, 0), fill(b[0], N * N, 1), fill(c[0], N * N, 2);
  b[5][5] = 0, b[7][7] = 1e300;
  feclearexcept(FE_ALL_EXCEPT);
  guarded_reciprocal(n), guarded_integer(n), guarded_float(n), guarded_product(n), guarded_comparison(n);
  printf("raised %d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
  printf("%llx\n", hash(c[0], N * N));
}
