// A body that is too long for the model runs in the lanes of vectors, if its iterations are independent but for
// scratch arrays. Each kernel is called for 0 to 13 lines, with two values of `m`.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s --implicit-check-not='scoptile: serial_{{.*}}: fast {{[1-9]}}'
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -O3 -march=native -g 2>&1 | FileCheck %s --implicit-check-not='scoptile: serial_{{.*}}: fast {{[1-9]}}'
#include "../optimize/Inputs/check.h"
#include <errno.h>
#include <math.h>
#include <string.h>

#define FIVE(STEP, k) STEP(k) STEP(k + 1) STEP(k + 2) STEP(k + 3) STEP(k + 4)
#define EACH(STEP) FIVE(STEP, 0) FIVE(STEP, 5) FIVE(STEP, 10) FIVE(STEP, 15) FIVE(STEP, 20)
#define FILL(k) t[k] = from[k] / 3 + (k);
#define USE(k) to[k] = t[24 - (k)] - t[k] / 2;
#define BODY EACH(FILL) EACH(USE)
#define KERNEL(name) NOINLINE double name(int n, int m, double *to, const double *from, double *t)
#define LINES for (int i = 0; i < n; i++, to += 32, from += 32)

// Further calls make the scratch overlap the source by one element, and the lines each other.
// CHECK-DAG: scoptile: plain at {{.*}}: fast 29, original 2
KERNEL(plain) {
  LINES { BODY }
  return 0;
}

// CHECK-DAG: scoptile: cleared at {{.*}}: fast 28, original 0
KERNEL(cleared) {
  LINES {
    memset(t + 25, 0, m * sizeof *t);
    BODY
    for (int j = 0; j < m; j++) t[25 + j] += from[j], to[j] += t[24 + m - j];
  }
  return 0;
}

// All lanes take the same branches.
// CHECK-DAG: scoptile: flagged at {{.*}}: fast 28, original 0
KERNEL(flagged) {
  LINES {
    BODY
    if (m & 1) t[25] = from[3] / 3, to[26] = 1;
    if (m & 1) to[25] = t[25];
  }
  return 0;
}

// The last line stops half way, and its value is the result.
// CHECK-DAG: scoptile: left_midway at {{.*}}: fast 28, original 0
KERNEL(left_midway) {
  for (int i = 0;; i++, to += 32, from += 32) {
    EACH(FILL)
    double last = t[2];
    for (int j = 0; j < m; j++) t[25 + j] = from[j] / 7;
    if (i >= n) return last;
    EACH(USE)
  }
}

// CHECK-DAG: scoptile: roots at {{.*}}: fast 28, original 0
KERNEL(roots) {
  LINES {
    BODY
    to[25] = sqrt(from[0] - 0.5 - m / 16.0) > 0.5;
  }
  return 0;
}

// One element of the scratch comes from the line before.
KERNEL(serial_scratch) {
  LINES {
    to[25] = t[25];
    BODY
    t[25] = from[0];
  }
  return 0;
}

KERNEL(serial_lines) {
  LINES {
    to[31] = to[0];
    BODY
    to[32] = from[1];
  }
  return 0;
}

// Data decides whether a line leaves the scratch of an earlier one.
KERNEL(serial_branch) {
  LINES {
    BODY
    if (from[0] > 1) t[25] = from[1];
    to[25] = t[25];
  }
  return 0;
}

int main(void) {
  enum { COUNT = 1100 };
  double *start = doubles(COUNT), *all = doubles(COUNT), *from = all + 500, *t = all + 1000;
  double (*kernels[])(int, int, double *, const double *, double *) = {
      plain, cleared, flagged, left_midway, roots, serial_scratch, serial_lines, serial_branch};
  for (unsigned kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++)
    for (int n = 0; n < 14; n++)
      for (int m = 0; m < 6; m += 5) {
        memcpy(all, start, sizeof *all * COUNT);
        errno = 0;
        double result = kernels[kernel](n, m, all, from, t);
        printf("%a %d ", result, errno);
        digest(all, sizeof *all * COUNT);
      }
  plain(opaque(13), 0, all, from, from - 25);
  plain(opaque(13), 0, all, from, from - 24);
  plain(opaque(13), 0, all + 32, all, t);
  digest(all, sizeof *all * COUNT);
}
