// Neighbouring nests form one SCoP.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Function: f
// CHECK: Stmt_for_body[i0] -> [0, i0]
// CHECK-NOT: Function:
// CHECK: [i0] -> [1, i0]

void f(long n, float *A, float *B) {
  for (long i = 0; i < n; i++)
    A[i] = 1;
  for (long i = 0; i < n; i++)
    B[i] = A[i];
}
