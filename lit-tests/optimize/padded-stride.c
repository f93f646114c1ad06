// A stride in the test for padding is taken to be 1. Any other runs the original loops.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel;force' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: padded-stride.c:[[@LINE+5]]:{{.*}}remark: loop nest transformed
// CHECK: fast 1, original 2
#include "Inputs/check.h"

NOINLINE void kernel(long m, long n, long k, long stride, double *out, double *in, double *taps) {
  for (long x = 0; x < m; x++)
    for (long t = 0; t < k; t++) {
      long at = x * stride + t - k / 2;
      if (at >= 0 && at < n) out[x] += in[at] * taps[t];
    }
}

int main(void) {
  long n = opaque(300);
  for (long stride = 0; stride < 3; stride++) {
    void *out = doubles(n);
    kernel(n, n, opaque(9), opaque(stride), out, doubles(n), doubles(9));
    digest(out, 8 * n);
  }
}
