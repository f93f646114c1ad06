// An assumption that fails whenever the loop runs is named.
// RUN: %ir %s | %opt -passes='print<scop-ast>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %for.cond in f: the run-time check that {{.*}} could never pass [GuardNeverPasses]

void f(float *A) {
  for (long i = 0; i < 1000; i++)
    A[(signed char)i] = i;
}
