/* timer K SIZE: prints the median time, in nanoseconds, of kernel K with all its sizes near SIZE.
 * The least time would hide a slow version behind the one call in which the trial runs the other. */
#include "kernel.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MARGIN = 512, LEAST_RUNS = 15, MOST_RUNS = 4096, NANOSECONDS = 4000000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static void fill(const struct kernel *kernel, char *to, long count) {
  for (long at = 0; at < count; at++) {
    uint64_t bits = (at + 1) * 0x9e3779b97f4a7c15u >> 24;
    if (!kernel->is_float) memcpy(to + at * kernel->element, &bits, kernel->element);
    else if (kernel->element == 4) ((float *)to)[at] = bits % 1000 / 997.0;
    else ((double *)to)[at] = bits % 1000 / 997.0;
  }
}

int main(int count, char **words) {
  const struct kernel *kernel = &kernels[atoi(words[1])];
  long size = MIN(atoi(words[2]), kernel->limit), side = 2 * kernel->limit + 8;
  long elements = side * side * (kernel->rank == 3 ? side : 1) + 2 * MARGIN;
  uint64_t results[3];
  char *rows[side];
  struct call call = {size, size - 1, size - 3, 2 * size + 8, .rows = rows, .results = results};
  for (int k = 0; k < ARRAYS; k++) {
    char *start = malloc(elements * kernel->element);
    fill(kernel, start, elements);
    call.array[k] = start + MARGIN * kernel->element;
  }
  for (long row = 0; row < side; row++) rows[row] = (char *)call.array[ARRAYS - 1] + row * call.ld * kernel->element;
#ifdef __x86_64__
  /* Repeated runs drive values towards zero, where some processors are slow. */
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
  double times[MOST_RUNS], first = now();
  int runs = 0;
  while (runs < LEAST_RUNS || (runs < MOST_RUNS && now() - first < NANOSECONDS)) {
    double start = now();
    kernel->run(&call);
    times[runs++] = now() - start;
  }
  qsort(times, runs, sizeof *times, ascending);
  printf("%.0f\n", times[runs / 2]);
}
