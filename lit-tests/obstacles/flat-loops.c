// Loops that walk a grid with one counter. Their whole rows run in a fast version, and the rest as before.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native -g 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: divided at {{.*}}: fast 3, original 0
// CHECK-DAG: scoptile: reset_last at {{.*}}: fast 2, original 0
// CHECK-DAG: scoptile: reset_first at {{.*}}: fast 2, original 0
#include "../optimize/Inputs/check.h"

// The sum is carried through the whole rows, and is used after them.
NOINLINE double divided(int first, int end, int width, double *to, const double *from) {
  double sum = 0;
  for (int cell = first; cell < end; cell++) {
    int row = cell / width, column = cell % width;
    to[cell] += from[column * 50 + row];
    sum += to[cell];
  }
  return sum;
}

NOINLINE long reset_last(long count, int x, int width, double *to, const double *from) {
  long y = 0;
  for (long cell = 0; cell < count; cell++) {
    to[cell] += from[x * 50 + y];
    if (++x == width) x = 0, y++;
  }
  return 1000 * y + x;
}

NOINLINE unsigned reset_first(long count, unsigned x, unsigned width, double *to, const double *from) {
  unsigned y = 0;
  for (double *cell = to; cell != to + count; cell++, x++) {
    if (x >= width) x = 0, y += 2;
    *cell += from[x * 50L + y];
  }
  return 1000 * y + x;
}

int main(void) {
  int width = opaque(37), size = 10000;
  double *to = (double *)doubles(size) + size / 2, *from = (double *)doubles(size) + size / 2;
  printf("%a\n", divided(0, 20 * width, width, to, from));
  printf("%a\n", divided(5, 20 * width + 9, width, to, from));
  printf("%a\n", divided(-3 * width - 2, 20 * width + 1, width, to, from));
  // These have no whole row of positive cells.
  printf("%a\n", divided(1, width + 3, width, to, from));
  printf("%a\n", divided(0, 20 * width, -width, to, from));
  printf("%a\n", divided(7, 7, opaque(0), to, from));
  printf("%ld\n", reset_last(20 * width, 0, width, to, from));
  printf("%ld\n", reset_last(20 * width + 3, 11, width, to, from));
  printf("%ld\n", reset_last(30, width, width, to, from));
  printf("%u\n", reset_first(20 * width, 0, width, to, from));
  printf("%u\n", reset_first(20 * width + 3, width + 4, width, to, from));
  printf("%u\n", reset_first(20, 0, opaque(0), to, from));
  digest(to - size / 2, 8 * size);
}
