// Signed division rounds towards zero.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: quotient
// CHECK: MemRef_A[o0] : -7 + i0 <= 3o0 <= -3 + i0 and ((i0 >= 5 and 3o0 <= -5 + i0) or (i0 <= 4 and 3o0 >= -5 + i0))
// CHECK-LABEL: Function: remainder_of
// CHECK: MemRef_A[o0] : (-1 - i0 + o0) mod 3 = 0 and -2 <= o0 <= 2 and ((i0 >= 5 and o0 >= 0) or (i0 <= 4 and o0 <= 0))

void quotient(int n, float *A) {
  for (int i = -5; i < n; i++)
    A[i / 3] = 0;
}

void remainder_of(int n, float *A) {
  for (int i = -5; i < n; i++)
    A[i % 3] = 0;
}
