// The exit test of the first nest leads to the division, but the first nest's fast version does not pass it.
// RUN: SCOPTILE_OPTIONS=force %same %s -Rpass=scoptile -Rpass-missed=scoptile 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='internal error'
// CHECK-COUNT-2: hazard-after-region.c:{{.*}} loop nest transformed
#include "../optimize/Inputs/check.h"

NOINLINE void rounds(long n, long m, double (*c)[40], double alpha, double divisor) {
  for (int round = 0; round < 2; round++) {
    for (long i = 0; i < n; i++)
      for (long j = 0; j < m; j++) c[j][i] += 1;
    opaque(0);
    for (long j = 0; j < n; j++)
      for (long i = 0; i < n; i++)
        if (divisor != 0) c[i][j] *= alpha / divisor;
  }
}

int main(void) {
  void *c = doubles(1600);
  rounds(opaque(40), opaque(39), c, 1, opaque(3));
  digest(c, 8 * 1600);
}
