// A pipeline whose stages have bounds of their own is folded at the sizes at which no stage reads an unwritten element.
// At the other sizes it must still find what the image held before.
// RUN: MALLOC_PERTURB_=190 SCOPTILE_OPTIONS='force;trace;dispatch=off;skip=main' \
// RUN:   %same %s -Rpass=scoptile -fno-caret-diagnostics 2>%t
// RUN: FileCheck %s <%t
// RUN: FileCheck %s --check-prefix=NEVER <%t
#include "Inputs/check.h"
#include <string.h>

#define KERNEL(name) NOINLINE void name(float *out, const float *in, long w, long h, long k)
#define FOR(i, first, end) for (long i = first; i < end; i++)
#define BLUR(y) (T(y - 1) + T(y) / 2 + T(y + 1))
#define T(y) t[(y) * w + x]
#define IN(y) (in[(y) * w + x] / 3 + 1)
#define OUT(y) out[(y) * w + x]

// CHECK-DAG: :[[@LINE+4]]:{{.*}}specialised on sizes{{.*}}kept 4 rows
// CHECK-DAG: scoptile: fewer_rows at {{.*}}: fast 6, original 2
KERNEL(fewer_rows) {
  float *t = calloc(w * 60, 4);
  FOR(y, 0, h) FOR(x, 0, w) T(y) = IN(y);
  FOR(y, 1, k - 1) FOR(x, 0, w) OUT(y) = BLUR(y);
  free(t);
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}specialised on sizes{{.*}}kept 4 rows
// CHECK-DAG: scoptile: fewer_columns at {{.*}}: fast 6, original 2
KERNEL(fewer_columns) {
  float *t = calloc(w * 60, 4);
  FOR(y, 0, h) FOR(x, 0, k) T(y) = IN(y);
  FOR(y, 1, h - 1) FOR(x, 0, w) OUT(y) = BLUR(y);
  free(t);
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}specialised on sizes
// CHECK-DAG: scoptile: pairs_of_rows at {{.*}}: fast 7, original 1
KERNEL(pairs_of_rows) {
  float *t = calloc(w * 60, 4);
  for (long y = 0; y < h; y += 2) FOR(x, 0, w) T(y) = IN(y), T(y + 1) = -IN(y);
  FOR(y, 0, k) FOR(x, 0, w) OUT(y) = T(y) * 3;
  free(t);
}

// CHECK-DAG: scoptile: bottom_up at {{.*}}: fast 6, original 2
KERNEL(bottom_up) {
  float *t = malloc(w * h * 4);
  FOR(y, 0, h) FOR(x, 0, w) T(h - 1 - y) = IN(y);
  FOR(y, 1, h - 1) FOR(x, 0, w) OUT(y) = BLUR(h - 1 - y);
  free(t);
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}kept 4 rows
// CHECK-DAG: scoptile: band_of_rows at {{.*}}: fast 6, original 2
KERNEL(band_of_rows) {
  float *t = malloc(w * h * 4);
  FOR(y, k, k + h) FOR(x, 0, w) T(y - k) = IN(y - k);
  FOR(y, k + 1, k + h - 1) FOR(x, 0, w) OUT(y - k) = BLUR(y - k);
  free(t);
}

// Its rows 0 to 3 would lie in front of the allocation.
// NEVER-NOT: :[[@LINE+5]]:{{.*}}kept
// CHECK-DAG: scoptile: negative_origin at {{.*}}: fast 6, original 2
KERNEL(negative_origin) {
  float *t = malloc(w * h * 4);
  long origin = opaque(-20 * w);
  FOR(y, 20, 20 + h) FOR(x, 0, w) t[origin + y * w + x] = IN(y - 20);
  FOR(y, 21, 19 + h) FOR(x, 0, w) OUT(y - 20) = t[origin + (y - 1) * w + x] + t[origin + (y + 1) * w + x];
  free(t);
}

