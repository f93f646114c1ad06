// A bound in memory is loaded once, ahead of the loops.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Invariant Accesses: {
// CHECK-NEXT: ReadAccess
// CHECK-NEXT: MemRef_size[0]
// CHECK: Stmt_for_body[i0] : 0 <= i0 < p_0

void f(long *size, float *A) {
  for (long i = 0; i < *size; i++)
    A[i] = 0;
}
