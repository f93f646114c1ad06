// A call through a pointer is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: {{.*}} [IndirectCall]

void f(long n, float *A, float (*next)(void)) {
  for (long i = 0; i < n; i++)
    A[i] = next();
}
