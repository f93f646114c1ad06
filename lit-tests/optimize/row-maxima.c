// Maxima of several rows run as lanes, and are stored whole. With fast math, LLVM's own vectors do better.
// REQUIRES: avx2
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -march=haswell 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='only=kernel;sample=%S/Inputs/rows-in-lanes.json' \
// RUN:   %clang -O3 -march=haswell -fpass-plugin=%plugin -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s --check-prefix=IR
// RUN: %clang -O3 -march=haswell -ffast-math -fpass-plugin=%plugin -Rpass-missed=scoptile -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FAST
// CHECK: fast 1, original 0
// IR: [[KEPT:%[0-9]+]] = {{.*}}@llvm.arithmetic.fence.v4f64{{.*[[:space:]]+}}store <4 x double> [[KEPT]]
#include "Inputs/check.h"

NOINLINE void kernel(long n, double a[n][n], double *most) {
  // FAST: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++) {
    double largest = 0;
    for (long j = 0; j < n; j++) {
      double each = __builtin_fabs(a[i][j]);
      if (each > largest) largest = each;
    }
    most[i] = largest;
  }
}

int main(void) {
  long n = opaque(301);
  void *a = doubles(n * n), *most = doubles(n);
  kernel(n, a, most);
  digest(most, 8 * n);
}
