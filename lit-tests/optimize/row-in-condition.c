// A factor that spreads the rows that are written is a row length, and is not taken to be 1.
// RUN: SCOPTILE_OPTIONS='trace;only=kernel;force' %same %s 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include "Inputs/check.h"

NOINLINE void kernel(int n, int pitch, int total, double *restrict c, double *a, double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (i * pitch + j < total)
        for (int k = 0; k < n; k++) c[i * pitch + j] += a[i * pitch + k] * b[k * pitch + j];
}

int main(void) {
  long n = opaque(50), pitch = opaque(60);
  void *c = doubles(n * pitch);
  kernel(n, pitch, opaque(2222), c, doubles(n * pitch), doubles(n * pitch));
  digest(c, 8 * n * pitch);
}
