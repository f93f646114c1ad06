/* Catches taking all rows of a table to be as long as the first: one is shorter, longer or empty, or
 * the nest changes a length. Each row and each table ends at an unreadable page. */
#include "harness.h"

typedef struct { unsigned *cell; long length; } Row;

KERNEL void multiply(long n, long m, unsigned *c, const Row *a, const Row *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      for (long k = 0; k < a[i].length; k++) c[i * m + j] += a[i].cell[k] * b[k].cell[j];
}

/* The length is a value as well as a bound. */
KERNEL void weigh(long n, unsigned *c, const Row *a) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < a[i].length; k++) c[k] = 3 * c[k] + a[i].cell[k] * a[i].length;
}

KERNEL void shorten(long n, long m, long *counts, const Row *a) {
  for (long j = 0; j < m; j++)
    for (long i = 0; i < n; i++)
      for (long k = 0; k < a[i].length; k++) counts[2 * j] -= a[i].cell[k] % 64 == 0;
}

KERNEL void shorten_next(long n, unsigned *c, Row *a) {
  for (long i = 0; i + 1 < n; i++)
    for (long k = 0; k < a[i].length; k++) c[k] += a[i].cell[k], a[i + 1].length = k;
}

/* The first row that is read is not the table's first, and one row is read several times. */
KERNEL void clamped(long n, unsigned *c, const Row *a) {
  for (long i = 0; i < n; i++) {
    const Row *own = &a[i < 9 ? n - 1 - i : n - 10];
    for (long k = 0; k < own->length; k++) c[k] = 3 * c[k] + own->cell[k];
  }
}

/* Only rows after the first lead to the load of `*width`. */
KERNEL void after_header(long n, const size_t *width, unsigned *c, const Row *a) {
  for (long i = 0; i < n; i++) {
    long length = a[i].length;
    if (i > 0)
      for (long k = 0; k < length; k++)
        for (size_t j = 0; j < *width; j++) c[j] = 3 * c[j] + a[i].cell[k];
  }
}

/* The header's length is no divisor. */
KERNEL void share_out(long n, long total, unsigned *c, const Row *a) {
  for (long i = 0; i < n; i++) {
    long length = a[i].length;
    if (i > 0)
      for (size_t j = 0; j < (size_t)(total / length); j++) c[j] = 3 * c[j] + a[i].cell[0];
  }
}

/* An empty row ends the tables long before `limit`. */
KERNEL void until_empty(long limit, unsigned *c, const Row *a, const Row *b) {
  for (long i = 0; i < limit; i++) {
    for (long k = 0; k < a[i].length; k++) c[k] = 3 * c[k] + a[i].cell[k];
    if (b[i].length == 0) break;
    c[0] += b[i].cell[0];
  }
}

static Row row(long length, unsigned seed) {
  Row made = {length ? bench_alloc_fenced(4 * length) : NULL, length};
  bench_fill_u8((uint8_t *)made.cell, 4 * length, seed);
  return made;
}

static Row *table(long count, long length) {
  Row *rows = bench_alloc_fenced(count * sizeof *rows);
  for (long i = 0; i < count; i++) rows[i] = row(length, i);
  return rows;
}

int main(void) {
  long n = bench_opaque(41), m = bench_opaque(53), length = bench_opaque(37);
  unsigned *c = bench_alloc_fenced(4 * n * m);
  const Row *b = table(length + 1, m);
  const long odd[][2] = {{0, 37}, {0, 0}, {0, 38}, {20, 36}, {20, 0}, {40, 38}, {40, 0}};
  for (int t = 0; t < 7; t++) {
    Row *a = table(n, length);
    a[odd[t][0]] = row(odd[t][1], 99);
    multiply(n, m, c, a, b);
    weigh(n, c, a);
    clamped(n, c, a);
    bench_hash(c, 4 * n * m);
  }
  multiply(n, m, c, table(n, 0), NULL);
  multiply(bench_opaque(0), m, c, NULL, NULL);

  Row *a = table(n, length);
  long *counts = bench_alloc(16 * n);
  shorten(n, n, counts, a);
  shorten(n, n, &a[0].length, a);
  shorten_next(n - 9, c, table(n, length));
  bench_hash(counts, 16 * n);
  for (long i = 0; i < n; i++) bench_hash(&a[i].length, 8);

  a = table(n, 0), a[0] = row(length, 1);
  after_header(n, (size_t *)bench_opaque(0), c, a);
  after_header(n, &(size_t){m}, c, table(n, length));
  a = table(n, length), a[0] = row(0, 1);
  share_out(n, 40 * length, c, a);
  share_out(n, 40 * length, c, table(n, length));
  a = table(n, length), a[n - 1] = row(0, 1);
  until_empty(bench_opaque(1000), c, table(n, length), a);
  until_empty(n - 1, c, table(n, length), a);
  bench_hash(c, 4 * n * m);
}
