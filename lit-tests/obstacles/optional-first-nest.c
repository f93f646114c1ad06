// The second nest has a guard of its own, so it runs fast whether or not the first one runs.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK: scoptile: solve at {{.*}}: fast 2, original 0
#include "../optimize/Inputs/check.h"

NOINLINE void solve(double *x, const double *lower, int n, int sides, double factor) {
  if (factor != 1)
    for (int r = 0; r < n; r++)
      for (int s = 0; s < sides; s++) x[r * sides + s] *= factor;
  for (int r = 0; r < n; r++)
    for (int below = r + 1; below < n; below++)
      for (int s = 0; s < sides; s++)
        x[below * sides + s] -= lower[below * n + r] * x[r * sides + s] / 64;
}

int main(void) {
  int n = opaque(53), sides = opaque(41);
  double *lower = doubles(n * n), *x = doubles(n * sides);
  solve(x, lower, n, sides, opaque(1));
  solve(x, lower, n, sides, opaque(3));
  digest(x, 8 * n * sides);
}
