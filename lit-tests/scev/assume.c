// llvm.assume narrows the context.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Context:
// CHECK-NEXT: [n, m] -> { : n >= 8 and n < m <= 2147483647 }

void f(int n, int m, float *A) {
  __builtin_assume(n >= 8);
  __builtin_assume(n < m);
  for (int i = 0; i < n; i++)
    A[m - i] = 0;
}
