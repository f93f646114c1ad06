// A loop without an exit is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: a loop has no exit, {{.*}} [Endless]

void f(float *A) {
  for (long i = 0;; i++)
    A[i] = 0;
}
