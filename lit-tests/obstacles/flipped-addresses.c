// Pixels that are packed into words from the top byte down, and so lie at addresses with flipped low bits.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native 2>&1 | FileCheck %s
#include "../optimize/Inputs/check.h"
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define FLIP(type, row, x, bits) (*(type *)((uintptr_t)((type *)(row) + (x)) ^ bits))
#define BYTE(row, x) FLIP(uint8_t, row, x, 3)
#define HALF(row, x) FLIP(uint16_t, row, x, 2)
#define PIXELS for (int y = 0; y < h; y++) for (int x = 0; x < w; x++)
#define KERNEL(name) NOINLINE void name(int w, int h, long pitch, uint8_t *to, uint8_t *from)
#define TO (to + y * pitch)
#define FROM (from + y * pitch)

// CHECK-DAG: scoptile: bytes at {{.*}}: fast 32, original 1
KERNEL(bytes) { PIXELS BYTE(TO, x) = BYTE(FROM, x) * 3 + BYTE(FROM, x + 1); }

// CHECK-DAG: scoptile: halves at {{.*}}: fast 16, original 0
KERNEL(halves) { PIXELS HALF(TO, x) = HALF(FROM, x) * 3 + y; }

// CHECK-DAG: scoptile: unpack at {{.*}}: fast 16, original 1
KERNEL(unpack) { PIXELS TO[x] = BYTE(FROM, x) + y; }

// CHECK-DAG: scoptile: mirror at {{.*}}: fast 16, original 0
KERNEL(mirror) { PIXELS BYTE(TO, x) = BYTE(FROM, w - 1 - x) + y; }

// CHECK-DAG: scoptile: masked at {{.*}}: fast 16, original 0
KERNEL(masked) { PIXELS if (FROM[x] & 4) BYTE(TO, x) = BYTE(FROM, x) + 1; }

// CHECK-DAG: scoptile: in_place at {{.*}}: fast 16, original 0
KERNEL(in_place) { PIXELS BYTE(TO, x) = BYTE(TO, x) * 3 + BYTE(TO, x + 1); }

// CHECK-DAG: scoptile: running_sum at {{.*}}: fast 16, original 0
KERNEL(running_sum) { PIXELS BYTE(TO, x + 1) += BYTE(TO, x); }

// The two views of one row name the same bytes by different subscripts.
// CHECK-DAG: scoptile: two_views at {{.*}}: fast 0, original 16
KERNEL(two_views) { PIXELS TO[x] = BYTE(TO, x) + x; }

// CHECK-DAG: scoptile: two_flips at {{.*}}: fast 0, original 16
KERNEL(two_flips) { PIXELS FLIP(uint8_t, TO, x, 1) = BYTE(TO, x) + x; }

// A page of bytes between two that cannot be read.
NOINLINE static uint8_t *fenced(long page) {
  static unsigned state = 1;
  uint8_t *pages = mmap(0, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + page, page, PROT_READ | PROT_WRITE);
  for (long i = 0; i < page; i++) pages[page + i] = (state = state * 69069 + 1) >> 24;
  return pages + page;
}

int main(void) {
  long page = sysconf(_SC_PAGESIZE), pitch = opaque(160);
  int h = opaque(9);
  uint8_t *a = fenced(page), *b = fenced(page);
#define RUN(call) (call, digest(a, page))

  // Every offset within a word, for both arrays. The source starts and ends at the edges of its page.
  for (volatile int i = 0; i < 16; i++) {
    int first = i % 4, second = i / 4, w = 64 + i % 3;
    uint8_t *last = b + page - (h - 1) * pitch - second;
    RUN(bytes(w, h, pitch, a + first, b + second));
    RUN(bytes(w, h, pitch + 1, a + first, last - (h - 1) - w - 1));
    RUN(unpack(w, h, pitch, a + first, last - w));
    RUN(halves(w, h, pitch, a + 2 * first, b + 2 * second));
    RUN(mirror(w, h, pitch, a + first, last - w));
    RUN(masked(w, h, pitch, a + first, last - w));
    RUN(in_place(w, h, pitch + second, a + first, 0));
    RUN(running_sum(w, h, pitch + second, a + first, 0));
    RUN(two_views(w, h, pitch, a + first, 0));
    RUN(two_flips(w, h, pitch, a + first, 0));
  }

  // Without the flip, the source would start right behind the target. With it, they share a word.
  RUN(unpack(66, h, pitch, a, a + (h - 1) * pitch + 66));
  RUN(bytes(66, h, pitch, a, a));
}
