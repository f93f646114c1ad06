// Signed division rounds towards zero.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: quotient
// CHECK: MemRef_A[o0] :
// CHECK-LABEL: Function: remainder_of
// CHECK: MemRef_A[o0] :

void quotient(int n, float *A) {
  for (int i = -5; i < n; i++)
    A[i / 3] = 0;
}

void remainder_of(int n, float *A) {
  for (int i = -5; i < n; i++)
    A[i % 3] = 0;
}
