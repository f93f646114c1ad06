// The guard cannot bound an array whose subscripts are computed from data with no table or clamp.
// RUN: %ir %s | %opt -passes='print<scop-ast>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %for.cond in f: a subscript of `B` depends on data, {{.*}} [UnboundedArray]

void f(long n, float *A, float *B, double *place) {
  for (long i = 0; i < n; i++)
    A[i] = B[(long)place[i]];
}
