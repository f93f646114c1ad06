// A nest that reads or writes errno sees each library call's effect in the source's order.
// RUN: SCOPTILE_OPTIONS=force %same %s -Rpass-missed=scoptile 2>&1 | FileCheck %s
// CHECK: [Errno]
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 40 };
double x[N][N], root[N][N];
int failed[N][N];

__attribute__((noinline)) void roots(int n) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      root[i][j] = sqrt(x[i][j]);
      failed[i][j] = errno;
    }
}

int main(void) {
  volatile int n = N;
  x[20][3] = -1;
  errno = 0;
  roots(n);
  int count = 0;
  for (int i = 0; i < N * N; i++)
    count += failed[i / N][i % N] != 0;
  printf("%d\n", count);
}
