// A check on data cannot be made ahead of the loop.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it may be left early, {{.*}} [EarlyExit]

_Noreturn void fail(void);

void f(long n, int *A) {
  for (long i = 0; i < n; i++) {
    if (A[i] < 0)
      fail();
    A[i] = 0;
  }
}
