// The count of a loop around the SCoP is a parameter.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %for.cond in f: it calls `report`
// CHECK: p0: {0,+,1}<%for.cond>
// CHECK: MemRef_A[2p_0 + i0]

void report(void);

void f(long n, float *A) {
  for (long t = 0; t < n; t++) {
    report();
    for (long i = 0; i < 64; i++)
      A[2 * t + i] = 0;
  }
}
