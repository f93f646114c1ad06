// Blocks that lie side by side in one matrix pass the guard, and blocks that share a column do not.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: update at {{.*}}: fast 2, original 3; failed 3: {{.*}}overlapped
//
// The last block of a loop in steps of 8 ends with the array, though another array starts right behind it.
// CHECK-DAG: scoptile: in_blocks at {{.*}}: fast 1, original 1; failed 1: {{.*}}overlapped
#include "../optimize/Inputs/check.h"

NOINLINE void update(int rows, int columns, int depth, const double *a, int a_pitch, const double *b,
                     int b_pitch, double *c, int c_pitch) {
  for (int i = 0; i < rows; i++)
    for (int k = 0; k < depth; k++)
      for (int j = 0; j < columns; j++)
        c[i * c_pitch + j] -= a[i * a_pitch + k] * b[k * b_pitch + j] / 64;
}

NOINLINE void in_blocks(long rows, long n, double *to, const double *from) {
  for (long first = 0; first < rows; first += 8)
    for (long j = 0; j < n; j++)
      for (long r = 0; r < 8; r++) to[(first + r) * n + j] = from[(first + r) * n + j] + 1;
}

int main(void) {
  int n = opaque(90), half = n / 2;
  double *m = doubles(2 * n * n), *below = m + half * n;
  update(half, half, half, below, n, m + half, n, below + half, n);
  // Here the written block comes first, and the rows of its neighbour go upwards.
  double *last = m + (n - 1) * n;
  update(half, half, half, last + half, -n, m, n, below, n);
  // These overlap: by one column on the left, by one that wraps into the next row, and by another pitch.
  update(half, half, half, below, n, m + half, n, below + half - 1, n);
  update(half - 1, half + 1, half, below, n, m + n * n, n, below + half, n);
  update(half, half, half, below, n + 1, m + half, n, below + half, n);
  digest(m, 16 * n * n);

  in_blocks(opaque(40), n, m, m + 40 * n);
  in_blocks(opaque(41), n, m, m + 41 * n);
  digest(m, 16 * n * n);
}
