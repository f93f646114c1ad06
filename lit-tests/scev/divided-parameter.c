// Division by a constant is modelled through its operand. A quotient of two parameters is one
// parameter.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: p0: %n
// CHECK-NEXT: p1: %div
// CHECK: Stmt_for_body[i0] : i0 >= 0 and 4i0 <= -4 + n
// CHECK: MemRef_A[div + i0]

void f(int n, int m, float *A) {
  int offset = n / m;
  for (int i = 0; i < n / 4; i++)
    A[i + offset] = 0;
}
