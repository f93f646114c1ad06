// A scratch row that is filled whole is private. The matrix is not, since no row is written twice.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_A is not private: no iteration overwrites another's elements
// CHECK-NEXT: def: MemRef_A[i0:1:1, 0:1:n]
// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def: MemRef_t[0:1:n]
// CHECK-NEXT: use: none
// CHECK-NEXT: live-out: MemRef_t[0:1:n]

void f(long n, float A[][n], float *t) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      t[j] = A[i][j];
    for (long j = 0; j < n; j++)
      A[i][j] = t[n - 1 - j];
  }
}
