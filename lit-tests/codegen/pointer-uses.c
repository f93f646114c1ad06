// A fast version says which pointers it only reads through and keeps no copy of. One that it stores gets neither.
// REQUIRES: llvm-22
// RUN: %ir %s | %opt -passes='scoptile<force>' -S | FileCheck %s
// CHECK-DAG: @copy.scoptile.fast(i64 %{{[0-9]+}}, ptr readonly captures(address) %{{[0-9]+}}, ptr captures(address) %{{[0-9]+}})
// CHECK-DAG: @fill.scoptile.fast(i64 %{{[0-9]+}}, ptr %{{[0-9]+}}, ptr captures(address) %{{[0-9]+}})

void copy(long n, double *to, double *from) {
  for (long i = 0; i < n; i++) to[i] = 2 * from[i];
}

void fill(long n, double **to, double *pointer) {
  for (long i = 0; i < n; i++) to[i] = pointer;
}
