// The fields of a struct are elements of one array.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: MemRef_P[2 + 3i0]
// CHECK: MemRef_P[3i0]

struct Point {
  float x, y, z;
};

void f(long n, struct Point *P) {
  for (long i = 0; i < n; i++)
    P[i].x = P[i].z;
}
