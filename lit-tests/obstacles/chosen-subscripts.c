// Subscripts that are one of two affine values, chosen by the counters or by data.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: walls at {{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: torus at {{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: symmetric at {{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: upwind at {{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: in_place at {{.*}}: fast 1, original 0
#include "../optimize/Inputs/check.h"

#define CELLS for (int y = 0; y < ny; y++) for (int x = 0, at = y * nx; x < nx; x++, at++)

NOINLINE void walls(int nx, int ny, double *to, const double *from) {
  CELLS to[at] = from[x == 0 ? at : at - 1] + from[y == ny - 1 ? at : at + nx];
}

NOINLINE void torus(int nx, int ny, double *to, const double *from) {
  CELLS to[at] = from[x == 0 ? at + nx - 1 : at - 1] + from[y == 0 ? at + (ny - 1) * nx : at - nx];
}

NOINLINE void symmetric(int nx, int ny, double *to, const double *from) {
  CELLS to[at] = from[x < y ? y * nx + x : x * nx + y];
}

NOINLINE void upwind(int nx, int ny, double *to, const double *from, const double *wind, double calm) {
  CELLS to[at] = from[wind[at] > calm ? at : at + 1] / from[wind[at] > calm ? at + 2 : at];
}

// One of the two elements has just been written.
NOINLINE void in_place(int nx, int ny, double *a, const double *wind, double calm) {
  CELLS if (x < nx - 2) a[at + 1] = 0.5 * a[wind[at] > calm ? at : at + 2] + 1;
}

// The condition also decides how far `kept` has come, so that is no function of the counter.
NOINLINE void compact(int nx, int ny, double *restrict to, const double *restrict from, double calm) {
  for (int y = 0; y < ny; y++)
    for (int x = 0, kept = 0; x < nx; x++) {
      int is_kept = to[y * nx + x] > calm;
      to[y * nx + x] = from[kept + is_kept];
      kept += is_kept;
    }
}

int main(void) {
  int n = opaque(53), size = n * n + 2;
  double *a = doubles(size), *b = doubles(size), *wind = doubles(size), calm = wind[size / 2];
  walls(n, n - 4, a, b);
  torus(n, n - 2, b, a);
  digest(b, 8 * size);
  symmetric(n, n, a, b);
  digest(a, 8 * size);
  upwind(n, n, b, a, wind, calm);
  in_place(n, n, b, wind, calm);
  digest(b, 8 * size);
  compact(n, n, wind, a, calm);
  digest(wind, 8 * size);
}
