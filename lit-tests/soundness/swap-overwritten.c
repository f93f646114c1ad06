// A swap in memory is none if a moving pointer also writes one of the pair.
// RUN: SCOPTILE_OPTIONS='force;only=run' %same %s
#include <stdio.h>
double A[2][4000];
__attribute__((noinline)) void run(double **w, double *fresh, int steps, int k, int n) {
  for (int t = 0; t < steps; t++) {
    double *a = w[0], *b = w[1];
    for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1];
    w[0] = b, w[1] = a;
    for (double **p = w; p != w + k; p++) *p = fresh;
  }
}
int main(void) {
  volatile int n = 4000, steps = 4, k = 1;
  static double C[4000];
  for (int i = 0; i < n; i++) A[0][i] = i, C[i] = 1;
  double *w[2] = {A[0], A[1]};
  run(w, C, steps, k, n);
  printf("%g %g %g\n", A[0][100], A[1][100], C[100]);
}
