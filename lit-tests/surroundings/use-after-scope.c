// An array declared inside a transformed region still dies with its scope. This catches a fast
// version that lengthens its life, and so hides a bug from AddressSanitizer.
// RUN: SCOPTILE_OPTIONS='force;trace' %clang -O2 -g -fsanitize=address -fpass-plugin=%plugin %s -o %t
// RUN: %t 2>&1 | FileCheck %s
// RUN: not %t between 2>&1 | FileCheck %s --check-prefix=DEAD
// RUN: not %t within 2>&1 | FileCheck %s --check-prefix=DEAD
// CHECK-DAG: scoptile: between{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: within{{.*}}: fast 1, original 0
// DEAD: AddressSanitizer: stack-use-after-scope
#include "Inputs/product.h"

enum { N = 50 };
unsigned a[N][N], b[N][N];

NOINLINE unsigned peek(const volatile unsigned *stale, int wanted) { return wanted ? *stale : 0; }

NOINLINE unsigned between(int n, int late) {
  unsigned *stale;
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] += i;
  {
    unsigned local[N][N];
    stale = local[1];
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) local[i][j] = a[i][j] + i;
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) b[i][j] = local[i][j] * 3;
  }
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] += b[i][j];
  return peek(stale, late);
}

NOINLINE unsigned within(int n, int late) {
  unsigned *stale = a[0];
  for (int j = 0; j < n; j++) {
    unsigned column[N];
    stale = column;
    for (int i = 0; i < n; i++) column[i] = a[i][j] + j;
    for (int i = 0; i < n; i++) b[i][j] += column[n - 1 - i];
  }
  return peek(stale, late);
}

int main(int count, char **words) {
  volatile int n = N;
  char late = count > 1 ? words[1][0] : 0;
  volatile unsigned sink = between(n, late == 'b') + within(n, late == 'w');
}
