// Integer sums may be reordered, and floating-point ones only where their flags allow it.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: integers
// CHECK: MustWriteAccess := [Reduction Type: ^]
// CHECK-LABEL: Function: strict
// CHECK: MustWriteAccess := [Reduction Type: NONE]
// CHECK-LABEL: Function: relaxed
// CHECK: MustWriteAccess := [Reduction Type: +]

void integers(long n, int *sum, int *A) {
  for (long i = 0; i < n; i++)
    *sum ^= A[i];
}

void strict(long n, float *sum, float *A) {
  for (long i = 0; i < n; i++)
    *sum += A[i];
}

void relaxed(long n, float *sum, float *A) {
#pragma clang fp reassociate(on)
  for (long i = 0; i < n; i++)
    *sum += A[i];
}
