// Folding gives 0 / 0 and fmin(0, -0) other signs than the CPU does.
#include <math.h>
#include <stdio.h>
#define STEP(k) r[k] = r[k] / r[(k + 7) % 30] / r[(k + 3) % 30];
#define FIVE(k) STEP(k) STEP(k + 1) STEP(k + 2) STEP(k + 3) STEP(k + 4)
#define BULK FIVE(0) FIVE(5) FIVE(10) FIVE(15) FIVE(20) FIVE(25) FIVE(0) FIVE(5) FIVE(10) FIVE(15) FIVE(20) FIVE(25)
double a[300][8][40];
void helper(double *r, double p, double q) { BULK r[38] = p / q, r[39] = fmin(p, q); }
__attribute__((noinline)) void f(int n, int m) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double *r = a[i][j];
      helper(r, 0.0, -0.0);
    }
}
int main() {
  volatile int n = 300, m = 8;
  for (int i = 0; i < 300 * 8 * 40; i++) ((volatile double *)a)[i] = i % 40 < 30 ? 1 : 0.1 * (i % 40 - 29);
  f(n, m);
  printf("%a %a\n", a[1][1][38], a[1][1][39]);
}
