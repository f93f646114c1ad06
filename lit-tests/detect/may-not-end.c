// Parameters for which a loop would not end are invalid.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Invalid Context:
// CHECK-NEXT: [n] -> { : n < 0 }
// CHECK: every loop ends

void f(int n, float *A) {
  for (int i = 0; i != n; i++)
    A[i] = 0;
}
