// An accumulator over several loops keeps their order, and an outer loop moves inside them.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}with loop `x` innermost
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(int n, int k, double *out, const double *in, const double *taps) {
  for (int y = 0; y < n - k; y++)
    for (int x = 0; x < n - k; x++) {
      double sum = 0;
      for (int v = 0; v < k; v++)
        for (int u = 0; u < k; u++) sum += in[(y + v) * n + x + u] * taps[v * k + u];
      out[y * n + x] = sum;
    }
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  void *b = doubles(n * n);
  void *c = doubles(n * n);
  kernel(n, opaque(5), a, b, c);
  digest(a, 8 * n * n);
}
