/* Catches giving each row of a factorisation its own copy of a scalar that is not quite private: it is
 * read after the loops, or keeps the value of the row before, or its cell is overwritten. */
#include "harness.h"

KERNEL unsigned returned(long n, unsigned *a) {
  unsigned factor = 7;
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      factor = a[i * n + k] ^ a[k * n + k];
      for (long j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
      a[i * n + k] = factor;
    }
  return factor;
}

KERNEL void kept(long n, unsigned *a) {
  unsigned factor = 7;
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      if (a[i * n + k] & 4) factor = a[i * n + k] ^ a[k * n + k];
      for (long j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
    }
}

KERNEL void overwritten(long n, unsigned *a, unsigned *b) {
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      unsigned factor = a[i * n + k] ^ a[k * n + k];
      for (long j = k; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
      b[i] -= factor * b[k];
    }
}

int main(void) {
  const long sizes[] = {131, 33, 2, 1, 0};
  for (int t = 0; t < 5; t++) {
    long n = bench_opaque(sizes[t]);
    unsigned *a = bench_alloc_fenced(4 * n * n), *b = bench_alloc_fenced(4 * n);
    bench_fill_u8((uint8_t *)a, 4 * n * n, 1);
    bench_fill_u8((uint8_t *)b, 4 * n, 2);
    unsigned last = returned(n, a);
    kept(n, a);
    overwritten(n, a, b);
    overwritten(n, a, a + n * (n / 2));
    bench_hash(&last, sizeof last);
    bench_hash(a, 4 * n * n);
    bench_hash(b, 4 * n);
  }
}
