// Only the last write before a read is its source.
// RUN: %ir %s | %opt -passes='print<scop-dependences>' -disable-output 2>&1 | FileCheck %s

// CHECK: RAW dependences:
// CHECK-NEXT: [n] -> { Stmt_for_body4[i0, i1] -> Stmt_for_body4[i0, 1 + i1] : 0 <= i0 < n and 0 <= i1 <= -2 + n }
// CHECK-NEXT: WAR dependences:
// CHECK-NEXT: [n] -> { Stmt_for_body4[i0, i1] -> Stmt_for_body4[i0, 1 + i1] : 0 <= i0 < n and 0 <= i1 <= -2 + n }
// CHECK-NEXT: WAW dependences:
// CHECK-NEXT: [n] -> { Stmt_for_body4[i0, i1] -> Stmt_for_body4[i0, 1 + i1] : 0 <= i0 < n and 0 <= i1 <= -2 + n }
// CHECK-NEXT: Reduction dependences:
// CHECK-NEXT: [n] -> { }
// CHECK: Loop %for.cond is parallel
// CHECK-NEXT: Loop %for.cond1 is not parallel: it carries dependences on MemRef_x

void f(long n, float *x, float *y) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      x[i] += y[j];
}
