// A loop that goes on from the counter of an earlier one does not cost that one its fast version.
// RUN: SCOPTILE_OPTIONS='force;trace;only=fill' %same %s -Rpass-missed=scoptile 2>&1 | FileCheck %s --implicit-check-not=[Bug]
// Depending on LLVM, the second loop is left for that reason, or is modelled without the counter.
// CHECK-DAG: {{it goes on from the counter of a nest that has a fast version|fill.*:14: fast 9, original 0}}
// CHECK-DAG: scoptile: fill{{.*}}:10: fast 9, original 0
#include <stdio.h>

__attribute__((noinline)) void fill(int n, unsigned *restrict a, const unsigned *b) {
  unsigned i;
  for (i = 0; i + 4 <= n; i += 4)
    for (int j = 0; j < n; j++)
      a[i] += b[i + j];
  putchar(10);
  for (; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i] += 3 * b[i + j];
}

int main(void) {
  unsigned a[50] = {0}, b[100], hash = 0;
  for (int i = 0; i < 100; i++)
    b[i] = i * i;
  for (volatile int n = 40; n < 49; n++)
    fill(n, a, b);
  for (int i = 0; i < 50; i++)
    hash = 31 * hash + a[i];
  printf("%u\n", hash);
}
