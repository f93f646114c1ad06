// Only what both branches write is defined.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is not private: {{.*}}depends on data
// CHECK-NEXT: def: MemRef_t[1:1:n - 1]
// CHECK-NEXT: use: MemRef_t[0:1:1]

void f(long n, float A[][n], float *t) {
  for (long i = 0; i < n; i++) {
    if (A[i][0] > 0)
      for (long j = 0; j < n; j++)
        t[j] = A[i][j];
    else
      for (long j = 1; j < n; j++)
        t[j] = -A[i][j];
    for (long j = 0; j < n; j++)
      A[i][j] = t[n - 1 - j];
  }
}
