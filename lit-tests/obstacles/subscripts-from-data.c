// Subscripts that come from tables or are clamped. The guard bounds them, to test their arrays for overlap.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s \
// RUN:   --implicit-check-not='scoptile: table_{{is_written|ends_early}} {{.*}}: fast 1'
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native 2>&1 | FileCheck %s \
// RUN:   --implicit-check-not='scoptile: table_{{is_written|ends_early}} {{.*}}: fast 1'
#include "../optimize/Inputs/check.h"
#include <sys/mman.h>
#include <unistd.h>

#define CELLS for (int y = 0; y < h; y++) for (int x = 0; x < w; x++)

// CHECK-DAG: scoptile: neighbours at {{.*}}: fast 2, original 4
NOINLINE void neighbours(int w, int h, double *to, const double *from, const int *up, const int *left) {
  CELLS to[y * w + x] = from[up[y] * w + left[x]] / 2 + 1;
}

// CHECK-DAG: scoptile: backwards at {{.*}}: fast 2, original 2
NOINLINE void backwards(int w, int h, double *to, const double *from, const int *up, const int *left) {
  CELLS to[y * w + x] = from[up[y] * -w - left[x]] / 2 + 1;
}

// CHECK-DAG: scoptile: unsigned_entries at {{.*}}: fast 1, original 1
NOINLINE void unsigned_entries(int w, int h, double *to, const double *from, const unsigned *at) {
  CELLS to[y * w + x] = from[at[x] - 0x7ffffff0ul] / 2 + y;
}

// CHECK-DAG: scoptile: wrapping at {{.*}}: fast 1, original 2
NOINLINE void wrapping(int w, int h, double *to, const double *from, const unsigned *at, unsigned bias) {
  CELLS to[y * w + x] = from[at[x] + bias] / 2 + y;
}

// CHECK-DAG: scoptile: clamped at {{.*}}: fast 2, original 3
NOINLINE void clamped(int w, int h, double *to, const double *from, const int *at, int last) {
  CELLS {
    int wanted = at[y * w + x], above = wanted < 0 ? 0 : wanted;
    to[y * w + x] = from[above > last ? last : above] / 2 + 1;
  }
}

// CHECK-DAG: scoptile: histogram at {{.*}}: fast 1, original 2
NOINLINE void histogram(int w, int h, double *bins, const double *weight, const int *bin) {
  CELLS bins[bin[y * w + x]] += weight[y * w + x];
}

// CHECK-DAG: scoptile: table_is_target at {{.*}}: fast 1, original 1
NOINLINE void table_is_target(int w, int h, int *to, const int *from, const int *at) {
  CELLS to[y * w + x] = (from[at[x]] + 1) & 15;
}

// The guard can scan neither a table that changes, nor one that is read where data says so.
NOINLINE void table_is_written(int w, int h, double *to, const double *from, int *at) {
  CELLS to[y * w + x] = from[at[x]++] / 2 + 1;
}

NOINLINE void table_ends_early(int w, int h, double *to, const double *from, const int *at, const double *wanted) {
  CELLS if (wanted[x] > 0) to[y * w + x] = from[at[x]] / 2 + y;
}

// CHECK-DAG: scoptile: optional_table at {{.*}}: fast 1, original 1
NOINLINE void optional_table(int w, int h, double *to, const double *from, const int *at, int count) {
  CELLS to[y * w + x] = (x < count ? from[at[x]] : 3) / 2 + y;
}

// `count` entries from `first` upwards, next to a page that cannot be read.
NOINLINE static int *table(int count, unsigned first, int is_at_end) {
  long page = sysconf(_SC_PAGESIZE);
  char *pages = mmap(0, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + page, page, PROT_READ | PROT_WRITE);
  int *entries = is_at_end ? (int *)(pages + 2 * page) - count : (int *)(pages + page);
  for (volatile int i = 0; i < count; i++) entries[i] = first + i;
  return entries;
}

int main(void) {
  int w = opaque(37), h = opaque(11), n = w * h;
  double *all = doubles(4 * n), *to = all + 2 * n;
#define RUN(call) (call, digest(all, 32 * n))

  // The elements that are read lie right before those that are written, right behind, and one closer.
  int *up = table(h, -3, 1), *left = table(w, -5, 0), shift = 3 * w + 5;
  RUN(neighbours(w, h, to, to - n + shift, up, left));
  RUN(neighbours(w, h, to, to + n + shift, up, left));
  RUN(neighbours(w, h, to, to - n + shift + 1, up, left));
  RUN(neighbours(w, h, to, to + n + shift - 1, up, left));
  RUN(backwards(w, h, to, to - 1 - shift, up, left));
  RUN(backwards(w, h, to, to + 2 * n - 1 - shift, up, left));
  RUN(backwards(w, h, to, to - shift, up, left));
  RUN(backwards(w, h, to, to + 2 * n - 2 - shift, up, left));
  // An empty nest reads neither table.
  RUN(neighbours(0, h, to, all, 0, 0));
  RUN(neighbours(w, 0, to, all, 0, 0));

  // These entries pass 2^31, where their order as signed numbers differs.
  unsigned *large = (unsigned *)table(w, 0x7ffffff0, 1);
  RUN(unsigned_entries(15, h, to, to - 15, large));
  RUN(unsigned_entries(w, h, to, to - w + 1, large));
  RUN(wrapping(w, h, to, to - w - 2, (unsigned *)table(w, 0, 1), 2));
  RUN(wrapping(w, h, to, to - w + 1, large, 0x80000010));
  RUN(wrapping(w, h, to, to - w + 1, (unsigned *)left, 5));

  int *at = table(n, -50, 1);
  RUN(clamped(w, h, to, to - 100, at, 99));
  RUN(clamped(w, h, to, to + n, at, 99));
  RUN(clamped(w, h, to, to - 100, at, 100));
  RUN(clamped(w, h, to, to + n - 1, at, 99));
  RUN(clamped(w, h, to, to + n, at, -1));

  for (volatile int i = 0; i < n; i++) at[i] = i * i % 7 - 1;
  RUN(histogram(w, h, to - 4, to, at));
  RUN(histogram(w, h, to - 3, to, at));
  RUN(histogram(w, h, to + n, to, at));

  int *next = table(n + w, 0, 1), *values = table(w, 3, 1);
  table_is_target(w, h, next + w, values, next);
  table_is_target(w, h, next, values, next);
  digest(next, 4 * (n + w));
  // The entries start below `to`, and grow into it.
  RUN(table_is_written(w, h, to, to - w, table(w, 0, 1)));

  double *wanted = doubles(w);
  for (volatile int x = 20; x < w; x++) wanted[x] = 0;
  RUN(table_ends_early(w, h, to, all, table(20, 0, 1), wanted));
  RUN(optional_table(w, h, to, all, table(20, 0, 1), 20));
  RUN(optional_table(w, h, to, all, 0, 0));
}
