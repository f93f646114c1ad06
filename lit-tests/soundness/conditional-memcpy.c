// A memcpy under a condition does not show that its source can be read.
// RUN: SCOPTILE_OPTIONS='trace;only=^f$' %same %s 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { N = 256 };
typedef double Row[N];
__attribute__((noinline)) void f(int n, const int *use, Row *restrict copy, Row *restrict c, Row *b, Row *w) {
  for (int i = 0; i < n; i++)
    if (use[i]) memcpy(copy[i], b[i], sizeof b[i]);
  for (int j = 0; j < N; j++)
    for (int i = 0; i < n; i++)
      c[i][j] += w[i][j] > 0 ? b[i][j] : 1;
}
int main(void) {
  volatile int n = N;
  Row *c = calloc(N, sizeof(Row));
  f(n, calloc(N, 4), calloc(N, sizeof(Row)), c, NULL, calloc(N, sizeof(Row))); // b is never read.
  printf("%g\n", c[0][5]);
}
