/* Counts the loads and stores of one call of `kernel`, which is built with -fsanitize-coverage. */
#include <stdio.h>
#include <stdlib.h>

void kernel(long n, long m, long k, double *a, double *b, double *c, double *d, double limit);

static long loads, stores;
#define COUNT(bytes) \
  void __sanitizer_cov_load##bytes(void *at) { loads++; } \
  void __sanitizer_cov_store##bytes(void *at) { stores++; }
COUNT(1) COUNT(2) COUNT(4) COUNT(8) COUNT(16)
void __sanitizer_cov_trace_pc(void) {}

int main(int count, char **words) {
  long side = atol(words[1]), size = side * side;
  double *data = calloc(4 * size, sizeof *data);
  kernel(side, side, side, data, data + size, data + 2 * size, data + 3 * size, 0);
  printf("%ld %ld\n", loads, stores);
}
