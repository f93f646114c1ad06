/* Runs nests.c on flat arrays, then on tables of rows: three sound ones, and four that overlap. */
#include "product.h"
#include <stdio.h>

void product(int n, double *c, double *a, double *b);
void by_rows(int n, double **c, double **a, double **b), by_columns(int n, double **c, double **a);

enum { LARGE = 261, N = 67 };
enum { ASCENDING, SHUFFLED, INPUT_REPEATED, OUTPUT_REPEATED, OUTPUT_IS_INPUT, HALF_SHARED, ONE_SHARED, LAYOUTS };
double pool[3 * LARGE * LARGE], *rows[3 * N], **c = rows, **a = rows + N, **b = rows + 2 * N;

int main(void) {
  fill(pool, 3 * LARGE * LARGE, 0);
  product(LARGE, pool, pool + LARGE * LARGE, pool + 2 * LARGE * LARGE);
  printf("%llx\n", hash(pool, LARGE * LARGE));

  for (int layout = 0; layout < LAYOUTS; layout++) {
    fill(pool, 3 * N * N + N, layout);
    // 101 and 3 * N have no common factor, so the rows of all three tables are mixed, and touch.
    for (int i = 0; i < 3 * N; i++) rows[i] = pool + (layout == ASCENDING ? i : i * 101 % (3 * N)) * N;
    if (layout == INPUT_REPEATED) a[40] = a[3], b[9] = a[3];
    if (layout == OUTPUT_REPEATED) c[N - 1] = c[5];
    if (layout == OUTPUT_IS_INPUT) a[11] = c[50];
    if (layout == HALF_SHARED) c[20] = c[31] + N / 2;
    if (layout == ONE_SHARED) c[7] += 1;
    by_rows(N, c, a, b), by_columns(N, c, a);
    printf("%llx\n", hash(pool, 3 * N * N + N));
  }
}
