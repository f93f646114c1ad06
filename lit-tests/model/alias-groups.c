// Arrays that may overlap are listed, if one of them is written.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: unknown
// CHECK: Alias Groups (1):
// CHECK-NEXT: MemRef_B MemRef_A
// CHECK-LABEL: Function: apart
// CHECK: Alias Groups (0):

void unknown(long n, float *A, float *B) {
  for (long i = 0; i < n; i++)
    A[i] = B[i];
}

void apart(long n, float *restrict A, float *B) {
  for (long i = 0; i < n; i++)
    A[i] = B[i];
}
