// The depth of a nest is limited.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: it has more than 8 loops inside each other [Limit]

#define LOOP(i) for (long i = 0; i < n; i++)

void f(long n, float *A) {
  LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(g) LOOP(h) LOOP(i) LOOP(j)
    A[j] += 1;
}
