// Even and odd halves add up to the whole.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def: MemRef_t[0:1:n]
// CHECK-NEXT: use: none
// CHECK: Loop %for.cond1: MemRef_t
// CHECK: live-out: MemRef_t[0:2:(n + 1) / 2]

void f(long n, float A[][n], float *t) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j += 2)
      t[j] = A[i][j];
    for (long j = 1; j < n; j += 2)
      t[j] = -A[i][j];
    for (long j = 0; j < n; j++)
      A[i][j] = t[n - 1 - j];
  }
}
