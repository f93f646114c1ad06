// A check that aborts is assumed to pass.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Invalid Context:
// CHECK-NEXT: size < n
// CHECK: no check fails

_Noreturn void fail(void);

void f(int n, int size, float *A) {
  for (int i = 0; i < n; i++) {
    if (i >= size)
      fail();
    A[i] = 0;
  }
}
