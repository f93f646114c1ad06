// Writes are assumed not to span more than a row.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Invalid Context:
// CHECK-NEXT: stride < m
// CHECK: MemRef_A[i0, i1]
// CHECK: subscripts stay within their rows

void f(long n, long m, long stride, float *A) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      A[i * stride + j] = 0;
}
