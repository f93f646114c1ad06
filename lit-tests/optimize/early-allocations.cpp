// An image that is allocated between two stages is allocated ahead of both, so that they can be fused and folded.
// Each kernel is called with enough memory, with each allocation failing in turn, and with overlapping arrays.
// RUN: MALLOC_PERTURB_=190 SCOPTILE_OPTIONS='force;trace;dispatch=off;skip=std::' \
// RUN:   %same %s %S/Inputs/allocator.cpp -Rpass=scoptile -fno-caret-diagnostics 2>%t
// RUN: FileCheck %s <%t
// RUN: FileCheck %s --check-prefix=NEVER <%t
#include "Inputs/allocator.h"
#include "Inputs/check.h"
#include <vector>

#define KERNEL(name) extern "C" NOINLINE float name(float *out, const float *in, long w, long h, long room)
#define ROWS(border) for (long y = border; y < h - border; y++) for (long x = 0; x < w; x++)
#define AT(dy) [(y + dy) * w + x]
#define FIRST ROWS(0) a AT(0) = in AT(0) / 3 + 1;
#define SECOND ROWS(1) b AT(0) = a AT(-1) + a AT(0) / 2 + a AT(1);
#define THIRD ROWS(2) out AT(0) = b AT(-1) - b AT(1);
using Image = std::vector<float>;

// CHECK-DAG: :[[@LINE+4]]:{{.*}}fused{{.*}}kept 4 rows
// CHECK-DAG: scoptile: vectors at {{.*}}: fast 3, original 1
KERNEL(vectors) {
  Image a(w * h);
  FIRST
  Image b(w * h);
  SECOND THIRD
  return 0;
}

// CHECK-DAG: :[[@LINE+5]]:{{.*}}fused{{.*}}kept 4 rows
// CHECK-DAG: scoptile: early_return at {{.*}}: fast 4, original 1
KERNEL(early_return) {
  float *a = (float *)malloc(4 * w * h);
  if (!a) return -1;
  FIRST
  float *b = (float *)malloc(room);
  if (!b) return free(a), -2;
  SECOND THIRD
  free(a), free(b);
  return 0;
}

// In the next four, what the first stage has done can be seen after a failure.
// CHECK-DAG: :[[@LINE+5]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+4]]:{{.*}}fused
KERNEL(failure_reads_image) {
  float *a = (float *)malloc(4 * w * h);
  if (!a) return -1;
  FIRST
  float *b = (float *)malloc(room);
  if (!b) {
    float centre = a[w * h / 2];
    return free(a), centre;
  }
  SECOND THIRD
  free(a), free(b);
  return 0;
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+3]]:{{.*}}fused
KERNEL(handler_reads_image) {
  Image a(w * h);
  FIRST
  try {
    Image b(w * h);
    SECOND THIRD
  } catch (std::bad_alloc &) {
    return a[w * h / 2];
  }
  return 0;
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+3]]:{{.*}}fused
KERNEL(output_written_first) {
  Image a(w * h);
  ROWS(0) a AT(0) = out AT(0) = in AT(0) / 3;
  Image b(w * h);
  SECOND THIRD
  return 0;
}

// CHECK-DAG: :[[@LINE+5]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+4]]:{{.*}}fused
KERNEL(sum_returned_on_failure) {
  Image a(w * h);
  int bright = 0;
  ROWS(0) a AT(0) = in AT(0) / 3, bright += in AT(0) > 1;
  try {
    Image b(w * h);
    SECOND THIRD
  } catch (std::bad_alloc &) {
    return -bright;
  }
  return bright;
}

// CHECK-DAG: :[[@LINE+5]]:{{.*}}fused{{.*}}kept 4 rows
// CHECK-DAG: scoptile: sum_used_later at {{.*}}: fast 3, original 1
KERNEL(sum_used_later) {
  Image a(w * h);
  int bright = 0;
  ROWS(0) a AT(0) = in AT(0) / 3, bright += in AT(0) > 1;
  Image b(w * h);
  SECOND THIRD
  return bright;
}

// The store must follow the first stage.
// CHECK-DAG: :[[@LINE+4]]:{{.*}}loop nest transformed
// NEVER-NOT: :[[@LINE+3]]:{{.*}}fused
KERNEL(patched_between) {
  Image a(w * h);
  FIRST
  a[w * h / 2] = 9;
  Image b(w * h);
  SECOND THIRD
  return 0;
}

// The second frame reads the output of the first.
// CHECK-DAG: :[[@LINE+4]]:{{.*}}loop nest transformed
KERNEL(in_frames) {
  for (int frame = 0; frame < opaque(2); frame++, in = out) {
    Image a(w * h);
    FIRST
    Image b(w * h);
    SECOND THIRD
  }
  return 0;
}

int main() {
  long w = opaque(37), h = opaque(41), count = w * h;
  float *out = static_cast<float *>(doubles(count)), *in = out + count;
  decltype(&vectors) kernels[] = {
      vectors, early_return, failure_reads_image, handler_reads_image, output_written_first,
      sum_returned_on_failure, sum_used_later, patched_between, in_frames};
  for (auto kernel : kernels)
    for (int failing = -1; failing < 5; failing++) {
      for (volatile int i = 0; i < 2 * count; i = i + 1) out[i] = 0.5f + i * 7919 % 1000 / 999.f;
      allocations_left = failing;
      try {
        printf("%a ", kernel(out, failing < 0 ? out : in, w, h, failing == 2 ? -1 : 4 * count));
      } catch (std::bad_alloc &) {
        printf("thrown ");
      }
      printf("%d ", live_blocks);
      digest(out, 4 * count);
    }
}
