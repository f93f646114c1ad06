// Each case of a switch has its own domain.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Stmt_sw_bb[i0] : (i0) mod 4 = 0 and 0 <= i0 < n
// CHECK: Stmt_sw_bb1[i0] : (-1 + i0) mod 4 = 0 and 0 < i0 < n
// CHECK: Stmt_sw_default[i0] : 0 <= i0 < n and 4*floor((i0)/4) <= -2 + i0

void f(long n, char *A, int *B, float *C) {
  for (long i = 0; i < n; i++)
    switch (i % 4) {
    case 0: A[i] = 1; break;
    case 1: B[i] = 2; break;
    default: C[i] = 3;
    }
}
