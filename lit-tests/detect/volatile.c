// A volatile access is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it has a volatile access [Volatile]

void f(long n, volatile float *A) {
  for (long i = 0; i < n; i++)
    A[i] = 0;
}
