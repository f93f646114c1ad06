// With the innermost loop moved outwards, the second statement runs one step ahead of the first. The
// source's order is then illegal for the loops inside.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -O2 -Rpass-missed=scoptile 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=[Bug]
// CHECK: kernel{{.*}}fast 1
#include <stdio.h>
typedef unsigned short T;
__attribute__((noinline)) void kernel(long m, long ld, T *restrict a, T *restrict b, T *restrict c, T (*d)[ld]) {
  for (long h = 0; h < m; h++) {
    for (long i = (3 < h + 4 ? 3 : h + 4) - 1; i >= 0; i--)
      for (unsigned j = 0; j < (m < i ? m : i); j++) {
        c[h * ld + j] += (T)(3u * a[h * ld + i] + 2) ^ b[j] >> 1;
        T *row = &a[(i + 1) * ld];
        c[(i + 1) * ld + j + 1] = row[j] ^ row[j + 2] >> 1 ^ row[j] >> 1 ^ row[j + 1] >> 1;
      }
    for (long i = 0; i < 3; i++)
      for (long j = 0; j < m; j++)
        d[i + 1][j + 1] = (3u * c[(i + 2) * ld + j + 2] + d[i + 1][j + 1]) * c[(i + 1) * ld + j + 2];
  }
}
int main(void) {
  static T a[64 * 64], c[64 * 64], d[64][64];
  for (int i = 0; i < 64 * 64; i++) a[i] = i * 7, c[i] = i * 13 + 1;
  volatile long m = 60, ld = 64;
  kernel(m, ld, a, a, c, d);
  unsigned hash = 0;
  for (int i = 0; i < 64 * 64; i++) hash = (hash * 31 + c[i]) * 31 + d[i / 64][i % 64];
  printf("%u\n", hash);
}
