// isl's scheduler adds cuts without end for this nest, and counts each ever larger pivot as one operation.
// The rows of a pivot are charged too, so the budget runs out before the compile stalls.
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: %opt -passes=scoptile -pass-remarks=scoptile -pass-remarks-missed=scoptile %t.ll -o %t.bc 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=[Isl]
// CHECK: loop nest not optimised{{.*}}[Budget]
typedef unsigned short T;
void kernel(short n, short p, short ld, T *a, T (*c)[30], T *d) {
  for (short i = 0; i != 8; i++)
    for (short j = n / 2; j-- > 0;) {
      T sum = 0;
      for (short k = 0; k < 3; k++)
        for (short h = 0; h < (3 < p ? 3 : p); h++) {
          T old = d[j * ld + (k & 1)];
          d[j * ld + (k & 1)] = a[(h + 1) * ld + i];
          a[i * ld + (n + 1 - j)] = old;
          sum -= (T)(3u * a[(i + k) * ld + (j + h)] + d[k / 2 * ld + (h + 3) % 4]);
        }
      c[j][i] = sum / 3;
    }
}
