// Where isl's scheduler gives up, the search goes on with the source's loops.
// RUN: SCOPTILE_OPTIONS=force %clang -O2 -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=[Isl]
// CHECK: loop nest transformed
void kernel(unsigned n, unsigned m, unsigned p, unsigned ld, unsigned *a, unsigned *c, unsigned *d) {
  for (unsigned i = 0; i < p; i++)
    for (unsigned j = n & ~3; j-- > 0;) {
      for (unsigned k = 0; k < n; k++) {
        if (k + 2 >= m && k < 9)
          d[k * ld + ((j > 1 ? j : 1) - 1)] = d[k * ld + (j + 1)];
        a[(j + i) * ld + k] = d[i * ld + k] ^ d[k * ld + i] >> 1;
        a[j * ld + i] = d[k * ld + i];
      }
      c[j * ld + j] = d[i * ld + j];
    }
}