// CHECK-DAG: scoptile: negative_pitch at {{.*}}: fast 0, original 8
KERNEL(negative_pitch) {
  float *t = malloc(w * h * 4);
  long pitch = opaque(-w), last = opaque((h - 1) * w);
  FOR(y, 0, h) FOR(x, 0, w) t[last + y * pitch + x] = IN(y);
  FOR(y, 1, h - 1) FOR(x, 0, w) OUT(y) = t[last + (y - 1) * pitch + x] + t[last + (y + 1) * pitch + x];
  free(t);
}

// Two images share an allocation.
// CHECK-DAG: scoptile: two_halves at {{.*}}: fast 5, original 3
KERNEL(two_halves) {
  float *t = malloc(2 * w * h * 4), *u = t + w * h;
  FOR(y, 0, h) FOR(x, 0, w) T(y) = IN(y);
  FOR(y, 1, h - 1) FOR(x, 0, w) u[y * w + x] = BLUR(y);
  FOR(y, 2, h - 2) FOR(x, 0, w) OUT(y) = u[(y - 1) * w + x] - u[(y + 1) * w + x];
  free(t);
}

// The second frame reads rows of the first.
// NEVER-NOT: :[[@LINE+6]]:{{.*}}kept
// CHECK-DAG: scoptile: left_from_last_frame at {{.*}}: fast 12, original 4
KERNEL(left_from_last_frame) {
  float *t = calloc(w * 60, 4);
  FOR(frame, 0, 2) {
    long rows = opaque(frame ? h / 2 : h);
    FOR(y, 0, rows) FOR(x, 0, w) T(y) = IN(y) + frame;
    FOR(y, 1, h - 1) FOR(x, 0, w) OUT(y) += BLUR(y);
  }
  free(t);
}

// The calls keep the `memset` out of the region, here and in the next.
// CHECK-DAG: :[[@LINE+6]]:{{.*}}specialised on sizes{{.*}}kept 4 rows
// CHECK-DAG: scoptile: filled_first at {{.*}}: fast 6, original 2
KERNEL(filled_first) {
  float *t = malloc(w * 60 * 4);
  memset(t, 0x3f, w * 60 * 4);
  opaque(0);
  FOR(y, 0, h) FOR(x, 0, w) T(y) = IN(y);
  FOR(y, 1, k - 1) FOR(x, 0, w) OUT(y) = BLUR(y);
  free(t);
}

// CHECK-DAG: :[[@LINE+8]]:{{.*}}specialised on sizes{{.*}}kept 4 rows
// CHECK-DAG: scoptile: zeroed_later at {{.*}}: fast 6, original 2
KERNEL(zeroed_later) {
  float *t = malloc(w * 60 * 4);
  if (!t) return;
  opaque(0);
  memset(t, 0, w * 60 * 4);
  opaque(0);
  FOR(y, 0, h) FOR(x, 0, w) T(y) = IN(y);
  FOR(y, 1, k - 1) FOR(x, 0, w) OUT(y) = BLUR(y);
  free(t);
}

int main(void) {
  void (*kernels[])(float *, const float *, long, long, long) = {
      fewer_rows, fewer_columns, pairs_of_rows, bottom_up, band_of_rows, negative_origin, negative_pitch,
      two_halves, left_from_last_frame, filled_first, zeroed_later};
  long sizes[][3] = {
      {41, 41, 41}, {41, 41, 30}, {45, 41, 42}, {45, 37, 44}, {5, 3, 3}, {5, 5, 5}, {1, 1, 1}, {3, 0, 3}};
  long count = 45 * 60;
  float *out = doubles(count), *in = out + count;
  for (int kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++)
    for (int size = 0; size < 8; size++) {
      FOR(i, 0, 2 * count) out[i] = 0.5f + i * 7919 % 1000 / 999.f;
      kernels[kernel](out, in, sizes[size][0], sizes[size][1], sizes[size][2]);
      digest(out, 4 * count);
    }
}
