// Sections have a stride in each dimension.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def: MemRef_t[0:1:n, 1:3:10]

void f(long n, float A[][n], float t[][64]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      for (long k = 0; k < 10; k++)
        t[j][3 * k + 1] = A[i][j];
    for (long j = 0; j < n; j++)
      A[i][j] = t[j][4];
  }
}
