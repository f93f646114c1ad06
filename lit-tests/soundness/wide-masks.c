// With AVX2, LLVM's back end drops the mask from a part of a load that is wider than a register, once it
// knows that part's lanes to be off. Here that part lies on an unreadable page.
// REQUIRES: avx2
// RUN: SCOPTILE_OPTIONS='trace;skip=main;vector-bits=512;sample=%S/Inputs/wide-vectors.json' \
// RUN:   %same %s -march=haswell 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='skip=main;vector-bits=512;sample=%S/Inputs/wide-vectors.json' \
// RUN:   %clang -O2 -march=haswell -I %kernels -fpass-plugin=%plugin -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s --check-prefix=IR --implicit-check-not='masked.load.v{{([5-9]|[0-9][0-9])}}f64'
// CHECK-COUNT-2: fast 1
// IR: masked.store.v8f64
#include "harness.h"

KERNEL void short_rows(int p, double *restrict c, const double *a, const double *x) {
  for (int j = 0; j < 4; j++)
    for (int k = 0; k < p; k++) c[j] = c[j] * (x[k] - a[k * 4 + j]);
}

KERNEL void every_other(int n, int p, double *restrict c, const double *a, const double *x) {
  for (int j = 0; j < n; j++)
    for (int k = 0; k < p; k++) c[j] = c[j] * (x[k] - a[k * 64 + 2 * j]);
}

static double *doubles(long count) {
  double *data = bench_alloc_fenced(8 * count);
  bench_fill_f64(data, count, count);
  return data;
}

int main(void) {
  int p = bench_opaque(9), n = bench_opaque(3);
  double *c = doubles(4);
  short_rows(p, c, doubles(4 * p), doubles(p));
  every_other(n, p, c, doubles(64 * (p - 1) + 2 * n - 1), doubles(p));
  bench_hash_f64(c, 4);
}
