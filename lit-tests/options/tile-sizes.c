// RUN: %ir %s | SCOPTILE_OPTIONS='force;tile-sizes=16x64' %opt -passes='print<scop-ast>' -disable-output 2>&1 | FileCheck %s
// CHECK: Function: kernel
// CHECK-NEXT: Guard:
// CHECK-NEXT: for (int c0 = 0; c0 <= n - 1; c0 += 16)
// CHECK-NEXT: for (int c1 = 0; c1 <= n - 1; c1 += 64)
// CHECK: Stmt_{{.*}}(c3, c2);
void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i][j] += b[i][j];
}
