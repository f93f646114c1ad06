// An array whose length is a `const int` is no obstacle. Memory from `alloca` stays apart for each iteration.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -w 2>&1 | FileCheck %s
// CHECK: scoptile: project at {{.*}}: fast 1, original 0
#include "../optimize/Inputs/check.h"

NOINLINE void project(int rows, int n, double *y, const double *x) {
  const int group = 8;
  for (int first = 0; first < rows; first += group) {
    double sums[group];
    for (int r = 0; r < group; r++) sums[r] = 0;
    for (int v = 0; v < n; v++)
      for (int r = 0; r < group; r++) sums[r] += x[(first + r) * n + v];
    for (int r = 0; r < group; r++) y[first + r] = sums[r];
  }
}

NOINLINE void kept(int n, double *y, const double *x) {
  double *rows[64];
  for (int i = 0; i < n; i++) {
    rows[i] = __builtin_alloca(8 * sizeof(double));
    for (int r = 0; r < 8; r++) rows[i][r] = x[i * 8 + r];
  }
  for (int r = 0; r < 8; r++)
    for (int i = 0; i < n; i++) y[i] += rows[i][r];
}

int main(void) {
  int rows = opaque(48), n = opaque(53);
  double *x = doubles(rows * n), *y = doubles(rows);
  project(rows, n, y, x);
  kept(rows, y, x);
  digest(y, 8 * rows);
}
