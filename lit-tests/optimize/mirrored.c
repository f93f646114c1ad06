// An index that branches fold back at the borders is a choice between affine subscripts.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='trace;only=kernel;force' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: loop nest transformed
// CHECK: fast {{[1-9]}}
#include "Inputs/check.h"

static int mirror(int at, int size) {
  if (at < 0) return -at;
  if (at >= size) return 2 * size - 2 - at;
  return at;
}

NOINLINE void kernel(int h, int w, int r, double *out, const double *in, const double *taps) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      double sum = 0;
      for (int t = -r; t <= r; t++) sum += taps[t + r] * in[y * w + mirror(x + t, w)];
      out[y * w + x] = sum;
    }
}

int main(void) {
  long h = opaque(150);
  // In the narrowest image, every window reaches over a border.
  for (long w = opaque(8); w < 400; w = 3 * w + 1) {
    void *out = doubles(h * w);
    kernel(h, w, opaque(7), out, doubles(h * w), doubles(15));
    digest(out, 8 * h * w);
  }
}
