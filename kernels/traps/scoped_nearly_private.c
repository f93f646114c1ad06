/* Catches moving a variable-length work line out of its loop where that loop never runs and the length makes no
 * sense, where an iteration may skip it, or without giving the stack back. */
#include "harness.h"

enum { SIDE = 72 };
typedef unsigned Row[SIDE];

#define MIRROR(length)                                                                             \
  unsigned line[length];                                                                           \
  for (int k = 0; k < n; k++) line[k] = g[k][col];                                                 \
  for (int k = 0; k < n; k++) g[k][col] += 3 * line[n - 1 - k];

KERNEL void may_not_run(int steps, int columns, int n, int length, Row *restrict g) {
  for (int step = 0; step < steps; step++)
    for (int col = 0; col < columns; col++) {
      MIRROR(length)
    }
}

KERNEL void may_be_skipped(int n, int length, unsigned least, Row *restrict g) {
  for (int col = 0; col < n; col++)
    if (g[0][col] > least) {
      MIRROR(length)
    }
}

/* Together the rounds would overflow the stack. */
KERNEL void many_rounds(int rounds, int n, int length, Row *restrict g) {
  for (int round = 0; round < rounds; round++) {
    bench_hash(g, sizeof *g);
    for (int col = 0; col < n; col++) {
      MIRROR(length)
    }
  }
}

int main(void) {
  size_t bytes = sizeof(Row) * SIDE;
  Row *g = bench_alloc(bytes);
  bench_fill_u8((uint8_t *)g, bytes, 1);
  int n = bench_opaque(SIDE), none = bench_opaque(0), absurd = bench_opaque(-1);
  may_not_run(bench_opaque(3), n, n, n, g);
  may_not_run(none, n, n, absurd, g);
  may_not_run(n, none, n, absurd, g);
  may_be_skipped(n, n, bench_opaque(1u << 31), g);
  may_be_skipped(n, absurd, bench_opaque(~0u), g);
  many_rounds(bench_opaque(200), n, bench_opaque(100000), g);
  bench_hash(g, bytes);
}
