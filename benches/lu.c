/* LU factorisation without pivoting: a triangular nest with dependences in every loop. */
#include <string.h>

#include "sweep.h"

KERNEL void lu(int n, double A[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      A[i][k] /= A[k][k];
      for (int j = k + 1; j < n; j++)
        A[i][j] -= A[i][k] * A[k][j];
    }
}

int main(void) {
  int n = sweep_size(1500);
  double(*start)[n] = sweep_matrix(n, 1);
  void *A = sweep_matrix(n, 1);
  for (int i = 0; i < n; i++)
    start[i][i] += 2 * n; /* a dominant diagonal needs no pivoting */
  long repeats = sweep_repeats((double)n * n * (n / 3 + 4));
  bench_start();
  while (repeats--) {
    memcpy(A, start, sizeof(double) * n * n);
    lu(n, A);
  }
  bench_stop();
  bench_hash_f64(A, (size_t)n * n);
}
