/* Catches taking the parts of one work space for arrays that lie apart, where a long line runs into the next part,
 * and giving copies to a member that another access reaches too. */
#include "harness.h"

enum { SIDE = 72, PART = 40 };
typedef unsigned Row[SIDE];
struct Work {
  unsigned line[SIDE], tally[SIDE], total;
};

KERNEL void runs_over(int n, Row *restrict g, unsigned *restrict space) {
  unsigned *line = space, *tally = space + PART;
  for (int col = 0; col < n; col++) {
    for (int k = 0; k < n; k++) line[k] = 3 * g[k][col];
    for (int k = 0; k < n; k++) tally[k] += line[n - 1 - k];
    for (int k = 0; k < n; k++) g[k][col] += line[k] ^ tally[k];
  }
}

/* The last element of the line is a running total, until the line grows long enough to overwrite it. */
KERNEL void total_in_line(int n, Row *restrict g, struct Work *restrict work) {
  for (int col = 0; col < n; col++) {
    for (int k = 0; k < n; k++) work->line[k] = 3 * g[k][col];
    for (int k = 0; k < n; k++) g[k][col] += work->line[n - 1 - k];
    work->line[SIDE - 1] += g[1][col];
  }
}

KERNEL void read_by_pointer(int n, Row *restrict g, struct Work *work, const unsigned *other) {
  for (int col = 0; col < n; col++) {
    for (int k = 0; k < n; k++) work->line[k] = g[k][col] + other[n - 1 - k];
    for (int k = 0; k < n; k++) work->tally[k] += work->line[n - 1 - k];
  }
}

int main(void) {
  size_t bytes = sizeof(Row) * SIDE;
  Row *g = bench_alloc(bytes), other = {1, 2, 3};
  struct Work *work = bench_alloc(sizeof *work);
  unsigned *space = bench_alloc(2 * sizeof(Row));
  bench_fill_u8((uint8_t *)g, bytes, 1);
  const int sizes[] = {PART - 1, PART, PART + 1, SIDE - 1, SIDE};
  for (int t = 0; t < 5; t++) {
    int n = bench_opaque(sizes[t]);
    runs_over(n, g, space);
    total_in_line(n, g, work);
    read_by_pointer(n, g, work, bench_opaque(t % 2) ? work->line : other);
    bench_hash(g, bytes);
    bench_hash(space, 2 * sizeof(Row));
    bench_hash(work, sizeof *work);
  }
}
