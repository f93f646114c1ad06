// LLVM pairs the last two divisions of an unrolled loop. The other lanes of their register must not divide
// zero by zero.
// RUN: SCOPTILE_OPTIONS='force;trace;only=^quotients;l1-cache=1K;l2-cache=4K;l3-cache=16K' %same %s -march=native 2>&1 | FileCheck %s
// Whether it does depends on the CPU, so this also looks at the code for one where it does.
// RUN: SCOPTILE_OPTIONS='force;only=^quotients;l1-cache=1K;l2-cache=4K;l3-cache=16K' %clang -O2 -march=skylake-avx512 \
// RUN:   -fpass-plugin=%plugin -S -emit-llvm %s -o - | FileCheck %s --check-prefix=IR --implicit-check-not='fdiv <2 x'
// IR: shufflevector <2 x float> {{.*}} <i32 0, i32 1, i32 0, i32 1>
// IR: fdiv <4 x float>
// CHECK-DAG: scoptile: quotients{{.*}}: fast 8, original 0
// CHECK-DAG: raised 0
#include "Inputs/product.h"
#include <fenv.h>
#include <stdio.h>

enum { N = 88 };
float a[N * N], c[N], d[2 * N];

NOINLINE void quotients(int m, int ld, float *a, float *c, float *d) {
  for (int j = 0; j < m; j++)
    for (unsigned long i = 0; i < m; i++) c[i] += a[i * ld + j] / d[j + i];
}

int main(void) {
  for (int i = 0; i < N * N; i++) a[i] = i % 13, d[i % (2 * N)] = 1 + i % 7;
  feclearexcept(FE_ALL_EXCEPT);
  for (volatile int m = 32; m < 40; m++) quotients(m, N, a, c, d);
  printf("raised %d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
  for (int i = 0; i < N; i++) printf("%a\n", c[i]);
}
