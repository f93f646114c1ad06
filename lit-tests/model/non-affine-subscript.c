// A subscript that is not affine reads, or may write, the whole array.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Stmt_for_body[i0] -> MemRef_B[o0] };
// CHECK: Stmt_for_body[i0] -> MemRef_index[i0] };
// CHECK-NEXT: MayWriteAccess
// CHECK-NEXT: Stmt_for_body[i0] -> MemRef_A[o0] };

void f(long n, float *A, float *B, long *index) {
  for (long i = 0; i < n; i++)
    A[index[i]] = B[i * i];
}
