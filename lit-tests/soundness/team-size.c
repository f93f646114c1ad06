// Inside a serialised region, the run-time's default team can be larger than omp_get_max_threads().
// RUN: OMP_NUM_THREADS=4,1,3 SCOPTILE_OPTIONS='parallel;trace;only=mm' %same %s -fopenmp 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include <stdio.h>
enum { N = 600 };
double A[N][N], B[N][N], C[N][N];
__attribute__((noinline)) void mm(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) C[i][j] += .3 * A[i][k] * B[k][j];
}
int main(void) {
  volatile int size = N;
  int n = size;
  for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) A[i][j] = i + j, B[i][j] = i - j;
#pragma omp parallel num_threads(4) if (n < 0)
  mm(n);
  printf("%a\n", C[N - 1][7]);
}
