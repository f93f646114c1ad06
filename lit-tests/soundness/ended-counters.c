// The value of a counter after its loop, where ScalarEvolution does not know the trip count.
// RUN: SCOPTILE_OPTIONS=force %same %s
// RUN: %same %s
#include "../optimize/Inputs/check.h"

// The bound of the inner loop leads back to the counter itself.
NOINLINE void cursor(size_t m, size_t w, double *restrict out, const double *restrict in) {
  size_t at = 0;
  for (size_t i = 0; i < m; i++) {
    size_t end = at + w;
    for (; at + 2 <= end; at += 2) out[at] = in[at] + in[at + 1];
  }
}

// The outer loop's test is not linear in its counter, so that counter's last value is unknown.
NOINLINE void chained(size_t m, size_t n, double *restrict a, double *restrict b, double *restrict out) {
  size_t i = 0, j;
  for (;; i++) {
    for (j = 0; j + 2 <= i; j += 2) a[i * 40 + j] += b[j];
    if (j + i >= n) break;
  }
  for (size_t t = 0; t < m; t++) out[t * 40 + i] += b[t];
}

int main(void) {
  double *a = doubles(4000), *b = doubles(4000), *out = doubles(4000);
  cursor(opaque(30), opaque(41), out, a);
  chained(opaque(6), opaque(20), a, b, out);
  digest(a, 8 * 4000), digest(out, 8 * 4000);
}
