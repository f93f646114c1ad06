// A call that touches no memory is allowed.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Stmt_for_body[i0] -> MemRef_A[i0]

__attribute__((const)) float shape(float);

void f(long n, float *A) {
  for (long i = 0; i < n; i++)
    A[i] = shape(A[i]);
}
