// A call splits a region.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-COUNT-2: Function: f

void report(void);

void f(long n, float *A, float *B) {
  for (long i = 0; i < n; i++)
    A[i] = 1;
  report();
  for (long i = 0; i < n; i++)
    B[i] = A[i];
}
