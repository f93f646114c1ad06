// An exit that only some data lead to is refused.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: {{.*}} [DataDependentExit]

void f(long n, float *A) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      if (A[j] > 0) {
        A[j] = 0;
        if (j > i)
          break;
      }
      A[n + j] = 1;
    }
}
