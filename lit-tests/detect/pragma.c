// A loop pragma is respected.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: {{.*}} [Pragma]

void f(long n, float *A) {
  #pragma clang loop vectorize(enable)
  for (long i = 0; i < n; i++)
    A[i] = 0;
}
