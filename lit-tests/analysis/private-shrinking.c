// A row that is filled over a shrinking range but read whole is not private.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is not private: an iteration reads
// CHECK-NEXT: def: MemRef_t[i0:1:n - i0]
// CHECK-NEXT: use: MemRef_t[0:1:i0]

void f(long n, float A[][n], float *t) {
  for (long i = 0; i < n; i++) {
    for (long j = i; j < n; j++)
      t[j] = A[i][j];
    for (long j = 0; j < n; j++)
      A[i][j] = t[n - 1 - j];
  }
}
