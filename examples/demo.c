/* Three loop nests as anyone would write them. Try `scripts/demo`, then your own file.
 * The program prints a checksum of every bit of its results. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A dot product per element walks down the columns of b. */
void multiply(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i][k] * b[k][j];
      c[i][j] = sum;
    }
}

/* Running totals down each column, one column at a time. */
void accumulate_columns(int n, double table[n][n]) {
  for (int column = 0; column < n; column++)
    for (int row = 1; row < n; row++)
      table[row][column] += table[row - 1][column];
}

/* Each call of rand() must stay in its place, so this nest cannot be reordered. */
void randomise(int n, double table[n][n]) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++)
      table[row][column] = rand() / (double)RAND_MAX;
}

static uint64_t checksum(const unsigned char *bytes, size_t count) {
  uint64_t sum = 0;
  while (count--)
    sum = sum * 31 + *bytes++;
  return sum;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1200;
  if (n < 1 || n > 10000) {
    fprintf(stderr, "usage: %s [side, from 1 to 10000]\n", argv[0]);
    return 2;
  }
  size_t bytes = sizeof(double) * n * n;
  void *a = malloc(bytes), *b = malloc(bytes), *c = malloc(bytes);
  if (!a || !b || !c) {
    perror("malloc");
    return 1;
  }
  randomise(n, a);
  randomise(n, b);
  multiply(n, c, a, b);
  accumulate_columns(n, c);
  printf("checksum %016" PRIx64 "\n", checksum(c, bytes));
}
