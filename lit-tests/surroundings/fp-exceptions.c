// Idle lanes, edges and padding raise no exception that the source does not. This catches 0 / 0,
// 0 * inf, sqrt(-1) or an overflow on values that are thrown away: a program that traps would die.
// DEFINE: %{check} = 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s %{check} --check-prefixes=CHECK,FORCED
// RUN: SCOPTILE_OPTIONS=trace %same %s %{check}
// RUN: %if avx2 %{ SCOPTILE_OPTIONS='force;trace' %same %s -march=haswell -fno-math-errno %{check} --check-prefixes=CHECK,FORCED %}
// RUN: %if avx2 %{ SCOPTILE_OPTIONS=trace %same %s -march=haswell -fno-math-errno %{check} %}
// CHECK-DAG: scoptile: infinite{{.*}}: fast {{[1-9]}}
// CHECK-DAG: scoptile: quotients{{.*}}: fast {{[1-9]}}
// CHECK-DAG: scoptile: roots{{.*}}: fast {{[1-9]}}
// CHECK-DAG: scoptile: huge{{.*}}: fast {{[1-9]}}
// CHECK-DAG: scoptile: triangle{{.*}}: fast {{[1-9]}}
// FORCED-DAG: scoptile: guarded{{.*}}: fast {{[1-9]}}
#include "Inputs/product.h"
#include <fenv.h>
#include <math.h>
#include <stdio.h>

enum { N = 131 };
double a[N * N], b[N * N], c[N * N];

#define A a[i * n + k]
#define B b[k * n + j]
#define C c[i * n + j]
#define NEST(name, columns, statement)           \
  NOINLINE void name(int n) {                    \
    for (int i = 0; i < n; i++)                  \
      for (int j = 0; j < columns; j++)          \
        for (int k = 0; k < n; k++) statement;   \
  }

NEST(infinite, n, C += A * B)
NEST(quotients, n, C += A / B)
NEST(roots, n, C += A * sqrt(B - 1))
NEST(huge, n, C += A * (1e200 - B))
NEST(triangle, i, C += A / (i - j) * B)
NEST(guarded, n, if (B != 0) C += A / B)

// Every other element of `a` and `b` is the value given for it.
static void run(const char *name, void nest(int), double in_a, double in_b, double rest_of_b) {
  static const int sizes[] = {1, 3, 7, 13, 33, 67, N};
  for (int size = 0; size < 7; size++) {
    int n = sizes[size];
    for (int i = 0; i < n * n; i++) a[i] = i % 2 ? 2 : in_a, b[i] = i % 2 ? rest_of_b : in_b, c[i] = 1;
    feclearexcept(FE_ALL_EXCEPT);
    nest(n);
    int raised = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    printf("%s %d: raised %#x, %llx\n", name, n, raised, hash(c, n * n));
  }
}

int main(void) {
  run("infinite a", infinite, INFINITY, 3, 5);
  run("infinite b", infinite, 3, INFINITY, 5);
  run("quotients", quotients, 0, 3, 5);
  run("roots", roots, 3, 2, 5);
  run("huge", huge, 1e200, 1e200, 1e200);
  run("triangle", triangle, 3, 3, 5);
  run("guarded", guarded, 3, 0, 5);
}
