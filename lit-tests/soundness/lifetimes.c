// A local array must be alive in the fast version, which passes none of the source's markers.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -fsanitize=address 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: between{{.*}}: fast 1
// CHECK-DAG: scoptile: within{{.*}}: fast 1
#include <stdio.h>

enum { N = 50 };
unsigned a[N][N], b[N][N];

__attribute__((noinline)) unsigned between(int n) {
  {
    unsigned first[N][N];
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++)
        first[i][j] = a[i][j] + i;
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++)
        b[i][j] = first[i][j] * 3;
  }
  unsigned second[N][N];
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      second[i][j] = a[i][j] + 5 * j;
  return second[n / 2][n / 3];
}

__attribute__((noinline)) void within(int n) {
  for (int j = 0; j < n; j++) {
    unsigned column[N];
    for (int i = 0; i < n; i++)
      column[i] = a[i][j] + j;
    for (int i = 0; i < n; i++)
      b[i][j] += column[n - 1 - i];
  }
}

int main(void) {
  volatile int n = N;
  unsigned hash = between(n);
  within(n);
  for (int i = 0; i < N * N; i++)
    hash = hash * 31 + b[i / N][i % N];
  printf("%u\n", hash);
}
