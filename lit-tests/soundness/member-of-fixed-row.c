// A large member of a fixed row keeps its offset when the row joins the others of its table.
// RUN: SCOPTILE_OPTIONS='trace;only=^f$' %same %s 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include <stdio.h>
#include <stdlib.h>
struct Big { double a[1000], b[1000]; };
__attribute__((noinline)) void f(int n, int m, struct Big **t, double *out) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      out[i * m + j] = t[i]->b[j] - t[0]->b[j];
}
int main(void) {
  volatile int n = 500, m = 1000;
  struct Big **t = malloc(n * sizeof *t);
  double *out = malloc(8 * n * m);
  for (int i = 0; i < n; i++) {
    t[i] = malloc(sizeof **t);
    for (int j = 0; j < 1000; j++) t[i]->a[j] = -777, t[i]->b[j] = i + j;
  }
  f(n, m, t, out);
  printf("%g %g\n", out[5], out[3 * m + 7]);
}
