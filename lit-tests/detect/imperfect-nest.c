// Statements may stand at any depth, and bounds may depend on outer counters.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Max Loop Depth: 2
// CHECK: Stmt_for_body[i0] : 0 <= i0 < n
// CHECK: Stmt_for_body[i0] -> [i0, 0, 0]
// CHECK: Stmt_for_body4[i0, i1] : i0 < n and 0 <= i1 <= i0
// CHECK: Stmt_for_body4[i0, i1] -> [i0, 1, i1]

void f(long n, float *x, float L[][64]) {
  for (long i = 0; i < n; i++) {
    x[i] = 0;
    for (long j = 0; j <= i; j++)
      x[i] += L[i][j];
  }
}
