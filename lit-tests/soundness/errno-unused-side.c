// A call sets errno even if only a side of a choice that is never taken uses its value.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s 2>&1 | FileCheck %s
// CHECK: kernel{{.*}}: fast 1, original 0
#include <errno.h>
#include <math.h>
#include <stdio.h>

double a[64][64], c[64][64], d[64];

__attribute__((noinline)) void kernel(int n) {
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double root = sqrt(a[j][i]), chosen;
      if (j == 2 * n - i) {
        chosen = root;
        d[i] = 1;
      } else {
        chosen = a[i][j] / 3;
      }
      c[j][i] = chosen;
    }
}

int main(void) {
  volatile int n = 64;
  a[9][3] = -1;
  errno = 0;
  kernel(n);
  printf("%d\n", errno);
}
