// Each thread has its own errno, so a worker hands the value to the caller. The one bad operand moves through
// the rows, so that every thread meets it. Calls that may set two values keep their order, and get no threads.
// RUN: export OMP_NUM_THREADS=3 SCOPTILE_OPTIONS='force;parallel;trace;only=^(roots|powers|logarithms)$'
// RUN: %same %s -Rpass=scoptile -fopenmp 2>&1 | FileCheck %s
// CHECK: errno-on-threads.c:[[@LINE+15]]:{{.*}}shared among threads
// CHECK: errno-on-threads.c:[[@LINE+19]]:{{.*}}shared among threads
// CHECK-NOT: shared among threads
// CHECK-DAG: scoptile: roots{{.*}}: fast 41, original 0
// CHECK-DAG: scoptile: powers{{.*}}: fast 41, original 0
// CHECK-DAG: scoptile: logarithms{{.*}}: fast 41, original 0
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 400 };
static double in[N][N], out[N][N];
#define NOINLINE __attribute__((noinline))

NOINLINE void roots(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[i][j] = sqrt(in[i][j]);
}

NOINLINE void powers(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[i][j] = exp(-in[i][j]);
}

NOINLINE void logarithms(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[i][j] = log(1 + in[i][j]);
}

int main(void) {
  void (*volatile kernels[])(int) = {roots, powers, logarithms};
  for (int kernel = 0; kernel < 3; kernel++)
    for (int row = 0; row <= N; row += 10) {
      if (row < N) in[row][row] = -1e4;
      errno = EINTR;
      kernels[kernel](N);
      printf("%d %d %d\n", kernel, row, errno);
      if (row < N) in[row][row] = 0;
    }
}
