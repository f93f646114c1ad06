// The guard cannot make a call whose operand a store may have changed. The nest is transformed all the same.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK: scoptile: scaled at {{.*}}: fast 1, original 0
#include "../optimize/Inputs/check.h"
#include <math.h>

NOINLINE void scaled(int n, double *a, double *b, const double *step) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      a[j * n + i] = b[j * n + i];
      b[j * n + i] *= exp(*step);
    }
}

int main(void) {
  int n = opaque(53);
  double *a = doubles(n * n), *b = doubles(n * n);
  scaled(n, a, b, doubles(1));
  digest(a, 8 * n * n);
  digest(b, 8 * n * n);
}
