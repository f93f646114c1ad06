// A pointer that leads to errno sees each library call's effect in the source's order.
// RUN: SCOPTILE_OPTIONS='force;trace;only=roots' %same %s 2>&1 | FileCheck %s
// CHECK: scoptile: roots{{.*}}: fast 1, original 1
// CHECK: a pointer led to errno
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 40 };
double x[N][N], root[N][N];
int failed[N][N];

__attribute__((noinline)) void roots(int n, const int *status) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      root[i][j] = sqrt(x[i][j]);
      failed[i][j] = *status != 0;
    }
}

int failures(const int *status) {
  volatile int n = N;
  int count = 0;
  errno = 0;
  roots(n, status);
  for (int i = 0; i < N * N; i++)
    count += failed[i / N][i % N];
  return count;
}

int main(void) {
  int other = 0;
  x[20][3] = -1;
  printf("%d\n", failures(&errno));
  printf("%d\n", failures(&other));
}
