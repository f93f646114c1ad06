// ScalarEvolution sees through `rows` to a load that only the first region's original loops make.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -Rpass-missed=scoptile 2>&1 | FileCheck %s --implicit-check-not=Bug
// CHECK-COUNT-2: scoptile: regions{{.*}}: fast 1
#include <stdio.h>

enum { N = 40 };
unsigned a[N][N], b[N][N];

__attribute__((noinline)) void regions(long n, const long *size) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] += i;
  long rows = *size - 3;
  for (long j = 0; j < n; j++)
    for (long i = 0; i < rows; i++)
      b[i][j] += j;
  puts("between");
  for (long j = 0; j < n; j++)
    for (long i = 0; i < rows; i++)
      a[i][j] += b[i][j];
}

int main(void) {
  volatile long n = N;
  long size = n;
  regions(n, &size);
  printf("%u %u\n", a[5][7], a[N - 1][3]);
}
