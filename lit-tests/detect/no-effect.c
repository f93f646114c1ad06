// A loop that stores nothing is no SCoP.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it has no effect [NoEffect]

void f(long n) {
  for (long i = 0; i < n; i++)
    ;
}
