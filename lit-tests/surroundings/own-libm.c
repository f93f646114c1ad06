// A file's own function is not the library's for having its name. This catches calls that are
// reordered as if they only set errno, or replaced by an instruction.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -w 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -w -fno-builtin 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS=trace %same %s -w -fno-builtin 2>&1 | FileCheck %s
// CHECK: scoptile: all{{.*}}: fast 1, original 0
#include "Inputs/product.h"
#include <stdio.h>

enum { N = 101 };
double a[N * N], b[N * N], c[N * N];
static unsigned calls;

static NOINLINE double sqrt(double x) { return x + 7; }
static NOINLINE double exp(double x) { return x + calls++; }
static NOINLINE double log(double x) { return x + c[N + 1]; }

// The plain build may turn this call into the instruction, since the operand is never negative.
#define root_of_size(x) sqrt(__builtin_fabs(x))

#define COLUMNS(f)            \
  for (int j = 0; j < n; j++) \
    for (int i = 0; i < n; i++) c[i * N + j] += f(a[i * N + j]);

NOINLINE void all(int n) {
  COLUMNS(sqrt)
  COLUMNS(root_of_size)
  COLUMNS(exp)
  COLUMNS(log)
  PRODUCT(n, c, a, b)
}

int main(void) {
  volatile int n = N;
  fill(a, N * N, 0), fill(b, N * N, 1);
  all(n);
  printf("%llx %u\n", hash(c, N * N), calls);
}
