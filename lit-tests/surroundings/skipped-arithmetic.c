// What the source skips under a condition raises no exception, however the condition reaches it.
// DEFINE: %{run} = SCOPTILE_OPTIONS='force;trace;skip=^(main|run)$' %same %s
// RUN: %{run} 2>&1 | FileCheck %s
// RUN: %{run} -O3 -fno-math-errno 2>&1 | FileCheck %s
// RUN: %if avx2 %{ %{run} -mavx2 -fno-math-errno 2>&1 | FileCheck %s %}
// CHECK-COUNT-8: fast 1, original 0
// RUN: %if avx2 %{ SCOPTILE_OPTIONS='trace;trial=off' %same %s -DN=600 2>&1 | FileCheck %s --check-prefix=LARGE %}
// LARGE: shared_divisor{{.*}}: fast 1
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#ifndef N
#define N 40
#endif
double a[N][N], c[N][N], x[N], y[N], z[N], sums[N];

#define NEST(name, body)                                                                                   \
  __attribute__((noinline)) void name(int n, int m, double limit, double *restrict x, double *restrict y,  \
                                      double *restrict z, double a[restrict][N], double c[restrict][N],    \
                                      double *restrict sums) {                                             \
    for (int i = 0; i < n; i++) {                                                                          \
      double sum = 0;                                                                                      \
      body;                                                                                                \
      sums[i] = sum;                                                                                       \
    }                                                                                                      \
  }
#define EACH_J for (int j = 0; j < n; j++)

// All lanes share the divisor. The source makes 1 / 0, and never 0 / 0.
NEST(shared_divisor, EACH_J if (a[j][i] > 0) sum += a[j][i] / y[j])
// The sum reaches the end of the iteration by two ways.
NEST(two_edges, EACH_J {
  if (y[j] < 1) continue;
  sum += x[i] / z[j];
  if (a[j][i] < 1) c[j][i] = 1;
})
NEST(two_arms, EACH_J if (a[j][i] > 0) {
  double quotient = x[i] / a[j][i];
  if (y[j] < 1) sum = sum / 2 / z[j] + quotient;
  else sum = sum / 3 / x[i] - quotient;
})
// Without errno, LLVM takes a call to be harmless.
NEST(call, EACH_J if (c[j][i] < 10) sum += exp(c[j][i]))
NEST(shared_call, if (x[i] < limit) EACH_J {
  double logarithm = log(z[j] / z[j]);
  if (a[j][i] < 1) {
    if (logarithm > limit) sum += logarithm / z[j];
    else c[i][j] += logarithm;
  }
})
// The data has a NaN wherever the outer condition fails.
NEST(comparison, EACH_J {
  double number = c[j][i];
  sum += number;
  if (a[j][i] > 0 && (c[j][i] = 2 * number, number < limit)) sum += 1 / number;
})
// The quotient does not change in the innermost loop, and its divisor is loaded under the outermost condition.
NEST(invariant, if (x[i] < limit) EACH_J {
  if (j > 3) c[i][j] -= z[j];
  double divisor = z[j];
  if (a[j][i] / x[i] < limit)
    for (int l = 0; l < m; l++) sum += (x[i] + divisor) / divisor * y[l];
})
NEST(parity, EACH_J {
  c[j][i] = z[j] * a[j][i];
  if (z[j] > -limit && x[i] > -limit && (i + j) % 2) y[i] += a[j][i] / x[i];
})

static void run(const char *name, typeof(call) nest) {
  volatile int n = N, m = 2;
  for (int i = 0; i < N; i++) x[i] = 1 + i % 3, y[i] = i % 3, z[i] = 2, sums[i] = 0;
  for (int i = 0; i < N * N; i++) a[i / N][i % N] = i % 2, c[i / N][i % N] = i % 2 ? 1 : nest == comparison ? NAN : 800;
  feclearexcept(FE_ALL_EXCEPT);
  nest(n, m, 2.5, x, y, z, a, c, sums);
  printf("%s: %d %d %d\n", name, fetestexcept(FE_INVALID), fetestexcept(FE_DIVBYZERO), fetestexcept(FE_OVERFLOW));
}

#define RUN(nest) run(#nest, nest)
int main(void) {
  RUN(shared_divisor), RUN(two_edges), RUN(two_arms), RUN(call);
  RUN(shared_call), RUN(comparison), RUN(invariant), RUN(parity);
}
