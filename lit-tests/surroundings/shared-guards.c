// The guarded operand does not change along some loop, so it could be packed, shared with idle rows of a register
// block, or hoisted. None of that may make the operation where its condition is false.
// RUN: SCOPTILE_OPTIONS='force;trace;only=^shared' %same %s 2>&1 | FileCheck %s
// RUN: %if avx2 %{ env SCOPTILE_OPTIONS='force;trace;only=^shared' %same %s -march=haswell 2>&1 | FileCheck %s %}
// RUN: %if avx2 %{ env SCOPTILE_OPTIONS='force;trace;only=^shared;tile-sizes=16x16x2' %same %s -march=haswell 2>&1 | FileCheck %s %}
// CHECK-DAG: scoptile: shared_square{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: shared_quotient{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: shared_in_rounds{{.*}}: fast
// CHECK-DAG: raised 0
#include "Inputs/product.h"
#include <fenv.h>
#include <stdio.h>

enum { N = 37 };
double a[N][N], b[N][N], c[N][N];
#define EACH(i) for (int i = 0; i < n; i++)

NOINLINE void shared_square(int n) {
  EACH(i) EACH(j) {
    double sum = 0;
    EACH(k) if (b[j][k] < 2) sum += a[i][k] * (b[j][k] * b[j][k]);
    c[i][j] = sum;
  }
}
NOINLINE void shared_quotient(int n, double top, double bottom) {
  EACH(j) EACH(i) {
    double sum = 0;
    EACH(k) if (bottom != 0) sum += a[k][i] * a[j][j] * (top / bottom);
    c[i][j] += sum;
  }
}
__attribute__((weak)) void after_round(void) {}
NOINLINE void shared_in_rounds(int n, double top, double bottom) {
  EACH(j) {
    EACH(i) EACH(k) if (bottom != 0) c[i][j] += a[i][k] * a[k][j] * (top / bottom);
    after_round();
  }
}
// The loop over `k` is unrolled, and the quotients of all three copies could be hoisted.
NOINLINE void shared_by_copies(int n, int taps, double top) {
  EACH(j) {
    double sum = 0;
    for (int k = 0; k < (taps < 3 ? taps : 3); k++) sum += a[k][j] * (top / ((double)taps + 1 - k));
    c[0][j] += sum;
    after_round();
  }
}

int main(void) {
  volatile int n = N;
  volatile double one = 1, zero = 0;
  fill(a[0], N * N, 0), fill(b[0], N * N, 1), fill(c[0], N * N, 2);
  b[5][5] = b[N - 1][7] = 1e300;
  feclearexcept(FE_ALL_EXCEPT);
  shared_square(n), shared_quotient(n, one, zero), shared_in_rounds(n, one, zero);
  shared_by_copies(n, n - N, one);
  // Only the plugin's build is heard on this stream. LLVM alone may hoist the division.
  fprintf(stderr, "raised %d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
  printf("%llx\n", hash(c[0], N * N));
}
