// Register blocks whose last rows are idle.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel;sample=%S/Inputs/rows-and-columns.json' %same %s -march=native 2>&1 \
// RUN:   | FileCheck %s
// CHECK-COUNT-3: fast 1, original 0
#include "../optimize/Inputs/check.h"
#include <fenv.h>

enum { N = 100 };

// The columns fill their vectors, so each row's mask is a scalar.
NOINLINE void kernel_fixed(int m, int p, float (*restrict c)[N], float (*restrict a)[N], float (*restrict b)[N]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < 16; j++)
      for (int k = 0; k < p; k++) c[i][j] += a[i][k] * b[k][2 * j] + b[k][50 - j];
}

// An idle row that borrows `a[i][k]` must not divide by what the condition would have replaced.
NOINLINE void kernel_repaired(int m, int n, float (*c)[N], float (*t)[N], float (*a)[N], float (*b)[N], int (*f)[N]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) {
        float divisor = t[i][j];
        t[i][j] = a[i][k];
        c[i][j] += b[k][j] / divisor;
        if (f[i][k]) t[i][j] = 1;
      }
}

NOINLINE void kernel_quotients(int m, int n, float (*c)[N], float (*a)[N], float (*b)[N]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] / b[k][j];
}

float c[N][N], t[N][N], a[N][N], b[N][N];
int f[N][N];

int main(void) {
  for (volatile int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) t[i][j] = 1, a[i][j] = j % 3, f[i][j] = j % 3 == 0, b[i][j] = 1 + j;
  feclearexcept(FE_ALL_EXCEPT);
  kernel_fixed(opaque(97), opaque(50), c, a, b);
  kernel_repaired(opaque(97), opaque(93), c, t, a, b, f);
  kernel_quotients(opaque(97), opaque(93), c, a, b);
  printf("%d\n", fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW));
  digest(c, sizeof c);
}
