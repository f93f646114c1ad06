/* The limit for kernels/everyday/smith_waterman.c: as many of the same cells, as alignment libraries compute them.
 * Eight sequences lie side by side in the lanes of a vector, so no lane waits for another, and only one row is kept. */
#include "harness.h"

enum { SEQUENCES = 8 };
typedef int Lanes __attribute__((vector_size(4 * SEQUENCES), aligned(4)));
#define MAX __builtin_elementwise_max

KERNEL void align(const int *a, int n, const Lanes *b, int m, Lanes *row, Lanes *best, int match, int mismatch,
                  int gap) {
  const Lanes zero = {0};
  Lanes most = zero;
  for (int i = 0; i < n; i++) {
    Lanes left = zero, diagonal = zero;
    for (int j = 0; j < m; j++) {
      Lanes is_equal = b[j] == a[i], up = row[j];
      Lanes score = diagonal + ((is_equal & match) | (~is_equal & mismatch));
      row[j] = left = MAX(MAX(MAX(score, zero), up - gap), left - gap);
      most = MAX(most, left);
      diagonal = up;
    }
  }
  *best = most;
}

static int *letters(int count, unsigned seed) {
  int *made = bench_alloc(sizeof *made * count);
  bench_fill_u8((uint8_t *)made, sizeof *made * count, seed);
  for (int i = 0; i < count; i++) made[i] &= 3;
  return made;
}

int main(void) {
  int n = bench_size(109, 2300), m = bench_size(137, 2700);
  int *query = letters(n, 1);
  Lanes *targets = (Lanes *)letters(SEQUENCES * m, 2), *row = bench_alloc(sizeof *row * m), best;
  __builtin_memset(row, 0, sizeof *row * m);
  bench_start();
  align(query, n, targets, m, row, &best, bench_opaque(3), bench_opaque(-2), bench_opaque(4));
  bench_stop();
  bench_hash(&best, sizeof best);
}
