// isl fails one of its own checks when it merges the pieces of these accesses.
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: %opt -passes='scoptile<force>' -pass-remarks=scoptile -pass-remarks-missed=scoptile %t.ll -o %t.bc 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=[Isl]
// CHECK: loop nest
typedef unsigned long T;
void kernel(T n, T m, T p, T ld, T (*a)[ld], T *b, T *c, T (*d)[ld], T *sum) {
  T u = 3;
  for (long i = (long)(m & ~3) - 1; i >= 1; i--) {
    for (T j = i / 2; j <= n; j++) {
      d[(j > 1 ? j : 1) - 1][i] += (j % 4 ? d[j + 1 < p ? j + 1 : p][i] / (j % 4) : 7) * d[j][i];
      a[j + i][i + 2] -= 3 * (c[3 * ld + i] > 1 ? c[3 * ld + i] : 1) + d[i][j];
    }
    for (long j = 2; j < n; j++) {
      for (unsigned k = 0; k != (n < j ? n : j); k++)
        a[i][k + k] -= b[k] ^ a[n + 1 - k][i] >> 1;
      for (int k = 1; k < n; k++)
        if (b[(unsigned char)(i + 240)] & 2)
          u += 3 * k + 2;
    }
  }
  *sum = u;
}
