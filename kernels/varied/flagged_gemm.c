/* A library's matrix product: flags choose the layout and the transposes, and a zero factor is skipped. */
#include "harness.h"

enum { ROWS = 101, COLUMNS, PLAIN = 111, TRANSPOSED };

KERNEL void product(int layout, int formA, int formB, int M, int N, int K, double alpha,
                    const double *A, int lda, const double *B, int ldb, double beta, double *C,
                    int ldc) {
  int i, j, k, rows = M, columns = N, ldf = lda, ldg = ldb, formF = formA, formG = formB;
  const double *F = A, *G = B;
  if (alpha == 0 && beta == 1) return;
  if (layout != ROWS) rows = N, columns = M, F = B, ldf = ldb, formF = formB, G = A, ldg = lda, formG = formA;
  if (beta == 0) {
    for (i = 0; i < rows; i++)
      for (j = 0; j < columns; j++) C[ldc * i + j] = 0;
  } else if (beta != 1) {
    for (i = 0; i < rows; i++)
      for (j = 0; j < columns; j++) C[ldc * i + j] *= beta;
  }
  if (alpha == 0) return;
  if (formG == PLAIN) {
    for (k = 0; k < K; k++)
      for (i = 0; i < rows; i++) {
        const double factor = alpha * (formF == PLAIN ? F[ldf * i + k] : F[ldf * k + i]);
        if (factor != 0)
          for (j = 0; j < columns; j++) C[ldc * i + j] += factor * G[ldg * k + j];
      }
  } else {
    for (i = 0; i < rows; i++)
      for (j = 0; j < columns; j++) {
        double sum = 0;
        for (k = 0; k < K; k++)
          sum += (formF == PLAIN ? F[ldf * i + k] : F[ldf * k + i]) * G[ldg * j + k];
        C[ldc * i + j] += alpha * sum;
      }
  }
}

int main(void) {
  int n = bench_size(75, 700), ld = n + 3;
  double *A = bench_alloc(8 * n * ld), *B = bench_alloc(8 * n * ld), *C = bench_alloc(8 * n * ld);
  bench_fill_f64(A, n * ld, 1);
  bench_fill_f64(B, n * ld, 2);
  for (int i = 0; i < n * ld; i += 997) A[i] = 0;
  bench_start();
  for (int form = 0; form < 4; form++)
    product(bench_opaque(ROWS), bench_opaque(PLAIN + form / 2), bench_opaque(PLAIN + form % 2), n, n - 1,
            n - 2, bench_opaque(2), A, ld, B, ld, bench_opaque(1) / 2.0, C, ld);
  bench_stop();
  bench_hash_f64(C, n * ld);
}
