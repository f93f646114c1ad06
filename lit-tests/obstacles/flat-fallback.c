// Where the guard of a flat loop fails, the flat loop itself runs. LLVM would vectorise the copy with two counters,
// and divide by zero.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native 2>&1 | FileCheck %s
// CHECK-DAG: overlapped
// CHECK-DAG: ok
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
__attribute__((noinline)) void f(double *a, double *b, double *c, int n, int w) {
  int x = 0, y = 0;
  for (int i = 0; i < n; i++) {
    if (b[i] != 0) a[i] = c[x] * y / b[i];
    if (++x == w) x = 0, y++;
  }
}
double a[8192], b[8192], c[64];
volatile int n = 32, w = 16;
int main(void) {
  feenableexcept(FE_INVALID | FE_DIVBYZERO);
  b[1] = 1;
  f(a, b, c, n, w);
  f(a, b, a + 3000, 200 * n, 4 * w);
  puts("ok");
}
