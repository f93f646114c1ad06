#include <stdio.h>

/* Each element needs the one above it and to its right. */
__attribute__((noinline)) void nest(int n, long A[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      A[i][j] = 3 * A[i - 1][j + 1] + i;
}

int main(int count, char **words) {
  static long A[40 * 40];
  for (int i = 0; i < 40 * 40; i++)
    A[i] = i;
  nest(39 + count, (void *)A);
  for (int i = 0; i < 40 * 40; i++)
    printf("%ld\n", A[i]);
}
