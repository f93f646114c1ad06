/* Catches running what `if (x != 0)` skips: the skipped rows hold infinities, or lie in unreadable or
 * read-only memory, or the sum is -0. A NaN is no zero, and the nest may make zeros of its own. */
#include "harness.h"
#include <math.h>
#include <sys/mman.h>

KERNEL void product(long n, long m, long p, double *c, const double *a, const double *b) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < p; k++) {
      double factor = a[i * p + k];
      if (factor != 0)
        for (long j = 0; j < m; j++) c[i * m + j] += factor * b[k * m + j];
    }
}

KERNEL void quotients(long n, long m, long p, unsigned *c, const unsigned *a, const unsigned *b) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < p; k++)
      if (a[i * p + k])
        for (long j = 0; j < m; j++) c[i * m + j] += b[k * m + j] / a[i * p + k];
}

/* Each condition is a result of the iterations before. */
KERNEL void substitute(long n, long m, uint8_t *x, const uint8_t *l) {
  for (long j = 0; j < m; j++)
    for (long k = 0; k < n; k++)
      if (x[j * n + k] & 3)
        for (long i = k + 1; i < n; i++) x[j * n + i] -= x[j * n + k] * l[k * n + i];
}

static void hash_with_nans(double *data, long count) {
  for (long at = 0; at < count; at++) bench_hash(isnan(data[at]) ? &(double){NAN} : &data[at], 8);
}

int main(void) {
  long n = bench_opaque(43), m = bench_opaque(64), p = bench_opaque(37);
  double *a = bench_alloc_fenced(8 * n * p);
  for (int t = 0; t < 7; t++) {
    long rows = t == 2 ? p - 1 : p;
    double *b = bench_alloc_fenced(8 * rows * m), *c = bench_alloc_fenced(8 * n * m);
    bench_fill_f64(a, n * p, 1);
    bench_fill_f64(b, rows * m, 2);
    if (t == 1) a[n * p - 1] = 0, b[p * m - 1] = INFINITY;
    if (t == 3) a[20 * p + 9] = NAN, a[0] = -0.0, b[5] = NAN;
    for (long i = 0; t == 2 && i < n; i++) a[i * p + p - 1] = 0;
    for (long at = 0; t == 4 && at < m; at++) c[7 * m + at] = -0.0, a[7 * p + at % p] = 0;
    for (long at = 0; t == 5 && at < 8 * p; at++) a[(n - 8) * p + at] = 0;
    if (t == 5 && mprotect(c + (n - 8) * m, 8 * 8 * m, PROT_READ)) return 1;
    for (long at = 0; t == 6 && at < n * p; at++) a[at] = 0;
    product(n, m, p, t == 6 ? NULL : c, a, t == 6 ? NULL : b);
    hash_with_nans(c, n * m);
  }
  unsigned *divisors = bench_alloc(4 * n * p), *b = bench_alloc(4 * p * m), *c = bench_alloc(4 * n * m);
  bench_fill_u8((uint8_t *)divisors, 4 * n * p, 3);
  bench_fill_u8((uint8_t *)b, 4 * p * m, 4);
  quotients(n, m, p, c, divisors, b);
  divisors[30 * p + 30] = 0;
  quotients(n, m, p, c, divisors, b);
  for (long at = 0; at < m * m; at++) ((uint8_t *)c)[at] |= 1;
  substitute(m, m, (uint8_t *)c, (uint8_t *)b);
  bench_hash(c, 4 * n * m);
}
