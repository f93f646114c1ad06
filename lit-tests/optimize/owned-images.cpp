// The constructor and the destructor of a local object are inlined, so that the images that it owns can be folded.
// Each kernel is called with overlapping arrays, with enough memory, and with each allocation failing in turn.
// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off;skip=std::' \
// RUN:   %same %s %S/Inputs/allocator.cpp -Rpass=scoptile -fno-caret-diagnostics 2>%t
// RUN: FileCheck %s <%t
// RUN: FileCheck %s --check-prefix=NEVER <%t
#include "Inputs/allocator.h"
#include "Inputs/check.h"
#include <vector>

#define KERNEL(name) extern "C" NOINLINE void name(float *out, const float *in, long w, long h)
#define ROWS(border) for (long y = border; y < h - border; y++) for (long x = 0; x < w; x++)
#define AT(dy) [(y + dy) * w + x]
#define STAGES \
  ROWS(0) t.a AT(0) = in AT(0) / 3 + 1, t.b AT(0) = in AT(0) - 2, t.c AT(0) = -in AT(0); \
  ROWS(1) out AT(0) = t.a AT(-1) + t.a AT(1) / t.b AT(0) + t.c AT(1);

struct Planes {
  std::vector<float> a, b, c;
  explicit Planes(long size) : a(size), b(size), c(size) {}
};

// CHECK-DAG: :[[@LINE+4]]:{{.*}}kept 4 rows
// CHECK-DAG: scoptile: owned at {{.*}}: fast 3, original 1
KERNEL(owned) {
  Planes t(w * h);
  STAGES
}

// It reads the zeros of the constructor.
// CHECK-DAG: scoptile: zero_border at {{.*}}: fast 2, original 1
KERNEL(zero_border) {
  Planes t(w * h);
  ROWS(1) t.a AT(0) = in AT(0) / 3;
  ROWS(1) out AT(0) = t.a AT(-1) + t.a AT(1) + t.b AT(0) + t.c AT(0);
}

struct Reporting : Planes {
  using Planes::Planes;
  ~Reporting() { digest(a.data(), 4 * a.size()); }
};

// Only `b` and `c` can be folded.
// CHECK-DAG: scoptile: read_by_destructor at {{.*}}: fast 2, original 1
KERNEL(read_by_destructor) {
  Reporting t(w * h);
  STAGES
}

static Planes *current;
NOINLINE void report() { digest(current->a.data(), 4 * current->a.size()); }

struct Registered : Planes {
  explicit Registered(long size) : Planes(size) { current = this; }
};

// NEVER-NOT: :[[@LINE+4]]:{{.*}}kept
// CHECK-DAG: scoptile: registered at {{.*}}: fast 2, original 1
KERNEL(registered) {
  Registered t(w * h);
  STAGES
  report();
}

// NEVER-NOT: :[[@LINE+4]]:{{.*}}kept
// CHECK-DAG: scoptile: copied at {{.*}}: fast 2, original 1
KERNEL(copied) {
  Planes t(w * h);
  STAGES
  Planes copy = t;
  out[0] = copy.a[opaque(w * h / 2)];
}

// CHECK-DAG: :[[@LINE+5]]:{{.*}}kept 4 rows
// CHECK-DAG: scoptile: caught at {{.*}}: fast 2, original 1
KERNEL(caught) {
  try {
    Planes t(w * h);
    STAGES
  } catch (std::bad_alloc &) {
    out[0] = -1;
  }
}

int main() {
  long w = opaque(37), h = opaque(41), count = w * h;
  float *out = static_cast<float *>(doubles(count)), *in = out + count;
  for (auto kernel : {owned, zero_border, read_by_destructor, registered, copied, caught})
    for (int failing = -1; failing < 5; failing++) {
      for (volatile int i = 0; i < 2 * count; i = i + 1) out[i] = 0.5f + i * 7919 % 1000 / 999.f;
      allocations_left = failing;
      try {
        kernel(out, failing < 0 ? out : in, w, h);
      } catch (std::bad_alloc &) {
        printf("thrown ");
      }
      printf("%d ", live_blocks);
      digest(out, 4 * count);
    }

  // CHECK-DAG: 3 images have an untouched end
  allocations_left = untouched_ends = 0;
  owned(out, in, w, h);
  fprintf(stderr, "%d images have an untouched end\n", untouched_ends);
}
