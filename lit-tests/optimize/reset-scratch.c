// Scratch that is reset at the end of each iteration gets private copies, so that the loops around it can be reordered.
// It starts with other values than the reset stores, and its last values are compared too.
// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off;skip=main' \
// RUN:   %same %s -Rpass=scoptile -fno-caret-diagnostics 2>%t
// RUN: FileCheck %s <%t
// RUN: FileCheck %s --check-prefix=NEVER <%t
#include "Inputs/check.h"

#define KERNEL(name) NOINLINE void name(float *out, const float *in, float *sum, long w, long h)
#define EACH(i, n) for (long i = 0; i < n; i++)
#define ADD_TAPS EACH(k, h) sum[0] += in[k * w + x];

// CHECK-DAG: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: to_zero at {{.*}}: fast 4, original 1
KERNEL(to_zero) {
  EACH(x, w) {
    ADD_TAPS
    out[x] = sum[0];
    sum[0] = 0;
  }
}

// CHECK-DAG: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: two_channels at {{.*}}: fast 4, original 1
KERNEL(two_channels) {
  EACH(x, w) {
    EACH(k, h) sum[0] += in[k * w + x], sum[1] -= in[k * w + x] / 3;
    out[x] = sum[0] / sum[1];
    sum[0] = 0, sum[1] = 2;
  }
}

// CHECK-DAG: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: in_each_row at {{.*}}: fast 4, original 1
KERNEL(in_each_row) {
  EACH(y, h) {
    EACH(x, w) {
      ADD_TAPS
      out[y * w + x] = sum[0];
      sum[0] = 0;
    }
    sum[0] = y;
  }
}

// CHECK-DAG: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: read_after_reset at {{.*}}: fast 4, original 1
KERNEL(read_after_reset) {
  EACH(x, w) {
    ADD_TAPS
    out[x] = sum[0];
    sum[0] = 2;
    out[w + x] = sum[0] + sum[1];
  }
}

// In the rest, a sum may pass from one iteration to the next.
// NEVER-NOT: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: only_at_first at {{.*}}: fast 4, original 1
KERNEL(only_at_first) {
  EACH(x, w) {
    ADD_TAPS
    out[x] = sum[0];
    if (x < 5) sum[0] = 0;
  }
}

// NEVER-NOT: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: every_other at {{.*}}: fast 4, original 1
KERNEL(every_other) {
  EACH(x, w) {
    ADD_TAPS
    out[x] = sum[0];
    if (x & 1) sum[0] = 0;
  }
}

// NEVER-NOT: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: under_data at {{.*}}: fast 4, original 1
KERNEL(under_data) {
  EACH(x, w) {
    ADD_TAPS
    out[x] = sum[0];
    if (in[x] > 1) sum[0] = 0;
  }
}

// NEVER-NOT: :[[@LINE+3]]:{{.*}}interchanged
// CHECK-DAG: scoptile: written_again at {{.*}}: fast 2, original 3
KERNEL(written_again) {
  EACH(x, w) {
    ADD_TAPS
    out[x] = sum[0];
    sum[0] = 0;
    EACH(k, h - 2) sum[k] += in[x];
  }
}

int main(void) {
  void (*kernels[])(float *, const float *, float *, long, long) = {
      to_zero, two_channels, in_each_row, read_after_reset, only_at_first, every_other, under_data, written_again};
  long sizes[][2] = {{67, 13}, {1, 1}, {9, 2}, {33, 3}}, count = 1000;
  float *out = doubles(2 * count), *in = out + count, *sum = in + count;
  for (int kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++) {
    for (int size = 0; size < 4; size++) {
      EACH(i, 3 * count) out[i] = 0.5f + i * 7919 % 1000 / 999.f;
      kernels[kernel](out, in, sum, sizes[size][0], sizes[size][1]);
      digest(out, 12 * count);
    }
    // The scratch lies in the output.
    kernels[kernel](out, in, out + 1, 9, 2);
    digest(out, 12 * count);
  }
}
