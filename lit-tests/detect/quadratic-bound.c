// A product of counters is no bound.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: {{.*}}it multiplies two loop counters [LoopBound]

void f(long n, float *A) {
  for (long i = 0; i * i < n; i++)
    A[i] = 1;
}
