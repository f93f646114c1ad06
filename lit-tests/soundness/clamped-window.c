// A subscript of the fast version names a parameter that its context lacks.
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll -march=x86-64-v4
// RUN: %opt -passes=scoptile -pass-remarks=scoptile -pass-remarks-missed=scoptile %t.ll -o %t.bc 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=[Isl]
// CHECK: loop nest transformed
#define CLAMP(x) (((x) > 1 ? (x) : 1) - 1 < n ? ((x) > 1 ? (x) : 1) - 1 : n)
typedef unsigned long T;
void kernel(long n, long p, long ld, T *a, T (*c)[30], T (*d)[30]) {
  for (long i = 0; i < p; i++)
    for (long j = 0; j < (n & ~3); j++) {
      T sum = 0;
      for (long k = 0; k < 7; k++)
        for (int h = 7; h-- > 0;)
          sum += 3 * a[CLAMP(i + k) * ld + CLAMP(j + h)] + d[k][h];
      c[i & 1][j] = sum ^ 1;
    }
}
