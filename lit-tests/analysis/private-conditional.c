// A write under a condition on data is no definition.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is not private: whether an iteration writes the elements that it reads depends on data
// CHECK-NEXT: def: none

void f(long n, float A[][n], float *t) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      if (A[i][j] > 0)
        t[j] = A[i][j];
    for (long j = 0; j < n; j++)
      A[i][j] = t[n - 1 - j];
  }
}
