// A choice by an affine condition gives pieces.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-DAG: MemRef_B[1 + i0] : i0 <= -2 + n
// CHECK-DAG: Stmt_cond_end[-1 + n] -> MemRef_B[0]

void f(long n, float *A, float *B) {
  for (long i = 0; i < n; i++)
    A[i] = B[i == n - 1 ? 0 : i + 1];
}
