// A function is passed over if its nest makes a call, unless remarks are wanted. This call is merged with
// the one before the loops, so the code must be the same both ways.
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: %opt -passes=scoptile -pass-remarks=scoptile %t.ll -o %t.1.bc 2>&1 | FileCheck %s
// RUN: %opt -passes=scoptile %t.ll -o %t.2.bc
// RUN: cmp %t.1.bc %t.2.bc
// CHECK: loop nest transformed
__attribute__((pure)) long weight(long);
long scale(long n, long *restrict sums, long (*restrict a)[n]) {
  long first = weight(n);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) sums[i] += a[j][i] * weight(n);
  return first;
}
