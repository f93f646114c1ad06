// Signed minima and maxima are exact.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: [i0] : 0 <= i0 < m and i0 < n
// CHECK-DAG: MemRef_B[-3 + i0] : i0 >= 4
// CHECK-DAG: MemRef_B[0] : i0 <= 3

void f(long n, long m, float *A, float *B) {
  for (long i = 0; i < (n < m ? n : m); i++)
    A[i] = B[i - 3 > 0 ? i - 3 : 0];
}
