// A section that is no box prints as a set.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def: [n] -> { MemRef_t[i0, i1] : i0 < n and 0 <= i1 <= i0 }

void f(long n, float A[][n], float t[][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      for (long k = 0; k <= j; k++)
        t[j][k] = A[i][k];
    for (long j = 0; j < n; j++)
      A[i][j] = t[j][0];
  }
}
