// A counter of 128 bits passes 2^64 within the whole rows of a flat loop.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK-DAG: fast 1, original 0
// CHECK-DAG: 1024
#include <stdio.h>
__attribute__((noinline)) long f(double *a, double *b, double *c, int n, int w) {
  __int128 phase = 0;
  for (int i = 0; i < n; i++) {
    a[i] = c[i % w] + b[i / w];
    phase += 0x4000000000000000;
  }
  return phase >> 64;
}
double a[4096], b[64], c[64];
volatile int n = 4096, w = 64;
int main(void) { printf("%ld\n", f(a, b, c, n, w)); }
