/* Catches mixing up the two layouts that a flag picks from: the matrix is not square and ends at an
 * unreadable page, its rows run into each other, or the nest changes the flag. */
#include "harness.h"

KERNEL void product(int turned, int n, int m, int p, const unsigned *a, int ld, const unsigned *b, unsigned *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < p; k++) c[i * m + j] += a[turned ? ld * k + i : ld * i + k] * b[k * m + j];
}

KERNEL void update(const unsigned *turned, int n, int m, unsigned *a, int ld) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      unsigned *cell = &a[*turned & 1 ? ld * j + i : ld * i + j];
      *cell = 3 * *cell + 2 * i + 1;
    }
}

static unsigned *random_cells(int count, unsigned seed) {
  unsigned *cells = bench_alloc_fenced(4 * count);
  bench_fill_u8((uint8_t *)cells, 4 * count, seed);
  return cells;
}

int main(void) {
  int n = bench_opaque(35), m = bench_opaque(50), p = bench_opaque(67);
  unsigned *a = random_cells(n * p, 1), *b = random_cells(p * m, 2), *c = random_cells(n * m, 3);
  unsigned *square = random_cells(m * m, 4);
  for (unsigned turned = 0; turned < 2; turned++) {
    product(bench_opaque(turned), n, m, p, a, turned ? n : p, b, c);
    product(bench_opaque(turned), n, m, p, a, bench_opaque(0), b, c);
    update(&turned, n, m, c, turned ? n : m);
    update(&turned, n, m, c, bench_opaque(9));
    update(square + 3 * m + 3, m, m, square, m);
    bench_hash(c, 4 * n * m);
    bench_hash(square, 4 * m * m);
  }
}
