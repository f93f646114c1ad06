/* B = A^T on square matrices. Sides that are powers of two collide in the cache. */
#include "sweep.h"

KERNEL void transpose(int n, double A[n][n], double B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      B[j][i] = A[i][j];
}

int main(void) {
  int n = sweep_size(3000);
  void *A = sweep_matrix(n, 1), *B = sweep_matrix(n, 2);
  long repeats = sweep_repeats(3.0 * n * n);
  bench_start();
  while (repeats--)
    transpose(n, A, B);
  bench_stop();
  bench_hash_f64(B, (size_t)n * n);
}
