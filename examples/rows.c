/* Input for the programs that use scoptile as a library. */
#include <stdio.h>

/* Walks down the columns, so swapping its loops pays. */
void running_sums(int n, long A[n][n]) {
  for (int j = 0; j < n; j++)
    for (int i = 1; i < n; i++)
      A[i][j] += A[i - 1][j];
}

/* Every row goes through one scratch row, which is private to the outer loop. */
void mirror(int n, long A[n][n], long row[n]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++)
      row[j] = A[i][j];
    for (int j = 0; j < n; j++)
      A[i][j] = row[n - 1 - j];
  }
}

int main(void) {
  long A[3][3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, row[3];
  running_sums(3, A);
  mirror(3, A, row);
  printf("%ld %ld %ld\n", A[2][0], A[2][1], A[2][2]);
}
