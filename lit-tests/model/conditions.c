// Conditions joined by and and or shape the domain.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: both
// CHECK: Stmt_if_then[i0] : 3 <= i0 < m and i0 < n
// CHECK-LABEL: Function: either
// CHECK: Stmt_if_then[i0] : 0 <= i0 < n and ((i0 > m and i0 >= 2) or i0 <= 1)
// CHECK: Stmt_if_then[i0] -> MemRef_A[i0] };

void both(long n, long m, float *A) {
  for (long i = 0; i < n; i++)
    if (i > 2 && i < m)
      A[i] = 0;
}

void either(long n, long m, float *A) {
  for (long i = 0; i < n; i++)
    if (i < 2 || i > m)
      A[i] = 0;
}
