// A value that a loop carries, and one that outlives the SCoP, are arrays without subscripts.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Stmt_entry[] -> MemRef_sum_0__phi[]
// CHECK: ReadAccess := [Reduction Type: NONE] [Scalar: 1]
// CHECK-NEXT: Stmt_for_body[i0] -> MemRef_sum_0__phi[]
// CHECK: Stmt_for_end[] -> MemRef_sum_0__out[]

float f(long n, float *A) {
  float sum = 0;
  for (long i = 0; i < n; i++)
    sum += A[i];
  return sum;
}
