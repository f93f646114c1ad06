/* Catches replacing `% n` by one or two subtractions: the index is several sizes past the end, or
 * negative, or wraps as an unsigned number, or the size is 1. */
#include "harness.h"

KERNEL void rotate_signed(int n, int rows, int shift, unsigned *to, const unsigned *from) {
  for (int x = 0; x < n; x++)
    for (int y = 0; y < rows; y++) to[y * n + x] += 3 * from[y * n + (x + shift) % n];
}

KERNEL void rotate_unsigned(size_t n, size_t rows, size_t shift, unsigned *to, const unsigned *from) {
  for (size_t x = 0; x < n; x++)
    for (size_t y = 0; y < rows; y++) to[y * n + x] += 3 * from[y * n + (x + shift) % n];
}

/* Several iterations write each cell, in an order that matters. */
KERNEL void fold(int n, int laps, unsigned (*ring)[48], const unsigned *from) {
  for (int j = 0; j < 48; j++)
    for (int i = 0; i < n; i++) ring[(2 * i + laps) % n][j] = 3 * ring[(2 * i + laps) % n][j] + from[i];
}

int main(void) {
  int rows = bench_opaque(48);
  const int sizes[] = {61, 2, 1};
  for (int s = 0; s < 3; s++) {
    int n = bench_opaque(sizes[s]), cells = n * rows;
    unsigned *to = bench_alloc_fenced(4 * cells), *from = bench_alloc_fenced(4 * (cells + n));
    bench_fill_u8((uint8_t *)from, 4 * (cells + n), s);
    const int shifts[] = {1, n, 2 * n, 2 * n + 1, 7 * n + 3, -1, 1 - n, -n, -5 * n - 2};
    for (int t = 0; t < 9; t++) {
      rotate_signed(n, rows, shifts[t], to, from + n);
      rotate_unsigned(n, rows, shifts[t], to, from + n);
      if (shifts[t] >= 0) fold(n, shifts[t], (unsigned(*)[48])to, from);
      bench_hash(to, 4 * cells);
    }
  }
}
