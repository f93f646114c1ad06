/* Catches a closed form for a value that only looks as if it moved in equal steps, or held that of the
 * iteration before, and a trip count for a pointer that misses its end. */
#include "harness.h"

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* One position runs through all three loops. */
KERNEL void running_on(long n, long m, long gap, unsigned *a, const unsigned *b) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < m; j++, a++)
      for (long k = 0; k < 9; k++) *a = 3 * *a + b[k * m + j];
    a += gap;
  }
}

/* The second nest starts where the last row of the first one ended. */
KERNEL void left_off(long n, long m, unsigned *sums, const unsigned *a) {
  long i = 0, at;
  do {
    at = 100 * i;
    for (long j = 0; j < m; j++)
      for (long k = 0; k < 20; k++) sums[k] += a[at++];
  } while (++i < n);
  for (long j = 0; j < m; j++)
    for (long k = 0; k < n; k++) sums[k] = 3 * sums[k] + a[at + k];
}

KERNEL void row_before(long n, long start, unsigned (*a)[64]) {
  for (long j = 0; j < 64; j++)
    for (long i = 0, before = start; i < n; before = i++) a[i][j] += 3 * a[before][j];
}

/* The steps are short until `at` has reached `step`. */
KERNEL void doubling(long n, size_t at, size_t step, unsigned (*a)[64]) {
  for (long j = 0; j < 64; j++) {
    size_t row = at;
    for (long i = 0; i < n; i++, row += least(row, step)) a[row][j] = 3 * a[row][j] + i;
  }
}

/* The loop goes on when nothing is left. */
KERNEL void draining(long n, size_t all, unsigned (*a)[64]) {
  for (long j = 0; j < 64; j++) {
    size_t left = all;
    for (long i = 0; i < n; i++, left -= least(left, 4)) a[left][j] = 3 * a[left][j] + i;
  }
}

KERNEL void capped(long n, size_t start, size_t cap, unsigned (*a)[64]) {
  for (long j = 0; j < 64; j++) {
    size_t row = start;
    for (long i = 0; i < n; i++, row = least(row, cap - i)) a[row][j] = 3 * a[row][j] + i;
  }
}

KERNEL void until_met(long n, long step, long end, unsigned *a) {
  for (long j = 0; j < 16; j++)
    for (long i = 0, at = 0; i < n; i++, at += step) {
      a[i * 16 + j] *= 5;
      if (at == end) break;
      a[i * 16 + j] += 3 * j + 1;
    }
}

/* The end is only looked for in some iterations. */
KERNEL void seldom_tested(long n, long from, long step, long end, unsigned *a) {
  for (long j = 0; j < 16; j++)
    for (long i = 0, at = 0; i < n; i++, at += step) {
      if (i >= from) {
        a[i * 16 + j] *= 5;
        if (at == end) break;
      }
      a[i * 16 + j] += 3 * j + 1;
    }
}

KERNEL void between(long n, long width, long end, unsigned *a, const unsigned *b) {
  for (long i = 0; i < n; i++) {
    const unsigned *last = b + end;
    for (const unsigned *at = b + i * width; at != last; at++) a[i] = 3 * a[i] + *at;
  }
}

int main(void) {
  long n = bench_opaque(30), cells = 256 * 64;
  unsigned *a = bench_alloc_fenced(4 * cells), *b = bench_alloc_fenced(4 * 9 * 50);
  unsigned(*grid)[64] = (unsigned(*)[64])a;
  bench_fill_u8((uint8_t *)a, 4 * cells, 1);
  bench_fill_u8((uint8_t *)b, 4 * 9 * 50, 2);
  const long moves[][2] = {{50, 3}, {50, -1}, {50, -50}, {50, -99}, {0, 3}, {-4, 3}};
  for (int t = 0; t < 6; t++) running_on(n, bench_opaque(moves[t][0]), moves[t][1], a + cells / 2, b);
  left_off(n, bench_opaque(4), a, a + 100);
  for (long start = 0; start < 40; start += 13) row_before(n, bench_opaque(start), grid);
  bench_hash(a, 4 * cells);
  for (long at = 0; at < 7; at += 2) doubling(n, bench_opaque(at), bench_opaque(6), grid);
  bench_hash(a, 4 * cells);
  for (long all = 120; all > 0; all -= 37) draining(n, bench_opaque(all), grid + 128);
  bench_hash(a, 4 * cells);
  for (long start = 50; start > 0; start -= 20) capped(n, bench_opaque(start), bench_opaque(40), grid);
  bench_hash(a, 4 * cells);
  const long ends[][2] = {{3, 60}, {3, 15}, {3, 61}, {3, -3}, {-3, -30}, {0, 0}, {0, 5}};
  for (int t = 0; t < 7; t++) {
    until_met(n, bench_opaque(ends[t][0]), ends[t][1], a);
    seldom_tested(n, bench_opaque(10), ends[t][0], ends[t][1], a);
    bench_hash(a, 4 * cells);
  }
  for (long width = 0; width < 16; width += 5) between(n, bench_opaque(width), bench_opaque(29 * 15), a, b + 15);
  bench_hash(a, 4 * cells);
}
