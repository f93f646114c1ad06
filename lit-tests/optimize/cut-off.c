// A block of vectors branches around slow statements whose conditions fail in all its lanes. So a nest with a cut-off
// gets its fast version by default, though the condition may seldom hold. The limits range from no pair to all.
// REQUIRES: avx2
// RUN: SCOPTILE_OPTIONS='trace;trial=off;dispatch=off;only=^forces$' %same %s -mavx2 -Rpass=scoptile -lm 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}vectorised
// CHECK: scoptile: forces{{.*}}: fast 5, original 0

// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off;skip=^main$' %same %s -mavx2 -lm 2>&1 | FileCheck %s --check-prefix=FORCED
// FORCED-COUNT-5: fast 5, original 0

// RUN: SCOPTILE_OPTIONS='dispatch=off;only=^whole_blocks$' %clang -O2 -mavx2 -fpass-plugin=%plugin %s -S -emit-llvm -o - \
// RUN:   | FileCheck %s --check-prefix=IR
// IR-LABEL: define {{.*}}whole_blocks.scoptile.fast
// IR: fcmp {{.*}} <4 x double>
// IR-NOT: fdiv
// IR: br i1
// IR: fdiv <4 x double>
#include "Inputs/check.h"

#include <errno.h>
#include <fenv.h>
#include <math.h>

#define SQUARE(value) ((value) * (value))
#define KERNEL(name) NOINLINE void name(long n, double limit, double f[restrict][3], double x[restrict][3])
// Sums up `a`, `b` and `c` over all partners of each particle.
#define PAIRS(n, body)                        \
  for (long i = 0; i < n; i++) {              \
    double a = 0, b = 0, c = 0;               \
    for (long j = 0; j < n; j++) body         \
    f[i][0] = a, f[i][1] = b, f[i][2] = c;    \
  }

KERNEL(forces) {
  PAIRS(n, {
    double square = SQUARE(x[i][0] - x[j][0]) + SQUARE(x[i][1] - x[j][1]);
    if (square < limit && square > 0) {
      double inverse = 1 / (square * square);
      double pull = inverse * (2 * inverse - 1) / square;
      a += pull * (x[i][0] - x[j][0]);
      b += pull * (x[i][1] - x[j][1]);
    }
  })
}

// Only the second condition holds under the least limit, and its root then sets errno.
KERNEL(two_conditions) {
  PAIRS(n, {
    double gap = x[i][0] - x[j][1];
    if (SQUARE(gap) < limit) a += 1 / gap;
    if (gap < limit - 0.9) b += sqrt(gap + 0.95);
  })
}

// The root sets errno for pairs that add nothing.
KERNEL(unused_root) {
  PAIRS(n, {
    double gap = x[i][0] - x[j][1];
    double root = sqrt(gap + 0.95);
    if (SQUARE(gap) < limit / 16) a += root / gap;
  })
}

// The second condition reads what the first statement stores. Made ahead of that, it would divide by zero.
KERNEL(chained) {
  PAIRS(n, {
    if (x[j][2] == x[0][2] || SQUARE(x[i][0] - x[j][1]) < limit) a += 1 / x[j][2];
    if (1 / a < x[j][0]) b += 1 / x[j][1];
  })
}

KERNEL(whole_blocks) {
  PAIRS(768, {
    double square = SQUARE(x[i][0] - x[j][1]);
    if (square < limit) a += 1 / square / (square + 1) / (square + 2);
  })
}

int main(void) {
  typeof(forces) *kernels[] = {forces, two_conditions, unused_root, chained, whole_blocks};
  const double limits[] = {0, 1e-4, 0.01, 0.3, 9};
  double(*x)[3] = doubles(3 * 803);
  for (int round = 0; round < 25; round++) {
    double(*f)[3] = calloc(803, sizeof *f);
    errno = 0, feclearexcept(FE_ALL_EXCEPT);
    kernels[round / 5](opaque(803), limits[round % 5], f, x);
    printf("%d %d\n", errno, fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW));
    // The sign of a NaN is not fixed.
    for (long i = 0; i < 803; i++) f[i][1] = isnan(f[i][1]) ? -1 : f[i][1];
    digest(f, 803 * sizeof *f);
  }
}
