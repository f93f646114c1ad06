// A cycle with two entries is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: {{.*}} [Irreducible]

void f(long n, float *A) {
  for (long i = 0; i < n; i++) {
    if (A[i] > 0)
      goto second;
  first:
    A[i] *= A[0];
  second:
    A[i + 1] -= 1;
    if (A[2] > 1)
      goto first;
  }
}
