// A table of row pointers is one array of two dimensions.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: MemRef_A_rows[i0, i1]

void f(long n, float **A) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      A[i][j] = 0;
}
