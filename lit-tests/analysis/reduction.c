// The steps of a reduction are listed apart, and each depends on the initial value.
// RUN: %ir %s | %opt -passes='print<scop-dependences>' -disable-output 2>&1 | FileCheck %s

// CHECK: RAW dependences:
// CHECK-NEXT: [n] -> { Stmt_for_body[i0] -> Stmt_for_body4[i0, o1] : 0 <= i0 < n and 0 <= o1 < n }
// CHECK: Reduction dependences:
// CHECK-NEXT: Stmt_for_body4[i0, i1] -> Stmt_for_body4[i0, 1 + i1]
// CHECK: Loop %for.cond1 is not parallel: it carries a reduction on MemRef_x

void f(long n, int *x, int *y) {
  for (long i = 0; i < n; i++) {
    x[i] = 0;
    for (long j = 0; j < n; j++)
      x[i] += y[j];
  }
}
