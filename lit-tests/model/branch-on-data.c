// A branch on data becomes part of the statement, which then only may write.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Stmt_if_then[i0] : 0 <= i0 < n
// CHECK: ReadAccess
// CHECK-NEXT: MemRef_B[i0]
// CHECK-NEXT: MayWriteAccess
// CHECK-NEXT: MemRef_A[i0]

void f(long n, float *A, float *B) {
  for (long i = 0; i < n; i++)
    if (B[i] > 0)
      A[i] = 0;
}
