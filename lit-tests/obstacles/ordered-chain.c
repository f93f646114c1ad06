// The terms of an ordered minimum or sum are computed ahead of it, for a tile at a time.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: least at {{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: total at {{.*}}: fast 1, original 0
// RUN: %clang -O3 -march=haswell -fpass-plugin=%plugin -Rpass-analysis=scoptile -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=ORDER
// ORDER: loop i0 { tile i1 by {{[0-9]+}} { distribute
#define _GNU_SOURCE
#include "../optimize/Inputs/check.h"
#include <fenv.h>
#include <math.h>

#define CELLS for (long y = 0; y < n; y++) for (long at = y * n; at < (y + 1) * n; at++)

NOINLINE double least(long n, const double *a, const double *b) {
  double least = 1e9;
  CELLS {
    double limit = 0.7 / sqrt(fabs(a[at] / b[at]) + 1);
    least = least < limit ? least : limit;
  }
  return least;
}

// The division must stay under its condition.
NOINLINE void total(long n, double *restrict sum, const double *a, const double *b) {
  CELLS if (b[at] != 0) *sum += a[at] / b[at];
}

int main(void) {
  long n = opaque(101);
  double *a = doubles(n * n), *b = doubles(n * n), sum = 0;
  printf("%a\n", least(n, a, b));
  b[n + 3] = 0;
  feclearexcept(FE_ALL_EXCEPT);
  total(n, &sum, a, b);
  printf("%a %d\n", sum, fetestexcept(FE_DIVBYZERO | FE_INVALID));
}
