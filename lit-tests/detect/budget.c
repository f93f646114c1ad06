// A spent budget costs the nest and nothing else.
// RUN: %ir %s | SCOPTILE_OPTIONS=budget=100 %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %for.cond in f: the budget of isl operations is spent [Budget]

void f(long n, float *A) {
  for (long i = 0; i < n; i++)
    A[i] = 0;
}
