/* Autocorrelation of a signal, and the product of two polynomials. Both slide one array along
 * another, under bounds that depend on the lag. */
#include "harness.h"

KERNEL void correlate(const float *x, size_t n, double *r, unsigned lags) {
  for (unsigned lag = 0; lag < lags; lag++) {
    double sum = 0;
    for (size_t i = lag; i < n; i++) sum += (double)x[i] * x[i - lag];
    r[lag] = sum;
  }
}

KERNEL void multiply(const double *a, int n, const double *b, int m, double *c) {
  for (int k = 0; k < n + m - 1; k++) {
    c[k] = 0;
    for (int i = k < m ? 0 : k - m + 1; i <= k && i < n; i++) c[k] += a[i] * b[k - i];
  }
}

int main(void) {
  int n = bench_size(901, 300000), lags = bench_size(150, 700), m = bench_size(301, 14000);
  float *x = bench_alloc(4 * n);
  double *r = bench_alloc(8 * lags), *a = bench_alloc(8 * m), *c = bench_alloc(16 * m);
  bench_fill_f32(x, n, 1);
  bench_fill_f64(a, m, 2);
  bench_start();
  correlate(x, n, r, lags);
  multiply(a, m, a + 7, m - 7, c);
  bench_stop();
  bench_hash_f64(r, lags);
  bench_hash_f64(c, 2 * m);
}
