// A nest that leaves out its diagonal gets a register block on each side, also where it sums into a scalar.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel;vector-bits=512;vector-registers=32' %same %s -g -Rpass=scoptile -lm 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}split the nest at its gap
// CHECK: fast 2, original 0
#include "Inputs/check.h"

#include <errno.h>
#include <math.h>

NOINLINE void kernel(long n, double soft, double *pull, double x[][3]) {
  for (long i = 0; i < n; i++) {
    double total = 0;
    for (long j = 0; j < n; j++)
      if (j != i) total += x[j][2] / sqrt((x[j][0] - x[i][0]) * (x[j][0] - x[i][0]) + soft);
    pull[i] = total;
  }
}

int main(void) {
  long n = opaque(403);
  double *pull = doubles(n), (*x)[3] = doubles(3 * n);
  for (long i = 0; i < n; i++) x[i][0] = i;
  // Only the diagonal would be negative, and then its neighbours too.
  for (double soft = -0.5; soft > -2; soft--) {
    errno = 0;
    kernel(n, soft, pull, x);
    printf("%d\n", errno);
    if (!errno) digest(pull, 8 * n);
  }
}
