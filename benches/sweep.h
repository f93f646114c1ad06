/* For programs that `scoptile bench --sweep` runs at many sizes. */
#ifndef SWEEP_H
#define SWEEP_H

#include <stdlib.h>

#include "harness.h"

/* The side of the problem: SWEEP_SIZE from the environment, else `usual`. */
static inline int sweep_size(int usual) {
  const char *size = getenv("SWEEP_SIZE");
  return size ? atoi(size) : (int)bench_size(45, usual);
}

/* How often to repeat a kernel of `steps` innermost iterations, so that any size can be timed. */
static inline long sweep_repeats(double steps) {
  return 1 + (long)(bench_size(1e5, 2e8) / (steps + 50));
}

static inline void *sweep_matrix(int n, unsigned seed) {
  double *matrix = bench_alloc(sizeof(double) * n * n);
  bench_fill_f64(matrix, (size_t)n * n, seed);
  return matrix;
}

#endif
