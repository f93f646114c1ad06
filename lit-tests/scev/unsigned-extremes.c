// Unsigned minima and maxima assume that the top bits are clear.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Invalid Context:
// CHECK-NEXT: n < 0
// CHECK: Stmt_for_body[i0] : 0 <= i0 < m and i0 < n

void f(unsigned long n, unsigned long m, float *A) {
  for (unsigned long i = 0; i < (n < m ? n : m); i++)
    A[i] = 0;
}
