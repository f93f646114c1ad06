// The source keeps the long windows of 16-bit products, which LLVM vectorises well. A window down a column,
// or one that threads share, gains at any length.
// REQUIRES: avx2
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -march=haswell 2>&1 | FileCheck %s
// CHECK-DAG: kernel_filter{{.*}} fast {{[12]}}, original {{[12]}}
// CHECK-DAG: kernel_column{{.*}} fast 3, original 0
// RUN: SCOPTILE_OPTIONS='parallel;trace;only=kernel_filter' %same %s -march=haswell -fopenmp 2>&1 \
// RUN:   | FileCheck %s --check-prefix=THREADS
// THREADS: kernel_filter{{.*}} fast 3, original 0
#include "Inputs/check.h"

NOINLINE void kernel_filter(long n, long taps, short *in, short *weights, short *out) {
  for (long i = 0; i < n; i++) {
    unsigned sum = 0;
    for (long k = 0; k < taps; k++) sum += in[i + k] * weights[k];
    out[i] = sum >> 15;
  }
}

NOINLINE void kernel_band(long n, long width, double *band, double *x, double *y) {
  for (long i = 0; i < n; i++) {
    double sum = 0;
    for (long k = 0; k < width; k++) sum += band[i * width + k] * x[i + k];
    y[i] = sum;
  }
}

NOINLINE void kernel_column(long n, long taps, short in[][n], short *weights, unsigned out[][n]) {
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++) {
      unsigned sum = 0;
      for (long k = 0; k < taps; k++) sum += in[y + k][x] * weights[k];
      out[y][x] = sum;
    }
}

int main(void) {
  long n = opaque(100000);
  void *a = doubles(64 * n), *b = doubles(2 * n), *c = doubles(n);
  long taps[] = {9, 64, 200}, widths[] = {5, 11, 64};
  for (int run = 0; run < 3; run++) {
    kernel_band(n, opaque(widths[run]), a, b, c);
    digest(c, 8 * n);
    kernel_filter(n, opaque(taps[run]), a, b, c);
    digest(c, 2 * n);
    kernel_column(opaque(200), opaque(taps[run]), a, b, c);
    digest(c, 4 * 200 * 200);
  }
}
