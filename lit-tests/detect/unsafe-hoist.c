// A pointer is not loaded ahead of a store that may change the pointer to it.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %for.cond in f: {{.*}} [UnsafeHoist]

void f(long n, char *A, float ***table) {
  for (long i = 0; i < n; i++) {
    A[i] = 0;
    (**table)[i] = 1;
  }
}
