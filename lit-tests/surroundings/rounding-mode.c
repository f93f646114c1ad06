// Worker threads round as the caller does, and get their own mode back afterwards. This catches a
// parallel loop that runs in the mode which the pool happened to have.
// The run-time can hand on the mode by itself on x86, so that is turned off.
// RUN: export OMP_NUM_THREADS=3 KMP_INHERIT_FP_CONTROL=false SCOPTILE_OPTIONS='parallel;trace;only=product'
// RUN: %same %s -fopenmp 2>&1 | FileCheck %s
// RUN: %clang -O2 -fopenmp -fpass-plugin=%plugin -S -emit-llvm %s -o - | FileCheck %s --check-prefix=IR
// CHECK: scoptile: product{{.*}}: fast 4, original 0
// IR-COUNT-2: call {{.*}}@__kmpc_fork_call
#include "Inputs/product.h"
#include <fenv.h>
#include <stdio.h>

enum { N = 300 };
double a[N * N], b[N * N], c[N * N];

NOINLINE void product(int n) { PRODUCT(n, c, a, b) }

int main(void) {
  volatile int n = N;
  fill(a, N * N, 0), fill(b, N * N, 1);
  const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  for (int i = 0; i < 4; i++) {
    fesetround(modes[i]);
    product(n);
    int kept = fegetround() == modes[i], changed = 0;
    fesetround(FE_TONEAREST);
#pragma omp parallel reduction(+ : changed)
    changed += fegetround() != FE_TONEAREST;
    printf("%llx %d %d\n", hash(c, N * N), kept, changed);
  }
}
