// A single loop is taken if only `errno` holds it back. The guard makes an invariant call once, and leaves the loop
// to the original if that sets `errno`.
// RUN: SCOPTILE_OPTIONS='trial=off;trace' %same %s 2>&1 | FileCheck %s
// CHECK: scoptile: normalise at {{.*}}: fast 2, original 1
#include "../optimize/Inputs/check.h"
#include <errno.h>
#include <math.h>

NOINLINE void normalise(long n, double *a, const double *b, double rate, double age) {
  for (long i = 0; i < n; i++) a[i] = sqrt(b[i]) / (1 + pow(rate, age));
}

static void run(long n, double *a, const double *b, double age) {
  errno = EINTR;
  normalise(n, a, b, opaque(2), age);
  printf("%d\n", errno);
  digest(a, 8 * n);
}

int main(void) {
  long n = opaque(100003);
  double *a = doubles(n), *b = doubles(n);
  for (long i = 0; i < n; i++) b[i] = fabs(b[i]);
  run(n, a, b, 3);
  b[77] = -1;
  run(n, a, b, 3);
  // The power overflows, and its last call comes after the root of -1.
  run(n, a, b, 5000);
}
