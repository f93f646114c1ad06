// A nest that looks at errno would show the order of its calls.
// RUN: %ir %s | %opt -passes='inferattrs,print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it calls `logf`, {{.*}} [Errno]
#include <errno.h>

float logf(float);

void f(long n, float *A) {
  for (long i = 0; i < n; i++)
    A[i] = logf(A[i]) + errno;
}
