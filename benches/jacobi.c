/* A five-point stencil over time, on a square grid. */
#include "sweep.h"

KERNEL void jacobi(int steps, int n, double u[n][n], double v[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = 0.25 * (u[i - 1][j] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.25 * (v[i - 1][j] + v[i][j - 1] + v[i][j + 1] + v[i + 1][j]);
  }
}

int main(void) {
  int n = sweep_size(2500), steps = bench_opaque(20);
  void *u = sweep_matrix(n, 1), *v = sweep_matrix(n, 2);
  long repeats = sweep_repeats(2.0 * steps * n * n);
  bench_start();
  while (repeats--)
    jacobi(steps, n, u, v);
  bench_stop();
  bench_hash_f64(u, (size_t)n * n);
}
