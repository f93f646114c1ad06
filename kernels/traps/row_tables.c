/* Catches reading more of a table of rows than the loops do, and missing that a fixed row such as
 * `a[0]` is also one of the `a[i]`, or that the nest changes the table. */
#include "harness.h"

KERNEL void against_first(int n, unsigned **a) {
  for (int j = 1; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] = 3 * a[i][j] + a[0][j] + a[7][j - 1];
}

KERNEL void on_both_arms(int n, unsigned **a, const unsigned *keys) {
  for (int j = 0; j < n; j++)
    for (int i = 1; i < n; i++)
      if (keys[j] & 1) a[i][j] = a[i - 1][j] + 1;
      else a[i][j] ^= a[i - 1][j] >> 1;
}

KERNEL void on_one_arm(int n, unsigned **a, const unsigned *wanted, unsigned *c) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (wanted[i]) a[i][j] += c[j];
      else c[j] = 3 * c[j] + 1;
}

KERNEL void exchanging(int n, unsigned **a, unsigned **other) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      a[i][j] = 3 * a[i][j] + i;
      other[j] = a[0];
    }
}

int main(void) {
  int n = bench_opaque(70), half = n / 2;
  unsigned *pool = bench_alloc_fenced(4 * n * n), *keys = bench_alloc(4 * n), *c = bench_alloc(4 * n);
  unsigned **a = bench_alloc_fenced(n * sizeof *a), **few = bench_alloc_fenced(half * sizeof *a);
  bench_fill_u8((uint8_t *)pool, 4 * n * n, 1);
  bench_fill_u8((uint8_t *)keys, 4 * n, 2);
  for (int t = 0; t < 2; t++) {
    for (int i = 0; i < n; i++) a[i] = pool + i * n;
    if (t) a[50] = a[0], a[60] = a[7] - 1;
    against_first(n, a);
    on_both_arms(n, a, keys);
    bench_hash(pool, 4 * n * n);
  }
  for (int i = 0; i < n; i++) a[i] = few[i % half] = pool + i * n, keys[i] = i < half;
  on_one_arm(n, few, keys, c);
  exchanging(n, a, bench_alloc(n * sizeof *a));
  exchanging(n, a, a);
  bench_hash(pool, 4 * n * n);
  bench_hash(c, 4 * n);
}
