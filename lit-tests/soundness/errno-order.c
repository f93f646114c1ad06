// Reordered calls leave the errno of the one that fails last in the source, or the earlier one if none does.
// RUN: SCOPTILE_OPTIONS='force;trace;only=entropy' %same %s -lm 2>&1 | FileCheck %s
// CHECK: entropy{{.*}}: fast 5, original 0
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 70 };
double x[N][N], y[N][N], z[N][N];

__attribute__((noinline)) void entropy(int n) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      y[i][j] = log(x[i][j]);
      z[i][j] = exp(x[j][i]);
    }
}

static void report(void) {
  volatile int n = N;
  errno = EBADF;
  entropy(n);
  printf("%d\n", errno);
}

int main(void) {
  for (int i = 0; i < N * N; i++) x[i / N][i % N] = 1 + i % 7;
  report();
  x[60][2] = -1, x[3][40] = 0;
  report();
  x[1][50] = -1;
  report();
  x[50][1] = 1e6;
  report();
  x[2][50] = -1;
  report();
}
