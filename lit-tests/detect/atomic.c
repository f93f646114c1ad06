// An atomic operation is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it has an atomic operation [Atomic]

void f(long n, _Atomic int *A) {
  for (long i = 0; i < n; i++)
    A[i] += 1;
}
