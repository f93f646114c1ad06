// A pragma that only asks for vectors lets the nest be transformed. One that forbids them holds, and so does one
// that lets LLVM reorder a sum.
// RUN: SCOPTILE_OPTIONS='force' %same %s -O3 -fopenmp-simd -w -gline-tables-only -Rpass=scoptile \
// RUN:   -Rpass-missed=scoptile 2>&1 | FileCheck %s
#include "../optimize/Inputs/check.h"

NOINLINE void wish(int n, double *a, const double *b) {
  // CHECK-DAG: pragmas.c:[[@LINE+1]]:{{.*}} loop nest transformed
  for (int j = 0; j < n; j++)
#pragma omp simd
    for (int i = 0; i < n; i++) a[i * n + j] += b[i * n + j];
}

NOINLINE void forbidden(int n, double *a, const double *b) {
  // CHECK-DAG: pragmas.c:[[@LINE+1]]:{{.*}} [Pragma]
  for (int j = 0; j < n; j++)
#pragma clang loop vectorize(disable)
    for (int i = 0; i < n; i++) a[i * n + j] *= b[i * n + j];
}

NOINLINE void in_register(int n, double *a, const double *b) {
  // CHECK-DAG: pragmas.c:[[@LINE+1]]:{{.*}} [Pragma]
  for (int j = 0; j < n; j++) {
    double sum = 0;
#pragma clang loop vectorize(enable)
    for (int i = 0; i < n; i++) sum += b[j * n + i] / 3;
    a[j] = sum;
  }
}

NOINLINE void in_memory(int n, double *restrict a, const double *restrict b) {
  // CHECK-DAG: pragmas.c:[[@LINE+1]]:{{.*}} [Pragma]
  for (int j = 0; j < n; j++)
#pragma clang loop vectorize(enable)
    for (int i = 0; i < n; i++) a[j] += b[j * n + i] / 7;
}

int main(void) {
  int n = opaque(53);
  double *a = doubles(n * n), *b = doubles(n * n);
  wish(n, a, b);
  forbidden(n, a, b);
  in_register(n, a, b);
  in_memory(n, a, b);
  digest(a, 8 * n * n);
}
