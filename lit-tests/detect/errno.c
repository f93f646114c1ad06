// log may set errno to either of two values, so the order of its calls shows.
// RUN: %ir %s | %opt -passes='inferattrs,print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it calls `logf`, {{.*}} [Errno]

float logf(float);

void f(long n, float *A) {
  for (long i = 0; i < n; i++)
    A[i] = logf(A[i]);
}
