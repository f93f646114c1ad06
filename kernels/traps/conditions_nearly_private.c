/* Catches giving each outer iteration its own copy of a work line that is written under conditions, where a
 * few elements keep the value of an earlier iteration, or where the line is read after the nest. */
#include "harness.h"

enum { SIDE = 72 };
typedef unsigned Row[SIDE];
#define LINE(k) for (int k = 0; k < n; k++)

/* The zeroing misses the elements below `first`. */
KERNEL void partly_zeroed(int n, int first, Row *restrict g) {
  Row line = {0};
  LINE(col) {
    for (int k = first; k < n; k++) line[k] = 0;
    LINE(k) if (g[k][col] & 1) line[k] = g[k][col];
    LINE(k) g[k][col] += line[n - 1 - k];
  }
}

KERNEL void two_branches_of_three(int n, Row *restrict g) {
  Row line = {0};
  LINE(col) {
    if (g[0][col] & 1) LINE(k) line[k] = g[k][col];
    else if (g[1][col] & 1) LINE(k) line[k] = ~g[k][col];
    LINE(k) g[k][col] += line[n - 1 - k];
  }
}

KERNEL void shorter_branch(int n, Row *restrict g) {
  Row line = {0};
  LINE(col) {
    if (g[0][col] & 1) LINE(k) line[k] = g[k][col];
    else for (int k = 1; k < n; k++) line[k] = ~g[k][col];
    LINE(k) g[k][col] += line[n - 1 - k];
  }
}

/* Each of these has a second mask that only looks like the first. */
#define MASKED(name, written, between, read, element)                                              \
  KERNEL void name(int n, unsigned low, unsigned high, Row *restrict g, Row *restrict sea) {       \
    Row line = {0};                                                                                \
    LINE(col) {                                                                                    \
      LINE(k) if (written) line[k] = 3 * g[n - 1 - k][col];                                        \
      between;                                                                                     \
      LINE(k) if (read) g[k][col] += line[element];                                                \
    }                                                                                              \
  }
MASKED(other_element, sea[k][col] > low, , sea[k][col] > low, n - 1 - k)
MASKED(other_row, sea[k][col] > low, , sea[n - 1 - k][col] > low, k)
MASKED(other_limit, sea[k][col] > high, , sea[k][col] > low, k)
MASKED(other_comparison, sea[k][col] > low, , sea[k][col] < low, k)
MASKED(weaker_mask, sea[k][col] > low && g[k][col] > low, , sea[k][col] > low, k)
MASKED(either_mask, sea[k][col] > low, , sea[k][col] > low || g[k][col] > high, k)
MASKED(changed_mask, sea[k][col] > low, sea[n / 2][col] = ~sea[n / 2][col], sea[k][col] > low, k)

/* These lines are private, but the caller sees what the last write of each element has left. */
KERNEL void masked_and_kept(int n, Row *restrict g, Row *restrict sea, unsigned *restrict line) {
  LINE(col) {
    LINE(k) if (sea[k][col] % 64 == 0) line[k] = 3 * g[n - 1 - k][col];
    LINE(k) if (sea[k][col] % 64 == 0) g[k][col] += line[k];
  }
}

KERNEL void both_branches_and_kept(int n, Row *restrict g, unsigned *restrict line) {
  LINE(col) {
    if (g[0][col] & 1) LINE(k) line[k] = g[k][col];
    else LINE(k) line[n - 1 - k] = ~g[k][col];
    LINE(k) g[k][col] += line[n - 1 - k];
  }
}

KERNEL void zeroed_and_kept(int n, Row *restrict g, unsigned *restrict line) {
  LINE(col) {
    for (int k = col; k < n; k++) line[k] = 0;
    for (int k = col; k < n; k++) if (g[k][col] & 1) line[k] = g[k][col];
    for (int k = col + 1; k < n; k++) g[k][col] += line[k - 1];
  }
}

/* A branch on data skips the loop to which the line is private. */
KERNEL void skipped_and_kept(int n, Row g[restrict][SIDE], unsigned *restrict line) {
  for (int plane = 0; plane < n / 16; plane++)
    if (g[plane][0][0] % 3 == 0)
      LINE(col) {
        LINE(k) line[k] = g[plane][k][col];
        for (int k = 1; k < n; k++) g[plane][k][col] += line[k - 1];
      }
}

static void *random_bytes(size_t bytes, unsigned seed) {
  uint8_t *data = (uint8_t *)bench_alloc(bytes);
  bench_fill_u8(data, bytes, seed);
  return data;
}

int main(void) {
  void (*masked[])(int, unsigned, unsigned, Row *, Row *) = {
      other_element, other_row, other_limit, other_comparison, weaker_mask, either_mask, changed_mask};
  size_t bytes = sizeof(Row) * SIDE;
  Row *g = random_bytes(4 * bytes, 1), *sea = random_bytes(bytes, 2), *lines = random_bytes(bytes, 3);
  for (int t = 0; t < 6; t++) {
    int n = bench_opaque(SIDE - 7 * t);
    partly_zeroed(n, bench_opaque(t), g);
    two_branches_of_three(n, g);
    shorter_branch(n, g);
    for (size_t which = 0; which < sizeof masked / sizeof *masked; which++)
      masked[which](n, bench_opaque(1u << 31), bench_opaque(3u << 30), g, sea);
    masked_and_kept(n, g, sea, lines[0]);
    zeroed_and_kept(n, g, lines[1]);
    both_branches_and_kept(n, g, lines[3]);
    skipped_and_kept(n, (Row(*)[SIDE])g, lines[2]);
    bench_hash(g, 4 * bytes);
    bench_hash(lines, bytes);
  }
}
