// Each thread's share of a collapsed nest starts and ends in the middle of a row.
// RUN: OMP_NUM_THREADS=3 SCOPTILE_OPTIONS='force;trace' %same %s -O2 -g -fopenmp 2>&1 | FileCheck %s
// CHECK: scoptile: {{.*}}: fast 3, original 0
#include "../optimize/Inputs/check.h"

NOINLINE void multiply(double *out, const double *a, const double *b, int rows, int cols, int depth) {
#pragma omp parallel for collapse(2)
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < cols; c++) {
      double sum = 0;
      for (int k = 0; k < depth; k++) sum += a[r * depth + k] * b[k * cols + c];
      out[r * cols + c] = sum;
    }
}

int main(void) {
  int n = opaque(53);
  double *out = doubles(n * n);
  multiply(out, doubles(n * n), doubles(n * n), n, n - 3, n);
  digest(out, 8 * n * n);
}
