// The anti-diagonals of a table run in the lanes of vectors, and a scalar beside the table combines those lanes.
// The tables have odd and tiny sizes, and no cell to spare.
// REQUIRES: avx2
// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off;skip=main' \
// RUN:   %same %s -mavx2 -Rpass=scoptile -fno-caret-diagnostics 2>%t
// RUN: FileCheck %s <%t
// RUN: FileCheck %s --check-prefix=NEVER <%t
#include "Inputs/check.h"

static inline int min(int a, int b) { return a < b ? a : b; }
static inline int max(int a, int b) { return a > b ? a : b; }

#define KERNEL(name) NOINLINE long name(long n, long m, int h[][m + 3], const char *a, const char *b)
#define CELLS for (long i = 3; i < n + 3; i++) for (long j = 3; j < m + 3; j++)
#define SCORE (a[i] == b[j] ? 3 : -2)
#define ALIGN max(h[i - 1][j - 1] + SCORE, max(h[i - 1][j], h[i][j - 1]) - 1)

// CHECK-DAG: :[[@LINE+3]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: distance at {{.*}}: fast 81, original 0
KERNEL(distance) {
  CELLS h[i][j] = min(min(h[i - 1][j], h[i][j - 1]) + 1, h[i - 1][j - 1] + (a[i] != b[j]));
  return 0;
}

// Every cell is negative, so an idle lane must not count as 0.
// CHECK-DAG: :[[@LINE+4]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: best_cell at {{.*}}: fast 81, original 0
KERNEL(best_cell) {
  int best = -1000;
  CELLS h[i][j] = ALIGN - 4, best = max(best, h[i][j]);
  return best;
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: sum_and_least at {{.*}}: fast 81, original 0
KERNEL(sum_and_least) {
  unsigned sum = 7, least = -1;
  CELLS h[i][j] = ALIGN, sum += h[i][j] * 0x1234567u, least = h[i][j] + 99u < least ? h[i][j] + 99u : least;
  return (long)sum << 20 ^ least;
}

// The maximum so far is read after each row.
// CHECK-DAG: :[[@LINE+4]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: best_of_rows at {{.*}}: fast 81, original 0
KERNEL(best_of_rows) {
  int best = 0;
  for (long i = 3; i < n + 3; i++) {
    for (long j = 3; j < m + 3; j++) h[i][j] = ALIGN, best = max(best, h[i][j]);
    h[i][0] = best;
  }
  return best;
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: counted at {{.*}}: fast 81, original 0
KERNEL(counted) {
  long count = 0;
  CELLS {
    h[i][j] = ALIGN;
    if (h[i][j] > 5) count += i;
  }
  return count;
}

// Some neighbours are too old to be in a register.
// CHECK-DAG: :[[@LINE+3]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: far_neighbours at {{.*}}: fast 81, original 0
KERNEL(far_neighbours) {
  CELLS h[i][j] = max(ALIGN, max(h[i - 2][j - 1], h[i][j - 3] + h[i - 3][j - 3] % 2) - SCORE);
  return 0;
}

// Two of the cells that it reads have not been written yet.
// CHECK-DAG: :[[@LINE+3]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: ahead_and_below at {{.*}}: fast 64, original 17
KERNEL(ahead_and_below) {
  for (long i = 3; i < n + 2; i++)
    for (long j = 3; j < m + 2; j++)
      h[i][j] = max(ALIGN, max(h[i - 1][j + 1], h[i + 1][j - 1] + h[i][j]) - 2);
  return 0;
}

// CHECK-DAG: :[[@LINE+3]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: backwards at {{.*}}: fast 81, original 0
KERNEL(backwards) {
  for (long i = n + 1; i >= 0; i--)
    for (long j = m + 1; j >= 0; j--) h[i][j] = max(h[i + 1][j + 1] + SCORE, max(h[i + 1][j], h[i][j + 1]) - 1);
  return 0;
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: wrapping_sum at {{.*}}: fast 81, original 0
KERNEL(wrapping_sum) {
  unsigned char sum = 0;
  CELLS h[i][j] = ALIGN, sum += h[i][j];
  return sum;
}

// A cell that is skipped hands on its old value.
// CHECK-DAG: scoptile: stored_sometimes at {{.*}}: fast 81, original 0
KERNEL(stored_sometimes) {
  CELLS if (a[i] != b[j]) h[i][j] = ALIGN;
  return 0;
}

// The stored vector is out of date by the next step.
// CHECK-DAG: :[[@LINE+3]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: stored_twice at {{.*}}: fast 81, original 0
KERNEL(stored_twice) {
  CELLS h[i][j] = ALIGN, h[i][j - 1] ^= 1;
  return 0;
}

// Each cell needs the sum of all before it.
// NEVER-NOT: :[[@LINE+4]]:{{.*}}vectorised
// CHECK-DAG: scoptile: running_sum at {{.*}}: fast 81, original 0
KERNEL(running_sum) {
  int sum = 0;
  CELLS sum += h[i][j - 1] & 3, h[i][j] = ALIGN + (sum & 1);
  return sum;
}

// CHECK-DAG: :[[@LINE+4]]:{{.*}}skewed the loop at line {{[0-9]+}}; vectorised
// CHECK-DAG: scoptile: triangle at {{.*}}: fast 81, original 0
KERNEL(triangle) {
  int sum = 0;
  CELLS if (j >= i) h[i][j] = ALIGN, sum += h[i][j];
  return sum;
}

int main(void) {
  long (*kernels[])(long, long, int (*)[], const char *, const char *) = {
      distance, best_cell, sum_and_least, best_of_rows, counted, far_neighbours, ahead_and_below, backwards,
      wrapping_sum, stored_sometimes, stored_twice, running_sum, triangle};
  long sizes[] = {1, 2, 3, 7, 8, 9, 17, 35, 70};
  char text[200];
  for (int i = 0; i < 200; i++) text[i] = i * i * 7919 % 1009 % 4;
  for (int kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++)
    for (int size = 0; size < 81; size++) {
      long n = sizes[size / 9], m = sizes[size % 9], cells = (n + 3) * (m + 3);
      int *h = malloc(4 * cells);
      for (long i = 0; i < cells; i++) h[i] = i * 7919 % 11 - 12;
      printf("%ld ", kernels[kernel](n, m, (void *)h, text, text + 100));
      digest(h, 4 * cells);
      free(h);
    }
}
