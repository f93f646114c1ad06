// A spent budget costs the optimisation and a remark, and leaves the function as it was.
// RUN: SCOPTILE_OPTIONS=budget=100 %clang -O2 -fpass-plugin=%plugin -Rpass-missed=scoptile -S -emit-llvm %s -o - 2>&1 | FileCheck %s
// CHECK: remark: loop nest not optimised: the budget of isl operations is spent
// CHECK-NOT: scoptile.fast
void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i][j] += b[i][j];
}
