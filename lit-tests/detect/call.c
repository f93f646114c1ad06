// A call that may touch memory is named, with its line.
// RUN: %ir -g %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it calls `report`, {{.*}} (line 10) [Call]

void report(float);

void f(long n, float *A) {
  for (long i = 0; i < n; i++)
    report(A[i]);
}
