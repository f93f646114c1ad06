// An array that is allocated in the loop is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: {{.*}} [StackAllocation]

void f(long n, float *A) {
  for (long i = 0; i < n; i++) {
    float row[n];
    for (long j = 0; j < n; j++)
      row[j] = A[j];
    A[i] = row[n - 1 - i];
  }
}
