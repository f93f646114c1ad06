// Iterators count from 0, whatever the step.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: strided
// CHECK: Stmt_for_body[i0] : i0 >= 0 and 3i0 <= -3 + n
// CHECK: MemRef_A[2 + 3i0]
// CHECK-LABEL: Function: downwards
// CHECK: Stmt_for_body[i0] : 0 <= i0 < n
// CHECK: MemRef_A[-1 + n - i0]

void strided(int n, float *A) {
  for (int i = 2; i < n; i += 3)
    A[i] = 0;
}

void downwards(int n, float *A) {
  for (int i = n - 1; i >= 0; i--)
    A[i] = 0;
}
