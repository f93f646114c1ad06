/* Gaussian elimination without pivoting, on rows behind pointers that count from 1. The multiplier
 * is a scalar that is also stored. */
#include "harness.h"

KERNEL void eliminate(float **a, float *b, int n) {
  int i, j, k;
  for (k = 1; k < n; k++)
    for (i = k + 1; i <= n; i++) {
      float factor = a[i][k] / a[k][k];
      for (j = k + 1; j <= n; j++) a[i][j] -= factor * a[k][j];
      a[i][k] = factor;
      b[i] -= factor * b[k];
    }
}

int main(void) {
  int n = bench_size(131, 2400);
  float **a = bench_alloc(sizeof *a * (n + 1)), *b = bench_alloc(sizeof *b * (n + 1));
  for (int i = 1; i <= n; i++) {
    a[i] = bench_alloc(sizeof **a * (n + 1));
    bench_fill_f32(a[i], n + 1, i);
    a[i][i] += n;
  }
  bench_fill_f32(b, n + 1, 0);
  bench_start();
  eliminate(a, b, n);
  bench_stop();
  for (int i = 1; i <= n; i++) bench_hash_f32(a[i], n + 1);
  bench_hash_f32(b, n + 1);
}
