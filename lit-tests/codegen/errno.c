// A square root that runs on vectors still sets errno, and only for a negative operand.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -g -Rpass=scoptile -lm 2>&1 | FileCheck %s
// CHECK: fast 2, original 0
#include "../optimize/Inputs/check.h"

#include <errno.h>
#include <math.h>

NOINLINE void kernel(long n, double least, double *count, double *x) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) count[i] += sqrt(x[i] * x[j] - least) > 1;
}

int main(void) {
  long n = opaque(101);
  void *count = doubles(n), *x = doubles(n);
  for (int round = 0; round < 2; round++) {
    errno = 0;
    kernel(n, 0.1 + round * 0.3, count, x);
    printf("%d\n", errno);
  }
  digest(count, 8 * n);
}
