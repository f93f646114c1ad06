// Calls in a nest may return nothing, and may take metadata, which has no size either.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK: scoptile: columns at {{.*}}: fast 1
#include "../optimize/Inputs/check.h"

// Inlining leaves a call of `llvm.experimental.noalias.scope.decl` in the loop.
static inline void add(double *restrict to, const double *restrict from) { *to += *from; }

NOINLINE void columns(long n, double (*a)[40], double (*b)[40]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) add(&a[i][j], &b[i][j]);
}

int main(void) {
  void *a = doubles(1600);
  columns(opaque(40), a, doubles(1600));
  digest(a, 8 * 1600);
}
