// After the loop, `sum` is what was stored through `last`, not what another store left there.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK: scoptile: running
#include <stdio.h>

enum { N = 40 };
unsigned a[N][N], cells[N];

__attribute__((noinline)) unsigned running(int n, unsigned *last, unsigned *other) {
  unsigned sum = 1;
  for (int k = 0;; k++) {
    *last = sum;
    other[k] = 7;
    if (k == n - 1)
      break;
    a[0][k] = sum = sum * 3 + k;
  }
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      a[i][j] += i;
  return sum;
}

int main(void) {
  volatile int n = N;
  printf("%u\n", running(n, cells + N - 1, cells));
}
