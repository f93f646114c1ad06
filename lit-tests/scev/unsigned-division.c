// Unsigned division and remainder by a constant are exact for operands that are not negative.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: MemRef_B[o0] : -2 + i0 <= 3o0 <= i0
// CHECK: MemRef_A[o0] : (-i0 + o0) mod 5 = 0 and 0 <= o0 <= 4

void f(float *A, float *B) {
  for (unsigned long i = 0; i < 100; i++)
    A[i % 5] = B[i / 3];
}
