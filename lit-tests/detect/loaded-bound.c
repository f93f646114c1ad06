// A bound that is loaded anew in each iteration is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: a loop's exit condition is not affine: {{.*}}loaded from memory{{.*}} [LoopBound]

void f(int *A) {
  for (long i = 0; A[i] != 0; i++)
    A[i] = 1;
}
