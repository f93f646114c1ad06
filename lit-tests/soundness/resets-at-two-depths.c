// The resets of two loops go in front of the same statement, the outer loop's first.
// RUN: SCOPTILE_OPTIONS=force %same %s -Rpass=scoptile -Rpass-missed=scoptile 2>&1 | FileCheck %s --implicit-check-not='internal error'
// CHECK: loop nest transformed
#include "../optimize/Inputs/check.h"

NOINLINE void sums(unsigned *out, const unsigned *in, unsigned *s, unsigned *u, long w, long h) {
  for (long y = 0; y < h; y++) {
    for (long x = 0; x < w; x++) {
      for (long k = 0; k < h; k++) s[0] += in[k * w + x];
      u[0] += s[0] * s[0];
      s[0] = 0;
    }
    out[y] = u[0];
    u[0] = 0;
  }
}

int main(void) {
  unsigned *out = doubles(40), *s = doubles(1), *u = doubles(1);
  sums(out, doubles(1600), s, u, opaque(37), opaque(40));
  digest(out, 160), digest(s, 4), digest(u, 4);
}
