// An intermediate image that nothing reads afterwards is folded onto a few rows, and only the fallback zeroes it.
// Each kernel is called with separate arrays, with overlapping ones, and with an empty image.
// `force` would transform the loop with which a vector zeroes itself, which then is no `memset`.
// RUN: %clangxx -O1 -c %S/Inputs/allocator.cpp -o %t.o
// RUN: SCOPTILE_OPTIONS='force;trace;skip=std::' %same %s %t.o 2>&1 | FileCheck %s
#include "Inputs/allocator.h"
#include "Inputs/check.h"
#include <cstring>
#include <vector>

#define KERNEL(name) extern "C" NOINLINE void name(float *out, const float *in, int w, int h)
#define ROWS(border) for (int y = border; y < h - border; y++) for (int x = 0; x < w; x++)
#define IMAGE std::vector<float> t(size_t(w) * h);
#define PRODUCE t[y * w + x] = in[y * w + x] / 3 + 1;
#define CONSUME ROWS(1) out[y * w + x] = t[(y - 1) * w + x] + t[y * w + x] / 2 + t[(y + 1) * w + x];

// CHECK-DAG: scoptile: in_vector at {{.*}}: fast 2, original 2
KERNEL(in_vector) {
  IMAGE
  ROWS(0) PRODUCE
  CONSUME
}

// CHECK-DAG: scoptile: from_new at {{.*}}: fast 2, original 2
KERNEL(from_new) {
  float *t = new float[size_t(w) * h]();
  ROWS(0) PRODUCE
  CONSUME
  delete[] t;
}

// CHECK-DAG: scoptile: from_malloc at {{.*}}: fast 1, original 2
KERNEL(from_malloc) {
  float *t = static_cast<float *>(malloc(sizeof *t * w * h));
  ROWS(0) PRODUCE
  CONSUME
  free(t);
}

// CHECK-DAG: scoptile: on_stack at {{.*}}: fast 1, original 2
KERNEL(on_stack) {
  float t[2000] = {};
  ROWS(0) PRODUCE
  CONSUME
}

// The next two read zeros.
// CHECK-DAG: scoptile: zero_border at {{.*}}: fast 1, original 2
KERNEL(zero_border) {
  IMAGE
  ROWS(1) PRODUCE
  CONSUME
}

// CHECK-DAG: scoptile: with_holes at {{.*}}: fast 1, original 2
KERNEL(with_holes) {
  IMAGE
  ROWS(0) if (in[y * w + x] > 1) PRODUCE
  CONSUME
}

// The next two need all rows after the loops.
// CHECK-DAG: scoptile: read_afterwards at {{.*}}: fast 1, original 2
KERNEL(read_afterwards) {
  IMAGE
  ROWS(0) PRODUCE
  CONSUME
  if (!t.empty()) out[0] = t[opaque(5 * w)];
}

// CHECK-DAG: scoptile: escapes at {{.*}}: fast 1, original 2
KERNEL(escapes) {
  IMAGE
  ROWS(0) PRODUCE
  CONSUME
  digest(t.data(), sizeof(float) * t.size());
}

int main() {
  int w = opaque(37), h = opaque(41), count = w * h;
  float *a = static_cast<float *>(doubles(count)), *b = a + count;
  for (auto kernel : {in_vector, from_new, from_malloc, on_stack, zero_border, with_holes, read_afterwards, escapes}) {
    for (volatile int i = 0; i < 2 * count; i = i + 1) a[i] = 0.5f + i * 7919 % 1000 / 999.f;
    kernel(a, b, w, h);
    kernel(b, b, w, h);
    kernel(a, b, 0, h);
    digest(a, 8 * count);
  }

  // CHECK-DAG: the last rows are untouched
  untouched_ends = 0;
  in_vector(a, b, w, h);
  from_new(a, b, w, h);
  if (untouched_ends == 2) fputs("the last rows are untouched\n", stderr);
}
